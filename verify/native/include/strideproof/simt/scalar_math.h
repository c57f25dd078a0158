// The scalar arithmetic of threads: bit counts, conversions, division by multiplication, and functions.
#pragma once
#include <math.h>

#include "../numbers.h"

namespace sp {

// Unlike `greater` and `lesser`, these pass over a NaN.
template <class T> constexpr T greater_number(T a, T b) { return a > b || b != b ? a : b; }
template <class T> constexpr T lesser_number(T a, T b) { return a < b || b != b ? a : b; }

// Two 16-bit floats that one instruction moves or updates.
template <class T>
struct alignas(4) Pair {
  T x, y;
  SP_API Pair operator+(Pair other) const { return {T(x + other.x), T(y + other.y)}; }
  SP_API Pair operator-(Pair other) const { return {T(x - other.x), T(y - other.y)}; }
  SP_API Pair operator*(Pair other) const { return {T(x * other.x), T(y * other.y)}; }
};
template <class T> SP_API Pair<T> greater(Pair<T> a, Pair<T> b) { return {greater(a.x, b.x), greater(a.y, b.y)}; }
template <class T> SP_API Pair<T> lesser(Pair<T> a, Pair<T> b) { return {lesser(a.x, b.x), lesser(a.y, b.y)}; }

}  // namespace sp

// A vector and no struct, since kernels repeat this line. So it has subscripts, but no `.x`.
typedef int32_t int4 __attribute__((ext_vector_type(4)));
using half2 = sp::Pair<half>;
using bfloat16x2_t = sp::Pair<bfloat16_t>;
SP_API half2 make_half2(half x, half y) { return {x, y}; }
SP_API bfloat16x2_t make_bfloat162(bfloat16_t x, bfloat16_t y) { return {x, y}; }

constexpr uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
constexpr uint64_t __umul64hi(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }
constexpr int __popc(uint32_t value) { return __builtin_popcount(value); }
constexpr int __clz(uint32_t value) { return value ? __builtin_clz(value) : 32; }
constexpr int32_t __mulhi(int32_t a, int32_t b) { return int64_t(a) * b >> 32; }
constexpr int64_t __mul64hi(int64_t a, int64_t b) { return __int128(a) * b >> 64; }
constexpr int __popcll(uint64_t value) { return __builtin_popcountll(value); }
constexpr int __ffs(uint32_t value) { return __builtin_ffs(value); }

SP_API constexpr half __float2half(float value) { return half(value); }
SP_API constexpr float __half2float(half value) { return float(value); }
SP_API constexpr bfloat16_t __float2bfloat16(float value) { return value; }
SP_API constexpr float __bfloat162float(bfloat16_t value) { return value; }
constexpr uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }
constexpr int32_t __float_as_int(float value) { return __builtin_bit_cast(int32_t, value); }
constexpr float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
constexpr float __int_as_float(int32_t bits) { return __builtin_bit_cast(float, bits); }

