// The extreme values of a dtype: as a number, or to fill a tensor with.
#pragma once
#include "moving.h"

namespace AscendC {

template <class T>
class NumericLimits {
  using Bits = sp::Unsigned<sizeof(T)>;
  static constexpr Bits kSign = Bits(1) << (8 * sizeof(T) - 1);
  static constexpr Bits kLeastNormal = Bits(std::is_same_v<T, half> ? 1 << 10 : sizeof(T) == 2 ? 1 << 7 : 1 << 23);
  static constexpr Bits kInfinity = kSign - kLeastNormal;

 public:
#define SP_LIMIT(NAME, BITS, OF_INTEGERS)                                               \
  SP_API static constexpr T NAME() {                                                    \
    if constexpr (std::is_integral_v<T>) return std::numeric_limits<T>::OF_INTEGERS();  \
    else return __builtin_bit_cast(T, Bits(BITS));                                      \
  }                                                                                     \
  SP_API static void NAME(const LocalTensor<T>& to, uint32_t count) { Duplicate(to, NAME(), count); }
  SP_LIMIT(Max, kInfinity - 1, max)
  SP_LIMIT(Lowest, kSign | (kInfinity - 1), lowest)
  SP_LIMIT(Min, kLeastNormal, min)
  SP_LIMIT(DeNormMin, 1, denorm_min)
  SP_LIMIT(Infinity, kInfinity, infinity)
  SP_LIMIT(NegativeInfinity, kSign | kInfinity, infinity)
  SP_LIMIT(QuietNaN, kInfinity | kLeastNormal / 2, quiet_NaN)
  SP_LIMIT(SignalingNaN, kInfinity | kLeastNormal / 4, signaling_NaN)
#undef SP_LIMIT
};

}  // namespace AscendC
