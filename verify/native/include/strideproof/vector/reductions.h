// Reductions and running sums. Lanes combine in pairs, as on the device, and one undefined lane
// makes its result undefined.
#pragma once
#include "elementwise.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

// The letters name the axes of a matrix: R is reduced, and A stays.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

// Rows of `n` elements that start `inner` apart.
struct SumParams {
  uint32_t outter = 1, inner, n;
};
using MeanParams = SumParams;

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
  bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo {
  uint32_t outter = 0, inner = 0;
};

}  // namespace AscendC

namespace sp::vec {

using AscendC::ReduceOrder, AscendC::ReduceType;

template <ReduceType Type, class T>
SP_API Loop combiner() {
  using Extreme = std::conditional_t<Type == ReduceType::MAX, lane::Max, lane::Min>;
  return loop<std::conditional_t<Type == ReduceType::SUM, lane::Add, Extreme>, T>;
}

// What no lanes at all give.
template <ReduceType Type, class T>
SP_API Operand identity() {
  if constexpr (Type == ReduceType::SUM) return scalar(T(0));
  else if constexpr (kIsFloat<T>) return scalar(T(Type == ReduceType::MAX ? -INFINITY : INFINITY));
  else return scalar(Type == ReduceType::MAX ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max());
}

struct Total {
  uint64_t bits;
  bool defined, empty;
};

// Of the `count` lanes from `start` on, `step` apart.
SP_SHARED Total fold(Loop combine, const Lanes& lanes, const Walk& walk, uint64_t start, uint64_t count,
                     uint64_t step = 1) {
  if (count == 1) return walk.on(start) ? Total{lanes.bits(start), lanes.is_defined(start)} : Total{0, true, true};
  const uint64_t left = uint64_t(1) << (63 - __builtin_clzll(count - 1));
  Total a = fold(combine, lanes, walk, start, left, step);
  Total b = fold(combine, lanes, walk, start + left * step, count - left, step);
  if (a.empty || b.empty) return a.empty ? b : a;
  Bytes *const x = reinterpret_cast<Bytes*>(&a.bits), *const y = reinterpret_cast<Bytes*>(&b.bits);
  combine(x, x, y, y, 1, 0);
  return {a.bits, a.defined && b.defined};
}

// The value, the index of the first lane that has it, or both. Returns the bytes that they take.
SP_SHARED uint32_t put_total(Lanes to, Total total, ReduceOrder order, const Lanes& lanes, const Walk& walk,
                             uint64_t start) {
  if (order == ReduceOrder::ORDER_ONLY_VALUE) return put(to, 0, total.bits, total.defined), to.size;
  uint64_t index = 0;
  for (uint64_t i = start; !total.empty && i < walk.end; ++i, ++index)
    if (walk.on(i) && lanes.bits(i) == total.bits) break;
  if (order == ReduceOrder::ORDER_ONLY_INDEX) return put({to.data, to.defined, 4}, 0, index, total.defined), 4;
  const bool value_first = order == ReduceOrder::ORDER_VALUE_INDEX;
  put(to, !value_first, total.bits, total.defined), put(to, value_first, index, total.defined);
  return 2 * to.size;
}

SP_API void remember_sum(Total total) {
  per_core<Unit>().last_sum = total.bits, per_core<Unit>().last_sum_defined = total.defined;
}

// An Ascend 910B keeps each repeat's result in the scratch tensor.
SP_SHARED void reduce_whole(const char* call, Loop combine, bool sums, Extent extent, Operand to, Operand from,
                            Operand scratch, bool with_index) {
  begin(call);
  const Walk walk = walk_of(extent, from.size);
  // The vendor promises nothing for no lanes, but its own operators count on a sum of 0.
  if (const uint64_t zero = 0; !walk.end && sums && kAscend950) sp_store(to.at, &zero, nullptr, to.size);
  if (!walk.end) return;
  const Lanes lanes = load(from, walk), result = blank(2, to.size);
  const Total total = fold(combine, lanes, walk, 0, walk.end);
  if (sums) remember_sum(total);
  if (const uint64_t spoilt = walk.repeats() * (sums ? 1 : 2); !kAscend950 && walk.repeats() > 1)
    check_aligned(scratch.at, "scratch"), store(scratch.at, blank(spoilt, to.size), spoilt, 1);
  const ReduceOrder order = with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE;
  const uint32_t bytes = put_total(result, total, order, lanes, walk, 0);
  store(to.at, result, bytes / to.size, bytes);
}

enum class Group : uint8_t { repeat, block, pair };

// One result for each group of lanes. The destination's stride counts one repeat's results.
// For a group that is all off, an Ascend 950 stores `none` and a 910B stores nothing.
SP_SHARED void reduce_groups(const char* call, Loop combine, Loop widen, Operand none, Group group, ReduceOrder order,
                             Extent extent, Operand to, Operand from) {
  begin(call);
  const Walk walk = walk_of(extent, from.size);
  check_range(extent.repeats, 0, 255, "repeat count");
  Lanes lanes = load(from, walk);
  if (widen) {
    const Lanes narrow = lanes;
    compute({widen}, lanes = blank(walk.end, to.size), &narrow, 1, walk.end);
  }
  const uint32_t length = group == Group::repeat ? walk.width : group == Group::pair ? 2 : kBlockBytes / from.size;
  const uint32_t groups = walk.width / length;
  const Lanes result = blank(2, to.size);
  for (uint64_t repeat = 0; repeat < walk.repeats(); ++repeat) {
    for (uint32_t i = 0; i < groups; ++i) {
      const uint64_t start = repeat * walk.width + i * length;
      Total total = fold(combine, lanes, walk, start, length);
      if (total.empty && !kAscend950) continue;
      if (total.empty) total.bits = none.at;
      const uint32_t bytes = put_total(result, total, order, lanes, walk, start);
      check_aligned(to.at, "destination", lesser<uint32_t>(groups * bytes, kBlockBytes));
      store(to.at + (repeat * to.repeat_stride * groups + i) * bytes, {result.data, result.defined, 1}, bytes, 1);
    }
  }
}

template <ReduceType Type, class T, class U>
SP_API void reduce_by(const char* call, Group group, ReduceOrder order, Extent extent,
                      const AscendC::LocalTensor<T>& to, const AscendC::LocalTensor<U>& from, int32_t to_stride,
                      int32_t block_stride, int32_t repeat_stride) {
  Loop widen = nullptr;
  if constexpr (!std::is_same_v<T, U>) widen = loop<lane::Cast, T, U>;
  sp_on(Pipe::V);
  reduce_groups(call, combiner<Type, T>(), widen, identity<Type, T>(), group,
                Type == ReduceType::SUM ? ReduceOrder::ORDER_ONLY_VALUE : order, extent, strided(to, 1, to_stride),
                strided(from, block_stride, repeat_stride));
}

struct Matrix {
  uint32_t rows, columns, pitch;
};

// `finish`, if there is one, combines each result with the number of lanes behind it, which is `count`.
SP_SHARED void reduce_matrix(const char* call, Loop combine, Operand to, Operand from, Matrix shape, bool along_rows,
                             Loop finish = nullptr, Operand count = {}) {
  begin(call);
  if (!shape.rows || !shape.columns) return;
  const Walk walk = all_of(uint64_t(shape.rows - 1) * shape.pitch + shape.columns, 1);
  const uint32_t results = along_rows ? shape.rows : shape.columns;
  const Lanes lanes = load(from, walk.end), result = blank(results, to.size);
  for (uint64_t i = 0; i < results; ++i) {
    Total total = along_rows ? fold(combine, lanes, walk, i * shape.pitch, shape.columns)
                             : fold(combine, lanes, walk, i, shape.rows, shape.pitch);
    Bytes *const x = reinterpret_cast<Bytes*>(&total.bits), *const y = reinterpret_cast<Bytes*>(&count.at);
    if (finish) finish(x, x, y, y, 1, 0);
    put(result, i, total.bits, total.defined);
  }
  store(to.at, result, results);
}

// An Ascend 950 takes the rows as they are, whatever the flag says.
SP_API Matrix matrix_of(const uint32_t* shape, bool padded, uint32_t size) {
  return {shape[0], shape[1], padded && !kAscend950 ? uint32_t(whole_blocks(shape[1] * size) / size) : shape[1]};
}

// Sums of 16-bit floats are kept in float.
template <class T>
SP_SHARED void running_sums(Operand to, Operand last, Operand from, uint32_t rows, uint32_t columns, bool along_rows) {
  begin("CumSum");
  if (columns * sizeof(T) % kBlockBytes)
    sp_violate(Kind::misaligned, "CumSum's rows have %zu bytes, no multiple of 32", columns * sizeof(T));
  const uint64_t count = uint64_t(rows) * columns, lines = along_rows ? rows : columns;
  if (!count) return;
  const Lanes lanes = load(from, count), ends = blank(lines, sizeof(T));
  for (uint64_t line = 0; line < lines; ++line) {
    std::conditional_t<kIsFloat16<T>, float, T> sum = 0;
    bool defined = true;
    for (uint64_t i = 0; i < count / lines; ++i) {
      const uint64_t at = along_rows ? line * columns + i : i * columns + line;
      T& value = reinterpret_cast<T*>(lanes.data)[at];
      sum = i ? sum + decltype(sum)(value) : decltype(sum)(value), value = T(sum);
      lanes.define(at, defined &= lanes.is_defined(at));
      move(ends, line, lanes, at);
    }
  }
  store(to.at, lanes, count);
  if (last.form) store(last.at, ends, lines);
}

namespace lane {
SP_LANE(Any, a != A(0) || b != A(0))
SP_LANE(All, a != A(0) && b != A(0))
}  // namespace lane

}  // namespace sp::vec

