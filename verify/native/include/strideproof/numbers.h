// Conversions under a rounding mode, and the control register that says whether they saturate.
#pragma once
#include <limits>

#include "number/types.h"

namespace AscendC {

enum class RoundMode {
  CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, CAST_HYBRID, UNKNOWN,
};

// How exactly the device computes a function. Here every choice gives what the C library does.
#define SP_ALGORITHM(NAME, ...)                                                                       \
  enum class NAME##Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE, __VA_ARGS__ }; \
  struct NAME##Config {                                                                               \
    NAME##Algo algo = NAME##Algo::INTRINSIC;                                                          \
  };
SP_ALGORITHM(Exp) SP_ALGORITHM(Ln) SP_ALGORITHM(Log) SP_ALGORITHM(Log2) SP_ALGORITHM(Log10) SP_ALGORITHM(Reciprocal)
SP_ALGORITHM(Div, DIFF_COMPENSATION, PRECISION_0ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE)
SP_ALGORITHM(Sqrt, FAST_INVERSE, PRECISION_0ULP_FTZ_FALSE) SP_ALGORITHM(Rsqrt, FAST_INVERSE, PRECISION_0ULP_FTZ_FALSE)
#undef SP_ALGORITHM

}  // namespace AscendC

namespace sp {

template <size_t Size> using Unsigned = std::conditional_t<Size == 1, uint8_t,
    std::conditional_t<Size == 2, uint16_t, std::conditional_t<Size == 4, uint32_t, uint64_t>>>;

// Holds every 64-bit integer and every float exactly.
using Exact = long double;

template <class T>
SP_UNCHECKED Exact exact(T value) {
  if constexpr (kIsFloat16<T> || kIsFloat8<T>) return float(value);
  else return value;
}

SP_UNCHECKED Exact round_to_integer(Exact value, AscendC::RoundMode mode) {
  using AscendC::RoundMode;
  switch (mode) {
    case RoundMode::CAST_FLOOR: return __builtin_floorl(value);
    case RoundMode::CAST_CEIL: return __builtin_ceill(value);
    case RoundMode::CAST_ROUND: return __builtin_roundl(value);
    case RoundMode::CAST_TRUNC: return __builtin_truncl(value);
    default: return __builtin_nearbyintl(value);
  }
}

// Starts from the nearest float and takes one step where the mode asks for its other neighbour.
template <class To>
SP_UNCHECKED To round_to_float(Exact value, AscendC::RoundMode mode) {
  using AscendC::RoundMode;
  using Bits = Unsigned<sizeof(To)>;
  const To nearest = To(value);
  const Exact got = exact(nearest);
  if (got == value || value != value) return nearest;
  const bool grew = __builtin_fabsl(got) > __builtin_fabsl(value);
  const Bits bits = __builtin_bit_cast(Bits, nearest);
  const To other = __builtin_bit_cast(To, Bits(grew ? bits - 1 : bits + 1));
  switch (mode) {
    case RoundMode::CAST_FLOOR: return got > value ? other : nearest;
    case RoundMode::CAST_CEIL: return got < value ? other : nearest;
    case RoundMode::CAST_TRUNC: return grew ? other : nearest;
    case RoundMode::CAST_ODD: return bits & 1 ? nearest : other;
    case RoundMode::CAST_ROUND: return !grew && got + exact(other) == 2 * value ? other : nearest;
    default: return nearest;
  }
}

template <class T>
SP_API constexpr Exact largest() {
  if constexpr (std::is_same_v<T, half>) return 65504;
  else if constexpr (std::is_same_v<T, bfloat16_t>) return 0x1.FEp127;
  else if constexpr (kIsFloat8<T>) return T::widen(T::kOverflow - 1);
  else return std::numeric_limits<T>::max();
}

// For a call with no saturation argument of its own, `saturate` is `saturates<To>()`.
// With it, what does not fit becomes the nearest finite value, and NaN becomes 0. Without it
// an integer keeps its low bits, and a float overflows. No cast to float32 saturates.
template <class To, class From>
SP_UNCHECKED To convert(From value, AscendC::RoundMode mode, bool saturate) {
  using AscendC::RoundMode;
  if constexpr (kIsOpaque<To> || kIsOpaque<From>) {
    sp_fail(Kind::declined, "a cast of 4-bit numbers or of fp8_e8m0_t has no stand-in");
  } else if constexpr (std::is_same_v<To, From> && kIsFloat<To>) {
    return mode == RoundMode::CAST_NONE ? value : To(round_to_integer(exact(value), mode));
  } else if constexpr (kIsFloat<To> || kIsFloat8<To>) {
    if (mode == RoundMode::CAST_HYBRID) sp_fail(Kind::declined, "CAST_HYBRID has no stand-in");
    Exact wide = exact(value);
    if (saturate && sizeof(To) < 4)
      wide = wide != wide ? 0 : wide > largest<To>() ? largest<To>() : wide < -largest<To>() ? -largest<To>() : wide;
    if constexpr (kIsFloat8<To>) return To(wide);
    else return round_to_float<To>(wide, mode);
  } else {
    constexpr To kLeast = std::numeric_limits<To>::min(), kMost = std::numeric_limits<To>::max();
    if constexpr (std::is_integral_v<From>) {
      // A cast that widens has no wrapping form, so it takes a negative number to an unsigned 0.
      if (!saturate && sizeof(To) <= sizeof(From)) return To(value);
      return __int128(value) < kLeast ? kLeast : __int128(value) > kMost ? kMost : To(value);
    } else {
      const Exact whole = round_to_integer(exact(value), mode);
      if (whole != whole) return 0;
      if (whole >= kLeast && whole <= kMost) return To(whole);
      if (saturate || __builtin_isinf(whole)) return whole < 0 ? kLeast : kMost;
      return To(__int128(__builtin_fmodl(whole, 0x1p64L)));
    }
  }
}

// The CTRL register. The runtime may preset its bits, so only those that the kernel has set count.
struct Control {
  static constexpr int kFloatsOverflow = 48, kIntegerArithmeticSaturates = 53, kIntegersWrap = 59, kGlobal = 60;
  uint64_t bits = uint64_t(1) << kGlobal, set = 0, read = 0;
};

// What a cast's own arguments say about values that do not fit.
enum class Overflow { unsaid, wrap, saturate };

// A cast does as it says, unless the kernel has set the global mode. If neither says anything,
// integers saturate and floats overflow to infinity. From a float to an integer the global mode holds
// until the kernel leaves it: quantizing operators ask for no saturation, and count on getting it.
template <class To, class From = To>
SP_UNCHECKED bool saturates(Overflow asked = Overflow::unsaid) {
  const Control& control = per_core<Control>();
  const int bit = std::is_integral_v<To> ? Control::kIntegersWrap : Control::kFloatsOverflow;
  const bool quantizes = std::is_integral_v<To> && !std::is_integral_v<From>;
  if ((control.set >> bit | quantizes) & control.bits >> Control::kGlobal & 1) return !(control.bits >> bit & 1);
  return asked == Overflow::unsaid ? std::is_integral_v<To> : asked == Overflow::saturate;
}

constexpr uint64_t bit_range(int first, int last) { return ~uint64_t(0) >> (63 - last) >> first << first; }

SP_UNCHECKED void set_control(int first, int last, uint64_t value) {
  Control& control = per_core<Control>();
  const uint64_t range = bit_range(first, last), bits = value << first & range;
  // To write back what was read restores the preset, whatever that is.
  const uint64_t restored = control.read & range & ~(bits ^ Control().bits) & (control.bits ^ bits);
  control.bits = (control.bits & ~range) | bits;
  control.set = (control.set | range) & ~restored;
  if (bits & (bit_range(6, 10) | uint64_t(1) << Control::kIntegerArithmeticSaturates))
    sp_fail(Kind::declined, "SetCtrlSpr has no stand-in for atomic modes or saturating arithmetic");
}

SP_UNCHECKED uint64_t read_control(int first, int last) {
  Control& control = per_core<Control>();
  control.read |= bit_range(first, last) & ~control.set;
  return (control.bits & bit_range(first, last)) >> first;
}

SP_UNCHECKED void reset_control(int first, int last) {
  set_control(first, last, Control().bits >> first);
  per_core<Control>().set &= ~bit_range(first, last);
}

// Both pass NaN on.
template <class T> SP_API constexpr T greater(T a, T b) { return a > b || a != a ? a : b; }
template <class T> SP_API constexpr T lesser(T a, T b) { return a < b || a != a ? a : b; }

// A parameter that takes no part in deduction.
template <class T> using Given = typename std::enable_if<true, T>::type;

}  // namespace sp

namespace AscendC {

template <int8_t First, int8_t Last>
SP_API void SetCtrlSpr(int64_t value) { sp_at(), sp::set_control(First, Last, value); }
template <int8_t First, int8_t Last> SP_API int64_t GetCtrlSpr() { return sp::read_control(First, Last); }
template <int8_t First, int8_t Last> SP_API void ResetCtrlSpr() { sp::reset_control(First, Last); }

}  // namespace AscendC
