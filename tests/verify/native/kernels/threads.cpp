// Warp functions and the scalar arithmetic of threads. Each thread has one element of `x` and of `y`.
#include "kernel_operator.h"
using namespace AscendC;

enum Mode { Shuffle, Up, Down, Butterfly, Votes, Extremes, SumOfBlock, Returned, Diverged, Unordered,
            PassOverNan, OldHalf, Pairs, Saturate, Suffixes, Hifloat, ToHifloat };

__simt_vf__ inline void Threads(const float* x, float* y, float* shared) {
    const uint32_t t = threadIdx.x + blockDim.x * threadIdx.y;
    float value = x[t];
    switch (sp_tiling_key) {
    case Shuffle: value = asc_shfl(value, 11, 8); break;
    case Up: value = Simt::WarpShflUpSync(value, 3, 16); break;
    case Down: value = asc_shfl_down(value, 5); break;
    case Butterfly:
        for (int flipped = 1; flipped < warpSize; flipped *= 2) value += asc_shfl_xor(value, flipped);
        break;
    case Votes:
        value = __popc(asc_ballot(value > 0) & lanemask_lt()) + 100 * asc_all(t < 40) + 1000 * asc_any(t == 40);
        break;
    case Extremes: value = asc_reduce_max(value) - asc_reduce_min(int(value)); break;
    case SumOfBlock: case Unordered:
        value = asc_reduce_add(value);
        if (!laneid()) shared[t / warpSize] = value;
        if (TILING_KEY_IS(SumOfBlock)) asc_syncthreads();
        else asc_activemask();
        value = asc_reduce_add(laneid() < blockDim.y / 2 ? shared[laneid()] : 0);  // @Unordered.
        break;
    case Returned:
        if (t % 4 == 0) value = asc_reduce_add(value);
        break;
    case Diverged: value = t % 2 ? asc_reduce_add(value) : asc_shfl(value, 0); break;
    case PassOverNan: value = Simt::Max(value, x[t ^ 1]) + 100 * float(Simt::Min(half(value), half(x[t ^ 1]))); break;
    case OldHalf: value = asc_atomic_add((half*)shared, half(1)); break;
    case Pairs: value = asc_atomic_add((half2*)shared, make_half2(1, 2)).y; break;
    case Saturate: value = Simt::Cast<half, float, RoundMode::CAST_RINT, Simt::SatMode::SAT>(value); break;
    case Suffixes: value = __float2int_ru(value) + 100 * __half2int_rd(__float2half_rz(value)); break;
    case Hifloat: value = __builtin_bit_cast(hifloat8_t, uint8_t(t)); break;
    case ToHifloat: value = hifloat8_t(value); break;
    }
    y[t] = value;
}

extern "C" __global__ __aicore__ void threads(GM_ADDR x, GM_ADDR y, GM_ADDR shared, uint32_t count) {
    asc_vf_call<Threads>(dim3(16, count / 16), (float*)x, (float*)y, (float*)shared);
}
