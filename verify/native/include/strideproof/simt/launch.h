// Blocks of threads in both spellings: launch, built-ins and barriers.
#pragma once
#include <stdio.h>

#include "../numbers.h"

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// Constant for the life of a thread, so the compiler neither reloads nor instruments them.
#pragma GCC visibility push(default)
extern "C" const dim3 threadIdx, blockDim, blockIdx, gridDim;
#pragma GCC visibility pop
constexpr int32_t warpSize = 32;

namespace sp {

template <class Body>
SP_UNCHECKED void run_thread(void* body) { (*static_cast<Body*>(body))(); }

// The arguments are copied, as they are on the device, and each thread gets its own copy.
template <auto Function, class... A>
SP_API void launch(dim3 block, const A&... arguments) {
  auto body = [=]() mutable { Function(arguments...); };
  sp_at();
  sp_block_bound(launch_bound<Function>());
  sp_block(run_thread<decltype(body)>, &body, block.x, block.y, block.z);
}

template <class T> SP_API T* decayed(T* array) { return array; }
template <class T, class = std::enable_if_t<!std::is_array_v<T> && !std::is_pointer_v<T>>>
SP_API const T& decayed(const T& value) { return value; }

template <class... A> constexpr bool kStartsWithBlock = false;
template <class F, class... A> constexpr bool kStartsWithBlock<F, A...> = std::is_same_v<std::decay_t<F>, dim3>;

}  // namespace sp

template <auto Function, class... A>
SP_API void asc_vf_call(dim3 block, A&&... arguments) { sp::launch<Function>(block, sp::decayed(arguments)...); }

// Without extents it calls a SIMD function.
template <auto Function, class... A, class = std::enable_if_t<!sp::kStartsWithBlock<A...>>>
SP_API void asc_vf_call(A&&... arguments) {
  sp::VectorFunction scope;
  Function(arguments...);
}

SP_API void asc_syncthreads() { sp_at(), sp_block_barrier(); }
SP_API void asc_threadfence() { sp_fence(); }
SP_API void asc_threadfence_block() { sp_fence(); }
SP_API void __syncthreads() { asc_syncthreads(); }
SP_API void __threadfence() { sp_fence(); }
SP_API void __threadfence_block() { sp_fence(); }

// Loads and stores that say how to use the cache.
template <class T> SP_API T asc_ldcg(const T* from) { return *from; }
template <class T> SP_API T asc_ldca(const T* from) { return *from; }
template <class T> SP_API void asc_stcg(T* to, sp::Given<T> value) { *to = value; }
template <class T> SP_API void asc_stwt(T* to, sp::Given<T> value) { *to = value; }

namespace AscendC {

template <auto Function, class... A, class = std::enable_if_t<!sp::kStartsWithBlock<A...>>>
SP_API void VF_CALL(A&&... arguments) { asc_vf_call<Function>(arguments...); }

namespace Simt {

using Dim3 = ::dim3;

template <auto Function, class... A>
SP_API void VF_CALL(Dim3 block, A&&... arguments) { sp::launch<Function>(block, sp::decayed(arguments)...); }

template <int Axis> SP_API uint32_t sp_along(const dim3& of) { return Axis == 0 ? of.x : Axis == 1 ? of.y : of.z; }
template <int Axis = 0> SP_API uint32_t GetThreadIdx() { return sp_along<Axis>(threadIdx); }
template <int Axis = 0> SP_API uint32_t GetThreadNum() { return sp_along<Axis>(blockDim); }
SP_API uint32_t GetBlockIdx() { return blockIdx.x; }
SP_API uint32_t GetBlockNum() { return gridDim.x; }
constexpr int32_t GetWarpSize() { return warpSize; }
SP_API void ThreadBarrier() { asc_syncthreads(); }
SP_API void ThreadFence() { sp_fence(); }

}  // namespace Simt

using ::printf;
template <class... A> SP_API void PRINTF(const char* format, A... values) { printf(format, values...); }

}  // namespace AscendC