// A suffix names the rounding: to nearest even, to zero, down, up, or to nearest away from zero.
#define SP_CONVERSION(NAME, FROM, TO)                                                          \
  SP_ROUNDED(NAME##_rn, FROM, TO, CAST_RINT) SP_ROUNDED(NAME##_rz, FROM, TO, CAST_TRUNC)       \
  SP_ROUNDED(NAME##_rd, FROM, TO, CAST_FLOOR) SP_ROUNDED(NAME##_ru, FROM, TO, CAST_CEIL)       \
  SP_ROUNDED(NAME##_rna, FROM, TO, CAST_ROUND)
#define SP_ROUNDED(NAME, FROM, TO, MODE)  \
  template <class To = TO>                \
  SP_API To NAME(FROM value) { return sp::convert<To>(value, AscendC::RoundMode::MODE, std::is_integral_v<To>); }
#define SP_BOTH_WAYS(A, A_TYPE, B, B_TYPE) \
  SP_CONVERSION(__##A##2##B, A_TYPE, B_TYPE) SP_CONVERSION(__##B##2##A, B_TYPE, A_TYPE)
#define SP_WITH_INTEGERS(NAME, TYPE)                                                  \
  SP_BOTH_WAYS(NAME, TYPE, int, int32_t) SP_BOTH_WAYS(NAME, TYPE, uint, uint32_t)     \
  SP_BOTH_WAYS(NAME, TYPE, ll, int64_t) SP_BOTH_WAYS(NAME, TYPE, ull, uint64_t)
SP_WITH_INTEGERS(float, float) SP_WITH_INTEGERS(half, half) SP_WITH_INTEGERS(bfloat16, bfloat16_t)
SP_CONVERSION(__float2float, float, float) SP_CONVERSION(__float2half, float, half)
SP_CONVERSION(__float2bfloat16, float, bfloat16_t)
#undef SP_CONVERSION
#undef SP_ROUNDED
#undef SP_BOTH_WAYS
#undef SP_WITH_INTEGERS

// The C library declares these names, but does not export them.
#define __expf expf
#define __logf logf
#define __powf powf
#define __sqrtf sqrtf
#define __floorf floorf
#define __ceilf ceilf
#define __fabsf fabsf
#define __fmaxf fmaxf
#define __fminf fminf
#define rsqrtf(x) (1 / sqrtf(x))
SP_API float fdividef(float a, float b) { return a / b; }

// Two type parameters make these the least specialized, so that a project's own are preferred.
template <class A, class B> SP_API constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> SP_API constexpr auto max(A a, B b) { return a > b ? a : b; }

namespace AscendC {

// For 1 <= divisor < 2^(W-1), in exact arithmetic.
template <class T>
SP_API void GetUintDivMagicAndShift(T& magic, T& shift, sp::Given<T> divisor) {
  using Wide = unsigned __int128;
  const std::make_unsigned_t<T> d = divisor;
  const int bits = d > 1 ? 64 - __builtin_clzll(d - 1) : 0;
  shift = bits;
  // Kernels derive these for axes that they then never divide by, so 0 is no failure.
  magic = d ? T((((Wide(1) << bits) - d) << 8 * sizeof(T)) / d + 1) : 0;
}

namespace Simt {

enum class SatMode { NO_SAT, SAT };

// The sum has only the width of T, as on the device, so large dividends give wrong quotients.
template <class T>
SP_API constexpr T UintDiv(T dividend, sp::Given<T> magic, sp::Given<T> shift) {
  static_assert(sizeof(T) >= 4, "UintDiv takes 32- or 64-bit integers");
  using U = std::make_unsigned_t<T>;
  const U high = U((unsigned __int128)U(dividend) * U(magic) >> 8 * sizeof(T));
  return T(U(U(dividend) + high) >> shift);
}

template <class To, class From, RoundMode Mode, SatMode Saturation = SatMode::SAT>
SP_API To Cast(From value) { return sp::convert<To>(value, Mode, Saturation == SatMode::SAT); }

template <class T> SP_API T Max(T a, sp::Given<T> b) { return sp::greater_number(a, b); }
template <class T> SP_API T Min(T a, sp::Given<T> b) { return sp::lesser_number(a, b); }
template <class T> SP_API T Abs(T a) { return a <= T(0) ? T(T(0) - a) : a; }
template <class T> SP_API bool IsNan(T a) { return a != a; }
template <class T> SP_API bool IsInf(T a) { return __builtin_isinf(float(a)); }
template <class T> SP_API bool IsFinite(T a) { return __builtin_isfinite(float(a)); }
template <class T> SP_API T Fma(T a, sp::Given<T> b, sp::Given<T> c) { return T(fmaf(a, b, c)); }
template <class T> SP_API T Pow(T a, sp::Given<T> b) { return T(powf(a, b)); }
template <class T> SP_API T Mod(T a, sp::Given<T> b) { return T(fmodf(a, b)); }

#define SP_FUNCTION(NAME, C_NAME) template <class T> SP_API T NAME(T a) { return T(C_NAME(float(a))); }
SP_FUNCTION(Floor, floorf) SP_FUNCTION(Ceil, ceilf) SP_FUNCTION(Rint, rintf) SP_FUNCTION(Round, roundf)
SP_FUNCTION(Trunc, truncf) SP_FUNCTION(Sqrt, sqrtf) SP_FUNCTION(Rsqrt, rsqrtf) SP_FUNCTION(Exp, expf)
SP_FUNCTION(Exp2, exp2f) SP_FUNCTION(Log, logf) SP_FUNCTION(Log2, log2f) SP_FUNCTION(Log10, log10f)
SP_FUNCTION(Log1p, log1pf) SP_FUNCTION(Sin, sinf) SP_FUNCTION(Cos, cosf) SP_FUNCTION(Tanh, tanhf) SP_FUNCTION(Erf, erff)
#undef SP_FUNCTION

}  // namespace Simt
}  // namespace AscendC

template <class T>
SP_API T asc_uintdiv(T dividend, sp::Given<T> magic, sp::Given<T> shift) {
  return AscendC::Simt::UintDiv(dividend, magic, shift);
}
template <class T>
SP_API void asc_get_uintdiv_magic_and_shift(T* magic, T* shift, sp::Given<T> divisor) {
  AscendC::GetUintDivMagicAndShift(*magic, *shift, divisor);
}

// For both 16-bit floats.
template <class T> SP_API bool __hisnan(T a) { return AscendC::Simt::IsNan(a); }
template <class T> SP_API bool __hisinf(T a) { return AscendC::Simt::IsInf(a); }
template <class T> SP_API T __habs(T a) { return AscendC::Simt::Abs(a); }
template <class T> SP_API T __hmax(T a, sp::Given<T> b) { return sp::greater_number(a, b); }
template <class T> SP_API T __hmin(T a, sp::Given<T> b) { return sp::lesser_number(a, b); }
template <class T> SP_API T __hfma(T a, sp::Given<T> b, sp::Given<T> c) { return AscendC::Simt::Fma(a, b, c); }
