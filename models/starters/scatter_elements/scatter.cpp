// scatter_elements: y starts as x, and each update is stored, added or multiplied into it.
// All tensors are dense. The tiling key is the reduction.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t MAX_RANK = 8;
constexpr uint32_t THREADS = 64;
constexpr uint32_t TILE = 256;  // elements
constexpr uint64_t NONE = 0, ADD = 1, MUL = 2;

struct ScatterTiling {
    int64_t rank, axis, axisSize, items, elements;
    int64_t shape[MAX_RANK];  // of index
    int64_t yStrides[MAX_RANK];
    int64_t updateStrides[MAX_RANK];
};

using Bits = std::conditional_t<sizeof(DTYPE_X) == 4, uint32_t, uint64_t>;

// There is no atomic multiplication, so it is built from compare-and-swap.
__simt_callee__ __aicore__ inline void AtomicMul(__gm__ DTYPE_X* at, DTYPE_X factor)
{
    union { DTYPE_X value; Bits bits; } seen, product;
    Bits found = 0;
    do {
        seen.bits = found;
        product.value = seen.value * factor;
        found = asc_atomic_cas((__gm__ Bits*)at, seen.bits, product.bits);
    } while (found != seen.bits);
}

template <uint64_t REDUCE>
__simt_vf__ __aicore__ LAUNCH_BOUND(THREADS) inline void ScatterItems(
    __gm__ int64_t* index, __gm__ DTYPE_X* updates, __gm__ DTYPE_X* y, ScatterTiling t)
{
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < t.items; i += gridDim.x * blockDim.x) {
        const int64_t chosen = index[i] < 0 ? index[i] + t.axisSize : index[i];
        int64_t to = 0, from = 0, rest = i;
        for (int32_t d = t.rank - 1; d >= 0; d--) {
            const int64_t coordinate = rest % t.shape[d];
            to += (d == t.axis ? chosen : coordinate) * t.yStrides[d];
            from += coordinate * t.updateStrides[d];
            rest /= t.shape[d];
        }
        if constexpr (REDUCE == NONE) {
            y[to] = updates[from];
        } else if constexpr (REDUCE == ADD) {
            asc_atomic_add(y + to, updates[from]);
        } else {
            AtomicMul(y + to, updates[from]);
        }
    }
}

// The cores take the tiles in turn, and move each through UB.
__aicore__ inline void CopyTiles(GM_ADDR x, GM_ADDR y, int64_t elements)
{
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 2, TILE * sizeof(DTYPE_X));
    GlobalTensor<DTYPE_X> from, to;
    from.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    to.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    for (int64_t start = GetBlockIdx() * TILE; start < elements; start += GetBlockNum() * TILE) {
        const uint32_t count = elements - start < TILE ? elements - start : TILE;
        const DataCopyExtParams row{1, static_cast<uint32_t>(count * sizeof(DTYPE_X)), 0, 0, 0};
        LocalTensor<DTYPE_X> tile = queue.AllocTensor<DTYPE_X>();
        DataCopyPad(tile, from[start], row, DataCopyPadExtParams<DTYPE_X>{});
        queue.EnQue(tile);
        tile = queue.DeQue<DTYPE_X>();
        DataCopyPad(to[start], tile, row);
        queue.FreeTensor(tile);
    }
}

template <uint64_t REDUCE>
__aicore__ inline void Launch(GM_ADDR index, GM_ADDR updates, GM_ADDR y, const ScatterTiling& t)
{
    asc_vf_call<ScatterItems<REDUCE>>(
        dim3(THREADS), (__gm__ int64_t*)index, (__gm__ DTYPE_X*)updates, (__gm__ DTYPE_X*)y, t);
}

extern "C" __global__ __aicore__ void scatter(
    GM_ADDR x, GM_ADDR index, GM_ADDR updates, GM_ADDR y, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(ScatterTiling, t, tiling);
    CopyTiles(x, y, t.elements);
    SyncAll();  // an update may land in a tile that another core copies
    if (TILING_KEY_IS(NONE)) {
        Launch<NONE>(index, updates, y, t);
    } else if (TILING_KEY_IS(ADD)) {
        Launch<ADD>(index, updates, y, t);
    } else if (TILING_KEY_IS(MUL)) {
        Launch<MUL>(index, updates, y, t);
    }
}
