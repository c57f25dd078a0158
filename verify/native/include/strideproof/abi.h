// What the stand-in headers ask of the checking runtime.
//
// A kernel is compiled with -fsanitize=thread, so its own loads and stores arrive through the
// __tsan_* hooks. Those are on pipe S, or on V inside a vector function or a block of threads.
// Everything that the device does on a kernel's behalf arrives through the functions below.
#pragma once
#include <stddef.h>
#include <stdint.h>

namespace sp {

// The numbers are shared with abi.py.
enum class Kind : uint32_t {
  none, out_of_bounds, uninitialized, unwritten, race, input_modified, crash, hang, declined,
  fenced_race,  // A race by the rules of barriers, in a kernel that also orders by fences.
  no_memory, sync, misaligned,
  shared_line,   // A race: scalar stores of two cores to one cache line.
  cached_store,  // A read that bypasses the cache in which a scalar store still waits.
};

// `all` is for barriers, and for library routines that hold flags of their own.
enum class Pipe : uint8_t { S, V, MTE2, MTE3, all };

using PipeSet = uint32_t;
constexpr PipeSet pipe_bit(Pipe pipe) { return 1u << uint32_t(pipe); }

// How far each pipe has got. Only the runtime reads it; a lock or a queue starts with zeros.
struct Clock {
  uint32_t done[4];
};

// What a LocalMemBar puts in order. VEC_ALL is `both`.
enum class Traffic : uint32_t { none, loads, stores, both };

// One kernel argument. The entry's parameter type decides which field is read.
struct Word {
  uint64_t integer;
  double real;
};

using Bytes = unsigned char;

constexpr uint64_t kBlockBytes = 32;
constexpr uint64_t whole_blocks(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

struct QueueBuffer {
  Bytes* data;
  Clock forward, backward;
  enum : uint32_t { free, taken, queued } state;
};

struct Queue {
  static constexpr uint32_t kMaxBuffers = 64;
  uint32_t count = 0, bytes = 0, next = 0, head = 0, length = 0;
  uint8_t order[kMaxBuffers];
  QueueBuffer buffers[kMaxBuffers];
};

// keywords.h marks functions by no-ops in front of them. Other code ends with fewer than this.
constexpr uint32_t kMarkNoOps = 4;

__attribute__((no_sanitize("thread"))) inline uint32_t no_ops_before(const void* function) {
#ifdef __aarch64__
  constexpr uint32_t kNoOp = 0xD503201F;
#else
  constexpr uint8_t kNoOp = 0x90;
#endif
  auto code = static_cast<const volatile decltype(kNoOp)*>(function);
  uint32_t count = 0;
  while (*--code == kNoOp) ++count;
  return count;
}

constexpr size_t kCoreStateBytes = 4096;  // For all uses of `per_core` together.

}  // namespace sp

#pragma GCC visibility push(default)
extern "C" {

// ---- Starting a call ----
// A stand-in starts with one of these three, inlined into the user's code. Each makes the caller's
// line the site of the bulk accesses and failures that follow, up to the next of the three.

// A call that is no work for a pipe. Its bulk accesses are not judged for their order among pipes.
void sp_at();
// One instruction on tensor objects, which the compiler's auto-sync sees. Accesses of one
// instruction never conflict with each other. With Pipe::all it is a library routine, which comes
// after all earlier work of the core and before all later work.
void sp_on(sp::Pipe pipe);
// One register load or store, on V. `reg` is the address of the register that it fills or
// empties. Of a load with slack, only the first element counts as used when pipes are judged.
void sp_on_register(const void* reg);

// A vector function lies between these two; see sp::VectorFunction. They nest, and the outermost
// counts. A `__simd_vf__` function that is called directly has neither: its accesses are
// on V all the same, but none of them is asked for a LocalMemBar.
void sp_vector_begin();
void sp_vector_end();
void sp_local_barrier(sp::Traffic earlier, sp::Traffic later);

// ---- Order among pipes ----

void sp_set_flag(sp::Pipe from, sp::Pipe to, int32_t id);
void sp_wait_flag(sp::Pipe from, sp::Pipe to, int32_t id);
void sp_pipe_barrier(sp::Pipe pipe);
// The pipes' work so far comes before the later work of whichever pipes acquire the clock.
void sp_release(sp::PipeSet pipes, sp::Clock* clock);
void sp_acquire(sp::PipeSet pipes, const sp::Clock* clock);
// Announces a scalar access through a tensor object, which auto-sync puts in order.
void sp_tensor_access(const void* at, bool writes);
// Writes back one line of the scalar cache, or all of them for a null address.
void sp_flush_cache(const void* at);

void* sp_queue_allocate(sp::Queue* queue, sp::PipeSet producers);
void sp_queue_push(sp::Queue* queue, const void* data, uint32_t depth, sp::PipeSet producers);
void* sp_queue_pop(sp::Queue* queue, const void* in_place, sp::PipeSet consumers);
void sp_queue_free(sp::Queue* queue, const void* data, sp::PipeSet consumers);

// ---- Failing ----

[[noreturn]] void sp_fail(sp::Kind kind, const char* format, ...);
// The same, but it returns if the launch ignores the kind. For `misaligned` and `sync`.
void sp_violate(sp::Kind kind, const char* format, ...);

// These raise `misaligned`, or return if that is ignored. `what` reads like "Add's source".
void sp_aligned(const void* at, size_t alignment, const char* what);
void sp_in_range(int64_t value, int64_t least, int64_t most, const char* what);
// Operands may not overlap, except that with `may_coincide` they may start at one address.
void sp_apart(const void* a, size_t a_bytes, const void* b, size_t b_bytes, bool may_coincide, const char* what);

// ---- Bulk accesses ----
// They carry one `defined` flag per byte, since moving undefined padding is harmless.
// A load may pass the end of its buffer by `slack` bytes, which come back undefined.
// A null `defined` demands, or promises, that every byte is defined.
// One call for a run of elements is many times quicker than one for each.
void sp_load(void* to, sp::Bytes* defined, const void* from, size_t bytes, size_t slack);
void sp_store(void* to, const void* from, const sp::Bytes* defined, size_t bytes);
void sp_copy(void* to, const void* from, size_t bytes, size_t slack);
// Reports an access so far past `base` that its address no longer tells the buffer.
[[noreturn]] void sp_outside(const void* base, uint64_t offset, size_t bytes, sp::Traffic access);
// Announces an indivisible update, which the caller then makes.
void sp_atomic(void* at, size_t bytes, bool compare_and_swap);
void sp_fence();

// ---- Threads and cores ----

// The whole block is one piece of work on V.
void sp_block(void (*thread)(void*), void* context, uint32_t x, uint32_t y, uint32_t z);
// Limits the next sp_block. Pass sp::launch_bound<Function>().
void sp_block_bound(uint32_t threads);
void sp_block_barrier();
// Waits for the threads of the warp that make this call too. It fills in `values` at their lanes,
// and returns a bit for each.
uint32_t sp_warp_exchange(uint64_t value, uint64_t* values);
// Joins the first `cores` cores, or all for 0.
void sp_core_barrier(uint32_t cores = 0);

// ---- A core's memory ----

void* sp_core_state(const void* initial, size_t bytes);  // See sp::per_core.
void* sp_ub_allocate(uint64_t bytes);
void* sp_ub_whole();
void sp_ub_reset();
void* sp_user_workspace(void* workspace);
}
#pragma GCC visibility pop

namespace sp {

// The running core's own copy of a plain struct, which every launch starts as `State{}`. It is the
// home of device state such as masks, modes and special registers: declare a struct beside its use.
template <class State>
__attribute__((always_inline)) inline State& per_core() {
  static constexpr State kInitial{};
  return *static_cast<State*>(sp_core_state(&kInitial, sizeof(State)));
}

// A vector function gets copies of the variables round it. So the pointers that its calls have
// moved are put back when it ends.
class MovedPointers {
 public:
  struct Scope {
    uint32_t first = 0;
    uintptr_t stack = 0;  // What lies below belongs to a callee, and is gone at the end.
  };

