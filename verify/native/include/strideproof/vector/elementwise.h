// Arithmetic and logic on UB tensors: of the first `count` elements, or by mask and repeats.
#pragma once
#include "lanewise.h"

namespace sp::vec {

// A shift by the width or more leaves only the sign.
template <class T>
SP_API T shift_left(T a, uint64_t by) { return by < 8 * sizeof(T) ? T(uint64_t(a) << by) : T(0); }

template <class T>
SP_API T shift_right(T a, uint64_t by, bool round) {
  const T shifted = by < 8 * sizeof(T) ? T(a >> by) : T(a < 0 ? -1 : 0);
  return shifted + (round && std::is_signed_v<T> && by && (int64_t(a) >> lesser<uint64_t>(by - 1, 63) & 1));
}

template <class T, class A>
SP_API T cast(A a, int mode = 0) { return convert<T>(a, AscendC::RoundMode(mode), saturates<T>()); }

// Products and sums of 16-bit floats are exact in a double, so that fused operations round once.
template <class T>
SP_API auto wide(T a) {
  if constexpr (kIsFloat16<T>) return double(float(a));
  else if constexpr (kIsFloat<T>) return double(a);
  else return int64_t(a);
}

SP_API float dequantized(int32_t a) { return a * per_core<Unit>().dequantize_scale; }

namespace lane {
SP_LANE(Ln, logf(a))
SP_LANE(Rsqrt, 1 / sqrtf(a))
SP_LANE(Reciprocal, 1 / float(a))
SP_LANE(LeakyRelu, a > A(0) ? a : A(a * b))
SP_LANE(ShiftLeft, shift_left(a, b))
SP_LANE(ShiftRight, shift_right(a, b, mode))
SP_LANE(AddRelu, greater(A(a + b), A(0)))
SP_LANE(SubRelu, greater(A(a - b), A(0)))
SP_LANE(AbsSub, AscendC::Simt::Abs(A(a - b)))
SP_LANE(ExpSub, expf(float(a) - float(b)))
SP_LANE(AddReluCast, cast<T>(greater(wide(a) + wide(b), wide(A(0)))))
SP_LANE(SubReluCast, cast<T>(greater(wide(a) - wide(b), wide(A(0)))))
SP_LANE(MulCast, cast<T>(wide(a) * wide(b)))
SP_LANE(MulsCast, convert<T>(wide(a) * wide(b), AscendC::RoundMode::CAST_ROUND, true))
SP_LANE(AddDeqRelu, greater(dequantized(a + b), 0.0f))
SP_LANE(MulAddDst, wide(a) * wide(b) + wide(c))
SP_LANE(FusedMulAdd, wide(a) * wide(c) + wide(b))
SP_LANE(MulAddRelu, greater(wide(a) * wide(c) + wide(b), wide(A(0))))
SP_LANE(MulHigh, int64_t(a) * int64_t(b) >> 8 * sizeof(T))
SP_LANE(Cast, cast<T>(a, mode))
}  // namespace lane

// Both halves come from the sources as they were.
SP_SHARED void multiply_long(Work low_work, Work high_work, int32_t count, Operand low, Operand high, Operand a,
                             Operand b) {
  begin("Mull");
  const Walk walk = walk_of(first(count), a.size);
  const Lanes from[] = {load(a, walk), load(b, walk)}, result = blank(walk.end, a.size);
  compute(low_work, result, from, 2, walk.end), store(low, walk, result);
  compute(high_work, result, from, 2, walk.end), store(high, walk, result);
}

}  // namespace sp::vec

namespace AscendC {

// These expand inside a call's body, where `to`, `x`, `y` and `strides` are its parameters.
#define SP_APPLY(NAME, WORK, ...) (sp_on(sp::Pipe::V), sp::vec::apply(#NAME, WORK, __VA_ARGS__))
#define SP_WORK(OPERATION, ...) (sp::vec::work_of<sp::vec::lane::OPERATION, __VA_ARGS__>())
#define SP_TO sp::vec::strided(to, strides.dstBlkStride, strides.dstRepStride)
#define SP_X sp::vec::strided(x, strides.srcBlkStride, strides.srcRepStride)
#define SP_X0 sp::vec::strided(x, strides.src0BlkStride, strides.src0RepStride)
#define SP_X1 sp::vec::strided(y, strides.src1BlkStride, strides.src1RepStride)
#define SP_REPEATED sp::vec::repeated<SetMask>(mask, repeats)

// Kernels pass these as function pointers, so the parameters' types have to be able to match the vendor's.
#define SP_UNARY(NAME, ...)                                                                                  \
  template <class T, bool = true>                                                                            \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, const int32_t& count) {                \
    SP_APPLY(NAME, SP_WORK(NAME, T), sp::vec::first(count), sp::vec::dense(to), sp::vec::dense(x));          \
  }                                                                                                          \
  template <class T, bool SetMask = true, const auto&... Precision>                                          \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, sp::vec::Mask mask, uint8_t repeats,   \
                   const UnaryRepeatParams& strides) {                                                       \
    SP_APPLY(NAME, SP_WORK(NAME, T), SP_REPEATED, SP_TO, SP_X);                                              \
  }