namespace AscendC {

#define SP_REDUCE(NAME, TYPE)                                                                                        \
  template <class T, bool SetMask = true>                                                                            \
  SP_API void Reduce##NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,      \
                           int32_t count, bool with_index = false) {                                                 \
    using namespace sp::vec;                                                                                         \
    sp_on(sp::Pipe::all);                                                                                            \
    reduce_whole("Reduce" #NAME, combiner<TYPE, T>(), TYPE == ReduceType::SUM, first<SetMask>(count), dense(to),     \
                 dense(from), dense(scratch), with_index);                                                           \
  }                                                                                                                  \
  template <class T>                                                                                                 \
  SP_API void Reduce##NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<T>& scratch,      \
                           sp::vec::Mask mask, int32_t repeats, int32_t repeat_stride, bool with_index = false) {    \
    using namespace sp::vec;                                                                                         \
    sp_on(sp::Pipe::all);                                                                                            \
    reduce_whole("Reduce" #NAME, combiner<TYPE, T>(), TYPE == ReduceType::SUM, repeated(mask, repeats), dense(to),   \
                 strided(from, 1, repeat_stride), dense(scratch), with_index);                                       \
  }                                                                                                                  \
  template <class T, bool SetMask = true, class U = T>                                                               \
  SP_API void WholeReduce##NAME(const LocalTensor<U>& to, const LocalTensor<T>& from, sp::vec::Mask mask,            \
                                int32_t repeats, int32_t to_stride, int32_t block_stride, int32_t repeat_stride,     \
                                ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                \
    sp::vec::reduce_by<TYPE>("WholeReduce" #NAME, sp::vec::Group::repeat, order,                                     \
                             sp::vec::repeated<SetMask>(mask, repeats), to, from, to_stride, block_stride,           \
                             repeat_stride);                                                                         \
  }                                                                                                                  \
  SP_OLDER_NAME(BlockReduce##NAME, TYPE, block)

// These take the repeat count before the mask.
#define SP_OLDER_NAME(NAME, TYPE, GROUP)                                                                      \
  template <class T, bool SetMask = true>                                                                     \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t repeats, sp::vec::Mask mask, \
                   int32_t to_stride, int32_t block_stride, int32_t repeat_stride) {                          \
    sp::vec::reduce_by<TYPE>(#NAME, sp::vec::Group::GROUP, ReduceOrder::ORDER_ONLY_VALUE,                     \
                             sp::vec::repeated<SetMask>(mask, repeats), to, from, to_stride, block_stride,    \
                             repeat_stride);                                                                  \
  }
