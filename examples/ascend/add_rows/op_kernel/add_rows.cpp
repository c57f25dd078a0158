#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void add_rows(GM_ADDR table, GM_ADDR indices, GM_ADDR updates, GM_ADDR tableOut,
                                               GM_ADDR workspace, GM_ADDR tilingBytes) {
  GET_TILING_DATA(tiling, tilingBytes);
  GlobalTensor<float> rows, terms;
  GlobalTensor<int32_t> places;
  rows.SetGlobalBuffer((__gm__ float*)tableOut);
  terms.SetGlobalBuffer((__gm__ float*)updates);
  places.SetGlobalBuffer((__gm__ int32_t*)indices);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> oldQueue, termQueue;
  TQue<TPosition::VECOUT, 1> sumQueue;
  pipe.InitBuffer(oldQueue, 1, tiling.tileLength * sizeof(float));
  pipe.InitBuffer(termQueue, 1, tiling.tileLength * sizeof(float));
  pipe.InitBuffer(sumQueue, 1, tiling.tileLength * sizeof(float));
  const TEventID stored = pipe.AllocEventID<HardEvent::MTE3_MTE2>();

  for (int64_t i = 0; i < tiling.count; ++i) {
    const int64_t row = places.GetValue(i);
    if (row % GetBlockNum() != GetBlockIdx()) continue;
    for (int64_t column = 0; column < tiling.rowLength; column += tiling.tileLength) {
      const int64_t left = tiling.rowLength - column;
      const uint32_t length = left < tiling.tileLength ? left : tiling.tileLength;
      const DataCopyExtParams piece{1, uint32_t(length * sizeof(float)), 0, 0, 0};
      const GlobalTensor<float> place = rows[row * tiling.rowLength + column];

      LocalTensor<float> old = oldQueue.AllocTensor<float>(), term = termQueue.AllocTensor<float>();
      DataCopyPad(old, place, piece, DataCopyPadExtParams<float>{});
      DataCopyPad(term, terms[i * tiling.rowLength + column], piece, DataCopyPadExtParams<float>{});
      oldQueue.EnQue(old);
      termQueue.EnQue(term);

      old = oldQueue.DeQue<float>(), term = termQueue.DeQue<float>();
      LocalTensor<float> sum = sumQueue.AllocTensor<float>();
      Add(sum, old, term, length);
      sumQueue.EnQue(sum);
      oldQueue.FreeTensor(old);
      termQueue.FreeTensor(term);

      sum = sumQueue.DeQue<float>();
      DataCopyPad(place, sum, piece);
      sumQueue.FreeTensor(sum);
    }
    // The next index may name the same row.
    SetFlag<HardEvent::MTE3_MTE2>(stored);
    WaitFlag<HardEvent::MTE3_MTE2>(stored);
  }
  pipe.ReleaseEventID<HardEvent::MTE3_MTE2>(stored);
}
