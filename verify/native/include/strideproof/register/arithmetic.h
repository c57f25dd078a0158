// Lane-wise arithmetic on registers.
#pragma once
#include "rearrange.h"

namespace sp::reg {

// Both pass NaN on, and put -0 below +0.
template <class T> SP_STEP T most(T a, T b) {
  if constexpr (kIsFloat<T>) if (a == b) return __builtin_signbit(float(a)) ? b : a;
  return greater(a, b);
}
template <class T> SP_STEP T least(T a, T b) {
  if constexpr (kIsFloat<T>) if (a == b) return __builtin_signbit(float(a)) ? a : b;
  return lesser(a, b);
}

// A shift by the width or more leaves only the sign.
template <class T> SP_STEP T shift_left(T a, uint64_t by) { return by < 8 * sizeof(T) ? T(uint64_t(a) << by) : T(0); }
template <class T> SP_STEP T shift_right(T a, uint64_t by) {
  return by < 8 * sizeof(T) ? T(a >> by) : T(a < 0 ? -1 : 0);
}

template <class T> SP_STEP T magnitude(T a) { return a <= T(0) ? T(T(0) - a) : a; }

// Floats round once.
template <class T> SP_STEP T multiply_add(T a, T b, T c) {
  if constexpr (std::is_same_v<T, float>) return __builtin_fmaf(a, b, c);
  else if constexpr (kIsFloat<T>) return T(double(float(a)) * float(b) + float(c));
  else return T(a * b + c);
}

// An operation has `of`, from the lanes of its operands to that of its result.
namespace op {

#define SP_OPERATION(NAME, RESULT)                                              \
  struct NAME {                                                                 \
    template <class T, class U = T>                                             \
    SP_STEP static Lane<T> of(Lane<T> x, Lane<U> y = zero<U>(), Lane<T> z = zero<T>()) { \
      [[maybe_unused]] const T a = x.value, c = z.value;                        \
      [[maybe_unused]] const U b = y.value;                                     \
      return lane_of(T(RESULT), x.whole() && y.whole() && z.whole());           \
    }                                                                           \
  };
SP_OPERATION(Add, a + b) SP_OPERATION(Sub, a - b) SP_OPERATION(Div, divide(a, b)) SP_OPERATION(Neg, -a)
SP_OPERATION(Max, most(a, b)) SP_OPERATION(Min, least(a, b)) SP_OPERATION(Relu, most(a, T(0)))
SP_OPERATION(Abs, magnitude(a)) SP_OPERATION(AbsSub, magnitude(T(a - b))) SP_OPERATION(Prelu, a > T(0) ? a : T(a * b))
SP_OPERATION(Exp, expf(a)) SP_OPERATION(Sqrt, sqrtf(a))
SP_OPERATION(Log, logf(a)) SP_OPERATION(Log2, log2f(a)) SP_OPERATION(Log10, log10f(a))
SP_OPERATION(ShiftLeft, shift_left(a, b)) SP_OPERATION(ShiftRight, shift_right(a, b))
SP_OPERATION(MultiplyAdd, multiply_add(a, b, c)) SP_OPERATION(High, __int128(a) * b >> 8 * sizeof(T))
#undef SP_OPERATION

// An integer times 0 is 0, whatever it is.
struct Mul {
  template <class T>
  SP_STEP static Lane<T> of(Lane<T> x, Lane<T> y) {
    if constexpr (std::is_integral_v<T>) if ((x.whole() && !x.value) || (y.whole() && !y.value)) return zero<T>();
    return lane_of(T(x.value * y.value), x.whole() && y.whole());
  }
};

// The defined bytes of a lane that equal `byte`, which settle an And or an Or alone.
template <class T>
SP_STEP T bytes_equal(Lane<T> x, Bytes byte) {
  T found = 0;
  for (uint32_t shift = 0; shift < 8 * sizeof(T); shift += 8) found |= T(Bytes(x.value >> shift) == byte) << shift;
  return found & x.defined;
}

#define SP_BITWISE(NAME, OPERATOR, SETTLED)                                          \
  struct NAME {                                                                      \
    template <class T>                                                               \
    SP_STEP static Lane<T> of(Lane<T> x, Lane<T> y) {                                \
      const Lane<T> result{T(x.value OPERATOR y.value), T(x.defined & y.defined)};   \
      return result.whole() ? result : Lane<T>{result.value, T(result.defined | SETTLED)}; \
    }                                                                                \
  };
SP_BITWISE(And, &, bytes_equal(x, 0) | bytes_equal(y, 0))
SP_BITWISE(Or, |, bytes_equal(x, 255) | bytes_equal(y, 255))
SP_BITWISE(Xor, ^, 0)
#undef SP_BITWISE

}  // namespace op

template <class Operation, class R, class... Operands>
SP_LOOP void map_lanes(R& to, const MaskReg& mask, bool merging, const Operands&... operands) {
  for (uint32_t i = 0; i < R::kLanes; ++i) {
    const Flag chosen = flag<R>(mask, i);
    const auto otherwise = merging ? get(to, i) : zero<typename R::ActualT>();
    set(to, i, chosen == off ? otherwise : choose(chosen, Operation::of(get(operands, i)...), otherwise));
  }
}

// A mode is a MaskMergeMode, or the address of a record that also picks the device's algorithm.
template <auto Mode>
constexpr bool merges() {
  if constexpr (std::is_pointer_v<decltype(Mode)>) return Mode->mrgMode == MaskMergeMode::MERGING;
  else return Mode == MaskMergeMode::MERGING;
}
template <auto Mode> constexpr bool kMerges = merges<Mode>();

// x + y + carry, or x + ~y + carry. Without `carry_in` it is a plain sum or difference.
SP_LOOP void add_with_carry(MaskReg& carry, RegTensor<uint32_t>& to, const RegTensor<uint32_t>& x,
                            const RegTensor<uint32_t>& y, const MaskReg* carry_in, const MaskReg& mask, bool subtract) {
  for (uint32_t i = 0; i < kBytes / 4; ++i) {
    const Lane<uint32_t> a = get(x, i), b = get(y, i);
    const Flag in = carry_in ? carry_in->flags[4 * i] : Flag(subtract), chosen = mask.flags[4 * i];
    const uint64_t sum = uint64_t(a.value) + (subtract ? ~b.value : b.value) + (in == on);
    const bool defined = a.whole() && b.whole() && in != unknown;
    set(to, i, choose(chosen, lane_of(uint32_t(sum), defined), zero<uint32_t>()));
    reinterpret_cast<uint32_t*>(carry.flags)[i] = choose(chosen, flag_of(sum >> 32, defined), off);
  }
}

}  // namespace sp::reg

