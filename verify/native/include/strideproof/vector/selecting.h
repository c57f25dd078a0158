// Comparisons, which give a bit for each lane, and the calls that choose lanes by such bits.
//
// Definedness is kept by the byte. A byte of bits counts as defined if any of its lanes was.
#pragma once
#include "lanewise.h"

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
  SP_API constexpr GatherMaskParams() {}
  SP_API constexpr GatherMaskParams(uint8_t block, uint16_t repeats, uint16_t repeat, uint8_t pattern_repeat)
      : src0BlockStride(block), repeatTimes(repeats), src0RepeatStride(repeat), src1RepeatStride(pattern_repeat) {}
};

}  // namespace AscendC

namespace sp::vec {

namespace lane {
SP_LANE(Compare, sp::compare(AscendC::CMPMODE(mode), a, b))
}

SP_API bool bit_of(const Lanes& bits, uint64_t i) { return bits.data[i / 8] >> i % 8 & 1; }

template <class T>
SP_API Work compare_work(AscendC::CMPMODE mode) {
  if (!kAscend950 && std::is_same_v<T, int32_t> && mode != AscendC::CMPMODE::EQ)
    sp_violate(Kind::misaligned, "an Ascend 910B compares int32 for equality only");
  return work_of<lane::Compare, uint8_t, T>(int(mode));
}

// Whole repeats of bits, 0 for the lanes that are off. An absent `to` is the unit's own register.
// An Ascend 910B ignores the mask, and leaves out a count's last partial repeat.
SP_SHARED void compare_lanes(const char* call, Work work, Extent extent, Operand to, Operand a, Operand b) {
  begin(call);
  Walk walk = walk_of(extent, a.size);
  uint64_t bytes = walk.repeats() * walk.width / 8, slack = 0;
  if (!kAscend950 && extent.form == Extent::count) {
    bytes = (walk.end + 7) / 8, walk.end -= walk.end % walk.width;
  } else if (!kAscend950 && to.form && !per_core<Unit>().counting) {
    walk = all_of(uint64_t(extent.repeats) * walk.width, walk.width), bytes = walk.end / 8, slack = kRepeatBytes;
  }
  const Lanes from[] = {load(a, walk, slack), load(b, walk, slack)};
  const Lanes truths = blank(walk.end, 1), bits = blank(greater<uint64_t>(bytes, sizeof(Unit::compared)), 1);
  compute(work, truths, from, 2, walk.end);
  for (uint64_t byte = 0; byte < walk.repeats() * walk.width / 8; ++byte) {
    bool any_on = false, any_defined = false;
    for (uint64_t i = byte * 8; i < byte * 8 + 8; ++i)
      if (walk.on(i)) any_on = true, any_defined |= truths.defined[i], bits.data[byte] |= truths.data[i] << i % 8;
    bits.defined[byte] = any_defined || !any_on;
  }
  if (to.form) return store(to.at, bits, bytes);
  Unit& unit = per_core<Unit>();
  for (uint32_t i = 0; i < sizeof unit.compared; ++i)
    unit.compared[i] = bits.data[i], unit.compared_defined[i] = bits.defined[i] || i >= bytes;
}

SP_API Lanes compared() { return {per_core<Unit>().compared, per_core<Unit>().compared_defined, 1}; }

SP_SHARED void move_compared(Operand tensor, bool into_unit) {
  begin(into_unit ? "SetCmpMask" : "GetCmpMask");
  constexpr uint32_t kBytes = sizeof(Unit::compared);
  if (!into_unit) return store(tensor.at, compared(), kBytes, kBytes);
  check_aligned(tensor.at, "source", kBytes);
  sp_load(compared().data, compared().defined, reinterpret_cast<void*>(tensor.at), kBytes, 0);
}

// A bit for each lane, the first repeat's bits for every repeat, or a byte for each lane.
enum class Choices : uint8_t { bits, repeated_bits, bytes };

template <class X, class Y>
SP_API Choices choices_of(AscendC::SELMODE mode) {
  const bool repeats = kStartsWithTensor<X> && kStartsWithTensor<Y> && mode == AscendC::SELMODE::VSEL_CMPMASK_SPR;
  return repeats ? Choices::repeated_bits : Choices::bits;
}

// An absent operand is in the unit's register.
SP_SHARED void select_lanes(Extent extent, Choices kind, Operand to, Operand choices, Operand a, Operand b) {
  begin(kind == Choices::bytes ? "Where" : "Select");
  const Walk walk = walk_of(extent, to.size);
  if (!walk.end) return;
  if (!b.form) b = {Lanes{compared().data, nullptr, to.size}.bits(0), 0, 0, to.size, Operand::scalar};
  const uint64_t step = kind == Choices::bytes ? 8 : 1;
  const uint64_t period = kind == Choices::repeated_bits ? lesser<uint64_t>(walk.end, kRepeatBytes / to.size)
                                                         : walk.end * step;
  const Lanes bits = choices.form ? load(dense(reinterpret_cast<void*>(choices.at), 1), (period + 7) / 8) : compared();
  const Lanes from[] = {load(b, walk), load(a, walk)}, result = blank(walk.end, to.size);
  check_overlap(to, a, walk), check_overlap(to, b, walk);
  for (uint64_t i = 0, bit = 0; i < walk.end; ++i, bit = bit + step == period ? 0 : bit + step)
    if (bits.defined[bit / 8]) move(result, i, from[bit_of(bits, bit)], i);
  store(to, walk, result);
}

// On an Ascend 910B the bits reach the unit through instructions that have barriers between them.
SP_API void start_select() {
  if (!kAscend950) AscendC::PipeBarrier<PIPE_V>();
  sp_on(Pipe::V);
}

// The pattern is a tensor of bits, or a scalar that names a fixed one. Returns the number of lanes kept.
SP_SHARED uint64_t pack_lanes(Operand to, Operand from, Operand pattern, bool counted, uint32_t count,
                              uint32_t repeats) {
  static constexpr Bytes kFixed[] = {0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};
  begin("GatherMask");
  per_core<Unit>().counting = false;
  const bool fixed = pattern.form == Operand::scalar;
  if (fixed) check_range(pattern.at, 1, 7, "pattern");
  const uint32_t width = counted ? count : kRepeatBytes / from.size;
  if (!width || !repeats) return 0;
  const Walk walk = all_of(uint64_t(width) * repeats, width);
  const Lanes lanes = load(from, walk, counted ? 0 : kRepeatBytes), kept = blank(walk.end, from.size);
  const Lanes bits = blank((width + 7) / 8, 1);
  if (!fixed) check_aligned(pattern.at, "pattern");
  uint64_t total = 0;
  bool known = true;  // Past an undefined bit, nobody knows where a lane goes.
  for (uint64_t repeat = 0; repeat < repeats; ++repeat) {
    const void* at = reinterpret_cast<void*>(pattern.at + repeat * pattern.repeat_stride * kBlockBytes);
    if (!fixed) sp_load(bits.data, bits.defined, at, (width + 7) / 8, 0);
    for (uint32_t i = 0; i < width; ++i) {
      known &= fixed || bits.defined[i / 8];
      if (!(fixed ? kFixed[pattern.at % 8] >> i % 8 & 1 : bit_of(bits, i))) continue;
      if (known) move(kept, total, lanes, repeat * width + i);
      ++total;
    }
  }
  store(to.at, kept, total);
  return total;
}

}  // namespace sp::vec

