// The number types that C++ lacks: floats of 16 and 8 bits, and complex numbers.
#pragma once
#include "../keywords.h"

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

enum class Format8 { e4m3, e5m2, hi };

// The size of the number with these seven bits. The first code past the largest finite number
// (`kOverflow`) gets the size that it would have if it were finite, which rounding needs.
template <Format8 Format>
SP_UNCHECKED constexpr float magnitude8(uint32_t code) {
  const auto scaled = [](uint32_t whole, int exponent) {
    return whole * __builtin_bit_cast(float, (exponent + 127) << 23);
  };
  if constexpr (Format == Format8::hi) {
    // A prefix tells how many bits the exponent has: a sign, and then those after its leading 1.
    if (code < 8) return code ? scaled(1, int(code) - 23) : 0;
    const int exponent_bits = code >= 32 ? code / 32 + 1 : code / 16;
    const int fraction_bits = exponent_bits < 3 ? 3 : 5 - exponent_bits;
    const int top = 1 << exponent_bits >> 1, field = code >> fraction_bits;
    const int size = top ? top | (field & (top - 1)) : 0, one = 1 << fraction_bits;
    return scaled(one | code % one, (field & top ? -size : size) - fraction_bits);
  } else {
    constexpr int kFractionBits = Format == Format8::e4m3 ? 3 : 2, kBias = Format == Format8::e4m3 ? 7 : 15;
    const int exponent = code >> kFractionBits, one = 1 << kFractionBits;
    return scaled(code % one + (exponent ? one : 0), (exponent ? exponent : 1) - kBias - kFractionBits);
  }
}

// Ties go to the even code, but away from zero in the `hi` format, whose one NaN is where -0 would be.
template <Format8 Format>
struct Float8 {
  static constexpr uint8_t kOverflow = Format == Format8::e4m3 ? 0x7F : Format == Format8::e5m2 ? 0x7C : 0x6F;
  static constexpr uint8_t kNan = Format == Format8::hi ? 0x80 : 0x7F;
  uint8_t bits;

  Float8() = default;
  template <class T, class = std::enable_if_t<kIsNumber<T>>>
  SP_API constexpr Float8(T value) : bits(narrow(double(value))) {}
  SP_API constexpr operator float() const { return widen(bits); }

  SP_UNCHECKED static constexpr uint8_t narrow(double value) {
    if (value != value) return kNan;
    const double limit = magnitude8<Format>(kOverflow);
    const double size = value < -limit || value > limit ? limit : __builtin_fabs(value);
    uint8_t best = 0;
    double least = size;
    for (uint32_t code = 1; least && code <= (Format == Format8::hi ? 0x7F : kOverflow); ++code) {
      const double error = magnitude8<Format>(code) - size, distance = __builtin_fabs(error);
      const bool wins_tie = Format == Format8::hi ? error > 0 : code % 2 == 0;
      if (distance < least || (distance == least && wins_tie)) best = code, least = distance;
    }
    return __builtin_signbit(value) && (best || Format != Format8::hi) ? best | 0x80 : best;
  }

  SP_UNCHECKED static constexpr float widen(uint8_t bits) {
    const uint8_t code = bits & 0x7F;
    if (Format == Format8::hi ? bits == kNan : code == kNan || code > kOverflow) return __builtin_nanf("");
    const float size = code == kOverflow ? __builtin_inff() : magnitude8<Format>(code);
    return bits & 0x80 ? -size : size;
  }
};

template <class T> constexpr bool kIsFloat8 = false;
template <Format8 Format> constexpr bool kIsFloat8<Float8<Format>> = true;

template <class T>
struct Complex {
  using EleType = T;
  T real, imag;

  Complex() = default;
  SP_API constexpr Complex(T real, T imag) : real(real), imag(imag) {}
  template <class U, class = std::enable_if_t<kIsNumber<U>>>
  SP_API constexpr Complex(U real) : real(real), imag(0) {}
  SP_API constexpr bool operator==(Complex z) const { return real == z.real && imag == z.imag; }
  SP_API constexpr bool operator!=(Complex z) const { return !(*this == z); }
  SP_API constexpr Complex operator+(Complex z) const { return {T(real + z.real), T(imag + z.imag)}; }
  SP_API constexpr Complex operator-(Complex z) const { return {T(real - z.real), T(imag - z.imag)}; }
  SP_API constexpr Complex operator*(Complex z) const {
    return {T(real * z.real - imag * z.imag), T(real * z.imag + imag * z.real)};
  }
  SP_API constexpr Complex operator/(Complex z) const {
    const double a = real, b = imag, c = z.real, d = z.imag, norm = c * c + d * d;
    return {T((a * c + b * d) / norm), T((b * c - a * d) / norm)};
  }
};

// Moved, never computed with.
template <int Tag>
struct Opaque8 {
  uint8_t bits;
};
template <class T> constexpr bool kIsOpaque = false;
template <int Tag> constexpr bool kIsOpaque<Opaque8<Tag>> = true;

}  // namespace sp

using half = sp::Half;
using float16_t = half;
using float32_t = float;
using bfloat16_t = sp::Float16<7>;
using fp8_e4m3fn_t = sp::Float8<sp::Format8::e4m3>;
using fp8_e5m2_t = sp::Float8<sp::Format8::e5m2>;
using hifloat8_t = sp::Float8<sp::Format8::hi>;
using fp8_e8m0_t = sp::Opaque8<0>;
using fp4x2_e2m1_t = sp::Opaque8<1>;
using fp4x2_e1m2_t = sp::Opaque8<2>;
using int4x2_t = sp::Opaque8<3>;
using complex32 = sp::Complex<half>;
using complex64 = sp::Complex<float>;

namespace AscendC {
using ::complex32, ::complex64, sp::Complex;
}
