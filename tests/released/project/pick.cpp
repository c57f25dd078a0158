#include "kernel_operator.h"

using namespace AscendC;

__simt_vf__ __aicore__ LAUNCH_BOUND(32) inline void Pick(
    __gm__ DTYPE_X* x, __gm__ int32_t* index, __gm__ DTYPE_X* y, int64_t size, int64_t count)
{
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        y[i] = x[index[i] < 0 ? index[i] + size : index[i]];
    }
}

extern "C" __global__ __aicore__ void pick(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    auto sizes = (__gm__ int64_t*)tiling;
    asc_vf_call<Pick>(dim3(32), (__gm__ DTYPE_X*)x, (__gm__ int32_t*)index, (__gm__ DTYPE_X*)y, sizes[0], sizes[1]);
}
