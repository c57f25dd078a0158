#include "kernel_operator.h"
#include "pick_rows_tiling_data.h"

using namespace AscendC;

constexpr uint32_t kThreads = 64;

__simt_vf__ __aicore__ LAUNCH_BOUND(kThreads) inline void PickByThreads(
    __gm__ DTYPE_X* x, __gm__ int32_t* indices, __gm__ DTYPE_X* y, int64_t first, int64_t end, int64_t rowLength) {
  for (int64_t at = first * rowLength + threadIdx.x; at < end * rowLength; at += blockDim.x)
    y[at] = x[indices[at / rowLength] * rowLength + at % rowLength];
}

__aicore__ inline void PickByTiles(GM_ADDR x, GM_ADDR indices, GM_ADDR y, int64_t first, int64_t end,
                                   const PickRowsTilingData& tiling) {
  GlobalTensor<DTYPE_X> from, to;
  GlobalTensor<int32_t> rows;
  from.SetGlobalBuffer((__gm__ DTYPE_X*)x);
  to.SetGlobalBuffer((__gm__ DTYPE_X*)y);
  rows.SetGlobalBuffer((__gm__ int32_t*)indices);
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> queue;
  pipe.InitBuffer(queue, 2, tiling.tileLength * sizeof(DTYPE_X));

  for (int64_t pick = first; pick < end; ++pick) {
    const int64_t row = rows.GetValue(pick);
    for (int64_t column = 0; column < tiling.rowLength; column += tiling.tileLength) {
      const int64_t left = tiling.rowLength - column;
      const uint32_t bytes = (left < tiling.tileLength ? left : tiling.tileLength) * sizeof(DTYPE_X);
      const DataCopyExtParams piece{1, bytes, 0, 0, 0};
      LocalTensor<DTYPE_X> tile = queue.AllocTensor<DTYPE_X>();
      DataCopyPad(tile, from[row * tiling.rowLength + column], piece, DataCopyPadExtParams<DTYPE_X>{});
      queue.EnQue(tile);
      tile = queue.DeQue<DTYPE_X>();
      DataCopyPad(to[pick * tiling.rowLength + column], tile, piece);
      queue.FreeTensor(tile);
    }
  }
}

extern "C" __global__ __aicore__ void pick_rows(GM_ADDR x, GM_ADDR indices, GM_ADDR y, GM_ADDR workspace,
                                                GM_ADDR tilingBytes) {
  REGISTER_TILING_DEFAULT(PickRowsTilingData);
  GET_TILING_DATA(tiling, tilingBytes);
  const int64_t first = GetBlockIdx() * tiling.picksPerCore;
  const int64_t end = first + tiling.picksPerCore < tiling.picks ? first + tiling.picksPerCore : tiling.picks;
  if (TILING_KEY_IS(BY_THREADS)) {
    asc_vf_call<PickByThreads>(dim3(kThreads), (__gm__ DTYPE_X*)x, (__gm__ int32_t*)indices, (__gm__ DTYPE_X*)y,
                               first, end, tiling.rowLength);
  } else if (TILING_KEY_IS(BY_TILES)) {
    PickByTiles(x, indices, y, first, end, tiling);
  }
}