namespace AscendC {

template <class T, class U>
SP_API void Compare(const LocalTensor<U>& to, const LocalTensor<T>& x, const LocalTensor<T>& y, CMPMODE mode,
                    uint32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  compare_lanes("Compare", compare_work<T>(mode), first(count), dense(to), dense(x), dense(y));
}

template <class T, class U, bool SetMask = true>
SP_API void Compare(const LocalTensor<U>& to, const LocalTensor<T>& x, const LocalTensor<T>& y, CMPMODE mode,
                    sp::vec::Mask mask, uint8_t repeats, const BinaryRepeatParams& strides) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  compare_lanes("Compare", compare_work<T>(mode), repeated<SetMask>(mask, repeats), dense(to),
                strided(x, strides.src0BlkStride, strides.src0RepStride),
                strided(y, strides.src1BlkStride, strides.src1RepStride));
}

template <class T, bool SetMask = true>
SP_API void Compare(const LocalTensor<T>& x, const LocalTensor<T>& y, CMPMODE mode, sp::vec::Mask mask,
                    const BinaryRepeatParams& strides) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  compare_lanes("Compare", compare_work<T>(mode), repeated<SetMask>(mask, 1), {}, strided(x, strides.src0BlkStride, 0),
                strided(y, strides.src1BlkStride, 0));
}

