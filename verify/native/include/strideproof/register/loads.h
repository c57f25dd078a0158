// Aligned loads of registers and masks from UB, address registers, and the barrier between accesses.
#pragma once
#include "masks.h"

namespace AscendC::Reg {

enum class LoadDist {
  DIST_NORM, DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32, DIST_BLK, DIST_US_B8, DIST_US_B16, DIST_E2B_B16, DIST_E2B_B32,
  DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8,
  DIST_DS_B8, DIST_DS_B16, DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32,
};
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };

}  // namespace AscendC::Reg

namespace sp::reg {

using AscendC::Reg::LoadDist;

// A load takes a whole register whatever the mask, so what lies past the buffer is only undefined.
constexpr size_t kSlackBytes = 256 << 10;

// For each LoadDist: so many bytes of memory become so many of the register.
struct Spread {
  uint32_t narrow, wide;
};
inline constexpr Spread kSpreads[] = {
  {256, 256}, {1, 256}, {2, 256}, {4, 256}, {32, 256}, {1, 2}, {2, 4}, {2, 32}, {4, 32},
  {1, 2}, {2, 4}, {4, 8}, {1, 4},
  {2, 1}, {4, 2}, {2, 1}, {4, 2}, {8, 4},
};

// Reads two registers' worth. `odd` may be null.
SP_LOOP void load_alternate(Register& even, Register* odd, const void* from, uint32_t unit) {
  Span span;
  sp_load(span.bytes, span.defined, from, 2 * kBytes, kSlackBytes);
  take_alternate(even, span, unit, 0);
  if (odd) take_alternate(*odd, span, unit, unit);
}

// `step` is the size of a lane's half if there are two registers, and otherwise 0.
SP_LOOP void load_plain(Register* to, const void* from, uint32_t step) {
  if (step) load_alternate(to[0], to + 1, from, step);
  else sp_load(to->bytes, to->defined, from, kBytes, kSlackBytes);
}

template <class R> constexpr uint32_t kHalfStep = R::REG_NUM == 2 ? R::kStep : 0;

SP_LOOP void load_aligned(Register* to, Register* second, const void* from, LoadDist dist, uint32_t half_step) {
  const auto [narrow, wide] = kSpreads[int(dist)];
  const uint32_t bytes = kBytes / wide * narrow;
  sp_aligned(from, lesser<uint32_t>(bytes, kBlockBytes), "LoadAlign's source");
  if (narrow == wide) return load_plain(to, from, half_step);
  if (narrow > wide) return load_alternate(*to, second, from, wide);
  Span span;
  sp_load(span.bytes, span.defined, from, bytes, kSlackBytes);
  const uint32_t copied = dist >= LoadDist::DIST_UNPACK_B8 ? narrow : wide;
  for (uint32_t at = 0, source = 0; at < kBytes; source += narrow)
    for (uint32_t i = 0; i < wide; ++i, ++at) {
      to->bytes[at] = i < copied ? span.bytes[source + (i & (narrow - 1))] : 0;
      to->defined[at] = i < copied ? span.defined[source + (i & (narrow - 1))] : 1;
    }
}

// Fills one block of a register under its flag.
SP_LOOP void load_block(Register& to, uint32_t block, const void* from, Flag wanted, size_t slack) {
  Bytes *bytes = to.bytes + block * kBlockBytes, *defined = to.defined + block * kBlockBytes;
  if (wanted == on) return sp_load(bytes, defined, from, kBlockBytes, slack);
  __builtin_memset(bytes, 0, kBlockBytes), __builtin_memset(defined, wanted == off, kBlockBytes);
}

// A block is read if any of its lanes is on.
SP_LOOP void load_blocks(Register& to, const void* from, uint16_t stride, const MaskReg& mask, uint32_t step) {
  sp_aligned(from, kBlockBytes, "LoadAlign's source");
  for (uint32_t block = 0; block < kBytes / kBlockBytes; ++block) {
    Flag any = off;
    for (uint32_t i = 0; i < kBlockBytes; i += step) any = choose(mask.flags[block * kBlockBytes + i], on, any);
    load_block(to, block, static_cast<const Bytes*>(from) + block * stride * kBlockBytes, any, kSlackBytes);
  }
}

SP_LOOP void load_mask(MaskReg& to, const void* from, AscendC::Reg::MaskDist dist) {
  using AscendC::Reg::MaskDist;
  const uint32_t repeat = dist == MaskDist::DIST_US ? 2 : 1, skip = dist == MaskDist::DIST_DS ? 2 : 1;
  sp_aligned(from, kBlockBytes / repeat, "LoadAlign's source");
  Span span;
  sp_load(span.bytes, span.defined, from, kBlockBytes * skip / repeat, kSlackBytes);
  flags_from_bits(to, span.bytes, span.defined, repeat, skip);
}

// How often in a row one place of one vector function has asked.
SP_LOOP uint32_t count_turn() {
  struct Loop {
    const void* place;
    uint32_t function, turns;
  };
  Loop& loop = per_core<Loop>();
  const Loop now{__builtin_return_address(0), per_core<VectorFunction::Count>().begun, 0};
  if (loop.place != now.place || loop.function != now.function) loop = now;
  return loop.turns++;
}

constexpr Traffic traffic_of(AscendC::Reg::MemType type) {
  using AscendC::Reg::MemType;
  return type == MemType::VEC_STORE ? Traffic::stores : type == MemType::VEC_LOAD ? Traffic::loads :
         type == MemType::VEC_ALL ? Traffic::both : Traffic::none;
}

// A store waits for the loads that feed it, and registers do not say which those are. So a barrier
// before loads counts as one before stores too.
SP_API void local_barrier(Traffic earlier, Traffic later) {
  sp_local_barrier(earlier, later == Traffic::loads ? Traffic::both : later);
}

}  // namespace sp::reg

