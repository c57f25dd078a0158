// Calls that make and combine masks.
#pragma once
#include "../vector/parameters.h"
#include "types.h"

namespace sp::reg {

// Sets every `step`-th flag, `count` times at most.
SP_LOOP MaskReg first_lanes(uint32_t count, uint32_t step) {
  MaskReg mask;
  fill_bytes(mask.flags, off);
  for (uint32_t at = 0; count && at < kBytes; at += step, --count) mask.flags[at] = on;
  return mask;
}

enum class Logic { both, either, differ, first, not_first };

SP_LOOP void combine(MaskReg& to, Logic logic, const MaskReg& x, const MaskReg& y, const MaskReg& mask) {
  for (uint32_t i = 0; i < kBytes; ++i) {
    const Flag a = x.flags[i], b = y.flags[i];
    const Flag result = logic == Logic::both ? choose(a, b, off) : logic == Logic::either ? choose(a, on, b) :
                        logic == Logic::differ ? choose(a, choose(b, off, on), b) :
                        logic == Logic::first ? a : choose(a, off, on);
    to.flags[i] = choose(mask.flags[i], result, off);
  }
}

SP_LOOP void select_flags(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) {
  for (uint32_t i = 0; i < kBytes; ++i) to.flags[i] = choose(mask.flags[i], x.flags[i], y.flags[i]);
}

SP_LOOP void pack_flags(MaskReg& to, MaskReg from, uint32_t half) {
  for (uint32_t i = 0; i < kBytes; ++i) to.flags[i] = i / 128 == half ? from.flags[i % 128 * 2] : off;
}

SP_LOOP void unpack_flags(MaskReg& to, MaskReg from, uint32_t half) {
  for (uint32_t i = 0; i < kBytes; ++i) to.flags[i] = i % 2 ? off : from.flags[half * 128 + i / 2];
}

SP_LOOP void zip_flags(MaskReg& low, MaskReg& high, MaskReg even, MaskReg odd, uint32_t unit) {
  for (uint32_t i = 0; i < 2 * kBytes; ++i)
    (i < kBytes ? low : high).flags[i % kBytes] = (i & unit ? odd : even).flags[(i / 2 & -unit) + (i & (unit - 1))];
}

SP_LOOP void unzip_flags(MaskReg& even, MaskReg& odd, MaskReg low, MaskReg high, uint32_t unit) {
  for (uint32_t i = 0; i < 2 * kBytes; ++i)
    (i & unit ? odd : even).flags[(i / 2 & -unit) + (i & (unit - 1))] = (i < kBytes ? low : high).flags[i % kBytes];
}

// Flag i is bit `i * skip / repeat`. A null `defined` means that all are.
SP_LOOP void flags_from_bits(MaskReg& to, const Bytes* bytes, const Bytes* defined, uint32_t repeat, uint32_t skip) {
  for (uint32_t i = 0; i < kBytes; ++i) {
    const uint32_t bit = i * skip / repeat;
    to.flags[i] = flag_of(bytes[bit / 8] >> bit % 8 & 1, !defined || defined[bit / 8]);
  }
}

// Every `skip`-th flag becomes a bit. Memory is defined by whole bytes, so one unknown flag spoils eight.
SP_LOOP void bits_from_flags(Span& to, const MaskReg& from, uint32_t skip) {
  for (uint32_t byte = 0; byte < kBytes / 8 / skip; ++byte) {
    to.bytes[byte] = 0, to.defined[byte] = 1;
    for (uint32_t bit = 0; bit < 8; ++bit) {
      const Flag one = from.flags[(byte * 8 + bit) * skip];
      to.bytes[byte] |= (one == on) << bit, to.defined[byte] &= one != unknown;
    }
  }
}

template <AscendC::CMPMODE Mode, class R, class S>
SP_LOOP void compare_lanes(MaskReg& to, const R& x, const S& y, const MaskReg& mask) {
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    const auto a = get(x, i), b = get(y, i);
    const Flag result = flag_of(compare(Mode, a.value, b.value), a.whole() && b.whole());
    const Flag chosen = choose(flag<R>(mask, i), result, off);
    *reinterpret_cast<Unsigned<R::kStep>*>(to.flags + i * R::kStep) = chosen;
  }
}

}  // namespace sp::reg

namespace AscendC::Reg {

enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15 };

