// Transposes, broadcasts and interleaving.
#pragma once
#include "parameters.h"

namespace AscendC {

constexpr uint8_t NCHW_CONV_ADDR_LIST_SIZE = 16;

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE, TRANSPOSE_ND2ND_B16 = 10, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
  uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
  SP_API constexpr TransposeParamsExt() {}
  SP_API constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false, srcHighHalf = false;  // For 8-bit elements, of which half a block moves.
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;
  SP_API constexpr TransDataTo5HDParams() {}
  SP_API constexpr TransDataTo5HDParams(bool to_high, bool from_high, uint8_t repeats, uint16_t to, uint16_t from)
      : dstHighHalf(to_high), srcHighHalf(from_high), repeatTimes(repeats), dstRepStride(to), srcRepStride(from) {}
};

struct BroadcastTiling {
  uint32_t rank = 0;
  bool srcInnerPad = false;
};

}  // namespace AscendC

namespace sp::vec {

SP_SHARED void transpose(Operand to, Operand from, uint64_t planes, uint64_t rows, uint64_t columns, bool in_place) {
  const uint64_t count = planes * rows * columns;
  const Lanes lanes = load(from, count), result = blank(count, to.size);
  check_apart(to.at, count * to.size, from.at, count * to.size, in_place);
  for (uint64_t start = 0, i = 0; start < count; start += rows * columns)
    for (uint64_t row = 0; row < rows; ++row)
      for (uint64_t column = 0; column < columns; ++column) move(result, start + column * rows + row, lanes, i++);
  store(to.at, result, count);
}

SP_SHARED void transpose(Operand to, Operand from, AscendC::TransposeParamsExt params) {
  using AscendC::TransposeType;
  begin("Transpose");
  if (params.transposeType == TransposeType::TRANSPOSE_TYPE_NONE) return;
  if (params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return transpose(to, from, 1, 16, 16, true);
  const uint64_t channels = params.cSize, area = uint64_t(params.hSize) * params.wSize;
  check_range(channels, 0, 4095, "C"), check_range(area, 0, 4095, "H times W");
  if (area * to.size % kBlockBytes)
    sp_violate(Kind::misaligned, "Transpose's H times W is %lu bytes, no multiple of 32", area * to.size);
  const bool to_last = params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
  transpose(to, from, params.nSize, to_last ? channels : area, to_last ? area : channels, false);
}

// Each column of the 16 source blocks fills half a block, a block or two blocks, by the element's size.
// A single repeat starts one stride past the listed addresses, as on the device.
SP_SHARED void transpose_blocks(const uint64_t* to, const uint64_t* from, uint32_t size,
                                AscendC::TransDataTo5HDParams params) {
  const uint32_t per_block = size == 1 ? 16 : kBlockBytes / size;
  for (uint64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    begin("TransDataTo5HD");
    const uint64_t step = (params.repeatTimes == 1 ? 1 : repeat) * kBlockBytes;
    const Lanes result = blank(16 * per_block, size);
    for (uint32_t row = 0; row < 16; ++row) {
      check_aligned(from[row], "source"), check_aligned(to[row], "destination");
      const uint64_t at = from[row] + step * params.srcRepStride + (size == 1 && params.srcHighHalf) * 16;
      const Lanes block = load(dense(reinterpret_cast<void*>(at), size), per_block, 1);
      for (uint32_t column = 0; column < per_block; ++column) move(result, column * 16 + row, block, column);
    }
    for (uint32_t row = 0; row < 16; ++row) {
      const uint64_t at = to[row] + step * params.dstRepStride + (size == 1 && params.dstHighHalf) * 16;
      store(at, result.from(row * per_block), per_block, 1);
    }
  }
}

// With `padded`, rows of more than one element fill whole blocks.
SP_SHARED void broadcast(Operand to, Operand from, const uint32_t* to_shape, const uint32_t* from_shape, int rank,
                         bool padded) {
  begin("Broadcast");
  if (rank < 1) return;
  uint64_t rows = 1, from_rows = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (from_shape[axis] != 1) check_range(from_shape[axis], to_shape[axis], to_shape[axis], "source size");
    if (axis < rank - 1) rows *= to_shape[axis], from_rows *= from_shape[axis];
  }
  const uint64_t length = to_shape[rank - 1], from_length = from_shape[rank - 1];
  const uint64_t pitch = padded && length > 1 ? whole_blocks(length * to.size) / to.size : length;
  const uint64_t from_pitch = from_length == 1 ? 1 : pitch;
  if (!rows || !length || !from_rows) return;
  const Lanes lanes = load(from, from_rows * from_pitch), result = blank(rows * pitch, to.size);
  for (uint64_t row = 0; row < rows; ++row) {
    uint64_t start = 0, rest = row, stride = from_pitch;
    for (int axis = rank - 1; axis-- > 0; rest /= to_shape[axis], stride *= from_shape[axis])
      start += rest % to_shape[axis] % from_shape[axis] * stride;
    for (uint64_t i = 0; i < length; ++i) move(result, row * pitch + i, lanes, start + (from_length == 1 ? 0 : i));
  }
  store(to.at, result, rows * pitch);
}

// The two sources, end to end, become the two destinations, of `count` lanes each.
SP_SHARED void interleave(bool zip, Operand to0, Operand to1, Operand from0, Operand from1, int64_t count) {
  begin(zip ? "Interleave" : "DeInterleave");
  if (count <= 0) return;
  const Lanes result = blank(2 * count, to0.size), start = load(from0, from1.form ? count : 2 * count);
  const Lanes halves[] = {start, from1.form ? load(from1, count) : start.from(count)};
  for (int64_t i = 0; i < 2 * count; ++i) {
    const int64_t upper = i >= count, place = i - upper * count;
    move(result, zip ? 2 * place + upper : i % 2 * count + i / 2, halves[upper], place);
  }
  store(to0.at, result, count), store(to1.at, result.from(count), count);
}

}  // namespace sp::vec

