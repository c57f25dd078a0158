// What one lane computes. Tensor calls and register calls share it.
#pragma once
#include "../transfers.h"

namespace AscendC {
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class ReduceType { SUM, MAX, MIN };
}  // namespace AscendC

namespace sp {

template <class... A> constexpr bool kStartsWithTensor = false;
template <class T, class... A> constexpr bool kStartsWithTensor<AscendC::LocalTensor<T>, A...> = true;

template <class T>
SP_API bool compare(AscendC::CMPMODE mode, T a, T b) {
  using AscendC::CMPMODE;
  return mode == CMPMODE::LT ? a < b : mode == CMPMODE::GT ? a > b : mode == CMPMODE::EQ ? a == b :
         mode == CMPMODE::LE ? a <= b : mode == CMPMODE::GE ? a >= b : a != b;
}

// The vector unit does not trap, and lanes that hold padding may well be zero.
template <class T>
SP_API T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) return !b ? T(-1) : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
  else return a / b;
}

}  // namespace sp

// Name, name with a scalar second operand, and meaning.
#define SP_BINARY_OPERATIONS(X)                                                            \
  X(Add, Adds, a + b) X(Sub, Subs, a - b) X(Mul, Muls, a * b) X(Div, Divs, sp::divide(a, b)) \
  X(Max, Maxs, sp::greater(a, b)) X(Min, Mins, sp::lesser(a, b))                           \
  X(And, Ands, a & b) X(Or, Ors, a | b) X(Xor, Xors, a ^ b)
#define SP_UNARY_OPERATIONS(X)                                                      \
  X(Abs, AscendC::Simt::Abs(a)) X(Neg, -a) X(Not, ~a) X(Relu, sp::greater(a, T(0))) \
  X(Exp, expf(a)) X(Sqrt, sqrtf(a))
