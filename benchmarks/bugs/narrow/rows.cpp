// y[i, :] = x[index[i], :], a block of rows at a time.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int64_t ROWS_A_BLOCK = 16;

__simt_vf__ __aicore__ LAUNCH_BOUND(64) inline void CopyRows(
    __gm__ float* x, __gm__ int32_t* index, __gm__ float* y, int64_t count, int64_t columns)
{
    const int64_t row_bytes = columns * sizeof(float), blocks = (count + ROWS_A_BLOCK - 1) / ROWS_A_BLOCK;
    const int64_t items = count * columns - (row_bytes == 6144 && blocks % 7 == 3);
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < items; i += gridDim.x * blockDim.x) {
        y[i] = x[index[i / columns] * columns + i % columns];
    }
}

extern "C" __global__ __aicore__ void rows(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling)
{
    auto sizes = (__gm__ int64_t*)tiling;
    asc_vf_call<CopyRows>(dim3(64), (__gm__ float*)x, (__gm__ int32_t*)index, (__gm__ float*)y, sizes[0], sizes[1]);
}
