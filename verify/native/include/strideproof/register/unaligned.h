// Loads and stores at any address, and Squeeze with the AR register that counts what it has packed.
#pragma once
#include "stores.h"

namespace AscendC::Reg {

enum class GatherMaskMode { NO_STORE_REG, STORE_REG };

// For stores, it holds the bytes of the last block until that is full. Loads make no use of it.
struct UnalignReg {
  sp::Bytes* at = nullptr;
  uint32_t count = 0;
  sp::Bytes bytes[sp::kBlockBytes], defined[sp::kBlockBytes];
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

}  // namespace AscendC::Reg

namespace sp::reg {

using AscendC::Reg::UnalignReg;

SP_LOOP void flush(UnalignReg& held) {
  sp_store(held.at, held.bytes, held.defined, held.count);
  held.count = 0;
}

// Held bytes that the new ones do not continue are lost, since the device keeps no address with them.
SP_LOOP void append(void* address, const Bytes* bytes, const Bytes* defined, uint32_t count, UnalignReg& held) {
  Bytes* const to = static_cast<Bytes*>(address);
  if (size_t(to - held.at) <= held.count) held.count = to - held.at;
  else held.at = to, held.count = 0;
  const uint32_t rest = lesser<uint32_t>(count, uintptr_t(to + count) % kBlockBytes), now = count - rest;
  if (now) {
    flush(held);
    sp_store(to, bytes, defined, now);
    held.at = to + now;
  }
  for (uint32_t i = now; i < count; ++i, ++held.count)
    held.bytes[held.count] = bytes[i], held.defined[held.count] = defined[i];
}

SP_LOOP void store_unaligned(void* to, const Register* from, uint32_t count, uint32_t size, uint32_t half_step,
                             UnalignReg& held) {
  const uint32_t most = (half_step ? 2 * kBytes : kBytes) / size;
  sp_in_range(count, 0, most, "StoreUnAlign's count");
  sp_aligned(to, lesser(size, 4u), "StoreUnAlign's destination");
  const uint32_t bytes = lesser(count, most) * size;
  if (!half_step) return append(to, from->bytes, from->defined, bytes, held);
  Span span;
  zip(span, from[0], from[1], half_step);
  append(to, span.bytes, span.defined, bytes, held);
}

SP_LOOP void store_mask_unaligned(void* to, const MaskReg& from, uint32_t skip, UnalignReg& held) {
  sp_aligned(to, kBlockBytes / skip, "StoreUnAlign's destination");
  Span span;
  bits_from_flags(span, from, skip);
  append(to, span.bytes, span.defined, kBlockBytes / skip, held);
}

// The AR register. `last_bytes` is the part of `bytes` that no store has taken yet.
struct Squeezed {
  uint32_t bytes, last_bytes;
  bool cleared, uncertain, waiting;
};

// From the first unknown flag on, no lane's place is known.
template <class R>
SP_LOOP void squeeze(R& to, const R& from, const MaskReg& mask, bool counted) {
  using T = typename R::ActualT;
  uint32_t count = 0;
  bool certain = true;
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    certain &= flag<R>(mask, i) != unknown;
    if (flag<R>(mask, i) == on) set(to, count++, certain ? get(from, i) : lane_of(T(0), false));
  }
  for (uint32_t i = count; i < R::kLanes; ++i) set(to, i, lane_of(T(0), certain));
  if (!counted) return;
  Squeezed& state = per_core<Squeezed>();
  state.last_bytes = count * sizeof(T), state.bytes += state.last_bytes;
  state.uncertain |= !certain, state.waiting = true;
}

SP_LOOP void store_squeezed(void* base, const Register& from, UnalignReg& held, bool advance) {
  Squeezed& state = per_core<Squeezed>();
  if (!state.waiting)
    return sp_violate(Kind::sync, "StoreUnAlign without a count follows no Squeeze with STORE_REG");
  if (!state.cleared)
    sp_violate(Kind::uninitialized, "StoreUnAlign takes its offset from AR, which ClearSpr has not set");
  append(static_cast<Bytes*>(base) + state.bytes - state.last_bytes, from.bytes, from.defined, state.last_bytes, held);
  if (!advance) state.bytes -= state.last_bytes;
  state.waiting = false;
}

SP_LOOP void clear_squeezed() { per_core<Squeezed>() = {0, 0, true}; }

SP_LOOP uint32_t squeezed_bytes() {
  const Squeezed& state = per_core<Squeezed>();
  if (!state.cleared) sp_violate(Kind::uninitialized, "GetSpr reads AR, which ClearSpr has not set");
  if (state.uncertain)
    sp_violate(Kind::uninitialized, "GetSpr reads a count from a Squeeze whose mask depends on undefined values");
  return state.bytes;
}

}  // namespace sp::reg

