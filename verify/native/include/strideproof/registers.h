// The part of the SIMD register language that SIMT files mix in: aligned loads and stores, masks,
// casts, gathers and lane-wise arithmetic. Reaching any other name of it declines the case.
#pragma once
#include "vector/operations.h"

namespace AscendC {
enum class SpecialPurposeReg { AR };
SP_UNSUPPORTED(ClearSpr) SP_UNSUPPORTED(GetSpr)
}  // namespace AscendC

namespace AscendC::Reg {

enum class LoadDist {
  DIST_NORM, DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8,
  DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32, DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32,
  DIST_E2B_B16, DIST_E2B_B32, DIST_BLK,
};
enum class StoreDist {
  DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32,
  DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
  DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32,
  DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32,
};
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, H, Q, ALLF };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class RegLayout { UNKNOWN, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN, NO_SAT, SAT };
enum class HighLowPart { LOWEST, HIGHEST };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
using AscendC::ReduceType;
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

struct CastTrait {
  RegLayout layoutMode;
  SatMode satMode;
  MaskMergeMode mrgMode;
  RoundMode roundMode;
};

struct RegTrait {
  int REG_NUM;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

// One flag for each byte of a register. A lane follows the flag of its first byte.
struct MaskReg {
  bool on[256] = {};
};

// Every instance has one layout, because kernels cast references from one dtype to another.
template <class T, const RegTrait& Trait = RegTraitNumOne>
struct RegTensor {
  using ActualT = T;
  static constexpr uint32_t kMaskStep = sizeof(T) / Trait.REG_NUM, kLanes = 256 / kMaskStep;
  alignas(8) sp::Bytes bytes[512] = {};
  sp::Bytes defined[512] = {};

  SP_UNCHECKED sp::Lane<T> get(uint32_t lane) const {
    sp::Lane<T> got{reinterpret_cast<const T*>(bytes)[lane], true};
    for (size_t i = 0; i < sizeof(T); ++i) got.defined &= defined[lane * sizeof(T) + i];
    return got;
  }

