// Each mode makes one kind of copy into a tile of -9s, and the whole tile goes out.
#include "kernel_operator.h"
using namespace AscendC;

enum Mode { Filler, NoFiller, PadValue, LoopsIn, LoopsOut, Constant, Nearest, Uniform, Signals };
constexpr NdDmaConfig kNearest{true}, kUniform{false, 1, 0};

__global__ __aicore__ void transfers(GM_ADDR xData, GM_ADDR yData) {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 256);
    const LocalTensor<int32_t> tile = buffer.Get<int32_t>();
    GlobalTensor<int32_t> x, y;
    x.SetGlobalBuffer((int32_t*)xData), y.SetGlobalBuffer((int32_t*)yData);
    Duplicate(tile, -9, 64), PipeBarrier<PIPE_ALL>();
    const NdDmaParams<int32_t, 2> padded{{{1, 10}, {1, 8}, {3, 2}, {2, 1}, {1, 0}}, -1};
    switch (sp_tiling_key) {
    case Filler: DataCopyPad(tile, x[4], {1, 12, 0, 0, 0}, {true, 0, 0, -1}); break;
    case NoFiller: DataCopyPad(tile, x[4], {1, 12, 0, 0, 0}, {}); break;
    case PadValue: SetPadValue(-2), DataCopyPad(tile, x, {1, 12, 0, 0, 0}, {false, 1, 1, -1}); break;
    case LoopsIn:
        SetLoopModePara({2, 3, 40, 32, 4, 64}, DataCopyMVType::OUT_TO_UB);
        DataCopyPad(tile, x, {1, 8, 0, 0, 0}, {true, 0, 6, 0});
        break;
    case LoopsOut:
        DataCopy(tile, x, 64), PipeBarrier<PIPE_ALL>();
        SetLoopModePara({3, 1, 64, 8, 0, 0}, DataCopyMVType::UB_TO_OUT);
        DataCopyPad(y, tile, {1, 8, 0, 0, 0});
        ResetLoopModePara(DataCopyMVType::UB_TO_OUT);
        DataCopyPad(y[10], tile[8], {1, 4, 0, 0, 0});
        return;
    case Constant: DataCopy(tile, x, padded); break;
    case Nearest: DataCopy<int32_t, 2, kNearest>(tile, x, padded); break;
    case Uniform: DataCopy<int32_t, 2, kUniform>(tile, x, padded); break;
    case Signals:
        if (GetBlockIdx() == 1) DataCopy(y, tile, 64);
        CrossCoreSetFlag<0, PIPE_MTE3>(3), CrossCoreWaitFlag(3);
        if (GetBlockIdx() == 1) return;
        DataCopy(tile, y, 64), PipeBarrier<PIPE_ALL>(), Adds(tile, tile, 1, 64);
        break;
    }
    PipeBarrier<PIPE_ALL>(), DataCopy(y, tile, 64);
}
