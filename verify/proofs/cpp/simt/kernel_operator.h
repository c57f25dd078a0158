// Stands in for the vendor's header in a proof: one thread of one block runs, and GM is an address
// space of its own, so that each access to it can be told in the IR.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include <type_traits>

#define __global__
#define __aicore__
#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(...)
#define LAUNCH_BOUND(...)
#define __gm__ __attribute__((address_space(1)))
#define GM_ADDR __gm__ uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(...)
#define likely(x) (x)
#define unlikely(x) (x)

extern "C" {
// What the theorem says of the launch, by number: see `Given`.
uint64_t strideproof_given(int which);
void strideproof_tiling(void* into, uint64_t bytes);
uint64_t strideproof_gm_start(int buffer);
uint64_t strideproof_magic(uint64_t divisor, int bits);
uint64_t strideproof_shift(uint64_t divisor, int bits);
uint64_t strideproof_divisor(uint64_t magic, uint64_t shift, int bits);
void strideproof_begin(const __int128* in);
[[noreturn]] void strideproof_inexact_division();
[[noreturn]] void abort() noexcept;
}

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

namespace strideproof_simt {

enum Given { kKey, kCores, kCore, kThreads, kThread };

inline dim3 position(Given which) { return dim3(strideproof_given(which), 0, 0); }
inline dim3 extent(Given which) { return dim3(strideproof_given(which)); }

template <class Tiling>
Tiling tiling() {
  Tiling whole;
  strideproof_tiling(&whole, sizeof whole);
  return whole;
}

template <int... Buffer, class Kernel>
void call(Kernel kernel) {
  kernel((GM_ADDR)strideproof_gm_start(Buffer)...);
}

template <int... Buffer, class... Parameters>
void launch(void (*kernel)(Parameters...)) {
  if constexpr (sizeof...(Buffer) < sizeof...(Parameters)) {
    launch<Buffer..., sizeof...(Buffer)>(kernel);
  } else {
    call<Buffer...>(kernel);
  }
}

}  // namespace strideproof_simt

#define threadIdx (::strideproof_simt::position(::strideproof_simt::kThread))
#define blockIdx (::strideproof_simt::position(::strideproof_simt::kCore))
#define blockDim (::strideproof_simt::extent(::strideproof_simt::kThreads))
#define gridDim (::strideproof_simt::extent(::strideproof_simt::kCores))
#define TILING_KEY_IS(KEY) (strideproof_given(::strideproof_simt::kKey) == (KEY))
#define GET_TILING_DATA_WITH_STRUCT(TYPE, NAME, TILING) TYPE NAME = ::strideproof_simt::tiling<TYPE>()

template <auto Function, class... Arguments>
void asc_vf_call(dim3 block, Arguments... arguments) {
  if (block.x != blockDim.x || block.y != 1 || block.z != 1) abort();
  Function(arguments...);
}

// To the claim it is a store. A kernel that uses its result does not build.
template <class T, class Value>
void asc_atomic_add(__gm__ T* at, Value value) {
  *at = value;
}

namespace AscendC {

inline int64_t GetBlockIdx() { return blockIdx.x; }
inline int64_t GetBlockNum() { return gridDim.x; }

template <class T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor) {
  magic = strideproof_magic(divisor, 8 * sizeof(T));
  shift = strideproof_shift(divisor, 8 * sizeof(T));
}

namespace Simt {

using Dim3 = dim3;
inline uint32_t GetThreadIdx() { return threadIdx.x; }
inline uint32_t GetThreadNum() { return blockDim.x; }
inline uint32_t GetBlockIdx() { return blockIdx.x; }
inline uint32_t GetBlockNum() { return gridDim.x; }

template <auto Function, class... Arguments>
void VF_CALL(dim3 block, Arguments... arguments) {
  asc_vf_call<Function>(block, arguments...);
}

// The built-in theorem `magic-exact` shows that this is the quotient, up to half the range.
template <class T>
T UintDiv(T dividend, T magic, T shift) {
  static_assert(std::is_unsigned_v<T> && sizeof(T) >= 4, "UintDiv takes uint32_t or uint64_t");
  constexpr T half = T{1} << (8 * sizeof(T) - 1);
  const T divisor = strideproof_divisor(magic, shift, 8 * sizeof(T));
  if (divisor >= half) strideproof_inexact_division();
  if (dividend > half) strideproof_inexact_division();
  return dividend / divisor;
}

}  // namespace Simt
}  // namespace AscendC