namespace AscendC::Reg {

#define SP_MODE_RECORD(NAME, ALGORITHM, ...)         \
  struct NAME##SpecificMode {                        \
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;  \
    __VA_ARGS__ ALGORITHM algo = {};                 \
  };
SP_MODE_RECORD(Div, DivAlgo, bool precisionMode = false;) SP_MODE_RECORD(Sqrt, SqrtAlgo, bool precisionMode = false;)
SP_MODE_RECORD(Exp, ExpAlgo) SP_MODE_RECORD(Ln, LnAlgo) SP_MODE_RECORD(Log, LogAlgo)
SP_MODE_RECORD(Log2, Log2Algo) SP_MODE_RECORD(Log10, Log10Algo)
#undef SP_MODE_RECORD

#define SP_LANEWISE(NAME, ...)                                               \
  template <class = void, auto Mode = MaskMergeMode::ZEROING, SP_REGISTER>   \
  SP_API void NAME(R& to, __VA_ARGS__, const MaskReg& mask)
#define SP_WITH_SCALAR(NAME)                                                               \
  template <class = void, class U, MaskMergeMode Mode = MaskMergeMode::ZEROING, SP_REGISTER> \
  SP_API void NAME(R& to, const R& x, U y, const MaskReg& mask)
#define SP_MAP(OPERATION, TO, ...) \
  { sp::reg::map_lanes<sp::reg::op::OPERATION>(TO, mask, sp::reg::kMerges<Mode>, __VA_ARGS__); }

#define SP_UNARY(NAME, OPERATION) SP_LANEWISE(NAME, const R& x) SP_MAP(OPERATION, to, x)
SP_UNARY(Abs, Abs) SP_UNARY(Neg, Neg) SP_UNARY(Relu, Relu) SP_UNARY(Exp, Exp) SP_UNARY(Sqrt, Sqrt)
SP_UNARY(Ln, Log) SP_UNARY(Log, Log) SP_UNARY(Log2, Log2) SP_UNARY(Log10, Log10)
#undef SP_UNARY

#define SP_BINARY(NAME, SCALAR_NAME)                                  \
  SP_LANEWISE(NAME, const R& x, const R& y) SP_MAP(NAME, to, x, y)    \
  SP_WITH_SCALAR(SCALAR_NAME) SP_MAP(NAME, to, x, sp::reg::lane_of(T(y)))
SP_BINARY(Add, Adds) SP_BINARY(Sub, Subs) SP_BINARY(Mul, Muls) SP_BINARY(Div, Divs)
SP_BINARY(Max, Maxs) SP_BINARY(Min, Mins) SP_BINARY(Prelu, LeakyRelu)
#undef SP_BINARY

