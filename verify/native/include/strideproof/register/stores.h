// Aligned stores of registers and masks to UB.
#pragma once
#include "loads.h"

namespace AscendC::Reg {

enum class StoreDist {
  DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32, DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
  DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32, DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32,
};

}  // namespace AscendC::Reg

namespace sp::reg {

using AscendC::Reg::StoreDist;

// For each StoreDist but the first: the bytes of a lane in memory, and in the register.
inline constexpr Spread kPackings[] = {
  {}, {1, 1}, {2, 2}, {4, 4}, {1, 2}, {2, 4}, {4, 8}, {1, 4}, {1, 1}, {2, 2}, {4, 4}, {1, 1}, {2, 2}, {4, 4},
};
inline constexpr Span kUndefined{};

// Stores each run of lanes in one piece. What lies under an unknown flag becomes undefined.
SP_LOOP void store_lanes(void* to, const Bytes* bytes, const Bytes* defined, uint32_t lanes, uint32_t size,
                         const Flag* flags, uint32_t step) {
  for (uint32_t first = 0, end; first < lanes; first = end) {
    const Flag kind = flags[first * step];
    for (end = first + 1; end < lanes && flags[end * step] == kind;) ++end;
    if (kind == off) continue;
    sp_aligned(to, kBlockBytes, "StoreAlign's destination");
    const uint32_t at = first * size;
    sp_store(static_cast<Bytes*>(to) + at, bytes + at, kind == on ? defined + at : kUndefined.defined,
        (end - first) * size);
  }
}

SP_LOOP void store_aligned(void* to, const Register* from, const MaskReg& mask, StoreDist dist, uint32_t size,
                           uint32_t half_step) {
  const auto [narrow, wide] = dist == StoreDist::DIST_NORM ? Spread{size, size} : kPackings[int(dist)];
  if (dist >= StoreDist::DIST_FIRST_ELEMENT_B8) {
    sp_aligned(to, narrow, "StoreAlign's destination");
    return sp_store(to, from->bytes, from->defined, narrow);
  }
  if (narrow == wide && !half_step)
    return store_lanes(to, from->bytes, from->defined, kBytes / wide, wide, mask.flags, wide);
  Span span;
  if (half_step) {
    zip(span, from[0], from[1], half_step);
    return store_lanes(to, span.bytes, span.defined, kBytes / half_step, size, mask.flags, half_step);
  }
  for (uint32_t lane = 0, at = 0; lane < kBytes; lane += wide)
    for (uint32_t i = lane; i < lane + narrow; ++i, ++at)
      span.bytes[at] = from->bytes[i], span.defined[at] = from->defined[i];
  store_lanes(to, span.bytes, span.defined, kBytes / wide, narrow, mask.flags, wide);
}

SP_LOOP void store_zipped(void* to, const Register& even, const Register& odd, StoreDist dist) {
  sp_aligned(to, kBlockBytes, "StoreAlign's destination");
  Span span;
  zip(span, even, odd, kPackings[int(dist)].wide);
  sp_store(to, span.bytes, span.defined, 2 * kBytes);
}

SP_LOOP void store_blocks(void* to, const Register& from, uint16_t stride, const MaskReg& mask, uint32_t step) {
  for (uint32_t at = 0; at < kBytes; at += kBlockBytes)
    store_lanes(static_cast<Bytes*>(to) + at * stride, from.bytes + at, from.defined + at, kBlockBytes / step, step,
                mask.flags + at, step);
}

SP_LOOP void store_mask(void* to, const MaskReg& from, uint32_t skip) {
  sp_aligned(to, kBlockBytes / skip, "StoreAlign's destination");
  Span span;
  bits_from_flags(span, from, skip);
  sp_store(to, span.bytes, span.defined, kBlockBytes / skip);
}

}  // namespace sp::reg

namespace AscendC::Reg {

template <class E = void, StoreDist Dist = StoreDist::DIST_NORM, SP_REGISTER>
SP_API void StoreAlign(E* to, const R& from, const MaskReg& mask) {
  static_assert(Dist < StoreDist::DIST_INTLV_B8, "this StoreDist takes two registers");
  sp_on_register(&from);
  sp::reg::store_aligned(to, from.reg, mask, Dist, sizeof(T), sp::reg::kHalfStep<R>);
}

template <class E = void, StoreDist Dist = StoreDist::DIST_NORM, SP_REGISTER>
SP_API void StoreAlign(E* to, const R& from, AddrReg offset, const MaskReg& mask) {
  Reg::StoreAlign<E, Dist>(sp::reg::offset_by(to, offset), from, mask);
}

template <class E = void, PostLiteral Post, StoreDist Dist = StoreDist::DIST_NORM, SP_REGISTER>
SP_API void StoreAlign(E*& to, const R& from, int32_t stride, const MaskReg& mask) {
  Reg::StoreAlign<E, Dist>(sp::reg::step_pointer<Post>(to, stride * int64_t(sizeof(E))), from, mask);
}

// The device ignores this mask, and stores both registers whole.
template <class E = void, StoreDist Dist, SP_REGISTER>
SP_API void StoreAlign(E* to, const R& even, const R& odd, const MaskReg&) {
  static_assert(Dist >= StoreDist::DIST_INTLV_B8, "this StoreDist takes one register");
  sp_on_register(&even);
  sp::reg::store_zipped(to, *even.reg, *odd.reg, Dist);
}

template <class E = void, StoreDist Dist, SP_REGISTER>
SP_API void StoreAlign(E* to, const R& even, const R& odd, AddrReg offset, const MaskReg& mask) {
  Reg::StoreAlign<E, Dist>(sp::reg::offset_by(to, offset), even, odd, mask);
}

template <class E = void, DataCopyMode, SP_REGISTER>
SP_API void StoreAlign(E* to, const R& from, uint32_t block_stride, const MaskReg& mask) {
  sp_on_register(&from);
  sp::reg::store_blocks(to, *from.reg, block_stride, mask, R::kStep);
}

template <class E = void, DataCopyMode Mode, PostLiteral Post, SP_REGISTER>
SP_API void StoreAlign(E*& to, const R& from, uint32_t block_stride, uint32_t repeat_stride, const MaskReg& mask) {
  const int64_t bytes = int16_t(repeat_stride) * int64_t(sp::kBlockBytes);
  Reg::StoreAlign<E, Mode>(sp::reg::step_pointer<Post>(to, bytes), from, block_stride, mask);
}

template <class E, MaskDist Dist = MaskDist::DIST_NORM>
SP_API void StoreAlign(E* to, const MaskReg& from, AddrReg offset = {}) {
  sp_on_register(&from);
  sp::reg::store_mask(sp::reg::offset_by(to, offset), from, Dist == MaskDist::DIST_PACK ? 2 : 1);
}

template <class E, PostLiteral Post, MaskDist Dist = MaskDist::DIST_NORM>
SP_API void StoreAlign(E*& to, const MaskReg& from, int32_t stride_bytes) {
  Reg::StoreAlign<E, Dist>(sp::reg::step_pointer<Post>(to, stride_bytes), from);
}

}  // namespace AscendC::Reg
