// Rounded division and alignment, from the language and from the operator library.
#pragma once
#include "numbers.h"

// All are loose templates, so that where a project has its own, those are preferred.
namespace sp::library {

template <class = void> constexpr uint32_t GetUbBlockSize() { return 32; }
template <class = void> constexpr uint32_t GetVRegSize() { return 256; }

// A zero divisor gives the dividend, and a zero alignment gives 0.
template <class T, class U> constexpr T FloorDiv(T a, U b) { return T(b) ? T(a / T(b)) : a; }
template <class T, class U>
constexpr T CeilDiv(T a, U b) { return T(FloorDiv(a, b) + (T(b) && a % T(b) && (a < 0) == (T(b) < 0))); }
template <class T, class U> constexpr T CeilAlign(T a, U b) { return T(CeilDiv(a, b) * T(b)); }
template <class T, class U> constexpr T FloorAlign(T a, U b) { return T(FloorDiv(a, b) * T(b)); }

}  // namespace sp::library

namespace sp::older_library {
using namespace library;
template <class T> constexpr T Ceil(T a, Given<T> b) { return CeilDiv(a, b); }
template <class T, class U> constexpr T Aligned(T a, U b) { return b ? CeilAlign(a, b) : a; }
template <class A, class B> using IsSame = std::is_same<A, B>;
template <class = void> constexpr bool IsDataCopyPadSupport() { return !kAscend950; }

template <class T, class... None>
constexpr bool IsSupportAtomicAddTypeSIMD(None...) {
  const bool integer = std::is_integral_v<T> && std::is_signed_v<T>;
  return kAscend950 && sizeof(T) <= 4 && (integer || kIsFloat<T>);
}
}  // namespace sp::older_library

// By directive, so that a project's own `ops::CeilDiv` is found first and does not clash.
namespace ops { using namespace sp::older_library; }
namespace platform { using namespace sp::older_library; }
namespace Ops::Base { using namespace sp::library; }

// The vendor's library leaks these, and kernels have come to rely on them.
namespace {
constexpr uint32_t TWO = 2, THREE = 3, FOUR = 4, EIGHT = 8, SIXTEEN = 16;
}

namespace AscendC {

constexpr uint32_t ONE_BLK_SIZE = 32, ONE_BLOCK_SIZE = 32, VECTOR_REG_WIDTH = 256, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint32_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

template <class A, class B> constexpr auto CeilDivision(A a, B b) { return b ? (a + b - 1) / b : 0; }
template <class A, class B> constexpr auto Ceil(A a, B b) { return CeilDivision(a, b); }
template <class A, class B> constexpr auto DivCeil(A a, B b) { return CeilDivision(a, b); }
template <class A, class B> constexpr auto AlignUp(A a, B b) { return CeilDivision(a, b) * b; }

template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool If, class A, class B> using Conditional = std::conditional<If, A, B>;
template <class T, class... Among> constexpr bool SupportType() { return (std::is_same_v<T, Among> || ...); }
template <class T, size_t... Among> constexpr bool SupportBytes() { return ((sizeof(T) == Among) || ...); }

namespace Std {
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::is_integral, std::is_integral_v, std::is_floating_point, std::is_floating_point_v;
using std::is_same, std::is_same_v, std::is_signed, std::is_signed_v, std::is_unsigned, std::is_unsigned_v;
using std::false_type, std::true_type, std::integral_constant, std::is_convertible, std::is_convertible_v;
using std::remove_const_t, std::remove_cv_t, std::remove_pointer_t, std::remove_reference_t;
template <class T, class... Among> constexpr bool is_one_of_v = SupportType<T, Among...>();
template <class A, class B> constexpr auto ceil_div(A a, B b) { return CeilDivision(a, b); }
template <class A, class B> constexpr auto ceil_division(A a, B b) { return CeilDivision(a, b); }
template <class A, class B> constexpr auto ceil_align(A a, B b) { return AlignUp(a, b); }
template <class A, class B> constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> constexpr auto max(A a, B b) { return a > b ? a : b; }
}  // namespace Std

template <int Bit>
constexpr int64_t ScalarGetCountOfValue(uint64_t value) { return __builtin_popcountll(Bit ? value : ~value); }
template <int Bit>
constexpr int64_t ScalarGetSFFValue(uint64_t value) { return __builtin_ffsll(Bit ? value : ~value) - 1; }
constexpr int64_t ScalarCountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
SP_API constexpr float ToFloat(bfloat16_t value) { return value; }
SP_API constexpr bfloat16_t ToBfloat16(float value) { return value; }
template <class From, class To, RoundMode Mode>
SP_API To ScalarCast(From value) { return sp::convert<To>(value, Mode, sp::saturates<To>()); }

}  // namespace AscendC
