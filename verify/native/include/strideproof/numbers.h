// 16-bit floats, and conversions under a rounding mode.
#pragma once
#include <limits>

#include "keywords.h"

namespace sp {

template <int FractionBits>
struct Float16;
template <class T> constexpr bool kIsFloat16 = false;
template <int F> constexpr bool kIsFloat16<Float16<F>> = true;

#if defined(__aarch64__) || defined(__FLT16_MAX__)
// _Float16, which C++ on AArch64 has no name for before GCC 13. It converts as freely as the
// device's type does, which no class can.
typedef float Half __attribute__((mode(HF)));
template <> constexpr bool kIsFloat16<Half> = true;
#else
using Half = Float16<10>;
#endif

template <class T> constexpr bool kIsFloat = std::is_floating_point_v<T> || kIsFloat16<T>;
template <class T> constexpr bool kIsNumber = std::is_arithmetic_v<T> || kIsFloat16<T>;

// Rounds once, to nearest even, and works at compile time.
template <int FractionBits>
struct Float16 {
  static constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  static constexpr uint16_t kInfinity = (2 * kBias + 1) << FractionBits;
  uint16_t bits;

  Float16() = default;
  template <class T, class = std::enable_if_t<kIsNumber<T>>>
  SP_API constexpr Float16(T value) : bits(narrow(double(value))) {}
  SP_API constexpr operator float() const { return widen(bits); }

  static constexpr uint16_t narrow(double value) {
    const uint64_t wide = __builtin_bit_cast(uint64_t, value);
    const uint16_t sign = wide >> 48 & 0x8000;
    const int exponent = int(wide >> 52 & 0x7FF) - 1023 + kBias;
    if (value != value) return sign | kInfinity | 1 << (FractionBits - 1);
    if (exponent > 2 * kBias) return sign | kInfinity;
    const int dropped = 52 - FractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const uint64_t significand = (wide & ((1ull << 52) - 1)) | 1ull << 52;
    const uint64_t odd = significand >> dropped & 1;
    const uint64_t kept = (significand + (1ull << (dropped - 1)) - 1 + odd) >> dropped;
    return sign | (kept + (uint64_t(exponent < 1 ? 0 : exponent - 1) << FractionBits));
  }

  static constexpr float widen(uint16_t bits) {
    if (FractionBits == 7) return __builtin_bit_cast(float, uint32_t(bits) << 16);
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, rest = uint32_t(bits & 0x7FFF) << 13;
    if ((bits & kInfinity) == kInfinity) return __builtin_bit_cast(float, sign | rest | 0x7F800000);
    return __builtin_bit_cast(float, sign | rest) * 0x1p112f;
  }

  SP_API constexpr Float16 operator-() const { return -float(*this); }
#define SP_OPERATOR(OP)                                                                \
  template <class T, class = std::enable_if_t<std::is_same_v<T, Float16>>>             \
  SP_API constexpr Float16 operator OP(T other) const { return float(*this) OP float(other); } \
  SP_API constexpr Float16& operator OP##=(float other) { return *this = float(*this) OP other; }
  SP_OPERATOR(+) SP_OPERATOR(-) SP_OPERATOR(*) SP_OPERATOR(/)
#undef SP_OPERATOR
  SP_API constexpr Float16& operator++() { return *this += 1; }
  SP_API constexpr Float16& operator--() { return *this -= 1; }
  SP_API constexpr Float16 operator++(int) { const Float16 before = *this; return ++*this, before; }
  SP_API constexpr Float16 operator--(int) { const Float16 before = *this; return --*this, before; }
};

}  // namespace sp

using half = sp::Half;
using float16_t = half;
using float32_t = float;
using bfloat16_t = sp::Float16<7>;

// Moved, never computed with.
struct fp8_e4m3fn_t { uint8_t bits; };
struct fp8_e5m2_t { uint8_t bits; };
struct fp8_e8m0_t { uint8_t bits; };
struct hifloat8_t { uint8_t bits; };
struct complex32 { half real, imag; };
struct complex64 { float real, imag; };

namespace AscendC {
enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, UNKNOWN };
}

namespace sp {

template <size_t Size> using Unsigned = std::conditional_t<Size == 1, uint8_t,
    std::conditional_t<Size == 2, uint16_t, std::conditional_t<Size == 4, uint32_t, uint64_t>>>;

// Holds every 64-bit integer and every float exactly.
using Exact = long double;

template <class T>
SP_UNCHECKED Exact exact(T value) {
  if constexpr (kIsFloat16<T>) return float(value);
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

// A float always saturates into an integer, and NaN gives 0. An integer does if `saturate`, and
// otherwise keeps its low bits. A float that overflows a float gives infinity.
template <class To, class From>
SP_UNCHECKED To convert(From value, AscendC::RoundMode mode, bool saturate) {
  if constexpr (std::is_same_v<To, From> && kIsFloat<To>) {
    return mode == AscendC::RoundMode::CAST_NONE ? value : To(round_to_integer(exact(value), mode));
  } else if constexpr (kIsFloat<To>) {
    return round_to_float<To>(exact(value), mode);
  } else {
    if constexpr (!kIsFloat<From>) if (!saturate) return To(value);
    const Exact whole = round_to_integer(exact(value), mode);
    if (whole != whole) return 0;
    if (whole <= std::numeric_limits<To>::min()) return std::numeric_limits<To>::min();
    return whole >= std::numeric_limits<To>::max() ? std::numeric_limits<To>::max() : To(whole);
  }
}

// Both pass NaN on.
template <class T> SP_API constexpr T greater(T a, T b) { return a > b || a != a ? a : b; }
template <class T> SP_API constexpr T lesser(T a, T b) { return a < b || a != a ? a : b; }

// A parameter that takes no part in deduction.
template <class T> using Given = typename std::enable_if<true, T>::type;

}  // namespace sp
