// The definitions of what abi.h declares for the stand-in headers.
#pragma once
#include <stdarg.h>

#include "buffers.h"
#include "queues.h"

using namespace sp;

constexpr uint64_t kSystemWorkspaceBytes = 16 << 20;

void sp_at() { begin_call(SP_CALLER(), Pipe::all, false, 0); }

void sp_on(Pipe pipe) {
  begin_call(SP_CALLER(), pipe, pipe == Pipe::all, 0);
  if (pipe == Pipe::all && !in_vector_code()) join_pipes();
}

// Registers lie on one stack, so the low bits of their addresses tell them apart.
void sp_on_register(const void* reg) { begin_call(SP_CALLER(), Pipe::V, false, uint16_t(uintptr_t(reg) >> 2) | 1); }

void sp_vector_begin() { begin_vector_function(); }
void sp_vector_end() { end_vector_function(); }
void sp_local_barrier(Traffic earlier, Traffic later) { local_barrier(earlier, later); }

void sp_set_flag(Pipe from, Pipe to, int32_t id) { set_flag(from, to, id); }
void sp_wait_flag(Pipe from, Pipe to, int32_t id) { wait_flag(from, to, id); }
void sp_pipe_barrier(Pipe pipe) { pipe_barrier(pipe); }
void sp_release(PipeSet pipes, Clock* clock) { release_clock(pipes, *clock); }
void sp_acquire(PipeSet pipes, const Clock* clock) { acquire_clock(pipes, *clock); }
void sp_tensor_access(const void* at, bool writes) { sync_scalar(at, writes); }
void sp_flush_cache(const void* at) { flush_cache(at); }

void* sp_queue_allocate(Queue* queue, PipeSet producers) { return queue_allocate(*queue, producers); }
void sp_queue_push(Queue* queue, const void* data, uint32_t depth, PipeSet producers) {
  queue_push(*queue, data, depth, producers);
}
void* sp_queue_pop(Queue* queue, const void* in_place, PipeSet consumers) {
  return queue_pop(*queue, in_place, consumers);
}
void sp_queue_free(Queue* queue, const void* data, PipeSet consumers) { queue_free(*queue, data, consumers); }

void sp_fail(Kind kind, const char* format, ...) {
  Report report{kind, kNoBuffer};
  report.now = here(g.site, Access::none);
  va_list values;
  va_start(values, format);
  vsnprintf(report.text, sizeof report.text, format, values);
  va_end(values);
  fail(report);
}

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
  if (inside) check(from, inside, {Access::read, g.site, false, defined, nullptr, nullptr, true, slack && order.reg});
  memcpy(to, from, inside);
  // What an earlier launch left behind must not steer this one.
  const auto first = static_cast<const Bytes*>(defined ? memchr(defined, 0, bytes) : nullptr);
  for (size_t i = first ? first - defined : bytes; i < bytes; ++i) static_cast<Bytes*>(to)[i] &= -defined[i];
}

void sp_store(void* to, const void* from, const Bytes* defined, size_t bytes) {
  // Runs of equal definedness go separately, so that no granule is part defined.
  for (size_t start = 0, end; start < bytes; start = end) {
    const void* change = defined ? memchr(defined + start, !defined[start], bytes - start) : nullptr;
    end = change ? static_cast<const Bytes*>(change) - defined : bytes;
    Bytes* at = static_cast<Bytes*>(to) + start;
    const Bytes* value = static_cast<const Bytes*>(from) + start;
    check(at, end - start, {Access::write, g.site, false, nullptr, defined ? defined + start : nullptr, value, true});
    if (!g.request || !skips_bulk_store(slot_of(at))) memcpy(at, value, end - start);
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

template <bool Judged>
__attribute__((noinline)) static void check_atomic(void* at, size_t bytes, bool compare_and_swap) {
  check<Judged>(at, bytes, {Access::atomic, g.site, compare_and_swap, nullptr, nullptr, nullptr, true});
}

void sp_atomic(void* at, size_t bytes, bool compare_and_swap) {
  g.judged ? check_atomic<true>(at, bytes, compare_and_swap) : check_atomic<false>(at, bytes, compare_and_swap);
}

void sp_fence() { g.fenced = true; }

void sp_outside(const void* base, uint64_t offset, size_t bytes, Traffic access) {
  const Side now = here(g.site, access == Traffic::stores ? Access::write : Access::read);
  out_of_bounds(slot_of(base), static_cast<const Bytes*>(base) + offset, bytes, now);
}

void sp_block(void (*thread)(void*), void* context, uint32_t x, uint32_t y, uint32_t z) {
  ub[g.core].block_pc = g.site;
  check_room_for_threads();
  run_block(thread, context, {x, y, z});
}

void sp_block_bound(uint32_t threads) { block.bound = threads; }

void sp_block_barrier() {
  if (g.thread == kScalarCode) return;
  if (g.request->sampled && !g.request->budget) decline("a sampled run needs threads that meet at no barrier");
  wait(g.thread);
}

uint32_t sp_warp_exchange(uint64_t value, uint64_t* values) {
  if (g.thread == kScalarCode) sp_fail(Kind::crash, "scalar code calls a warp function, which is for threads");
  if (g.request->sampled && !g.request->budget) decline("a sampled run needs threads that call no warp function");
  WarpCall call{value, values, 0, g.actor};
  wait(g.thread, 0, &call);
  return call.active;
}

void sp_core_barrier(uint32_t cores) {
  if (g.thread != kScalarCode) sp_fail(Kind::crash, "a thread calls SyncAll, which is for scalar code");
  if (has_option(kStrict) && (cores ? cores : gridDim.x) > g.request->chip_cores)
    sp_fail(Kind::hang, "SyncAll waits for %u blocks, but the chip runs %lu at once", gridDim.x, g.request->chip_cores);
  if (cores > gridDim.x) sp_fail(Kind::hang, "SyncAll waits for %u cores, but %u are launched", cores, gridDim.x);
  join_pipes();
  wait(g.core, cores < gridDim.x ? cores : 0);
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
void sp_ub_reset() { check_room_for_threads(), ub[g.core].used_bytes = ub[g.core].next = 0; }

void* sp_ub_whole() {
  Bytes*& whole = ub[g.core].whole;
  return whole ? whole : whole = open_local(new_local_slot(), g.request->ub_bytes);
}

// The framework knows the workspace that a tiling asked for, so the device ignores the argument.
void* sp_user_workspace(void* workspace) {
  for (uint32_t i = 0; i < g.request->count; ++i)
    if (g.global[i].flags & kPlanned) return g.global[i].data + kSystemWorkspaceBytes;
  const Buffer* buffer = slot_of(workspace);
  const bool reserved = buffer && buffer->bytes >= kSystemWorkspaceBytes;
  return static_cast<Bytes*>(workspace) + (reserved ? kSystemWorkspaceBytes : 0);
}