// The sources are tensors of U. With UPDATES the destination is a third source.
#define SP_OF_TWO(NAME, OPERATION, U, UPDATES, ...)                                                               \
  template <__VA_ARGS__, bool = true>                                                                             \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<U>& x, const LocalTensor<U>& y,                    \
                   const int32_t& count) {                                                                        \
    SP_APPLY(NAME, SP_WORK(OPERATION, T, U), sp::vec::first(count), sp::vec::dense(to), sp::vec::dense(x),        \
             sp::vec::dense(y), UPDATES ? sp::vec::dense(to) : sp::vec::Operand{});                               \
  }                                                                                                               \
  template <__VA_ARGS__, bool SetMask = true, const auto&... Precision, class Mask>                               \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<U>& x, const LocalTensor<U>& y, Mask mask,         \
                   uint8_t repeats, const BinaryRepeatParams& strides) {                                          \
    SP_APPLY(NAME, SP_WORK(OPERATION, T, U), SP_REPEATED, SP_TO, SP_X0, SP_X1,                                    \
             UPDATES ? SP_TO : sp::vec::Operand{});                                                               \
  }

// Either source may be the scalar, and a scalar may be the first element of a tensor.
#define SP_SIDE(VALUE, POSITION) sp::vec::source<T>(VALUE, sp::vec::is_single<X, Y>(Config, POSITION))
#define SP_WITH_SCALAR(NAME, OPERATION)                                                                         \
  template <class = BinaryDefaultType, bool SetMask = true, const BinaryConfig& Config = DEFAULT_BINARY_CONFIG, \
            class T, class X, class Y>                                                                          \
  SP_API void NAME(const LocalTensor<T>& to, const X& x, const Y& y, const int32_t& count) {                    \
    SP_APPLY(NAME, SP_WORK(OPERATION, T), sp::vec::first<SetMask>(count), sp::vec::dense(to), SP_SIDE(x, 0),    \
             SP_SIDE(y, 1));                                                                                    \
  }                                                                                                             \
  template <class = BinaryDefaultType, bool SetMask = true, const BinaryConfig& Config = DEFAULT_BINARY_CONFIG, \
            class T, class X, class Y>                                                                          \
  SP_API void NAME(const LocalTensor<T>& to, const X& x, const Y& y, sp::vec::Mask mask, uint8_t repeats,       \
                   const UnaryRepeatParams& strides) {                                                          \
    SP_APPLY(NAME, SP_WORK(OPERATION, T), SP_REPEATED, SP_TO,                                                   \
             sp::vec::with_strides(SP_SIDE(x, 0), strides.srcBlkStride, strides.srcRepStride),                  \
             sp::vec::with_strides(SP_SIDE(y, 1), strides.srcBlkStride, strides.srcRepStride));                 \
  }

#define SP_BINARY(NAME, SCALAR_NAME, RESULT) SP_OF_TWO(NAME, NAME, T, false, class T) SP_WITH_SCALAR(SCALAR_NAME, NAME)
SP_BINARY_OPERATIONS(SP_BINARY)
SP_UNARY_OPERATIONS(SP_UNARY)
SP_UNARY(Ln) SP_UNARY(Rsqrt) SP_UNARY(Reciprocal)
SP_WITH_SCALAR(LeakyRelu, LeakyRelu)
SP_OF_TWO(Prelu, LeakyRelu, T, false, class T)
SP_OF_TWO(AddRelu, AddRelu, T, false, class T)
SP_OF_TWO(SubRelu, SubRelu, T, false, class T)
SP_OF_TWO(AbsSub, AbsSub, T, false, class T)
SP_OF_TWO(FusedAbsSub, AbsSub, T, false, class T)
SP_OF_TWO(ExpSub, ExpSub, U, false, class T, class U)
SP_OF_TWO(FusedExpSub, ExpSub, U, false, class T, class U)
SP_OF_TWO(AddReluCast, AddReluCast, U, false, class T, class U)
SP_OF_TWO(SubReluCast, SubReluCast, U, false, class T, class U)
SP_OF_TWO(MulCast, MulCast, U, false, class T, class U)
SP_OF_TWO(AddDeqRelu, AddDeqRelu, U, false, class T, class U)
SP_OF_TWO(MulAddDst, MulAddDst, U, true, class T, class U)
SP_OF_TWO(FusedMulAdd, FusedMulAdd, T, true, class T)
SP_OF_TWO(MulAddRelu, MulAddRelu, T, true, class T)
SP_OF_TWO(FusedMulAddRelu, MulAddRelu, T, true, class T)

// Every choice of precision gives the same result here.
#define SP_PRECISE(NAME)                                     \
  template <class T, const NAME##Config&, class... Operands> \
  SP_API void NAME(const LocalTensor<T>& to, const Operands&... operands) { NAME<T, true>(to, operands...); }