#define SP_BITWISE(NAME, SCALAR_NAME)                                                                           \
  SP_LANEWISE(NAME, const R& x, const R& y) SP_MAP(NAME, sp::reg::bits(to), sp::reg::bits(x), sp::reg::bits(y)) \
  SP_WITH_SCALAR(SCALAR_NAME) SP_MAP(NAME, sp::reg::bits(to), sp::reg::bits(x), sp::reg::bits_lane(T(y)))
SP_BITWISE(And, Ands) SP_BITWISE(Or, Ors) SP_BITWISE(Xor, Xors)
#undef SP_BITWISE
SP_LANEWISE(Not, const R& x)
SP_MAP(Xor, sp::reg::bits(to), sp::reg::bits(x), sp::reg::lane_of(sp::Unsigned<sizeof(T)>(-1)))

#define SP_SHIFT(NAME)                                                                                        \
  template <class = void, class = void, MaskMergeMode Mode = MaskMergeMode::ZEROING, SP_REGISTER, class S>    \
  SP_API void NAME(R& to, const R& x, const S& y, const MaskReg& mask) SP_MAP(NAME, to, x, y)                 \
  SP_WITH_SCALAR(NAME##s) SP_MAP(NAME, to, x, sp::reg::lane_of(int64_t(y)))
SP_SHIFT(ShiftLeft) SP_SHIFT(ShiftRight)
#undef SP_SHIFT

SP_LANEWISE(AbsSub, const R& x, const R& y) SP_MAP(AbsSub, to, x, y)
SP_LANEWISE(MulAddDst, const R& x, const R& y) SP_MAP(MultiplyAdd, to, x, y, to)
SP_LANEWISE(MulDstAdd, const R& x, const R& y) SP_MAP(MultiplyAdd, to, to, x, y)
SP_WITH_SCALAR(Axpy) SP_MAP(MultiplyAdd, to, x, sp::reg::lane_of(T(y)), to)
#undef SP_LANEWISE
#undef SP_WITH_SCALAR
#undef SP_MAP

template <class = void, SP_REGISTER>
SP_API void Mull(R& low, R& high, const R& x, const R& y, const MaskReg& mask) {
  R product;
  Reg::Mul(product, x, y, mask);
  sp::reg::map_lanes<sp::reg::op::High>(high, mask, false, x, y);
  low = product;
}

// From halves, the layout picks the even or the odd lanes, and the difference is taken in float32.
template <class = void, class = void, RegLayout Layout = RegLayout::ZERO, MaskMergeMode Mode = MaskMergeMode::ZEROING,
          SP_REGISTER, class S>
SP_API void ExpSub(R& to, const S& x, const S& y, const MaskReg& mask) {
  R a, b;
  sp::reg::convert_lanes(a, x, mask, {Layout, SatMode::NO_SAT, Mode, RoundMode::CAST_NONE});
  sp::reg::convert_lanes(b, y, mask, {Layout, SatMode::NO_SAT, Mode, RoundMode::CAST_NONE});
  Reg::Sub(a, a, b, mask);
  Reg::Exp<T, Mode>(to, a, mask);
}

template <class = void, class = void, class U, RegLayout Layout = RegLayout::ZERO, SP_REGISTER, class S>
SP_API void MulsCast(R& to, const S& x, U y, const MaskReg& mask) {
  S product;
  Reg::Muls(product, x, y, mask);
  sp::reg::convert_lanes(to, product, mask, {Layout, SatMode::UNKNOWN, MaskMergeMode::ZEROING, RoundMode::CAST_ROUND});
}

// In a subtraction, a carry means that nothing was borrowed.
#define SP_CARRYING(NAME, SUBTRACT)                                                                               \
  template <class = void, SP_REGISTER>                                                                            \
  SP_API void NAME(MaskReg& carry, R& to, const R& x, const R& y, const MaskReg& mask) {                          \
    sp::reg::add_with_carry(carry, sp::reg::bits(to), sp::reg::bits(x), sp::reg::bits(y), nullptr, mask, SUBTRACT); \
  }                                                                                                               \
  template <class = void, SP_REGISTER>                                                                            \
  SP_API void NAME##C(MaskReg& carry, R& to, const R& x, const R& y, const MaskReg& in, const MaskReg& mask) {    \
    sp::reg::add_with_carry(carry, sp::reg::bits(to), sp::reg::bits(x), sp::reg::bits(y), &in, mask, SUBTRACT);   \
  }
SP_CARRYING(Add, false) SP_CARRYING(Sub, true)
#undef SP_CARRYING

}  // namespace AscendC::Reg