template <class T, const RegTrait& Trait = RegTraitNumOne>
SP_API MaskReg UpdateMask(uint32_t& remaining) {
  using R = RegTensor<T, Trait>;
  const uint32_t count = sp::lesser(remaining, R::kLanes);
  remaining -= count;
  return sp::reg::first_lanes(count, R::kStep);
}

template <class T, MaskPattern Pattern = MaskPattern::ALL, const RegTrait& Trait = RegTraitNumOne>
SP_API MaskReg CreateMask() {
  using R = RegTensor<T, Trait>;
  constexpr uint32_t kAll = R::kLanes, kEvery = Pattern == MaskPattern::M3 ? 3 : Pattern == MaskPattern::M4 ? 4 : 1;
  static constexpr uint32_t kCounts[16] = {kAll, 1, 2, 3, 4, 8, 16, 32, 64, 128, kAll, kAll, kAll / 2, kAll / 4};
  constexpr uint32_t kCount = kCounts[int(Pattern)];
  return sp::reg::first_lanes(kCount, kEvery * R::kStep);
}

// The mask that SetVectorMask has set.
template <class T>
SP_API MaskReg MoveMask() {
  MaskReg mask;
  const void* words = sp::per_core<sp::vec::Unit>().mask;
  sp::reg::flags_from_bits(mask, static_cast<const sp::Bytes*>(words), nullptr, sizeof(T), 1);
  return mask;
}

template <class = void, int16_t Part, SP_REGISTER>
SP_API void MaskGenWithRegTensor(MaskReg& to, const R& from) {
  constexpr uint32_t kFirst = Part * R::kLanes / 8;
  static_assert(kFirst < sp::reg::kBytes, "the offset of MaskGenWithRegTensor is past the register");
  sp::reg::flags_from_bits(to, from.reg->bytes + kFirst, from.reg->defined + kFirst, sizeof(T), 1);
}

template <class = void, CMPMODE Mode = CMPMODE::EQ, SP_REGISTER>
SP_API void Compare(MaskReg& to, const R& x, const R& y, const MaskReg& mask) {
  sp::reg::compare_lanes<Mode>(to, x, y, mask);
}

template <class = void, CMPMODE Mode = CMPMODE::EQ, SP_REGISTER, class U>
SP_API void Compares(MaskReg& to, const R& x, U value, const MaskReg& mask) {
  sp::reg::compare_lanes<Mode>(to, x, sp::reg::lane_of(T(value)), mask);
}

#define SP_LOGIC(NAME, LOGIC)                                                                \
  template <class = void>                                                                    \
  SP_API void NAME(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) {   \
    sp::reg::combine(to, sp::reg::Logic::LOGIC, x, y, mask);                                 \
  }
SP_LOGIC(And, both) SP_LOGIC(Or, either) SP_LOGIC(Xor, differ)
#undef SP_LOGIC

template <class = void>
SP_API void Not(MaskReg& to, const MaskReg& x, const MaskReg& mask) {
  sp::reg::combine(to, sp::reg::Logic::not_first, x, x, mask);
}

template <class = void>
SP_API void Move(MaskReg& to, const MaskReg& x, const MaskReg& mask) {
  sp::reg::combine(to, sp::reg::Logic::first, x, x, mask);
}

template <class = void> SP_API void Move(MaskReg& to, const MaskReg& from) { to = from; }

template <class = void>
SP_API void Select(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) {
  sp::reg::select_flags(to, x, y, mask);
}

template <HighLowPart Part = HighLowPart::LOWEST>
SP_API void Pack(MaskReg& to, const MaskReg& from) { sp::reg::pack_flags(to, from, uint32_t(Part)); }

template <HighLowPart Part = HighLowPart::LOWEST>
SP_API void UnPack(MaskReg& to, const MaskReg& from) { sp::reg::unpack_flags(to, from, uint32_t(Part)); }

template <class T>
SP_API void Interleave(MaskReg& low, MaskReg& high, const MaskReg& even, const MaskReg& odd) {
  sp::reg::zip_flags(low, high, even, odd, sizeof(T));
}

template <class T>
SP_API void DeInterleave(MaskReg& even, MaskReg& odd, const MaskReg& low, const MaskReg& high) {
  sp::reg::unzip_flags(even, odd, low, high, sizeof(T));
}

}  // namespace AscendC::Reg