  SP_UNCHECKED void set(uint32_t lane, sp::Lane<T> to) {
    reinterpret_cast<T*>(bytes)[lane] = to.value;
    for (size_t i = 0; i < sizeof(T); ++i) defined[lane * sizeof(T) + i] = to.defined;
  }
};

struct AddrReg {
  uint32_t offset = 0;
};
struct UnalignReg {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

}  // namespace AscendC::Reg

namespace sp {

using AscendC::Reg::MaskReg;

SP_UNCHECKED MaskReg first_lanes(uint32_t count, uint32_t step) {
  MaskReg mask;
  for (uint32_t lane = 0; lane < count && lane * step < 256; ++lane) mask.on[lane * step] = true;
  return mask;
}

// A load takes a whole register whatever the mask, so what lies past the buffer is only undefined.
// Each `narrow` bytes of memory become `wide` bytes of the register.
constexpr size_t kUbSlackBytes = 256 << 10;
SP_UNCHECKED void load_register(Bytes* bytes, Bytes* defined, size_t size, const void* from, size_t narrow, size_t wide, bool repeat) {
  Bytes values[512], flags[512];
  sp_load(values, flags, from, repeat ? narrow : size / wide * narrow, kUbSlackBytes);
  for (size_t i = 0; i < size; ++i) {
    const size_t source = (repeat ? 0 : i / wide * narrow) + i % wide;
    bytes[i] = i % wide < narrow ? values[source] : 0;
    defined[i] = i % wide < narrow ? flags[source] : 1;
  }
}

SP_UNCHECKED void store_register(void* to, const Bytes* bytes, const Bytes* defined, const MaskReg& mask, size_t step, size_t narrow, size_t wide) {
  for (size_t lane = 0; lane * step < 256; ++lane)
    if (mask.on[lane * step]) sp_store(static_cast<Bytes*>(to) + lane * narrow, bytes + lane * wide, defined + lane * wide, narrow);
}

// `lane_of` may read `to`, so the result is built apart.
template <class R, class Function>
SP_UNCHECKED void set_lanes(R& to, const MaskReg* mask, bool merging, Function lane_of) {
  R result;
  for (uint32_t i = 0; i < R::kLanes; ++i)
    result.set(i, !mask || mask->on[i * R::kMaskStep] ? lane_of(i) : merging ? to.get(i) : Lane<typename R::ActualT>{{}, true});
  to = result;
}

template <class R, class Function, class... From>
SP_UNCHECKED void map_lanes(R& to, const MaskReg* mask, bool merging, Function function, const From&... from) {
  using T = typename R::ActualT;
  set_lanes(to, mask, merging, [&](uint32_t i) { return Lane<T>{T(function(from.get(i).value...)), (from.get(i).defined && ...)}; });
}

template <class Function>
SP_UNCHECKED void set_flags(MaskReg& to, Function flag_of) {
  MaskReg result;
  for (uint32_t i = 0; i < 256; ++i) result.on[i] = flag_of(i);
  to = result;
}

}  // namespace sp

namespace AscendC::Reg {

using AscendC::ClearSpr, AscendC::GetSpr;

template <class T, const RegTrait& Trait = RegTraitNumOne>
SP_API MaskReg UpdateMask(uint32_t& remaining) {
  using R = RegTensor<T, Trait>;
  const uint32_t count = sp::lesser(remaining, R::kLanes);
  remaining -= count;
  return sp::first_lanes(count, R::kMaskStep);
}

template <class T, MaskPattern Pattern = MaskPattern::ALL, const RegTrait& Trait = RegTraitNumOne>
SP_API MaskReg CreateMask() {
  using R = RegTensor<T, Trait>;
  constexpr uint32_t counts[] = {R::kLanes, 1, 2, 3, 4, 8, 16, 32, 64, 128, R::kLanes / 2, R::kLanes / 4, 0};
  return sp::first_lanes(counts[int(Pattern)], R::kMaskStep);
}

template <class T>
SP_API AddrReg CreateAddrReg(uint32_t i, uint32_t i_stride, uint32_t j = 0, uint32_t j_stride = 0, uint32_t k = 0, uint32_t k_stride = 0) {
  return {i * i_stride + j * j_stride + k * k_stride};
}

template <class T, LoadDist Dist = LoadDist::DIST_NORM, class R, class = typename R::ActualT>
SP_API void LoadAlign(R& to, T* from, AddrReg at = {}) {
  if (Dist > LoadDist::DIST_BRC_B32) SP_DECLINE("this LoadDist");
  constexpr size_t narrow[] = {1, 1, 2, 4, 1, 1, 2, 4}, wide[] = {1, 2, 4, 8, 4, 1, 2, 4};
  sp_at();
  sp::load_register(to.bytes, to.defined, R::kLanes * sizeof(typename R::ActualT), from + at.offset,
                    narrow[int(Dist)], wide[int(Dist)], Dist >= LoadDist::DIST_BRC_B8);
}

template <class T, PostLiteral Post, LoadDist Dist = LoadDist::DIST_NORM, class R, class = typename R::ActualT>
SP_API void LoadAlign(R& to, T*& from, int32_t stride) {
  LoadAlign<T, Dist>(to, from + (Post == PostLiteral::POST_MODE_UPDATE ? 0 : stride));
  if (Post == PostLiteral::POST_MODE_UPDATE) from += stride;
}

template <class T, StoreDist Dist = StoreDist::DIST_NORM, class R>
SP_API void StoreAlign(T* to, const R& from, const MaskReg& mask) {
  static_assert(Dist <= StoreDist::DIST_FIRST_ELEMENT_B32, "this StoreDist has no stand-in");
  constexpr size_t narrow[] = {sizeof(T), 1, 2, 4, 1, 2, 4, 1, 1, 2, 4}, wide[] = {sizeof(T), 1, 2, 4, 2, 4, 8, 4, 1, 2, 4};
  constexpr size_t step = wide[int(Dist)] * R::kMaskStep / sizeof(typename R::ActualT);
  sp_at();
  sp::store_register(to, from.bytes, from.defined, Dist >= StoreDist::DIST_FIRST_ELEMENT_B8 ? sp::first_lanes(1, 1) : mask,
                     step, narrow[int(Dist)], wide[int(Dist)]);
}

template <class T, StoreDist Dist = StoreDist::DIST_NORM, class R>
SP_API void StoreAlign(T* to, const R& from, AddrReg at, const MaskReg& mask) { StoreAlign<T, Dist>(to + at.offset, from, mask); }

template <class T, PostLiteral Post, StoreDist Dist = StoreDist::DIST_NORM, class R>
SP_API void StoreAlign(T*& to, const R& from, int32_t stride, const MaskReg& mask) {
  StoreAlign<T, Dist>(to + (Post == PostLiteral::POST_MODE_UPDATE ? 0 : stride), from, mask);
  if (Post == PostLiteral::POST_MODE_UPDATE) to += stride;
}

template <class T, auto..., class R, class... A>
SP_API void StoreAlign(T*, const R&, const R&, A&&...) { SP_DECLINE("an interleaving StoreAlign"); }

template <class T, DataCopyMode, auto..., class... A> SP_API void LoadAlign(A&&...) { SP_DECLINE("a load of strided blocks"); }
template <class T, DataCopyMode, auto..., class... A> SP_API void StoreAlign(A&&...) { SP_DECLINE("a store of strided blocks"); }

// The older name of both.
template <class T, auto... Modes, class R, class... A, class = typename R::ActualT>
SP_API void DataCopy(R& to, T* const& from, A... rest) { LoadAlign<T, Modes...>(to, const_cast<T*&>(from), rest...); }
template <class T, auto... Modes, class R, class... A, class = typename R::ActualT>
SP_API void DataCopy(T* const& to, const R& from, A... rest) { StoreAlign<T, Modes...>(const_cast<T*&>(to), from, rest...); }

// Where the widths differ, the narrow values lie spread out, one in each wide lane.
template <class = void, class = void, const CastTrait& Trait, class R, class S>
SP_API void Cast(R& to, const S& from, const MaskReg& mask) {
  using To = typename R::ActualT;
  static constexpr uint32_t step = sp::greater(R::kMaskStep, S::kMaskStep);
  static constexpr uint32_t spread = step / R::kMaskStep, source_spread = step / S::kMaskStep;
  static constexpr uint32_t part = Trait.layoutMode == RegLayout::UNKNOWN ? 0 : int(Trait.layoutMode) - 1;
  static constexpr bool merging = Trait.mrgMode == MaskMergeMode::MERGING;
  sp::set_lanes(to, nullptr, false, [&](uint32_t i) {
    if (i % spread != part % spread || !mask.on[i / spread * step]) return merging ? to.get(i) : sp::Lane<To>{{}, true};
    const auto lane = from.get(i / spread * source_spread + part % source_spread);
    return sp::Lane<To>{sp::convert<To>(lane.value, Trait.roundMode, Trait.satMode == SatMode::SAT), lane.defined};
  });
}

#define SP_LANEWISE template <class = void, MaskMergeMode Mode = MaskMergeMode::ZEROING, class R, class T = typename R::ActualT>
#define SP_BINARY(NAME, SCALAR_NAME, RESULT)                                                  \
  SP_LANEWISE SP_API void NAME(R& to, const R& x, const R& y, const MaskReg& mask) {          \
    sp::map_lanes(to, &mask, Mode == MaskMergeMode::MERGING, [](T a, T b) { return RESULT; }, x, y); \
  }                                                                                           \
  template <class = void, class = void, MaskMergeMode Mode = MaskMergeMode::ZEROING, class R, class T = typename R::ActualT> \
  SP_API void SCALAR_NAME(R& to, const R& x, typename R::ActualT b, const MaskReg& mask) {    \
    sp::map_lanes(to, &mask, Mode == MaskMergeMode::MERGING, [b](T a) { return RESULT; }, x); \
  }
#define SP_UNARY(NAME, RESULT)                                                              \
  SP_LANEWISE SP_API void NAME(R& to, const R& x, const MaskReg& mask) {                    \
    sp::map_lanes(to, &mask, Mode == MaskMergeMode::MERGING, [](T a) { return RESULT; }, x); \
  }
SP_BINARY_OPERATIONS(SP_BINARY)
SP_UNARY_OPERATIONS(SP_UNARY)
#undef SP_BINARY
#undef SP_UNARY

SP_LANEWISE SP_API void Duplicate(R& to, typename R::ActualT value) { sp::map_lanes(to, nullptr, false, [=] { return value; }); }
SP_LANEWISE SP_API void Duplicate(R& to, typename R::ActualT value, const MaskReg& mask) {
  sp::map_lanes(to, &mask, Mode == MaskMergeMode::MERGING, [=] { return value; });
}
SP_LANEWISE SP_API void Duplicate(R&, const R&, const MaskReg&) { SP_DECLINE("Duplicate of a lane"); }
SP_LANEWISE SP_API void Add(MaskReg&, R&, const R&, const R&, const MaskReg&) { SP_DECLINE("Add with carry"); }
SP_LANEWISE SP_API void Sub(MaskReg&, R&, const R&, const R&, const MaskReg&) { SP_DECLINE("Sub with borrow"); }
#undef SP_LANEWISE

template <class = void, auto..., class R> SP_API void Move(R& to, const R& from) { to = from; }
template <class = void, auto..., class R, class = typename R::ActualT>
SP_API void Move(R& to, const R& from, const MaskReg& mask) { sp::set_lanes(to, &mask, true, [&](uint32_t i) { return from.get(i); }); }
template <class = void, auto..., class... A> SP_API void Copy(A&... registers) { Move(registers...); }

template <class = void, IndexOrder Order = IndexOrder::INCREASE_ORDER, class R, class T = typename R::ActualT>
SP_API void Arange(R& to, typename R::ActualT first) {
  if (Order != IndexOrder::INCREASE_ORDER) SP_DECLINE("a decreasing Arange");
  sp::set_lanes(to, nullptr, false, [=](uint32_t i) { return sp::Lane<T>{T(first + T(i)), true}; });
}

template <class = void, class R, class = typename R::ActualT>
SP_API void Select(R& to, const R& x, const R& y, const MaskReg& mask) {
  sp::set_lanes(to, nullptr, false, [&](uint32_t i) { return (mask.on[i * R::kMaskStep] ? x : y).get(i); });
}

template <class = void, CMPMODE Mode = CMPMODE::EQ, class R>
SP_API void Compare(MaskReg& to, const R& x, const R& y, const MaskReg& mask) {
  sp::set_flags(to, [&](uint32_t i) {
    return i % R::kMaskStep == 0 && mask.on[i] && sp::compare(Mode, x.get(i / R::kMaskStep).value, y.get(i / R::kMaskStep).value);
  });
}

template <class = void, CMPMODE Mode = CMPMODE::EQ, class R>
SP_API void Compares(MaskReg& to, const R& x, typename R::ActualT value, const MaskReg& mask) {
  R y;
  Duplicate(y, value);
  Compare<void, Mode>(to, x, y, mask);
}
template <class = void, CMPMODE Mode = CMPMODE::EQ, class... A>
SP_API void CompareScalar(A&&... operands) { Compares<void, Mode>(operands...); }

SP_API void And(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) { sp::set_flags(to, [&](uint32_t i) { return mask.on[i] && x.on[i] && y.on[i]; }); }
SP_API void Or(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) { sp::set_flags(to, [&](uint32_t i) { return mask.on[i] && (x.on[i] || y.on[i]); }); }
SP_API void Xor(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) { sp::set_flags(to, [&](uint32_t i) { return mask.on[i] && x.on[i] != y.on[i]; }); }
SP_API void Select(MaskReg& to, const MaskReg& x, const MaskReg& y, const MaskReg& mask) { sp::set_flags(to, [&](uint32_t i) { return (mask.on[i] ? x : y).on[i]; }); }
SP_API void Not(MaskReg& to, const MaskReg& x, const MaskReg& mask) { sp::set_flags(to, [&](uint32_t i) { return mask.on[i] && !x.on[i]; }); }

template <HighLowPart Part = HighLowPart::LOWEST>
SP_API void MaskPack(MaskReg& to, const MaskReg& from) {
  sp::set_flags(to, [&](uint32_t i) { return i / 128 == uint32_t(Part) && from.on[i % 128 * 2]; });
}
template <HighLowPart Part = HighLowPart::LOWEST>
SP_API void MaskUnPack(MaskReg& to, const MaskReg& from) {
  sp::set_flags(to, [&](uint32_t i) { return i % 2 == 0 && from.on[uint32_t(Part) * 128 + i / 2]; });
}

// The even lanes of `x` and then of `y`, and the odd ones.
template <class = void, class R>
SP_API void DeInterleave(R& even, R& odd, R x, R y) {
  const auto lane = [&](uint32_t i) { return (i < R::kLanes ? x : y).get(i % R::kLanes); };
  sp::set_lanes(even, nullptr, false, [&](uint32_t i) { return lane(2 * i); });
  sp::set_lanes(odd, nullptr, false, [&](uint32_t i) { return lane(2 * i + 1); });
}

// Offsets count elements. Bytes are gathered into 16-bit lanes.
template <class = void, class = void, class = void, class R, class S, class I>
SP_API void Gather(R& to, const S* table, const I& offsets, const MaskReg& mask) {
  using T = typename R::ActualT;
  sp_at();
  sp::set_lanes(to, &mask, false, [&](uint32_t i) {
    const auto offset = offsets.get(i % I::kLanes);
    if (i >= I::kLanes || !offset.defined) return sp::Lane<T>{{}, false};
    const auto lane = sp::load_lane(reinterpret_cast<const sp::Unsigned<sizeof(S)>*>(table) + offset.value);
    return sp::Lane<T>{__builtin_bit_cast(T, sp::Unsigned<sizeof(T)>(lane.value)), lane.defined};
  });
}
template <class...,  class... A> SP_API void DataCopyGather(A&&... operands) { Gather(operands...); }

template <MemType, MemType> SP_API void LocalMemBar() {}

SP_UNSUPPORTED(LoadUnAlignPre) SP_UNSUPPORTED(LoadUnAlign) SP_UNSUPPORTED(StoreUnAlign)
SP_UNSUPPORTED(StoreUnAlignPost) SP_UNSUPPORTED(DataCopyUnAlignPre) SP_UNSUPPORTED(DataCopyUnAlign)
SP_UNSUPPORTED(DataCopyUnAlignPost) SP_UNSUPPORTED(Squeeze) SP_UNSUPPORTED(GatherMask)
SP_UNSUPPORTED(Scatter) SP_UNSUPPORTED(DataCopyScatter) SP_UNSUPPORTED(Interleave)
SP_UNSUPPORTED(Pack) SP_UNSUPPORTED(UnPack) SP_UNSUPPORTED(Reduce) SP_UNSUPPORTED(ReduceSum)
SP_UNSUPPORTED(ReduceMax) SP_UNSUPPORTED(Histograms) SP_UNSUPPORTED(Axpy)
SP_UNSUPPORTED(AddC) SP_UNSUPPORTED(SubC) SP_UNSUPPORTED(MaskInterleave) SP_UNSUPPORTED(MaskDeInterleave)
SP_UNSUPPORTED(ShiftLeft) SP_UNSUPPORTED(ShiftLefts) SP_UNSUPPORTED(ShiftRight) SP_UNSUPPORTED(ShiftRights)

}  // namespace AscendC::Reg

namespace AscendC { namespace MicroAPI = Reg; }
