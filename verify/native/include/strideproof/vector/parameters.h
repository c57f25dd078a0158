// The strides that tensor calls take, and the calls that set the vector unit's mask.
#pragma once
#include "lanes.h"

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {}, FULL_MASK = ~uint64_t(0);
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, MAX_REPEAT_TIMES = 255;
constexpr uint32_t ONE_BLK_FLOAT_NUM = 8, ONE_BLK_HALF_NUM = 16;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;

// Strides count 32-byte blocks. The narrow fields wrap as the device's do.
struct UnaryRepeatParams {
  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
  uint32_t blockNumber = 8;
  bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;
  SP_API constexpr UnaryRepeatParams() {}
  SP_API constexpr UnaryRepeatParams(uint16_t to, uint16_t from, uint8_t to_repeat, uint8_t from_repeat,
                                     bool upper = false)
      : dstBlkStride(to), srcBlkStride(from), dstRepStride(to_repeat), srcRepStride(from_repeat), halfBlock(upper) {}
};

struct BinaryRepeatParams {
  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
  uint32_t blockNumber = 8;
  bool repeatStrideMode = false, strideSizeMode = false;
  SP_API constexpr BinaryRepeatParams() {}
  SP_API constexpr BinaryRepeatParams(uint8_t to, uint8_t x, uint8_t y, uint8_t to_repeat, uint8_t x_repeat,
                                      uint8_t y_repeat)
      : dstBlkStride(to), src0BlkStride(x), src1BlkStride(y), dstRepStride(to_repeat), src0RepStride(x_repeat),
        src1RepStride(y_repeat) {}
};

// Of two tensor sources, the one that stands for its first element.
struct BinaryConfig {
  int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG{};
struct BinaryDefaultType {};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

SP_API void SetMaskCount() { sp::per_core<sp::vec::Unit>().counting = true; }
SP_API void SetMaskNorm() { sp::per_core<sp::vec::Unit>().counting = false; }

template <class T, MaskMode = MaskMode::NORMAL>
SP_UNCHECKED void SetVectorMask(uint64_t high, uint64_t low) {
  sp::vec::Unit& unit = sp::per_core<sp::vec::Unit>();
  unit.mask[0] = low, unit.mask[1] = high;
}

template <class T, MaskMode Mode = MaskMode::NORMAL>
SP_API void SetVectorMask(int32_t count) {
  if (Mode == MaskMode::COUNTER) SetVectorMask<void>(0, count);
  else SetVectorMask<void>(sp::vec::low_bits(count - 64), sp::vec::low_bits(count));
}

SP_API void ResetMask() { SetVectorMask<void>(FULL_MASK, FULL_MASK); }

}  // namespace AscendC

namespace sp::vec {

// A routine that is one vector function on an Ascend 950, and may hold flags of its own on a 910B.
constexpr Pipe kRoutine = kAscend950 ? Pipe::V : Pipe::all;

// Whether source `position` of `x` and `y` is a tensor that stands for its first element.
template <class X, class Y>
constexpr bool is_single(const AscendC::BinaryConfig& config, int position) {
  return kStartsWithTensor<X> && kStartsWithTensor<Y> && config.scalarTensorIndex == position;
}

}  // namespace sp::vec