SP_REDUCE(Sum, ReduceType::SUM) SP_REDUCE(Max, ReduceType::MAX) SP_REDUCE(Min, ReduceType::MIN)
SP_OLDER_NAME(PairReduceSum, ReduceType::SUM, pair)
#undef SP_REDUCE
#undef SP_OLDER_NAME

#define SP_REDUCE_GROUPS(NAME, GROUP, ORDER)                                                                       \
  template <ReduceType Type, class T, class U, bool SetMask = true>                                                \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<U>& from, sp::vec::Mask mask, int32_t repeats,      \
                   int32_t to_stride, int32_t block_stride, int32_t repeat_stride, ReduceOrder order = ORDER) {    \
    sp::vec::reduce_by<Type>(#NAME, sp::vec::Group::GROUP, order, sp::vec::repeated<SetMask>(mask, repeats), to,   \
                             from, to_stride, block_stride, repeat_stride);                                        \
  }
SP_REDUCE_GROUPS(ReduceRepeat, repeat, ReduceOrder::ORDER_VALUE_INDEX)
SP_REDUCE_GROUPS(ReduceDataBlock, block, ReduceOrder::ORDER_ONLY_VALUE)
SP_REDUCE_GROUPS(ReducePairElem, pair, ReduceOrder::ORDER_ONLY_VALUE)
#undef SP_REDUCE_GROUPS

