// Calls that fill, move and convert lanes.
#pragma once
#include "types.h"

namespace AscendC::Reg {

enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };

struct CastTrait {
  RegLayout layoutMode = RegLayout::UNKNOWN;
  SatMode satMode = SatMode::UNKNOWN;
  MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
  RoundMode roundMode = RoundMode::UNKNOWN;
};

}  // namespace AscendC::Reg

namespace sp::reg {

inline constexpr AscendC::Reg::CastTrait kUnsaidTrait{};

// `x` and `y` are registers or single lanes. A null mask takes `x` everywhere.
template <class R, class X, class Y>
SP_LOOP void select_lanes(R& to, const X& x, const Y& y, const MaskReg* mask) {
  for (uint32_t i = 0; i < R::kLanes; ++i) set(to, i, choose(mask ? flag<R>(*mask, i) : on, get(x, i), get(y, i)));
}

template <MaskMergeMode Mode, class R, class X>
SP_API void assign(R& to, const X& from, const MaskReg* mask) {
  if constexpr (Mode == MaskMergeMode::MERGING) select_lanes(to, from, to, mask);
  else select_lanes(to, from, zero<typename R::ActualT>(), mask);
}

template <class T> SP_API auto bits_lane(T value) { return lane_of(__builtin_bit_cast(Unsigned<sizeof(T)>, value)); }

template <class R, class T>
SP_LOOP void count_from(R& to, T least, bool decreasing) {
  for (uint32_t i = 0; i < R::kLanes; ++i) set(to, i, lane_of(T(least + T(decreasing ? R::kLanes - 1 - i : i))));
}

template <class R>
SP_LOOP void zip_lanes(R& low, R& high, R even, R odd) {
  for (uint32_t i = 0; i < 2 * R::kLanes; ++i)
    set(i < R::kLanes ? low : high, i % R::kLanes, get(i % 2 ? odd : even, i / 2));
}

template <class R>
SP_LOOP void unzip_lanes(R& even, R& odd, R low, R high) {
  for (uint32_t i = 0; i < 2 * R::kLanes; ++i)
    set(i % 2 ? odd : even, i / 2, get(i < R::kLanes ? low : high, i % R::kLanes));
}

// The lanes of two registers fill the whole result, and those of one fill the chosen half.
template <class R, class S>
SP_LOOP void pack_lanes(R& to, S from, uint32_t half) {
  using T = typename R::ActualT;
  const uint32_t first = half * (R::kLanes - S::kLanes);
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    const auto wide = i - first < S::kLanes ? get(from, i - first) : zero<typename S::ActualT>();
    set(to, i, Lane<T>{T(wide.value), T(wide.defined)});
  }
}

template <class R, class S>
SP_LOOP void unpack_lanes(R& to, S from, uint32_t half) {
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    const auto narrow = get(from, half * (S::kLanes - R::kLanes) + i);
    set(to, i, lane_of(typename R::ActualT(narrow.value), narrow.whole()));
  }
}

template <class R>
SP_LOOP void count_flags(R& to, const MaskReg& mask) {
  auto count = zero<typename R::ActualT>();
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    set(to, i, count);
    count = lane_of<typename R::ActualT>(count.value + (flag<R>(mask, i) == on),
        count.whole() && flag<R>(mask, i) != unknown);
  }
}

// Where the widths differ, each wide lane has room for several narrow ones, and the layout picks
// one of them. The mask is that of the source's lanes.
template <class R, class S>
SP_LOOP void convert_lanes(R& to, S from, const MaskReg& mask, const AscendC::Reg::CastTrait& trait) {
  using To = typename R::ActualT;
  constexpr uint32_t kCount = lesser(R::kLanes, S::kLanes), kSpread = R::kLanes / kCount,
      kSourceSpread = S::kLanes / kCount;
  const uint32_t part = greater(int(trait.layoutMode), 0);
  const bool saturate = saturates<To, typename S::ActualT>(Overflow(int(trait.satMode) + 1));
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    const uint32_t source = i / kSpread * kSourceSpread + part % kSourceSpread;
    const Flag chosen = i % kSpread == part % kSpread ? flag<S>(mask, source) : off;
    Lane<To> lane = trait.mrgMode == MaskMergeMode::MERGING ? get(to, i) : zero<To>();
    if (chosen != off) {
      const auto given = get(from, source);
      lane = choose(chosen, lane_of(convert<To>(given.value, trait.roundMode, saturate), given.whole()), lane);
    }
    set(to, i, lane);
  }
}

}  // namespace sp::reg