namespace AscendC {

template <class T>
SP_API void Transpose(const LocalTensor<T>& to, const LocalTensor<T>& from) {
  sp_on(sp::Pipe::V), sp::vec::transpose(sp::vec::dense(to), sp::vec::dense(from), {});
}

template <class T>
SP_API void Transpose(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint8_t>&,
                      const TransposeParamsExt& params) {
  sp_on(sp::Pipe::all), sp::vec::transpose(sp::vec::dense(to), sp::vec::dense(from), params);
}

template <class T>
SP_API void TransDataTo5HD(const uint64_t* to, const uint64_t* from, const TransDataTo5HDParams& params) {
  sp_on(sp::Pipe::V), sp::vec::transpose_blocks(to, from, sizeof(T), params);
}

template <class T>
SP_API void TransDataTo5HDImpl(T* const* to, T* const* from, const TransDataTo5HDParams& params) {
  TransDataTo5HD<T>(reinterpret_cast<const uint64_t*>(to), reinterpret_cast<const uint64_t*>(from), params);
}

template <class T>
SP_API void TransDataTo5HD(const LocalTensor<T> (&to)[16], const LocalTensor<T> (&from)[16],
                           const TransDataTo5HDParams& params) {
  uint64_t addresses[2][16];
  for (int i = 0; i < 16; ++i) addresses[0][i] = to[i].GetPhyAddr(), addresses[1][i] = from[i].GetPhyAddr();
  TransDataTo5HD<T>(addresses[0], addresses[1], params);
}

// The tensors hold the addresses.
template <class T>
SP_API void TransDataTo5HD(const LocalTensor<uint64_t>& to, const LocalTensor<uint64_t>& from,
                           const TransDataTo5HDParams& params) {
  uint64_t addresses[2][16];
  sp_on(sp::Pipe::all);
  sp_load(addresses[0], nullptr, to.sp_data(), sizeof addresses[0], 0);
  sp_load(addresses[1], nullptr, from.sp_data(), sizeof addresses[1], 0);
  sp::vec::transpose_blocks(addresses[0], addresses[1], sizeof(T), params);
}

#define SP_BROADCAST(NAME)                                                                                  \
  template <class T, int32_t Rank, int32_t Axis, bool = false>                                              \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t* to_shape,          \
                   const uint32_t* from_shape, const LocalTensor<uint8_t>& = {}) {                          \
    sp_on(sp::vec::kRoutine);                                                                               \
    sp::vec::broadcast(sp::vec::dense(to), sp::vec::dense(from), to_shape, from_shape, Rank, false);        \
  }
SP_BROADCAST(Broadcast) SP_BROADCAST(BroadCast)
#undef SP_BROADCAST

template <class T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr>
SP_API void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool padded,
                                   BroadcastTiling& tiling) {
  tiling = {rank, padded};
}

template <class T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr, bool Padded = false>
SP_API void Broadcast(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t* to_shape,
                      const uint32_t* from_shape, const BroadcastTiling* tiling) {
  using namespace sp::vec;
  sp_on(kRoutine);
  broadcast(dense(to), dense(from), to_shape, from_shape, tiling->rank, Padded || tiling->srcInnerPad);
}

template <class T>
SP_API void Interleave(const LocalTensor<T>& to0, const LocalTensor<T>& to1, const LocalTensor<T>& from0,
                       const LocalTensor<T>& from1, int32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V), interleave(true, dense(to0), dense(to1), dense(from0), dense(from1), count);
}

template <class T>
SP_API void DeInterleave(const LocalTensor<T>& to0, const LocalTensor<T>& to1, const LocalTensor<T>& from0,
                         const LocalTensor<T>& from1, int32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V), interleave(false, dense(to0), dense(to1), dense(from0), dense(from1), count);
}

template <class T>
SP_API void DeInterleave(const LocalTensor<T>& to0, const LocalTensor<T>& to1, const LocalTensor<T>& from,
                         int32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V), interleave(false, dense(to0), dense(to1), dense(from), {}, count / 2);
}

}  // namespace AscendC
