// Loads and stores at the offsets that a register holds.
//
// The vendor documents a base of whole blocks, but its own operators start from any element.
#pragma once
#include "stores.h"

namespace sp::reg {

// The address of an element. A wild offset is reported here, while its buffer is still known.
SP_STEP Bytes* element(const void* base, uint64_t index, uint32_t size, Traffic access) {
  const uint64_t offset = lesser(index, uint64_t(1) << 59) * size;
  if (offset >= kSlackBytes) sp_outside(base, offset, size, access);
  return static_cast<Bytes*>(const_cast<void*>(base)) + offset;
}

// Elements of `size` bytes lie in the low bytes of R's lanes, with zeros above.
template <class R, class I>
SP_LOOP void gather(R& to, const void* base, uint32_t size, I indices, const MaskReg& mask) {
  using T = typename R::ActualT;
  sp_aligned(base, lesser(size, 4u), "Gather's base");
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    Lane<T> lane = lane_of(T(0), flag<R>(mask, i) == off);
    if (flag<R>(mask, i) == on && i < I::kLanes && get(indices, i).whole()) {
      lane = zero<T>();
      const Bytes* at = element(base, get(indices, i).value, size, Traffic::loads);
      sp_load(&lane.value, reinterpret_cast<Bytes*>(&lane.defined), at, size, 0);
    }
    set(to, i, lane);
  }
}

// An index wraps around the register.
template <class R>
SP_LOOP void gather_lanes(R& to, R from, R indices) {
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    auto lane = get(from, get(indices, i).value % R::kLanes);
    if (!get(indices, i).whole()) lane.defined = 0;
    set(to, i, lane);
  }
}

// Of lanes with one offset the last wins. On the device any of them may.
template <class R, class I>
SP_LOOP void scatter(void* base, uint32_t size, const R& from, const I& indices, const MaskReg& mask) {
  sp_aligned(base, lesser(size, 4u), "Scatter's base");
  for (uint32_t i = 0; i < lesser(R::kLanes, I::kLanes); ++i) {
    if (flag<R>(mask, i) == off) continue;
    if (!get(indices, i).whole()) {
      sp_violate(Kind::uninitialized, "Scatter stores lane %u at an offset that is undefined", i);
      continue;
    }
    auto lane = get(from, i);
    if (flag<R>(mask, i) == unknown) lane.defined = 0;
    Bytes* at = element(base, get(indices, i).value, size, Traffic::stores);
    sp_store(at, &lane.value, reinterpret_cast<const Bytes*>(&lane.defined), size);
  }
}

// The first eight lanes hold offsets in bytes.
SP_LOOP void gather_blocks(Register& to, const void* base, RegTensor<uint32_t> offsets, const MaskReg& mask) {
  for (uint32_t block = 0; block < kBytes / kBlockBytes; ++block) {
    const Lane<uint32_t> offset = get(offsets, block);
    const Flag wanted = choose(mask.flags[4 * block], flag_of(true, offset.whole()), off);
    const Bytes* at = wanted == on ? element(base, offset.value, 1, Traffic::loads) : nullptr;
    if (at) sp_aligned(at, kBlockBytes, "a block of GatherB");
    load_block(to, block, at, wanted, 0);
  }
}

// Narrow elements take lanes as wide as their offsets.
template <class R, class I>
using IndexedLanes = std::conditional_t<(sizeof(typename R::ActualT) < I::kStep && I::kStep < 8),
                                        RegTensor<Unsigned<I::kStep>>, typename R::Bits>;

}  // namespace sp::reg

namespace AscendC::Reg {

template <class = void, class E, class = void, SP_REGISTER, class I>
SP_API void Gather(R& to, const E* base, const I& indices, const MaskReg& mask) {
  static_assert(sizeof(E) <= sizeof(T), "Gather's elements are wider than its lanes");
  sp_on_register(&to);
  sp::reg::gather(reinterpret_cast<sp::reg::IndexedLanes<R, I>&>(to), base, sizeof(E), sp::reg::bits(indices), mask);
}

template <class = void, class = void, SP_REGISTER, class I>
SP_API void Gather(R& to, const R& from, const I& indices) {
  sp::reg::gather_lanes(sp::reg::bits(to), sp::reg::bits(from), sp::reg::bits(indices));
}

template <class E = void, class = void, SP_REGISTER, class I>
SP_API void Scatter(E* base, const R& from, const I& indices, const MaskReg& mask) {
  static_assert(sizeof(E) <= sizeof(T), "Scatter's elements are wider than its lanes");
  sp_on_register(&from);
  const auto& lanes = reinterpret_cast<const sp::reg::IndexedLanes<R, I>&>(from);
  sp::reg::scatter(base, sizeof(E), lanes, sp::reg::bits(indices), mask);
}

template <class E = void, SP_REGISTER, class I>
SP_API void GatherB(R& to, const E* base, const I& offsets, const MaskReg& mask) {
  sp_on_register(&to);
  sp::reg::gather_blocks(*to.reg, base, sp::reg::bits(offsets), mask);
}

}  // namespace AscendC::Reg
