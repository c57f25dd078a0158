// The atomic updates of threads, in their three spellings.
#pragma once
#include "scalar_math.h"

namespace sp {

template <class T, class Update>
SP_UNCHECKED T update(T* at, Update next) {
  const T old = *at;
  *at = next(old);
  return old;
}

template <class T, class Update>
SP_API T atomic(T* at, Update next, bool compare_and_swap = false) {
  static_assert(sizeof(T) >= 4 || kIsFloat16<T>, "the device has no atomics on 8- or 16-bit integers");
  sp_at();
  sp_atomic(at, sizeof(T), compare_and_swap);
  const T old = update(at, next);
  // The device does not return the old value of a lone 16-bit float, so code that uses it must go wrong.
  if constexpr (kIsFloat16<T>) if (!compare_and_swap) return T(__builtin_nanf(""));
  return old;
}

}  // namespace sp

#define SP_ATOMIC(C_NAME, CUDA_NAME, OLD_NAME, NEXT)                                                          \
  template <class T> SP_API T asc_atomic_##C_NAME(T* at, sp::Given<T> value) {                                \
    return sp::atomic(at, [value](T old) { return T(NEXT); });                                                \
  }                                                                                                           \
  template <class T> SP_API T CUDA_NAME(T* at, sp::Given<T> value) { return asc_atomic_##C_NAME(at, value); } \
  namespace AscendC::Simt {                                                                                   \
  template <class T> SP_API T OLD_NAME(T* at, sp::Given<T> value) { return asc_atomic_##C_NAME(at, value); }  \
  }
SP_ATOMIC(add, atomicAdd, AtomicAdd, old + value)
SP_ATOMIC(sub, atomicSub, AtomicSub, old - value)
SP_ATOMIC(max, atomicMax, AtomicMax, sp::greater(old, value))
SP_ATOMIC(min, atomicMin, AtomicMin, sp::lesser(old, value))
SP_ATOMIC(exch, atomicExch, AtomicExch, value)
SP_ATOMIC(and, atomicAnd, AtomicAnd, old & value)
SP_ATOMIC(or, atomicOr, AtomicOr, old | value)
SP_ATOMIC(xor, atomicXor, AtomicXor, old ^ value)
SP_ATOMIC(inc, atomicInc, AtomicInc, old >= value ? 0 : old + 1)
SP_ATOMIC(dec, atomicDec, AtomicDec, old == 0 || old > value ? value : old - 1)
#undef SP_ATOMIC

template <class T>
SP_API T asc_atomic_cas(T* at, sp::Given<T> expected, sp::Given<T> value) {
  using Bits = sp::Unsigned<sizeof(T)>;
  const Bits wanted = __builtin_bit_cast(Bits, expected);
  return sp::atomic(at, [=](T old) { return __builtin_bit_cast(Bits, old) == wanted ? value : old; }, true);
}
template <class T>
SP_API T atomicCAS(T* at, sp::Given<T> expected, sp::Given<T> value) { return asc_atomic_cas(at, expected, value); }

namespace AscendC::Simt {
template <class T>
SP_API T AtomicCas(T* at, sp::Given<T> expected, sp::Given<T> value) { return asc_atomic_cas(at, expected, value); }
}  // namespace AscendC::Simt
