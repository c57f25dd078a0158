// The checking runtime's entry points: for Python, for the stand-in headers, and for the compiler.
// It is one translation unit, so that the checks inline into the hooks.
#include <link.h>
#include <stdarg.h>

#include "buffers.h"
#include "guard.h"

using namespace sp;

namespace {

constexpr uint64_t kSystemWorkspaceBytes = 16 << 20;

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
  run_cores();
  if (g.held.kind != Kind::none) stop(g.held);
  if (g.request->sampled) return capture_samples(samples.size());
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

// ---- For the stand-in headers ----

void sp_at() { g.site = SP_CALLER(); }

void sp_fail(Kind kind, const char* format, ...) {
  Report report{kind, kNoBuffer};
  report.now = here(g.site, Access::none);
  va_list values;
  va_start(values, format);
  vsnprintf(report.text, sizeof report.text, format, values);
  va_end(values);
  fail(report);
}

void sp_on(Pipe) { g.site = SP_CALLER(); }
void sp_on_register(const void*) { g.site = SP_CALLER(); }
void sp_vector_begin() {}
void sp_vector_end() {}
void sp_local_barrier(Traffic, Traffic) {}
void sp_block_bound(uint32_t) {}

void sp_violate(Kind kind, const char* format, ...) {
  if (ignored(kind)) return;
  char text[sizeof Report::text];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  sp_fail(kind, "%s", text);
}

void sp_aligned(const void* at, size_t alignment, const char* what) {
  if (const size_t past = uintptr_t(at) % alignment)
    sp_violate(Kind::misaligned, "%s starts %zu bytes past a multiple of %zu", what, past, alignment);
}

void sp_in_range(int64_t value, int64_t least, int64_t most, const char* what) {
  if (value < least || value > most)
    sp_violate(Kind::misaligned, "%s is %ld, outside the range from %ld to %ld", what, value, least, most);
}

void sp_apart(const void* a, size_t a_bytes, const void* b, size_t b_bytes, bool may_coincide, const char* what) {
  const int64_t distance = intptr_t(b) - intptr_t(a);
  if (!a_bytes || !b_bytes || distance >= int64_t(a_bytes) || -distance >= int64_t(b_bytes)) return;
  if (distance || !may_coincide)
    sp_violate(Kind::misaligned, "%s overlap, starting %ld bytes apart", what, distance < 0 ? -distance : distance);
}

void sp_load(void* to, Bytes* defined, const void* from, size_t bytes, size_t slack) {
  size_t inside = bytes;
  if (const Buffer* buffer = slot_of(from)) {
    const uint64_t offset = uintptr_t(from) - uintptr_t(buffer->data);
    if (offset <= buffer->bytes + slack && offset + bytes <= buffer->bytes + slack &&
        offset + bytes > buffer->bytes)
      inside = offset < buffer->bytes ? buffer->bytes - offset : 0;
  }
  if (defined) memset(defined, 1, inside), memset(defined + inside, 0, bytes - inside);
  if (inside) check(from, inside, {Access::read, g.site, false, defined});
  memcpy(to, from, inside);
  // What an earlier launch left behind must not steer this one.
  for (size_t i = 0; defined && i < bytes; ++i) static_cast<Bytes*>(to)[i] &= -defined[i];
}

void sp_store(void* to, const void* from, const Bytes* defined, size_t bytes) {
  // Runs of equal definedness go separately, so that no granule is part defined.
  for (size_t start = 0, end; start < bytes; start = end) {
    const void* change = defined ? memchr(defined + start, !defined[start], bytes - start) : nullptr;
    end = change ? static_cast<const Bytes*>(change) - defined : bytes;
    Bytes* at = static_cast<Bytes*>(to) + start;
    const Bytes* value = static_cast<const Bytes*>(from) + start;
    check(at, end - start, {Access::write, g.site, false, nullptr, defined ? defined + start : nullptr, value});
    memcpy(at, value, end - start);
  }
}

void sp_copy(void* to, const void* from, size_t bytes, size_t slack) {
  constexpr size_t kChunkBytes = 4096;
  static Bytes values[kChunkBytes], defined[kChunkBytes];
  for (size_t done = 0; done < bytes; done += kChunkBytes) {
    const size_t count = bytes - done < kChunkBytes ? bytes - done : kChunkBytes;
    sp_load(values, defined, static_cast<const Bytes*>(from) + done, count, slack);
    sp_store(static_cast<Bytes*>(to) + done, values, defined, count);
  }
}

void sp_atomic(void* at, size_t bytes, bool compare_and_swap) {
  check(at, bytes, {Access::atomic, g.site, compare_and_swap});
}

void sp_fence() { g.fenced = true; }

void sp_block(void (*thread)(void*), void* context, uint32_t x, uint32_t y, uint32_t z) {
  run_block(thread, context, {x, y, z});
}

void sp_block_barrier() {
  if (g.thread == kScalarCode) return;
  if (g.request->sampled) decline("a sampled run needs threads that meet at no barrier");
  wait(g.thread);
}

void sp_core_barrier() {
  if (g.thread != kScalarCode) sp_fail(Kind::crash, "a thread calls SyncAll, which is for scalar code");
  wait(g.core);
}

void* sp_core_state(const void* initial, size_t bytes) {
  Core& core = cores[g.core];
  for (uint32_t i = 0; i < core.parts; ++i)
    if (core.keys[i] == initial) return core.places[i];
  if (core.parts == Core::kMaxParts || core.used_bytes + bytes > kCoreStateBytes) decline("a core has too much state");
  core.keys[core.parts] = initial;
  void* place = core.places[core.parts++] = memcpy(core.bytes + core.used_bytes, initial, bytes);
  core.used_bytes += (bytes + 15) / 16 * 16;
  return place;
}

void* sp_ub_allocate(uint64_t bytes) { return allocate_local(bytes); }
void sp_ub_reset() { ub[g.core].used_bytes = ub[g.core].next = 0; }

void* sp_ub_whole() {
  Bytes*& whole = ub[g.core].whole;
  return whole ? whole : whole = open_local(new_local_slot(), g.request->ub_bytes);
}

void* sp_user_workspace(void* workspace) {
  const Buffer* buffer = slot_of(workspace);
  const bool reserved = buffer && buffer->bytes >= kSystemWorkspaceBytes;
  return static_cast<Bytes*>(workspace) + (reserved ? kSystemWorkspaceBytes : 0);
}

// ---- For the compiler's instrumentation ----

// Most accesses are to a thread's own variables, and leave before any register is saved.
template <size_t Size, Access How>
__attribute__((noinline)) static void check_scalar(void* at, uint32_t pc) { check(at, Size, {How, pc}); }

#define SP_HOOK(HOW, BYTES)                                              \
  SP_EXPORT void __tsan_##HOW##BYTES(void* at) {                         \
    if (!on_stack(at)) check_scalar<BYTES, Access::HOW>(at, SP_CALLER()); \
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
