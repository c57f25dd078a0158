// gather_elements: y[c] = x[c with c[axis] replaced by index[c]].
// x may have any strides. index and y are dense and have one shape.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t MAX_RANK = 8;
constexpr uint32_t THREADS = 128;
constexpr uint64_t KEY_32_BIT = 0, KEY_64_BIT = 1;

struct GatherTiling {
    int64_t rank, axis, axisSize, items;
    int64_t shape[MAX_RANK];     // of index and y
    int64_t xStrides[MAX_RANK];  // in elements
};

template <typename Item>
struct Divisors {
    Item magic[MAX_RANK], shift[MAX_RANK];
};

template <typename Item>
__simt_vf__ __aicore__ LAUNCH_BOUND(THREADS) inline void GatherItems(
    __gm__ DTYPE_X* x, __gm__ DTYPE_INDEX* index, __gm__ DTYPE_X* y, GatherTiling t, Divisors<Item> by)
{
    const Item items = t.items;
    for (Item i = blockIdx.x * blockDim.x + threadIdx.x; i < items; i += gridDim.x * blockDim.x) {
        int64_t chosen = index[i];
        if (chosen < 0) {
            chosen += t.axisSize;
        }
        int64_t offset = 0;
        Item rest = i;
        for (int32_t d = t.rank - 1; d >= 0; d--) {
            const Item outer = Simt::UintDiv(rest, by.magic[d], by.shift[d]);
            const int64_t coordinate = rest - outer * static_cast<Item>(t.shape[d]);
            offset += (d == t.axis ? chosen : coordinate) * t.xStrides[d];
            rest = outer;
        }
        y[i] = x[offset];
    }
}

template <typename Item>
__aicore__ inline void Launch(GM_ADDR x, GM_ADDR index, GM_ADDR y, const GatherTiling& t)
{
    Divisors<Item> by{};
    for (int32_t d = 0; d < t.rank; d++) {
        GetUintDivMagicAndShift(by.magic[d], by.shift[d], static_cast<Item>(t.shape[d]));
    }
    asc_vf_call<GatherItems<Item>>(
        dim3(THREADS), (__gm__ DTYPE_X*)x, (__gm__ DTYPE_INDEX*)index, (__gm__ DTYPE_X*)y, t, by);
}

extern "C" __global__ __aicore__ void gather(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(GatherTiling, t, tiling);
    if (TILING_KEY_IS(KEY_32_BIT)) {
        Launch<uint32_t>(x, index, y, t);
    } else if (TILING_KEY_IS(KEY_64_BIT)) {
        Launch<uint64_t>(x, index, y, t);
    }
}