#define SP_COMPARE_SCALAR(NAME)                                                                                    \
  template <class = BinaryDefaultType, class = BinaryDefaultType, bool = true,                                     \
            const BinaryConfig& Config = DEFAULT_BINARY_CONFIG, class U, class X, class Y>                         \
  SP_API void NAME(const LocalTensor<U>& to, const X& x, const Y& y, CMPMODE mode, uint32_t count) {               \
    using namespace sp::vec;                                                                                       \
    using T = typename std::conditional_t<sp::kStartsWithTensor<X>, X, Y>::PrimType;                               \
    sp_on(sp::Pipe::V);                                                                                            \
    compare_lanes(#NAME, compare_work<T>(mode), first(count), dense(to), source<T>(x, is_single<X, Y>(Config, 0)), \
                  source<T>(y, is_single<X, Y>(Config, 1)));                                                       \
  }                                                                                                                \
  template <class = BinaryDefaultType, class = BinaryDefaultType, bool SetMask = true,                             \
            const BinaryConfig& Config = DEFAULT_BINARY_CONFIG, class U, class X, class Y>                         \
  SP_API void NAME(const LocalTensor<U>& to, const X& x, const Y& y, CMPMODE mode, sp::vec::Mask mask,             \
                   uint8_t repeats, const UnaryRepeatParams& strides) {                                            \
    using namespace sp::vec;                                                                                       \
    using T = typename std::conditional_t<sp::kStartsWithTensor<X>, X, Y>::PrimType;                               \
    const uint16_t block = strides.srcBlkStride, repeat = strides.srcRepStride;                                    \
    sp_on(sp::Pipe::V);                                                                                            \
    compare_lanes(#NAME, compare_work<T>(mode), repeated<SetMask>(mask, repeats), dense(to),                       \
                  with_strides(source<T>(x, is_single<X, Y>(Config, 0)), block, repeat),                           \
                  with_strides(source<T>(y, is_single<X, Y>(Config, 1)), block, repeat));                          \
  }
SP_COMPARE_SCALAR(Compares) SP_COMPARE_SCALAR(CompareScalar)
#undef SP_COMPARE_SCALAR

template <class T>
SP_API void GetCmpMask(const LocalTensor<T>& to) {
  sp_on(sp::Pipe::all), sp::vec::move_compared(sp::vec::dense(to), false);
}

template <class T>
SP_API void SetCmpMask(const LocalTensor<T>& from) {
  sp_on(sp::Pipe::all), sp::vec::move_compared(sp::vec::dense(from), true);
}

// Either source may be a number. With a BinaryConfig, the tensor that it names stands for its first element.
#define SP_SELECT(SINGLE_X, SINGLE_Y, ...)                                                                          \
  template <class = BinaryDefaultType, class = BinaryDefaultType, __VA_ARGS__, class T, class U, class X, class Y>  \
  SP_API void Select(const LocalTensor<T>& to, const LocalTensor<U>& bits, const X& x, const Y& y, SELMODE mode,    \
                     uint32_t count) {                                                                              \
    using namespace sp::vec;                                                                                        \
    start_select();                                                                                                 \
    select_lanes(first(count), choices_of<X, Y>(mode), dense(to), dense(bits), source<T>(x, SINGLE_X),              \
                 source<T>(y, SINGLE_Y));                                                                           \
  }
