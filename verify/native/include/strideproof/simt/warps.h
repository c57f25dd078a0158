// Shuffles, votes and reductions among the 32 consecutive threads of a warp.
#pragma once
#include "launch.h"
#include "scalar_math.h"

SP_API int32_t laneid() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize; }
SP_API uint32_t lanemask_eq() { return 1u << laneid(); }
SP_API uint32_t lanemask_lt() { return lanemask_eq() - 1; }
SP_API uint32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
SP_API uint32_t lanemask_gt() { return ~lanemask_le(); }
SP_API uint32_t lanemask_ge() { return ~lanemask_lt(); }

namespace sp {

// What each active thread of the warp has passed to one call.
template <class T>
struct Warp {
  uint64_t values[warpSize];
  uint32_t active;

  SP_API explicit Warp(T value) {
    sp_at();
    active = sp_warp_exchange(__builtin_bit_cast(Unsigned<sizeof(T)>, value), values);
  }

  // An inactive lane gives garbage, which is harmless unless it is used. As a float it is NaN.
  SP_UNCHECKED T at(uint32_t lane) const {
    return __builtin_bit_cast(T, Unsigned<sizeof(T)>(active >> lane & 1 ? values[lane] : 0x7FFE7FFE7FFE7FFE));
  }

  SP_UNCHECKED uint32_t votes() const {
    uint32_t bits = 0;
    for (int lane = 0; lane < warpSize; ++lane) bits |= uint32_t(values[lane] != 0) << lane;
    return bits & active;
  }

  template <class Combine>
  SP_UNCHECKED T reduce(Combine combine) const {
    T result = at(__builtin_ctz(active));
    for (uint32_t rest = active; rest &= rest - 1;) result = combine(result, at(__builtin_ctz(rest)));
    return result;
  }
};

// Reads `source`, unless that is outside the caller's group of `width` lanes.
template <class T>
SP_API T shuffle(T value, int64_t source, int32_t width, bool reaches_earlier_groups = false) {
  const Warp<T> warp(value);
  if (width <= 0 || width > warpSize || (width & (width - 1)))
    sp_at(), sp_fail(Kind::declined, "a shuffle in groups of %d lanes has no stand-in", width);
  const int32_t first = laneid() & -width;
  return source < (reaches_earlier_groups ? 0 : first) || source >= first + width ? value : warp.at(source);
}

}  // namespace sp

template <class T>
SP_API T asc_shfl(T value, int32_t lane, int32_t width = warpSize) {
  return sp::shuffle(value, (laneid() & -width) | (lane & (width - 1)), width);
}
template <class T>
SP_API T asc_shfl_up(T value, uint32_t by, int32_t width = warpSize) {
  return sp::shuffle(value, int64_t(laneid()) - by, width);
}
template <class T>
SP_API T asc_shfl_down(T value, uint32_t by, int32_t width = warpSize) {
  return sp::shuffle(value, int64_t(laneid()) + by, width);
}
template <class T>
SP_API T asc_shfl_xor(T value, int32_t flipped, int32_t width = warpSize) {
  return sp::shuffle(value, laneid() ^ flipped, width, true);
}

SP_API uint32_t asc_activemask() { return sp::Warp<int32_t>(0).active; }
SP_API uint32_t asc_ballot(int32_t vote) { return sp::Warp<int32_t>(vote).votes(); }
SP_API int32_t asc_any(int32_t vote) { return asc_ballot(vote) != 0; }
SP_API int32_t asc_all(int32_t vote) { return asc_ballot(!vote) == 0; }
SP_API int32_t asc_uni(int32_t vote) {
  const sp::Warp<int32_t> warp(vote);
  return !warp.votes() || warp.votes() == warp.active;
}

template <class T>
SP_API T asc_reduce_add(T value) { return sp::Warp<T>(value).reduce([](T a, T b) { return T(a + b); }); }
template <class T>
SP_API T asc_reduce_max(T value) { return sp::Warp<T>(value).reduce(sp::greater_number<T>); }
template <class T>
SP_API T asc_reduce_min(T value) { return sp::Warp<T>(value).reduce(sp::lesser_number<T>); }

#define SP_RENAMED(OLD, NEW) \
  template <class... Given, class... A> SP_API auto OLD(A... operands) { return NEW(operands...); }
SP_RENAMED(__shfl, asc_shfl) SP_RENAMED(__shfl_up, asc_shfl_up)
SP_RENAMED(__shfl_down, asc_shfl_down) SP_RENAMED(__shfl_xor, asc_shfl_xor)

namespace AscendC::Simt {
SP_RENAMED(WarpShflSync, asc_shfl) SP_RENAMED(WarpShflUpSync, asc_shfl_up)
SP_RENAMED(WarpShflDownSync, asc_shfl_down) SP_RENAMED(WarpShflXorSync, asc_shfl_xor)
SP_RENAMED(WarpAllSync, asc_all) SP_RENAMED(WarpAnySync, asc_any) SP_RENAMED(WarpBallotSync, asc_ballot)
SP_RENAMED(WarpReduceAddSync, asc_reduce_add) SP_RENAMED(WarpReduceMaxSync, asc_reduce_max)
SP_RENAMED(WarpReduceMinSync, asc_reduce_min) SP_RENAMED(Uni, asc_uni)
SP_API uint32_t WarpActiveMask() { return asc_activemask(); }
}  // namespace AscendC::Simt
#undef SP_RENAMED
