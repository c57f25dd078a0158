// What the stand-in headers ask of the checking runtime.
//
// A kernel is compiled with -fsanitize=thread, so its own loads and stores arrive through the
// __tsan_* hooks. Everything that the device does on a kernel's behalf arrives through these.
#pragma once
#include <stddef.h>
#include <stdint.h>

namespace sp {

// The numbers are shared with abi.py.
enum class Kind : uint32_t {
  none, out_of_bounds, uninitialized, unwritten, race, input_modified, crash, hang, declined,
  fenced_race,  // A race by the rules of barriers, in a kernel that also orders by fences.
  no_memory,
};

enum class AtomicMode : uint32_t { none, add, max, min };

// Device state that each core has a copy of.
struct Core {
  void* pipe;
  AtomicMode atomic_mode;  // Of transfers from UB to global memory.
  uint32_t atomic_dtype;
};

// One kernel argument. The entry's parameter type decides which field is read.
struct Word {
  uint64_t integer;
  double real;
};

using Bytes = unsigned char;

}  // namespace sp

#pragma GCC visibility push(default)
extern "C" {
// Makes the caller's line the site of the bulk accesses and failures that follow.
void sp_at();
[[noreturn]] void sp_fail(sp::Kind kind, const char* format, ...);

// Bulk accesses carry one `defined` flag per byte, since moving undefined padding is harmless.
// A load may pass the end of its buffer by `slack` bytes, which come back undefined.
// A null `defined` demands, or promises, that every byte is defined.
void sp_load(void* to, sp::Bytes* defined, const void* from, size_t bytes, size_t slack);
void sp_store(void* to, const void* from, const sp::Bytes* defined, size_t bytes);
void sp_copy(void* to, const void* from, size_t bytes, size_t slack);
// Announces an indivisible update, which the caller then makes.
void sp_atomic(void* at, size_t bytes, bool compare_and_swap);
void sp_fence();

void sp_block(void (*thread)(void*), void* context, uint32_t x, uint32_t y, uint32_t z);
void sp_block_barrier();
void sp_core_barrier();

sp::Core* sp_core();
void* sp_ub_allocate(uint64_t bytes);
void* sp_ub_whole();
void sp_ub_reset();
void* sp_user_workspace(void* workspace);
}
#pragma GCC visibility pop