namespace AscendC::Reg {

template <class = void, class U, SP_REGISTER>
SP_API void Duplicate(R& to, U value) {
  sp::reg::assign<MaskMergeMode::ZEROING>(sp::reg::bits(to), sp::reg::bits_lane(T(value)), nullptr);
}

template <class = void, MaskMergeMode Mode = MaskMergeMode::ZEROING, class U, SP_REGISTER,
          class = std::enable_if_t<!std::is_same_v<U, R>>>
SP_API void Duplicate(R& to, U value, const MaskReg& mask) {
  sp::reg::assign<Mode>(sp::reg::bits(to), sp::reg::bits_lane(T(value)), &mask);
}

template <class = void, HighLowPart Part = HighLowPart::LOWEST, MaskMergeMode Mode = MaskMergeMode::ZEROING,
    SP_REGISTER>
SP_API void Duplicate(R& to, const R& from, const MaskReg& mask) {
  const auto lane = sp::reg::get(sp::reg::bits(from), Part == HighLowPart::LOWEST ? 0 : R::kLanes - 1);
  sp::reg::assign<Mode>(sp::reg::bits(to), lane, &mask);
}

// A decreasing one ends at `least`.
template <class = void, IndexOrder Order = IndexOrder::INCREASE_ORDER, class U, SP_REGISTER>
SP_API void Arange(R& to, U least) { sp::reg::count_from(to, T(least), Order == IndexOrder::DECREASE_ORDER); }

template <class = void, SP_REGISTER> SP_API void Move(R& to, const R& from) { to = from; }

template <class = void, MaskMergeMode Mode = MaskMergeMode::MERGING, SP_REGISTER>
SP_API void Move(R& to, const R& from, const MaskReg& mask) {
  sp::reg::assign<Mode>(sp::reg::bits(to), sp::reg::bits(from), &mask);
}

template <class = void, SP_REGISTER>
SP_API void Select(R& to, const R& x, const R& y, const MaskReg& mask) {
  sp::reg::select_lanes(sp::reg::bits(to), sp::reg::bits(x), sp::reg::bits(y), &mask);
}

template <class = void, SP_REGISTER>
SP_API void Interleave(R& low, R& high, const R& even, const R& odd) {
  sp::reg::zip_lanes(sp::reg::bits(low), sp::reg::bits(high), sp::reg::bits(even), sp::reg::bits(odd));
}

template <class = void, SP_REGISTER>
SP_API void DeInterleave(R& even, R& odd, const R& low, const R& high) {
  sp::reg::unzip_lanes(sp::reg::bits(even), sp::reg::bits(odd), sp::reg::bits(low), sp::reg::bits(high));
}

template <class = void, class = void, HighLowPart Part = HighLowPart::LOWEST, SP_REGISTER, class S>
SP_API void Pack(R& to, const S& from) {
  static_assert(2 * sizeof(T) == sizeof(typename S::ActualT), "Pack halves the width of lanes");
  sp::reg::pack_lanes(sp::reg::bits(to), sp::reg::bits(from), uint32_t(Part));
}

template <class = void, class = void, HighLowPart Part = HighLowPart::LOWEST, SP_REGISTER, class S>
SP_API void UnPack(R& to, const S& from) {
  static_assert(sizeof(T) == 2 * sizeof(typename S::ActualT), "UnPack doubles the width of lanes");
  sp::reg::unpack_lanes(sp::reg::bits(to), from, uint32_t(Part));
}

// Each lane gets the number of flags that are on before it.
template <class = void, SP_REGISTER>
SP_API void Unsqueeze(R& to, const MaskReg& mask) { sp::reg::count_flags(sp::reg::bits(to), mask); }

template <class = void, class = void, const CastTrait& Trait = sp::reg::kUnsaidTrait, SP_REGISTER, class S>
SP_API void Cast(R& to, const S& from, const MaskReg& mask) { sp::reg::convert_lanes(to, from, mask, Trait); }

// Rounds floats to whole numbers.
template <class = void, RoundMode Round = RoundMode::CAST_NONE, MaskMergeMode Mode = MaskMergeMode::ZEROING,
    SP_REGISTER>
SP_API void Truncate(R& to, const R& from, const MaskReg& mask) {
  constexpr RoundMode kRound = Round == RoundMode::CAST_NONE ? RoundMode::CAST_RINT : Round;
  sp::reg::convert_lanes(to, from, mask, {RegLayout::ZERO, SatMode::NO_SAT, Mode, kRound});
}

}  // namespace AscendC::Reg
