// The library's lane-wise math. Each result is the C library's, rounded to the element's type.
//
// After its sources a call takes a scratch tensor, a count, both or neither. With no count it
// covers the whole source.
#pragma once
#include "elementwise.h"

namespace sp::vec {

template <class T> SP_API uint32_t count_of(const AscendC::LocalTensor<T>& x) { return x.GetSize(); }
template <class T> SP_API uint32_t count_of(const AscendC::LocalTensor<T>&, uint32_t count) { return count; }

template <class T, class... Count>
SP_API uint32_t count_of(const AscendC::LocalTensor<T>& x, const AscendC::LocalTensor<uint8_t>&, Count... count) {
  return count_of(x, count...);
}

template <class T>
SP_API T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != T(1) && base != T(-1)) return 0;
    uint64_t result = 1, factor = base;
    for (uint64_t rest = exponent; rest; rest >>= 1, factor *= factor) result *= rest & 1 ? factor : 1;
    return T(result);
  } else {
    return T(powf(base, exponent));
  }
}

SP_API float sigmoid(float a) { return 1 / (1 + expf(-a)); }

#define SP_MATH_FUNCTIONS(X)                                                                                     \
  X(Floor, floorf(a)) X(Ceil, ceilf(a)) X(Round, nearbyintf(a)) X(Trunc, truncf(a))                              \
  X(Frac, float(a) - truncf(a)) X(Sign, a != a ? a : A((a > A(0)) - (a < A(0))))                                 \
  X(Log, logf(a)) X(Log2, log2f(a)) X(Log10, log10f(a)) X(Erf, erff(a)) X(Erfc, erfcf(a)) X(Lgamma, lgammaf(a))  \
  X(Sin, sinf(a)) X(Cos, cosf(a)) X(Tan, tanf(a)) X(Asin, asinf(a)) X(Acos, acosf(a)) X(Atan, atanf(a))          \
  X(Sinh, sinhf(a)) X(Cosh, coshf(a)) X(Tanh, tanhf(a)) X(Asinh, asinhf(a)) X(Acosh, acoshf(a))                  \
  X(Atanh, atanhf(a)) X(Sigmoid, sigmoid(a)) X(Silu, float(a) * sigmoid(a))

namespace lane {
SP_MATH_FUNCTIONS(SP_LANE)
SP_LANE(Power, power(a, b))
SP_LANE(Fmod, fmod(wide(a), wide(b)))
SP_LANE(Hypot, hypotf(a, b))
SP_LANE(Clamp, lesser(greater(a, b), c))
SP_LANE(Fma, wide(a) * wide(b) + wide(c))
SP_LANE(IsNan, a != a)
SP_LANE(IsInf, __builtin_isinf(float(a)) != 0)
SP_LANE(IsFinite, __builtin_isfinite(float(a)))
SP_LANE(LogicalNot, a == A(0))
SP_LANE(LogicalAnd, a != A(0) && b != A(0))
SP_LANE(LogicalOr, a != A(0) || b != A(0))
SP_LANE(LogicalXor, (a != A(0)) != (b != A(0)))
}  // namespace lane

template <class Operation, class T, class A = T>
SP_API void routine(const char* call, uint32_t count, const AscendC::LocalTensor<T>& to, Operand a, Operand b = {},
                    Operand c = {}) {
  sp_on(kRoutine), apply(call, work_of<Operation, T, A>(), first(count), dense(to), a, b, c);
}

}  // namespace sp::vec

namespace AscendC {

// How the device approximates a function. It makes no difference here.
#define SP_ALGORITHM(NAME, ...)          \
  enum class NAME##Algo { __VA_ARGS__ }; \
  struct NAME##Config {                  \
    NAME##Algo algo{};                   \
    uint32_t iterationNum = 0;           \
  };
