// Casts between UB tensors. The wider of the two types says how many lanes a repeat has.
#pragma once
#include "elementwise.h"

namespace AscendC {

// Two to a byte, the first in the low half.
struct int4b_t {
  uint8_t pair;
};
template <> SP_API uint32_t LocalTensor<int4b_t>::GetSize() const { return 2 * bytes_; }
template <>
SP_API LocalTensor<int4b_t> LocalTensor<int4b_t>::operator[](uint32_t offset) const {
  return {data_ + offset / 2, bytes_ - offset / 2};
}

}  // namespace AscendC

namespace sp::vec {

namespace lane {
SP_LANE(Dequantize, cast<T>(dequantized(a)))
}

// `work` casts to or from int8.
SP_SHARED void cast_nibbles(Work work, bool packs, Extent extent, Operand to, Operand from) {
  begin("Cast");
  const Walk walk = walk_of(extent, packs ? from.size : to.size);
  Walk pairs{(walk.end + 1) / 2, walk.width / 2, (walk.leading + 1) / 2, walk.by_bits, {}};
  for (uint32_t i = 0; walk.by_bits && i < pairs.width; ++i) pairs.bits[0] |= uint64_t(walk.has(2 * i)) << i;
  if (walk.end % 2 || walk.leading % 2) sp_violate(Kind::misaligned, "a Cast of int4b_t covers an odd number of lanes");
  const Lanes small = blank(2 * pairs.end, 1), packed = packs ? blank(pairs.end, 1) : load(from, pairs);
  const Lanes large = packs ? load(from, walk) : blank(walk.end, to.size);
  if (packs) {
    compute(work, small, &large, 1, walk.end);
    for (uint64_t i = 0; i < walk.end; ++i) {
      packed.data[i / 2] |= (greater(lesser<int>(int8_t(small.data[i]), 7), -8) & 15) << i % 2 * 4;
      packed.defined[i / 2] = small.defined[i] && small.defined[i ^ 1];
    }
    return store(to, pairs, packed);
  }
  for (uint64_t i = 0; i < walk.end; ++i)
    put(small, i, int8_t(packed.data[i / 2] >> i % 2 * 4 << 4) >> 4, packed.defined[i / 2]);
  compute(work, large, &small, 1, walk.end);
  store(to, walk, large);
}

template <class To, class From>
SP_API void cast_tensor(AscendC::RoundMode mode, Extent extent, Operand to, Operand from) {
  sp_on(Pipe::V);
  if constexpr (std::is_same_v<To, AscendC::int4b_t>)
    cast_nibbles(work_of<lane::Cast, int8_t, From>(int(mode)), true, extent, to, from);
  else if constexpr (std::is_same_v<From, AscendC::int4b_t>)
    cast_nibbles(work_of<lane::Cast, To, int8_t>(int(mode)), false, extent, to, from);
  else if constexpr (std::is_same_v<To, half> && std::is_same_v<From, int32_t>)
    apply("Cast", work_of<lane::Dequantize, To, From>(), extent, to, from);
  else
    apply("Cast", work_of<lane::Cast, To, From>(int(mode)), extent, to, from);
}

}  // namespace sp::vec

namespace AscendC {

template <class To, class From>
SP_API void Cast(const LocalTensor<To>& to, const LocalTensor<From>& from, RoundMode mode, uint32_t count) {
  using namespace sp::vec;
  cast_tensor<To, From>(mode, first(count), dense(to), dense(from));
}

template <class To, class From, bool SetMask = true>
SP_API void Cast(const LocalTensor<To>& to, const LocalTensor<From>& from, RoundMode mode, sp::vec::Mask mask,
                 uint8_t repeats, const UnaryRepeatParams& strides) {
  using namespace sp::vec;
  cast_tensor<To, From>(mode, repeated<SetMask>(mask, repeats), strided(to, strides.dstBlkStride, strides.dstRepStride),
                        strided(from, strides.srcBlkStride, strides.srcRepStride));
}

template <class T, RoundMode Mode>
SP_API void Truncate(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {
  Cast(to, from, Mode, count);
}

// Scales casts from int32 to half.
SP_UNCHECKED void SetDeqScale(half scale) { sp::per_core<sp::vec::Unit>().dequantize_scale = scale; }

template <class To, class From, bool = true, bool = true>
SP_API void CastDequant(const LocalTensor<To>& to, const LocalTensor<From>& from, uint32_t count) {
  if constexpr (std::is_same_v<From, int32_t>) Cast(to, from, RoundMode::CAST_RINT, count);
  else SP_DECLINE("CastDequant to 8 bits");
}

namespace AscendCUtils {
template <class T> SP_API void SetMask(int32_t lanes) { SetVectorMask<T>(lanes); }
constexpr int32_t GetC0Count(int32_t element_bytes) { return 32 / element_bytes; }

// With 1, floats overflow to infinity. With 0 they saturate.
SP_API void SetOverflow(uint64_t on) { SetCtrlSpr<sp::Control::kFloatsOverflow, sp::Control::kFloatsOverflow>(on); }
}  // namespace AscendCUtils

}  // namespace AscendC