  __attribute__((noinline, no_sanitize("thread"))) Scope open() {
    const Scope outer = scope_;
    return scope_ = {count_, uintptr_t(__builtin_dwarf_cfa())}, outer;
  }
  __attribute__((noinline, no_sanitize("thread"))) void note(void* variable) {
    if (!scope_.stack || uintptr_t(variable) < scope_.stack || count_ == kMost) return;
    for (uint32_t i = scope_.first; i < count_; ++i)
      if (variables_[i] == variable) return;
    variables_[count_] = variable, __builtin_memcpy(&values_[count_++], variable, sizeof(void*));
  }
  __attribute__((noinline, no_sanitize("thread"))) void close(Scope outer) {
    while (count_ > scope_.first) --count_, __builtin_memcpy(variables_[count_], &values_[count_], sizeof(void*));
    scope_ = outer;
  }

 private:
  static constexpr uint32_t kMost = 32;
  Scope scope_;
  uint32_t count_ = 0;
  void *variables_[kMost] = {}, *values_[kMost] = {};
};

// Its lifetime is one vector function. `__VEC_SCOPE__` makes one, and so must a call such as
// `asc_vf_call` without extents.
struct VectorFunction {
  struct Count {
    uint32_t begun;
  };
  __attribute__((always_inline)) VectorFunction() { ++per_core<Count>().begun, sp_vector_begin(); }
  __attribute__((always_inline)) ~VectorFunction() { sp_vector_end(), per_core<MovedPointers>().close(outer); }
  const MovedPointers::Scope outer = per_core<MovedPointers>().open();
};

}  // namespace sp
