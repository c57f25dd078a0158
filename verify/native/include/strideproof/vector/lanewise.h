// Runs an operation in which each lane of the result depends on the same lane of its sources.
// An undefined operand gives an undefined result, which is a finding only once it is used or
// reaches an output.
#pragma once
#include "parameters.h"

namespace sp::vec {

// How far an undefined byte of a source spreads in its lane of the result.
enum class Spread : uint8_t {
  lane,
  upward,     // Integer sums and products: the low bytes do not depend on the high ones.
  byte,       // Bitwise operations.
  byte_zero,  // The same, and a defined zero in either source decides the byte.
};

// Sources that an operation lacks are the first one again.
using Loop = void (*)(Bytes* to, const Bytes* a, const Bytes* b, const Bytes* c, uint64_t count, int mode);

template <class Operation, class T, class A = T, class B = A, class C = T>
SP_SHARED void loop(Bytes* to, const Bytes* a, const Bytes* b, const Bytes* c, uint64_t count, int mode) {
  for (uint64_t i = 0; i < count; ++i)
    reinterpret_cast<T*>(to)[i] = Operation::template run<T>(
        reinterpret_cast<const A*>(a)[i], reinterpret_cast<const B*>(b)[i], reinterpret_cast<const C*>(c)[i], mode);
}

// RESULT is written in the lanes `a`, `b` and `c`, the call's `mode`, and the result's type `T`.
#define SP_LANE(NAME, RESULT)                                                                 \
  struct NAME {                                                                               \
    template <class T, class A, class B, class C>                                             \
    SP_API static T run(const A& a, const B& b, const C& c, int mode) { return T(RESULT); }   \
  };

namespace lane {
#define SP_BINARY(NAME, SCALAR_NAME, RESULT) SP_LANE(NAME, RESULT)
SP_BINARY_OPERATIONS(SP_BINARY)
SP_UNARY_OPERATIONS(SP_LANE)
#undef SP_BINARY
}  // namespace lane

template <class Operation, class... Among> constexpr bool kAmong = (std::is_same_v<Operation, Among> || ...);

template <class Operation, class T>
constexpr Spread kSpread =
    !std::is_integral_v<T>                                           ? Spread::lane
    : kAmong<Operation, lane::And>                                   ? Spread::byte_zero
    : kAmong<Operation, lane::Or, lane::Xor, lane::Not>              ? Spread::byte
    : kAmong<Operation, lane::Add, lane::Sub, lane::Mul, lane::Neg>  ? Spread::upward
                                                                     : Spread::lane;

struct Work {
  Loop loop;
  Spread spread = Spread::lane;
  int mode = 0;
};

template <class Operation, class T, class A = T, class B = A>
SP_API Work work_of(int mode = 0) { return {loop<Operation, T, A, B>, kSpread<Operation, T>, mode}; }

SP_SHARED void spread_undefined(Lanes to, const Lanes* from, int sources, uint64_t count, Spread spread) {
  for (uint64_t i = 0; i < count * to.size; ++i) to.defined[i] = true;
  for (int which = 0; which < sources; ++which) {
    const Lanes &x = from[which], &other = from[sources - 1 - which];
    const Bytes* const end = x.defined + count * x.size;
    for (const Bytes* at = x.defined; (at = static_cast<const Bytes*>(memchr(at, 0, end - at)));) {
      const uint64_t byte = at - x.defined, lane = byte / x.size;
      if (spread == Spread::byte || spread == Spread::byte_zero) {
        to.defined[byte] &= spread == Spread::byte_zero && other.defined[byte] && !other.data[byte];
        ++at;
        continue;
      }
      for (uint64_t i = spread == Spread::upward ? byte : lane * to.size; i < (lane + 1) * to.size; ++i)
        to.defined[i] = false;
      at = x.defined + (lane + 1) * x.size;
    }
  }
}

// A null loop copies.
SP_SHARED void compute(Work work, Lanes to, const Lanes* from, int sources, uint64_t count) {
  if (!work.loop) {
    for (uint64_t i = 0; i < count * to.size; ++i) to.data[i] = from->data[i], to.defined[i] = from->defined[i];
    return;
  }
  work.loop(to.data, from[0].data, from[sources > 1].data, from[sources - 1].data, count, work.mode);
  spread_undefined(to, from, sources, count, work.spread);
}

// `c` is the destination again, for the operations that update it.
SP_SHARED void apply(const char* call, Work work, Extent extent, Operand to, Operand a, Operand b = {},
                     Operand c = {}) {
  begin(call);
  const Operand sources[] = {a, b, c};
  const int count = c.form ? 3 : b.form ? 2 : 1;
  const Walk walk = walk_of(extent, greater(to.size, greater(a.size, b.size)));
  if (!walk.end) return;
  // A later repeat may read an earlier one's result through the second source, so they take turns.
  const bool accumulates = b.form == Operand::strided && (!b.repeat_stride || !to.repeat_stride);
  const uint64_t step = accumulates || (c.form && to.form == Operand::strided) ? walk.width : walk.end;
  Lanes from[3], part[3];
  for (int i = 0; i < count; ++i) from[i] = blank(walk.end, sources[i].size);
  const Lanes result = blank(walk.end, to.size);
  check_aligned(to.at, "destination");
  for (uint64_t start = 0; start < walk.end; start += step) {
    const uint64_t end = lesser(start + step, walk.end);
    for (int i = 0; i < count; ++i) load_part(from[i], walk, sources[i], start, end), part[i] = from[i].from(start);
    if (!start) check_overlap(to, a, walk), check_overlap(to, b, walk, accumulates);
    compute(work, result.from(start), part, count, end - start);
    store_part(to, walk, result, start, end);
  }
}

}  // namespace sp::vec