SP_SELECT(false, false, bool = true)
SP_SELECT((is_single<X, Y>(Config, 0)), (is_single<X, Y>(Config, 1)), const BinaryConfig& Config)
#undef SP_SELECT

template <class = BinaryDefaultType, class = BinaryDefaultType, bool SetMask = true, const BinaryConfig&... Config,
          class T, class U, class X, class Y>
SP_API void Select(const LocalTensor<T>& to, const LocalTensor<U>& bits, const X& x, const Y& y, SELMODE mode,
                   sp::vec::Mask mask, uint8_t repeats, const BinaryRepeatParams& strides) {
  using namespace sp::vec;
  const Operand a = source<T>(x, (is_single<X, Y>(Config, 0) || ...));
  const Operand b = source<T>(y, (is_single<X, Y>(Config, 1) || ...));
  start_select();
  select_lanes(repeated<SetMask>(mask, repeats), choices_of<X, Y>(mode),
               strided(to, strides.dstBlkStride, strides.dstRepStride), dense(bits),
               with_strides(a, strides.src0BlkStride, strides.src0RepStride),
               with_strides(b, strides.src1BlkStride, strides.src1RepStride));
}

template <class T, class X, class Y>
SP_API void Where(const LocalTensor<T>& to, const X& x, const Y& y, const LocalTensor<bool>& condition,
                  uint32_t count) {
  using namespace sp::vec;
  sp_on(kRoutine);
  select_lanes(first(count), Choices::bytes, dense(to), dense(condition), source<T>(x), source<T>(y));
}

// SetCmpMask has given the scalar.
template <class T, class U>
SP_API void Select(const LocalTensor<T>& to, const LocalTensor<U>& bits, const LocalTensor<T>& x, uint8_t repeats,
                   const BinaryRepeatParams& strides) {
  using namespace sp::vec;
  start_select();
  select_lanes(repeated<false>(0, repeats), Choices::bits, strided(to, strides.dstBlkStride, strides.dstRepStride),
               dense(bits), strided(x, strides.src0BlkStride, strides.src0RepStride), {});
}

// SetCmpMask or Compare has given the bits. In mode 2 it is their 32-bit address, which names no place here.
template <class T, SELMODE Mode>
SP_API void Select(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<T>& y, uint8_t repeats,
                   const BinaryRepeatParams& strides) {
  using namespace sp::vec;
  if (Mode != SELMODE::VSEL_CMPMASK_SPR) SP_DECLINE("Select by an address from SetCmpMask");
  start_select();
  select_lanes(repeated<false>(0, repeats), Choices::repeated_bits,
               strided(to, strides.dstBlkStride, strides.dstRepStride), {},
               strided(x, strides.src0BlkStride, strides.src0RepStride),
               strided(y, strides.src1BlkStride, strides.src1RepStride));
}

template <class T, class U, GatherMaskMode = defaultGatherMaskMode>
SP_API void GatherMask(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<U>& pattern,
                       bool counted, uint32_t count, const GatherMaskParams& params, uint64_t& kept) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  kept = pack_lanes(dense(to), strided(from, params.src0BlockStride, params.src0RepeatStride),
                    strided(pattern, 1, params.src1RepeatStride), counted, count, params.repeatTimes);
}

template <class T, GatherMaskMode = defaultGatherMaskMode>
SP_API void GatherMask(const LocalTensor<T>& to, const LocalTensor<T>& from, uint8_t pattern, bool counted,
                       uint32_t count, const GatherMaskParams& params, uint64_t& kept) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  kept = pack_lanes(dense(to), strided(from, params.src0BlockStride, params.src0RepeatStride), scalar(pattern), counted,
                    count, params.repeatTimes);
}

}  // namespace AscendC
