// y[r, c] = x[index[r], c], and slips of it. The tiling's `slip` picks one.
#include "kernel_operator.h"

using namespace AscendC;

struct Tiling {
  uint8_t slip;
  uint32_t cols;
  int64_t rows, picks;
};

__simt_vf__ inline void ByElement(__gm__ float* x, __gm__ int32_t* index, __gm__ float* y, Tiling t) {
  uint64_t magic, shift, other_magic, other_shift;
  GetUintDivMagicAndShift<uint64_t>(magic, shift, t.cols);
  GetUintDivMagicAndShift<uint64_t>(other_magic, other_shift, t.cols + 1ull);
  const uint64_t items = t.picks * t.cols + (t.slip == 1);
  for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < items; i += gridDim.x * blockDim.x) {
    const uint64_t pick = Simt::UintDiv(i, magic, t.slip == 2 ? other_shift : shift);
    int64_t row = index[pick];
    if (t.slip == 3) index[pick] = 0;
    if (row < 0 && t.slip != 4) row += t.rows;
    const int64_t offset = row * t.cols + (i - pick * t.cols);
    y[i] = x[t.slip == 5 ? int32_t(offset) : offset];
  }
}

__simt_vf__ inline void ByRow(__gm__ float* x, __gm__ int32_t* index, __gm__ float* y, Tiling t) {
  int64_t late = 0;
  for (int64_t r = blockIdx.x * blockDim.x + threadIdx.x; r < t.picks; r += gridDim.x * blockDim.x) {
    const int64_t row = index[r] < 0 ? 0 : t.rows - 1;
    __gm__ float* to = y + r * t.cols;
    for (uint32_t c = 0; c < t.cols; c++) {
      *to = x[row * t.cols + c + late];
      to += t.slip == 11 && c == 2 ? 2 : 1;
    }
    if (t.slip == 12) late++;
    if (t.slip == 13 && r > 4) late = 1;
  }
}

extern "C" __global__ __aicore__ void take(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(Tiling, t, tiling);
  if (t.slip < 10) asc_vf_call<ByElement>(dim3(2), (__gm__ float*)x, (__gm__ int32_t*)index, (__gm__ float*)y, t);
  else asc_vf_call<ByRow>(dim3(2), (__gm__ float*)x, (__gm__ int32_t*)index, (__gm__ float*)y, t);
}