namespace AscendC::Reg {

template <class T>
SP_API AddrReg CreateAddrReg(uint16_t i, uint32_t i_stride, uint16_t j, uint32_t j_stride, uint16_t k = 0,
                             uint32_t k_stride = 0, uint16_t l = 0, uint32_t l_stride = 0) {
  return {uint32_t((i * i_stride + j * j_stride + k * k_stride + l * l_stride) * sizeof(T))};
}

// The device counts the turns of the loop itself, so some kernels pass a literal 1 as the index.
template <class T, class Index>
SP_API AddrReg CreateAddrReg(Index&& index, uint32_t stride) {
  if constexpr (std::is_same_v<Index, int>)
    if (__builtin_constant_p(index) && index == 1) return CreateAddrReg<T>(sp::reg::count_turn(), stride, 0, 0);
  return CreateAddrReg<T>(index, stride, 0, 0);
}

template <MemType Earlier, MemType Later>
SP_API void LocalMemBar() {
  constexpr sp::Traffic kEarlier = sp::reg::traffic_of(Earlier), kLater = sp::reg::traffic_of(Later);
  sp::reg::local_barrier(kEarlier, kLater);
}

template <class E = void, LoadDist Dist = LoadDist::DIST_NORM, SP_REGISTER>
SP_API void LoadAlign(R& to, const E* from, AddrReg offset = {}) {
  static_assert(Dist < LoadDist::DIST_DINTLV_B8, "this LoadDist fills two registers");
  sp_on_register(&to);
  sp::reg::load_aligned(to.reg, nullptr, sp::reg::offset_by(from, offset), Dist, sp::reg::kHalfStep<R>);
}

template <class E = void, PostLiteral Post, LoadDist Dist = LoadDist::DIST_NORM, SP_REGISTER>
SP_API void LoadAlign(R& to, E*& from, int32_t stride) {
  Reg::LoadAlign<E, Dist>(to, sp::reg::step_pointer<Post>(from, stride * int64_t(sizeof(E))));
}

template <class E = void, LoadDist Dist, SP_REGISTER>
SP_API void LoadAlign(R& even, R& odd, const E* from, AddrReg offset = {}) {
  static_assert(Dist >= LoadDist::DIST_DINTLV_B8, "this LoadDist fills one register");
  sp_on_register(&even);
  sp::reg::load_aligned(even.reg, odd.reg, sp::reg::offset_by(from, offset), Dist, 0);
}

template <class E = void, PostLiteral Post, LoadDist Dist, SP_REGISTER>
SP_API void LoadAlign(R& even, R& odd, E*& from, int32_t stride) {
  Reg::LoadAlign<E, Dist>(even, odd, sp::reg::step_pointer<Post>(from, stride * int64_t(sizeof(E))));
}

// Both strides count blocks, in 16 bits.
template <class E = void, DataCopyMode, SP_REGISTER>
SP_API void LoadAlign(R& to, const E* from, uint32_t block_stride, const MaskReg& mask) {
  sp_on_register(&to);
  sp::reg::load_blocks(*to.reg, from, block_stride, mask, R::kStep);
}

template <class E = void, DataCopyMode Mode, PostLiteral Post, SP_REGISTER>
SP_API void LoadAlign(R& to, E*& from, uint32_t block_stride, uint32_t repeat_stride, const MaskReg& mask) {
  const int64_t bytes = int16_t(repeat_stride) * int64_t(sp::kBlockBytes);
  Reg::LoadAlign<E, Mode>(to, sp::reg::step_pointer<Post>(from, bytes), block_stride, mask);
}

template <class E, MaskDist Dist = MaskDist::DIST_NORM>
SP_API void LoadAlign(MaskReg& to, const E* from, AddrReg offset = {}) {
  sp_on_register(&to);
  sp::reg::load_mask(to, sp::reg::offset_by(from, offset), Dist);
}

template <class E, PostLiteral Post, MaskDist Dist = MaskDist::DIST_NORM>
SP_API void LoadAlign(MaskReg& to, E*& from, int32_t stride_bytes) {
  Reg::LoadAlign<E, Dist>(to, sp::reg::step_pointer<Post>(from, stride_bytes));
}

}  // namespace AscendC::Reg

// The C spelling of LocalMemBar.
enum mem_bar_t { VV_ALL, VST_VLD, VLD_VST, VST_VST };
SP_API void mem_bar(mem_bar_t kind) {
  using sp::Traffic;
  if (kind == VV_ALL) return sp::reg::local_barrier(Traffic::both, Traffic::both);
  sp::reg::local_barrier(kind == VLD_VST ? Traffic::loads : Traffic::stores,
                         kind == VST_VLD ? Traffic::loads : Traffic::stores);
}
