// segment_sum: each row of data is added to the row of y that its id names. Other ids are dropped.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t THREADS = 32;  // also the rows of a tile

struct SegmentTiling {
    int64_t rows, columns, segments;
};

// The threads fetch one id each into UB, and then share the elements of those rows.
__simt_vf__ __aicore__ LAUNCH_BOUND(THREADS) inline void SumTile(
    __gm__ DTYPE_X* data, __gm__ int64_t* ids, __gm__ DTYPE_X* y, __ubuf__ int64_t* staged,
    int64_t rows, int64_t columns, int64_t segments)
{
    if (threadIdx.x < rows) {
        staged[threadIdx.x] = ids[threadIdx.x];
    }
    asc_syncthreads();
    for (int64_t i = threadIdx.x; i < rows * columns; i += blockDim.x) {
        const int64_t id = staged[i / columns];
        if (id >= 0 && id < segments) {
            asc_atomic_add(y + id * columns + i % columns, data[i]);
        }
    }
}

__aicore__ inline void ZeroMyShare(GM_ADDR y, int64_t elements)
{
    const int64_t share = ops::CeilDiv(elements, GetBlockNum());
    const int64_t start = GetBlockIdx() * share;
    if (start < elements) {
        GlobalTensor<DTYPE_X> part;
        part.SetGlobalBuffer((__gm__ DTYPE_X*)y + start);
        InitGlobalMemory(part, Std::min(share, elements - start), static_cast<DTYPE_X>(0));
    }
}

extern "C" __global__ __aicore__ void segment_sum(GM_ADDR data, GM_ADDR ids, GM_ADDR y, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(SegmentTiling, t, tiling);
    TPipe pipe;
    TBuf<TPosition::VECCALC> staged;
    pipe.InitBuffer(staged, THREADS * sizeof(int64_t));
    ZeroMyShare(y, t.segments * t.columns);
    SyncAll();
    for (int64_t row = GetBlockIdx() * THREADS; row < t.rows; row += GetBlockNum() * THREADS) {
        asc_vf_call<SumTile>(
            dim3(THREADS), (__gm__ DTYPE_X*)data + row * t.columns, (__gm__ int64_t*)ids + row,
            (__gm__ DTYPE_X*)y, (__ubuf__ int64_t*)staged.Get<int64_t>().GetPhyAddr(),
            Std::min(t.rows - row, THREADS), t.columns, t.segments);
    }
}