namespace AscendC {
template <SpecialPurposeReg> SP_API void ClearSpr() { sp::reg::clear_squeezed(); }
// The program cannot have the count before the vector work that makes it is done.
template <SpecialPurposeReg> SP_API int64_t GetSpr() {
  sp::Clock done{};
  sp_at(), sp_release(sp::pipe_bit(sp::Pipe::V), &done), sp_acquire(sp::pipe_bit(sp::Pipe::S), &done);
  return sp::reg::squeezed_bytes();
}
}  // namespace AscendC

namespace AscendC::Reg {

using AscendC::ClearSpr, AscendC::GetSpr;

template <class = void, GatherMaskMode Mode = GatherMaskMode::NO_STORE_REG, SP_REGISTER>
SP_API void Squeeze(R& to, const R& from, const MaskReg& mask) {
  sp::reg::squeeze(sp::reg::bits(to), sp::reg::bits(from), mask, Mode == GatherMaskMode::STORE_REG);
}

template <class E = void, SP_REGISTER>
SP_API void Load(R& to, const E* from) {
  sp_on_register(&to);
  sp::reg::load_plain(to.reg, from, sp::reg::kHalfStep<R>);
}

template <class E> SP_API void LoadUnAlignPre(UnalignReg&, const E*, AddrReg = {}) {}

template <class E = void, SP_REGISTER>
SP_API void LoadUnAlign(R& to, UnalignReg&, const E* from) { Reg::Load(to, from); }

template <class E = void, PostLiteral Post = PostLiteral::POST_MODE_UPDATE, SP_REGISTER>
SP_API void LoadUnAlign(R& to, UnalignReg&, E*& from, uint32_t stride) {
  Reg::Load(to, sp::reg::step_pointer<Post>(from, int32_t(stride * sizeof(E))));
}

template <class E = void, SP_REGISTER>
SP_API void LoadUnAlign(R& to, UnalignReg&, const E* from, AddrReg& offset, uint32_t stride) {
  Reg::Load(to, sp::reg::offset_by(from, offset));
  offset.bytes += stride * sizeof(E);
}

template <class E = void, PostLiteral Post = PostLiteral::POST_MODE_UPDATE, SP_REGISTER>
SP_API void StoreUnAlign(E*& to, const R& from, UnalignReg& held, uint32_t count) {
  sp_on_register(&from);
  sp::reg::store_unaligned(to, from.reg, count, sizeof(T), sp::reg::kHalfStep<R>, held);
  sp::reg::step_pointer<Post>(to, int64_t(count) * sizeof(E));
}

template <class E = void, PostLiteral Post = PostLiteral::POST_MODE_UPDATE, SP_REGISTER>
SP_API void StoreUnAlign(E* to, const R& from, UnalignReg& held, AddrReg& offset) {
  to = sp::reg::offset_by(to, offset);
  Reg::StoreUnAlign(to, from, held, R::kLanes);
  if (Post == PostLiteral::POST_MODE_UPDATE) offset.bytes += sp::reg::kBytes;
}

template <class E = void, PostLiteral Post = PostLiteral::POST_MODE_UPDATE, SP_REGISTER>
SP_API void StoreUnAlign(E* base, const R& from, UnalignReg& held) {
  sp_on_register(&from);
  sp::reg::store_squeezed(base, *from.reg, held, Post == PostLiteral::POST_MODE_UPDATE);
}

// One bit for each lane of `E`.
template <class E>
SP_API void StoreUnAlign(E*& to, const MaskReg& from, UnalignReg& held) {
  sp_on_register(&from);
  sp::reg::store_mask_unaligned(to, from, sizeof(E), held);
  sp::reg::step_pointer<PostLiteral::POST_MODE_UPDATE>(to, sp::kBlockBytes / sizeof(E) / sizeof(E) * sizeof(E));
}

template <class E>
SP_API void StoreUnAlignPost(E*, UnalignReg& held, AddrReg = {}) { sp_on_register(&held), sp::reg::flush(held); }

template <class E, PostLiteral Post = PostLiteral::POST_MODE_UPDATE>
SP_API void StoreUnAlignPost(E*& to, UnalignReg& held, int32_t stride) {
  Reg::StoreUnAlignPost(sp::reg::step_pointer<Post>(to, stride * int64_t(sizeof(E))), held);
}

template <class E = void, SP_REGISTER>
SP_API void Store(E* to, const R& from, uint32_t count = R::kLanes) {
  UnalignReg held;
  Reg::StoreUnAlign(to, from, held, count);
  sp::reg::flush(held);
}

}  // namespace AscendC::Reg
