// The checking runtime's entry points: for Python and for the compiler. calls.h has the stand-ins'.
// It is one translation unit, so that the checks inline into the hooks.
#include <link.h>

#include "calls.h"
#include "guard.h"

namespace {

void find_image(const void* entry) {
  if (uintptr_t(entry) - g.image < g.image_bytes) return;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* entry) {
        // A prelinked image, as some vDSOs are, starts far above its load address.
        uintptr_t start = UINTPTR_MAX, end = 0;
        for (int i = 0; i < info->dlpi_phnum; ++i) {
          const auto& segment = info->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD) continue;
          if (segment.p_vaddr < start) start = segment.p_vaddr;
          end = segment.p_vaddr + segment.p_memsz;
        }
        const uintptr_t offset = uintptr_t(entry) - info->dlpi_addr;
        if (offset < start || offset >= end) return 0;
        g.image = info->dlpi_addr, g.image_bytes = end;
        return 1;
      },
      const_cast<void*>(entry));
}

void reset(const Request* request) {
  if (g.actor > 1u << 31) {  // Numbers start again, so the cells that hold old ones must go.
    for (Buffer& buffer : g.global) drop_shadow(buffer);
    for (Buffer& buffer : local) drop_shadow(buffer);
    g.actor = 1;
  }
  g.request = request;
  g.launch_first = ++g.actor;
  actors.assign(1, {});
  collisions.clear();
  samples.clear();
  lazy = {};
  if (request->budget) spending = {};
  forget_cache_lines();
  collision.at = nullptr;
  g.report.kind = g.held.kind = Kind::none;
  g.fenced = false;
  g.site = 0;
  sp_tiling_key = request->key;
  gridDim = {uint32_t(request->cores), 1, 1};
  blockDim = {1, 1, 1};
  threadIdx = {};
}

void run() {
  open_arguments();
  run_cores([] { g.request->entry(g.request->words), check_room_for_threads(), check_flags_at_exit(); });
  if (g.held.kind != Kind::none) stop(g.held);
  if (g.request->sampled) {
    for (uint32_t i = 0; i < g.request->count; ++i) g.request->arguments[i].flags = g.global[i].flags;
    return capture_samples(samples.size());
  }
  for (uint32_t i = 0; i < g.request->count; ++i) {
    const Buffer& buffer = g.global[i];
    if (!(buffer.flags & kMustWrite)) continue;
    check_complete(buffer);
    for (uint64_t at = 0; g.request->traced && at < buffer.bytes; at += buffer.argument->itemsize)
      samples.push_back({at, 0, i, buffer.cells[at >> buffer.shift].writer_pc});
  }
  capture_samples(samples.size());
  copy_back();
}

// A copy of a structure moves its padding too, so it may read undefined bytes among defined ones.
void check_block_read(const void* address, size_t bytes, uint32_t pc) {
  if (on_stack(address)) return;
  static std::vector<Bytes> defined;
  const bool bounded = bytes <= kKeptBytes;
  if (bounded) {
    defined.assign(bytes, 1);
    check(address, bytes, {Access::read, pc, false, defined.data()});
  }
  if (!bounded || !memchr(defined.data(), 1, bytes)) check(address, bytes, {Access::read, pc});
}

void check_write(const void* address, size_t bytes, uint32_t pc) {
  if (bytes) check(address, bytes, {Access::write, pc});
}

}  // namespace

// ---- For Python ----

// The address of slot 0's data, or 0. Slots lie `*stride` bytes apart.
SP_EXPORT uintptr_t sp_open(uint64_t* stride) {
  static const bool ready = reserve_arenas();
  *stride = uint64_t(1) << g.global_shift;
  return ready ? uintptr_t(global_data(0)) : 0;
}

// Null if there is nothing to report, neither a failure nor a collision.
SP_EXPORT const Report* sp_launch(const Request* request) {
  find_image(reinterpret_cast<const void*>(request->entry));
  reset(request);
  raise_guard();
  if (!_setjmp(launch_exit)) run();
  lower_guard();
  close_arguments();
  g.request = nullptr;
  if (g.report.kind == Kind::race && g.fenced) g.report.kind = Kind::fenced_race;
  return g.report.kind != Kind::none || !collisions.empty() ? &g.report : nullptr;
}

