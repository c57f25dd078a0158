// Follows a program of (what, a, b) triples. Places 0 and 1 are blocks of UB, and 2 is one of y.
// Whatever is stored is new, and whatever is read goes to a block of its own.
#include "kernel_operator.h"
using namespace AscendC;

enum What { Reads, Writes, Sets, Waits, Barrier };
constexpr pipe_t kPipes[] = {PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL};

__global__ __aicore__ void schedule(__gm__ int32_t* program, int32_t steps, __gm__ int32_t* fresh, __gm__ int32_t* yData) {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 32 * (steps + 2));
    const LocalTensor<int32_t> ub = buffer.Get<int32_t>();
    GlobalTensor<int32_t> x, y;
    x.SetGlobalBuffer(fresh), y.SetGlobalBuffer(yData);
    DataCopy(ub, x, 8 * (steps + 2)), PipeBarrier<PIPE_ALL>();
    for (int32_t step = 0; step < steps; step++, program += 3) {
        const pipe_t on = kPipes[program[1]];
        const int32_t place = 8 * program[2], own = 8 * (step + 2);
        if (*program == Sets) set_flag(on, kPipes[program[2]], 0);
        if (*program == Waits) wait_flag(on, kPipes[program[2]], 0);
        if (*program == Barrier) pipe_barrier(on);
        if (*program > Writes) continue;
        const bool writes = *program == Writes;
        volatile int32_t* scalar = place < 16 ? (int32_t*)ub.GetPhyAddr(place) : yData;
        if (on == PIPE_S) writes ? *scalar = -1 - step : *scalar + 0;
        if (on == PIPE_V) writes ? DataCopy(ub[place], ub[own], 8) : DataCopy(ub[own], ub[place], 8);
        if (on == PIPE_MTE2) writes ? DataCopy(ub[place], x[own], 8) : DataCopy(ub[own], y, 8);
        if (on == PIPE_MTE3) writes ? DataCopy(y, ub[own], 8) : DataCopy(y[own], ub[place], 8);
    }
}
