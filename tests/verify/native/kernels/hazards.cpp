// Each mode goes wrong in one way, or comes close without doing so. "@name." marks a line.
#include "kernel_operator.h"
using namespace AscendC;

enum Mode {
    Identity, Underrun, WriteInput, ReadOutput, NullPointer, LocalArray, Memset, UbOverrun, UbUnset,
    UbFull, CopyOverrun, PaddingOut, PaddingKept, Rivals, RivalsTwice, FillThenStore, SameValue,
    Neighbours, WriteAfterRead, AcrossCores, AcrossBlocks, AtomicThenRead, CasLoop, Fenced,
    ThreadSkips, CoreSkips, Endless, EmptyQueue, NeverFreed, DivideByZero, Recursion, BigBlock,
    Assertion, Shuffle, Schedule, Poke, ModuloZero, ReadBack, ReadBeforeToo, ReadBackByOne
};

__simt_vf__ inline int32_t Deep(volatile int32_t* above) { volatile int32_t here = *above; return Deep(&here) + here; }
__simt_callee__ inline void Put(int32_t* at, int32_t value) { *at = value; }

__simt_vf__ inline void Threads(int32_t* x, int32_t* y, int32_t* ub, int64_t n) {
    const uint32_t t = threadIdx.x;
    switch (sp_tiling_key) {
    case Identity: y[t] = x[t]; break;  // @identity.
    case Underrun: y[t] = x[int32_t(t) - 1]; break;  // @underrun.
    case WriteInput: x[t] = 1; break;  // @input.
    case ReadOutput: y[t] += x[t]; break;  // @output.
    case NullPointer: y[t] = ((int32_t*)(n - 4))[t]; break;  // @null.
    case LocalArray: { int32_t few[3] = {}; y[t] = few[t]; break; }  // @array.
    case Memset: if (!t) memset(y, 0, 4 * n + 1); break;  // @memset.
    case UbOverrun: ub[t + 5] = 1; break;  // @ub.
    case UbUnset: y[t] = ub[t]; break;  // @unset.
    case Rivals: y[0] = x[t]; break;  // @rivals.
    case RivalsTwice:
        if (t < 2) y[0] = x[t];
        else y[t / n] = x[t - 1] + 1;
        break;
    case FillThenStore:
        y[t] = 0;
        y[(t + 1) % n] = x[t];
        break;
    case SameValue: y[0] = 7; break;
    case ReadBack: Put(ub, x[t]), y[t] = *(volatile int32_t*)ub; break;
    case ReadBeforeToo:
        if (!t) y[0] = *(volatile int32_t*)(y + 1);
        Put(y + 1, 7);
        if (!t) y[2] = *(volatile int32_t*)(y + 1);
        break;
    case ReadBackByOne:
        if (!t) Put(ub, 7);
        y[t] = *(volatile int32_t*)ub;
        break;
    case Neighbours: ((uint8_t*)y)[t] = ((uint8_t*)y)[t] + 1; break;
    case WriteAfterRead:
        ub[t] = x[t];
        asc_syncthreads();
        y[t] = ub[(t + 1) % n];  // @stale.
        Put(ub + t, 0);
        break;
    case AcrossCores: y[t] += 1; break;  // @cores.
    case AcrossBlocks: y[(t + *ub) % n] += 1; break;
    case AtomicThenRead:
        asc_atomic_add(y, 1);
        ub[t] = y[0];  // @total.
        break;
    case CasLoop:
        for (int32_t seen = *y, found; (found = asc_atomic_cas(y, seen, seen * 2)) != seen;) seen = found;
        break;
    case Fenced:
        y[1 + t] = x[t];
        asc_threadfence();
        if (asc_atomic_add(y, 1) == 2 && t < 3) ub[0] = y[1];
        break;
    case ThreadSkips:
        if (t == 2) return;
        asc_syncthreads();  // @threads.
        break;
    case Endless: for (;;) {}
    case DivideByZero: y[t] = 1000 / x[t]; break;  // @divide.
    case ModuloZero: y[t] = uint64_t(n) % uint64_t(x[t]); break;  // @modulo.
    case Recursion: y[t] = Deep(x); break;
    case Assertion: assert(t < 3); break;  // @assert.
    case Shuffle: y[t] = asc_shfl(x[t], 0, 6); break;
    case Poke: asc_atomic_add(y + n - 1 - t % 2, x[n - 1]); break;
    }
}

// Four threads on each of two cores follow a program: one access or barrier a word.
__simt_vf__ inline void Follow(int32_t* program, int32_t* y, int64_t from, int64_t to) {
    for (int64_t i = from; i < to; i++) {
        const int32_t what = program[i] & 7, who = program[i] >> 3 & 15, where = program[i] >> 7;
        if (what == 3) asc_syncthreads();
        if (who != blockIdx.x * 4 + threadIdx.x) continue;
        if (what == 0) { volatile int32_t seen = y[where]; }
        if (what == 1) y[where] = i + 1;
        if (what == 2) asc_atomic_add(y + where, 1000);
    }
}

__global__ __aicore__ void hazards(GM_ADDR x, GM_ADDR y, int64_t n) {
    TPipe pipe;
    TBuf<> first, second;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(first, 32), pipe.InitBuffer(second, 32), pipe.InitBuffer(queue, 1, 32);
    LocalTensor<int32_t> tile = first.Get<int32_t>();
    GlobalTensor<int32_t> in, out;
    in.SetGlobalBuffer((int32_t*)x), out.SetGlobalBuffer((int32_t*)y);
    const auto block = [&](uint32_t threads) __attribute__((always_inline)) {
        asc_vf_call<Threads>(dim3(threads), (int32_t*)x, (int32_t*)y, tile.GetPhyAddr(), n);  // @block.
    };
    const auto settle = [] { PipeBarrier<PIPE_ALL>(); };
    switch (sp_tiling_key) {
    case UbFull: pipe.InitBuffer(second, 1000); break;  // @full.
    case CopyOverrun: Duplicate(tile, 1, 8), settle(), DataCopy(out, tile, 8); break;  // @copy.
    case PaddingOut: DataCopy(tile, in, 8), settle(), DataCopy(out, tile, 8); break;  // @padding.
    case PaddingKept: DataCopy(tile, in, 8), settle(), Adds(tile, tile, 1, 8), settle(), DataCopyPad(out, tile, {1, 16, 0, 0, 0}); break;
    case AcrossBlocks: for (int i = 0; i < 3; i++) tile(0) = i, block(4); break;
    case CoreSkips: if (GetBlockIdx() != 1) SyncAll(); break;  // @sync.
    case EmptyQueue: queue.DeQue<int32_t>(); break;  // @deque.
    case NeverFreed: for (int i = 0; i < 2; i++) queue.AllocTensor<int32_t>(); break;  // @alloc.
    case BigBlock: block(2049); break;
    case Schedule:
        for (int64_t from = 0, i = 0; i <= n; i++) {
            if (i < n && (in(i) & 7) < 4) continue;
            asc_vf_call<Follow>(dim3(4), (int32_t*)x, (int32_t*)y, from, i);
            if (i < n && (in(i) & 7) == 5) SyncAll();
            from = i + 1;
        }
        break;
    default: block(4);
    }
}