SP_PRECISE(Div) SP_PRECISE(Exp) SP_PRECISE(Ln) SP_PRECISE(Sqrt) SP_PRECISE(Rsqrt) SP_PRECISE(Reciprocal)

// `to = x + y` covers the whole of `to`.
template <class T, class Operation>
struct TensorExpression {
  LocalTensor<T> x, y;
  SP_API void sp_assign(const LocalTensor<T>& to) const {
    SP_APPLY(an operator, (sp::vec::work_of<Operation, T>()), sp::vec::first(to.GetSize()), sp::vec::dense(to),
             sp::vec::dense(x), sp::vec::dense(y));
  }
};
#define SP_OPERATOR(SIGN, NAME)                                                                                     \
  template <class T>                                                                                                \
  SP_API TensorExpression<T, sp::vec::lane::NAME> operator SIGN(const LocalTensor<T>& x, const LocalTensor<T>& y) { \
    return {x, y};                                                                                                  \
  }
SP_OPERATOR(+, Add) SP_OPERATOR(-, Sub) SP_OPERATOR(*, Mul) SP_OPERATOR(/, Div) SP_OPERATOR(&, And) SP_OPERATOR(|, Or)

// The amount is a number or a tensor, of any integer type.
#define SP_SHIFT(NAME)                                                                                          \
  template <class T, bool SetMask = true>                                                                       \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, sp::Given<T> by, int32_t count) {         \
    SP_APPLY(NAME, SP_WORK(NAME, T), sp::vec::first<SetMask>(count), sp::vec::dense(to), sp::vec::dense(x),     \
             sp::vec::scalar(by));                                                                              \
  }                                                                                                             \
  template <class T, bool SetMask = true>                                                                       \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, sp::Given<T> by, sp::vec::Mask mask,      \
                   uint8_t repeats, const UnaryRepeatParams& strides, bool round = false) {                     \
    SP_APPLY(NAME, (sp::vec::work_of<sp::vec::lane::NAME, T>(round)), SP_REPEATED, SP_TO, SP_X,                 \
             sp::vec::scalar(by));                                                                              \
  }                                                                                                             \
  template <class T, class U>                                                                                   \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& x, const LocalTensor<U>& by, int32_t count) { \
    SP_APPLY(NAME, SP_WORK(NAME, T, T, U), sp::vec::first(count), sp::vec::dense(to), sp::vec::dense(x),        \
             sp::vec::dense(by));                                                                               \
  }
SP_SHIFT(ShiftLeft) SP_SHIFT(ShiftRight)

template <class T, class U>
SP_API void Axpy(const LocalTensor<T>& to, const LocalTensor<U>& x, sp::Given<U> factor, int32_t count) {
  SP_APPLY(Axpy, SP_WORK(MulAddDst, T, U), sp::vec::first(count), sp::vec::dense(to), sp::vec::dense(x),
           sp::vec::scalar(factor), sp::vec::dense(to));
}

template <class T, class U, bool = false>
SP_API void Axpy(const LocalTensor<T>& to, const LocalTensor<U>& x, sp::Given<U> factor, const LocalTensor<uint8_t>&,
                 uint32_t count) {
  Axpy(to, x, factor, count);
}

template <class T, class U, bool SetMask = true>
SP_API void Axpy(const LocalTensor<T>& to, const LocalTensor<U>& x, sp::Given<U> factor, sp::vec::Mask mask,
                 uint8_t repeats, const UnaryRepeatParams& strides) {
  SP_APPLY(Axpy, SP_WORK(MulAddDst, T, U), SP_REPEATED, SP_TO, SP_X, sp::vec::scalar(factor), SP_TO);
}

template <class = BinaryDefaultType, class = BinaryDefaultType, const BinaryConfig& Config = DEFAULT_BINARY_CONFIG,
          class To, class X, class Y>
SP_API void MulsCast(const LocalTensor<To>& to, const X& x, const Y& y, uint32_t count) {
  using T = float;
  SP_APPLY(MulsCast, SP_WORK(MulsCast, To, T), sp::vec::first(count), sp::vec::dense(to), SP_SIDE(x, 0), SP_SIDE(y, 1));
}

template <class T>
SP_API void Mull(const LocalTensor<T>& low, const LocalTensor<T>& high, const LocalTensor<T>& x,
                 const LocalTensor<T>& y, uint32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  multiply_long(SP_WORK(Mul, T), SP_WORK(MulHigh, T), count, dense(low), dense(high), dense(x), dense(y));
}

#undef SP_APPLY
#undef SP_WORK
#undef SP_TO
#undef SP_X
#undef SP_X0
#undef SP_X1
#undef SP_REPEATED
#undef SP_UNARY
#undef SP_OF_TWO
#undef SP_SIDE
#undef SP_WITH_SCALAR
#undef SP_BINARY
#undef SP_SHIFT
#undef SP_PRECISE
#undef SP_OPERATOR

}  // namespace AscendC