template <class T, bool SetMask = true>
SP_API void RepeatReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t repeats, int32_t lanes,
                            int32_t, int32_t block_stride, int32_t to_stride, int32_t repeat_stride) {
  WholeReduceSum<T, SetMask>(to, from, lanes, repeats, to_stride, block_stride, repeat_stride);
}

// The result of the last ReduceSum.
template <class T>
SP_API T GetReduceRepeatSumSpr() {
  const sp::vec::Unit& unit = sp::per_core<sp::vec::Unit>();
  sp_on(sp::Pipe::all);
  if (!unit.last_sum_defined) sp_violate(sp::Kind::uninitialized, "the kernel reads a sum of undefined values");
  return __builtin_bit_cast(T, sp::Unsigned<sizeof(T)>(unit.last_sum));
}
template <class T> SP_API T GetAccVal() { return GetReduceRepeatSumSpr<T>(); }

#define SP_REDUCE_MATRIX(NAME, OPERATION, FINISH, SECOND)                                                          \
  template <class T, class Axes, bool = false>                                                                     \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, const uint32_t* shape, bool padded) {     \
    using namespace sp::vec;                                                                                       \
    constexpr bool along_rows = std::is_same_v<Axes, Pattern::Reduce::AR>;                                         \
    const Matrix matrix = matrix_of(shape, padded, sizeof(T));                                                     \
    const Operand second = scalar(T(SECOND));                                                                      \
    sp_on(sp::Pipe::all);                                                                                          \
    reduce_matrix(#NAME, loop<lane::OPERATION, T>, dense(to), dense(from), matrix, along_rows, FINISH, second);    \
  }                                                                                                                \
  template <class T, class Axes, bool = false>                                                                     \
  SP_API void NAME(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint8_t>&,              \
                   const uint32_t* shape, bool padded) {                                                           \
    NAME<T, Axes>(to, from, shape, padded);                                                                        \
  }
SP_REDUCE_MATRIX(ReduceSum, Add, nullptr, 0)
SP_REDUCE_MATRIX(ReduceMax, Max, nullptr, 0)
SP_REDUCE_MATRIX(ReduceMin, Min, nullptr, 0)
SP_REDUCE_MATRIX(ReduceProd, Mul, nullptr, 0)
SP_REDUCE_MATRIX(ReduceMean, Add, (loop<lane::Div, T>), shape[along_rows])
SP_REDUCE_MATRIX(ReduceAny, Any, (loop<lane::Any, T>), 0)
SP_REDUCE_MATRIX(ReduceAll, All, (loop<lane::All, T>), 1)
#undef SP_REDUCE_MATRIX

template <class T, int32_t = -1, bool = false, bool = false>
SP_API void Sum(const LocalTensor<T>& to, const LocalTensor<T>& from, const SumParams& rows) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  reduce_matrix("Sum", loop<lane::Add, T>, dense(to), dense(from), {rows.outter, rows.n, rows.inner}, true);
}

template <class T, int32_t = -1, bool = false, bool = false>
SP_API void Sum(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint8_t>&,
                const SumParams& rows) {
  Sum(to, from, rows);
}

template <class T, class = T, bool = false, bool = false, int32_t = -1>
SP_API void Mean(const LocalTensor<T>& to, const LocalTensor<T>& from, const MeanParams& rows) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  reduce_matrix("Mean", loop<lane::Add, T>, dense(to), dense(from), {rows.outter, rows.n, rows.inner}, true,
                loop<lane::Div, T>, scalar(T(rows.n)));
}

template <class T, class = T, bool = false, bool = false, int32_t = -1>
SP_API void Mean(const LocalTensor<T>& to, const LocalTensor<T>& from, const LocalTensor<uint8_t>&,
                 const MeanParams& rows) {
  Mean(to, from, rows);
}

template <class T, const CumSumConfig& Config = defaultCumSumConfig>
SP_API void CumSum(const LocalTensor<T>& to, const LocalTensor<T>& last, const LocalTensor<T>& from,
                   const CumSumInfo& shape) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  running_sums<T>(dense(to), Config.outputLastRow ? dense(last) : Operand{}, dense(from), shape.outter, shape.inner,
                  Config.isLastAxis);
}

template <class T, const CumSumConfig& Config = defaultCumSumConfig>
SP_API void CumSum(const LocalTensor<T>& to, const LocalTensor<T>& last, const LocalTensor<T>& from,
                   const LocalTensor<uint8_t>&, const CumSumInfo& shape) {
  CumSum<T, Config>(to, last, from, shape);
}

}  // namespace AscendC
