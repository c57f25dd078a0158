// Qualifiers, and the macros that the vendor's build defines around an entry function.
#pragma once
#include <assert.h>
#include <string.h>

#include <type_traits>

#include "abi.h"
#include "template_keys.h"

// An API function inlines into its caller and starts with sp_at(), so that a finding names the
// user's line. Its helpers are not instrumented, and announce their own accesses.
#define SP_API __attribute__((always_inline)) inline
#if __has_attribute(no_sanitize_coverage)  // From GCC 12 on. Their branches say nothing about the kernel.
#define SP_UNCHECKED __attribute__((no_sanitize("thread", "bounds"), no_sanitize_coverage)) inline
#else
#define SP_UNCHECKED __attribute__((no_sanitize("thread", "bounds"))) inline
#endif

// A name that is declared so that the rest of its file builds. Reaching it declines the case.
#define SP_DECLINE(WHAT) (sp_at(), sp_fail(::sp::Kind::declined, "%s has no stand-in", WHAT))
#define SP_UNSUPPORTED(NAME) SP_UNSUPPORTED_IF(NAME, true)
#define SP_UNSUPPORTED_IF(NAME, WHEN)                               \
  SP_UNSUPPORTED_AS(NAME, WHEN, class...)                           \
  SP_UNSUPPORTED_AS(NAME, WHEN, auto, auto...)                      \
  SP_UNSUPPORTED_AS(NAME, WHEN, class, auto, auto...)               \
  SP_UNSUPPORTED_AS(NAME, WHEN, class, class, auto, auto...)        \
  SP_UNSUPPORTED_AS(NAME, WHEN, class, class, class, auto, auto...) \
  SP_UNSUPPORTED_AS(NAME, WHEN, auto, class, class...)
#define SP_UNSUPPORTED_AS(NAME, WHEN, ...) \
  template <__VA_ARGS__, class... A>       \
  SP_API std::enable_if_t<WHEN, int64_t> NAME(A&&...) { SP_DECLINE(#NAME); }

#define __global__
#define __aicore__
#define __aiv__
#define __vector__
#define __host_aicore__
#define __simt_vf__
#define __simt_callee__
// No-ops in front of a function mark its own loads and stores as those of vector code.
#define __simd_callee__ __attribute__((patchable_function_entry(::sp::bound_no_ops(0), ::sp::bound_no_ops(0))))
#define __simd_vf__ __simd_callee__ __attribute__((noinline))
#define __gm__
#define __ubuf__
#define __local_mem__
#define __tiling_data_ptr__
#define __VEC_SCOPE__ if (::sp::VectorFunction sp_vector_function; true)
#define __forceinline__ inline
// The bound is written as that many no-ops in front of the function, where sp::launch_bound counts
// them. GCC has no other attribute whose number a template can get at.
#define __launch_bounds__(...)                                                    \
  __attribute__((patchable_function_entry(::sp::bound_no_ops(__VA_ARGS__), ::sp::bound_no_ops(__VA_ARGS__))))
#define LAUNCH_BOUND(...) __launch_bounds__(__VA_ARGS__)
#define GM_ADDR uint8_t*
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

// GCC would ignore Clang's attribute and leave a scalar. It is given no element type here, so
// this is right for 32-bit elements only, and the build refuses others.
#define ext_vector_type(N) vector_size(4 * (N))

#ifndef __CCE_AICORE__
#define __CCE_AICORE__ 310
#endif
#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 3510
#endif
namespace sp {
constexpr bool kAscend950 = __NPU_ARCH__ == 3510;  // Otherwise the chip is an Ascend 910B.

constexpr uint32_t bound_no_ops(uint32_t threads, uint32_t = 0) { return threads + kMarkNoOps; }

// The most threads that a block of this function may have.
template <auto Function>
SP_UNCHECKED uint32_t launch_bound() {
  static uint32_t bound;
  if (bound) return bound;
  const uint32_t count = no_ops_before(reinterpret_cast<const void*>(Function));
  return bound = count > kMarkNoOps ? count - kMarkNoOps : 1024;
}
}  // namespace sp
#ifndef ASC_DEVKIT_MAJOR
#define ASC_DEVKIT_MAJOR 9
#endif
#define ASCEND_IS_AIV (true)
#define ASCEND_IS_AIC (false)
#define ASCEND_IS_NOT_AIV (false)
#define ASCEND_IS_NOT_AIC (true)
#define KERNEL_TASK_TYPE_DEFAULT(...)
#define KERNEL_TASK_TYPE(...)
#define ascendc_assert(CONDITION, ...) \
  ((CONDITION) ? void() : (sp_at(), sp_fail(::sp::Kind::crash, "assertion failed: %s", #CONDITION)))
#define ASSERT(CONDITION) ascendc_assert(CONDITION, )
#define ASCENDC_ASSERT(CONDITION, ...) ascendc_assert(CONDITION, )
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__, )

extern "C" __attribute__((visibility("default"))) const uint64_t sp_tiling_key;
#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR sp_tiling_key
#endif
#define TILING_KEY_IS(KEY) (TILING_KEY_VAR == (KEY))

#define REGISTER_TILING_DEFAULT(TYPE) using SpTilingData [[maybe_unused]] = TYPE
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(TYPE, NAME, TILING) \
  TYPE NAME;                                            \
  sp_at(), sp_load(&NAME, nullptr, TILING, std::is_empty_v<TYPE> ? 0 : sizeof(TYPE), 0)
#define GET_TILING_DATA(NAME, TILING) GET_TILING_DATA_WITH_STRUCT(SpTilingData, NAME, TILING)
#define GET_TILING_DATA_PTR_WITH_STRUCT(TYPE, NAME, TILING) TYPE* NAME = (TYPE*)(TILING)
#define GET_TILING_DATA_MEMBER(TYPE, MEMBER, NAME, TILING) auto NAME = ((TYPE*)(TILING))->MEMBER