SP_ALGORITHM(Power, INTRINSIC, DOUBLE_FLOAT_TECH)
SP_ALGORITHM(Fmod, NORMAL, ITERATION_COMPENSATION)
SP_ALGORITHM(Tanh, INTRINSIC, SUBSECTION_COMPENSATION)
SP_ALGORITHM(Sin, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SP_ALGORITHM(Cos, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
SP_ALGORITHM(Erf, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
#undef SP_ALGORITHM

#define SP_MATH(NAME, RESULT)                                                                                    \
  template <class T, bool = false, const auto&... Precision, class... Rest>                                      \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, const Rest&... rest) {                     \
    sp::vec::routine<sp::vec::lane::NAME>(#NAME, sp::vec::count_of(x, rest...), to, sp::vec::dense(x));          \
  }
SP_MATH_FUNCTIONS(SP_MATH)
#undef SP_MATH
#undef SP_MATH_FUNCTIONS

// Either source may be a number.
#define SP_MATH(NAME)                                                                                            \
  template <class T, bool = false, const auto&... Precision, class X, class Y, class... Rest>                    \
  SP_API void NAME(const LocalTensor<T>& to, const X& x, const Y& y, const Rest&... rest) {                      \
    using namespace sp::vec;                                                                                     \
    if constexpr (sp::kStartsWithTensor<X>)                                                                      \
      routine<lane::NAME>(#NAME, count_of(x, rest...), to, dense(x), source<T>(y));                              \
    else routine<lane::NAME>(#NAME, count_of(y, rest...), to, source<T>(x), dense(y));                           \
  }
SP_MATH(Power) SP_MATH(Fmod) SP_MATH(Hypot)
#undef SP_MATH

template <class T, bool = false, class... Count>
SP_API void Xor(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<T>& y,
                const LocalTensor<uint8_t>&, Count... count) {
  using namespace sp::vec;
  routine<lane::Xor>("Xor", count_of(x, count...), to, dense(x), dense(y));
}

template <class T, bool = false>
SP_API void Xor(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<T>& y) {
  Xor(to, x, y, LocalTensor<uint8_t>());
}

// The number is the order of the device's series.
template <class T, uint8_t, bool = false>
SP_API void Exp(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<uint8_t>&, uint32_t count) {
  sp::vec::routine<sp::vec::lane::Exp>("Exp", count, to, sp::vec::dense(x));
}

#define SP_CLAMP(NAME, OPERATION)                                                                              \
  template <class T, bool = false>                                                                             \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, sp::Given<T> bound, uint32_t count) {    \
    sp::vec::routine<sp::vec::lane::OPERATION>(#NAME, count, to, sp::vec::dense(x), sp::vec::scalar(bound));   \
  }                                                                                                            \
  template <class T, bool = false>                                                                             \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<uint8_t>&,             \
                   sp::Given<T> bound, uint32_t count) {                                                       \
    NAME(to, x, bound, count);                                                                                 \
  }
SP_CLAMP(ClampMax, Min) SP_CLAMP(ClampMin, Max)
#undef SP_CLAMP

// The calls of an Ascend 950 alone start with a configuration, which only allows them to overwrite a source.
struct ReuseConfig {
  bool isReuseSource = false;
};
inline constexpr ReuseConfig kKeepSource{};

#define SP_CONFIGURED(NAME) \
  using NAME##Config = ReuseConfig; \
  template <const ReuseConfig& = kKeepSource, class T, class U, class... Rest> SP_API void NAME
#define SP_OF_ONE(NAME, OPERATION)                                                                          \
  SP_CONFIGURED(NAME)(const LocalTensor<T>& to, const LocalTensor<U>& x, const Rest&... rest) {             \
    using namespace sp::vec;                                                                                \
    routine<lane::OPERATION, T, U>(#NAME, count_of(x, rest...), to, dense(x));                              \
  }
#define SP_OF_TWO(NAME, OPERATION)                                                                                   \
  SP_CONFIGURED(NAME)(const LocalTensor<T>& to, const LocalTensor<U>& x, const LocalTensor<U>& y, Rest... rest) {    \
    using namespace sp::vec;                                                                                         \
    routine<lane::OPERATION, T, U>(#NAME, count_of(x, rest...), to, dense(x), dense(y));                             \
  }
SP_OF_ONE(IsNan, IsNan) SP_OF_ONE(IsInf, IsInf) SP_OF_ONE(Rint, Round)
SP_OF_ONE(LogicalNot, LogicalNot) SP_OF_ONE(BitwiseNot, Not)
SP_OF_TWO(LogicalAnd, LogicalAnd) SP_OF_TWO(LogicalOr, LogicalOr) SP_OF_TWO(LogicalXor, LogicalXor)
SP_OF_TWO(BitwiseAnd, And) SP_OF_TWO(BitwiseOr, Or) SP_OF_TWO(BitwiseXor, Xor)

SP_CONFIGURED(Fma)(const LocalTensor<T>& to, const LocalTensor<U>& x, const LocalTensor<U>& y, const LocalTensor<U>& z,
                   const Rest&... rest) {
  using namespace sp::vec;
  routine<lane::Fma>("Fma", count_of(x, rest...), to, dense(x), dense(y), dense(z));
}
#undef SP_CONFIGURED
#undef SP_OF_ONE
#undef SP_OF_TWO

template <class From, class To>
SP_API void IsFinite(const LocalTensor<To>& to, const LocalTensor<From>& x, uint32_t count) {
  sp::vec::routine<sp::vec::lane::IsFinite, To, From>("IsFinite", count, to, sp::vec::dense(x));
}

using ClampConfig = ReuseConfig;
template <const ClampConfig& = kKeepSource, class T, class Least, class Most>
SP_API void Clamp(const LocalTensor<T>& to, const LocalTensor<T>& x, const Least& least, const Most& most,
                  uint32_t count) {
  using namespace sp::vec;
  routine<lane::Clamp>("Clamp", count, to, dense(x), source<T>(least), source<T>(most));
}

}  // namespace AscendC