SP_EXPORT const Report* sp_collisions(uint64_t* count) {
  *count = collisions.size();
  return collisions.data();
}

SP_EXPORT const Sample* sp_samples(uint64_t* count) {
  *count = samples.size();
  return samples.data();
}

// ---- For the compiler's instrumentation ----

// Most accesses are to a thread's own variables, and leave before any register is saved.
template <size_t Size, Access How, bool Judged>
__attribute__((noinline)) static void check_scalar(void* at, uint32_t pc) { check<Judged>(at, Size, {How, pc}); }

// The next most common is a read of threadIdx and its kin, or a good read of an input. Neither has a shadow.
__attribute__((always_inline)) static inline bool is_plain_read(const void* at, size_t bytes) {
  const uint64_t slot = (uintptr_t(at) - uintptr_t(g.global_arena)) >> g.global_shift;
  if (slot >= kGlobalSlots) return is_built_in(at);
  const Buffer& buffer = g.global[slot];
  const uint64_t offset = uintptr_t(at) - uintptr_t(buffer.data);
  if (offset >= buffer.plain_bytes || bytes > buffer.plain_bytes - offset) return false;
  g.just_read |= buffer.source_bit;
  return true;
}

#define SP_HOOK(HOW, BYTES)                                                \
  SP_EXPORT void __tsan_##HOW##BYTES(void* at) {                           \
    if (__builtin_expect(on_stack(at), 1)) return;                         \
    if (Access::HOW == Access::read && is_plain_read(at, BYTES)) return;   \
    if (g.judged) check_scalar<BYTES, Access::HOW, true>(at, SP_CALLER()); \
    else check_scalar<BYTES, Access::HOW, false>(at, SP_CALLER());         \
  }
#define SP_HOOKS(BYTES) SP_HOOK(read, BYTES) SP_HOOK(write, BYTES)
SP_HOOKS(1) SP_HOOKS(2) SP_HOOKS(4) SP_HOOKS(8)

SP_EXPORT void __tsan_read16(void* at) { check_block_read(at, 16, SP_CALLER()); }
SP_EXPORT void __tsan_write16(void* at) { check_write(at, 16, SP_CALLER()); }
SP_EXPORT void __tsan_write_range(void* at, size_t bytes) { check_write(at, bytes, SP_CALLER()); }
SP_EXPORT void __tsan_read_range(void* at, size_t bytes) {
  if (bytes) check_block_read(at, bytes, SP_CALLER());
}
SP_EXPORT void __tsan_init() {}
SP_EXPORT void __tsan_vptr_update(void*, void*) {}

// Kernels are linked with --wrap, since the compiler leaves these three to the C library.
SP_EXPORT void* __wrap_memmove(void* to, const void* from, size_t bytes) {
  if (bytes) check_block_read(from, bytes, SP_CALLER());
  check_write(to, bytes, SP_CALLER());
  return memmove(to, from, bytes);
}
SP_EXPORT void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));

SP_EXPORT void* __wrap_memset(void* to, int value, size_t bytes) {
  check_write(to, bytes, SP_CALLER());
  return memset(to, value, bytes);
}

// From -fsanitize=integer-divide-by-zero, since AArch64 raises no signal and gives 0.
// GCC 11 also comes here for the lowest integer over -1.
SP_EXPORT void __ubsan_handle_divrem_overflow(void*, uintptr_t, uintptr_t divisor) {
  if (!g.request) return;
  g.site = SP_CALLER();
  sp_fail(Kind::crash, uint32_t(~divisor) ? "integer division by zero" : "integer division overflows");
}

// From -fsanitize=bounds, which guards the arrays of known length that have no shadow.
SP_EXPORT void __ubsan_handle_out_of_bounds(void* data, uintptr_t index) {
  struct Type {
    uint16_t kind, info;
    char name[1];
  };
  struct Data {
    const char* file;
    uint32_t line, column;
    const Type *array, *index;
  };
  if (!g.request) return;
  g.site = SP_CALLER();
  const Data& where = *static_cast<Data*>(data);
  const int unused_bits = where.index->info & 1 ? 64 - (1 << (where.index->info >> 1)) : 0;
  sp_fail(Kind::out_of_bounds, "index %ld is outside an array of type %s",
          long(index << unused_bits) >> unused_bits, where.array->name);
}
