// Gives each argument and each UB allocation a slot of address space, far from all others.
#pragma once
#include "hazards.h"
#include "schedule.h"

namespace sp {

struct {
  uint64_t used_bytes;
  size_t next;                  // Into `slots`, which a reset pipe uses again.
  std::vector<uint32_t> slots;
  Bytes* whole;
  uint32_t block_pc;            // Where the core last started threads, or 0.
} ub[kMaxCores];

inline Bytes* global_data(uint64_t slot) {
  return g.global_arena + (slot << g.global_shift) + (uint64_t(1) << (g.global_shift - 2));
}

inline bool reserve_arenas() {
  g.stacks = reserve(kStackRegionBytes);
  g.local_arena = reserve(size_t(kLocalSlots) << kLocalShift);
  for (g.global_shift = 38; g.global_shift >= 28; --g.global_shift) {
    g.global_arena = reserve(size_t(kGlobalSlots) << g.global_shift);
    if (g.global_arena) return g.stacks && g.local_arena;
  }
  return false;
}

// Shadow memory is never cleared between uses: `born` makes its old contents meaningless.
inline void open_buffer(Buffer& buffer, Bytes* data, uint64_t bytes, uint32_t flags, uint32_t itemsize) {
  buffer.data = data, buffer.bytes = bytes, buffer.flags = flags;
  buffer.shift = __builtin_ctzll(itemsize | bytes | 16);
  buffer.born = g.actor;
  buffer.low = ~uint64_t(0), buffer.high = 0;
  for (int pipe = 0; pipe < 4; ++pipe) buffer.written[pipe] = buffer.read[pipe] = 0;
  buffer.origins = buffer.number < kGlobalSlots ? buffer.source_bit : 0;
  open_data(buffer);
  if (!(flags & kReadOnly)) open_shadow(buffer, buffer.shift);
}

inline void open_arguments() {
  for (uint32_t i = 0; i < g.request->count; ++i) {
    const Argument& argument = g.request->arguments[i];
    Buffer& buffer = g.global[i];
    if (argument.bytes > uint64_t(1) << (g.global_shift - 1)) decline("a tensor is too large to map");
    buffer.number = i;
    buffer.argument = &argument;
    buffer.source_bit = argument.flags & kParameters ? 0 : 1 << i % 15;
    open_buffer(buffer, global_data(i), argument.bytes, argument.flags, argument.itemsize);
    buffer.plain_bytes = (argument.flags & (kReadOnly | kLazy)) == kReadOnly ? argument.bytes : 0;
    // A lazy buffer counts on zeros, and not on what the slot held before.
    if (argument.flags & kLazy) madvise(buffer.data, buffer.open_bytes, MADV_DONTNEED);
    if (argument.host && !(argument.flags & kLazy)) memcpy(buffer.data, argument.host, argument.bytes);
    if (g.request->sampled && g.request->budget && (argument.flags & kLazy)) spare_faults(buffer);
  }
  g.local_count = 0;
  for (uint32_t core = 0; core < g.request->cores; ++core) {
    cores[core].parts = cores[core].used_bytes = 0;
    ub[core].used_bytes = ub[core].next = 0;
    flags[core].raised = flags[core].enqueued = 0;
    ub[core].slots.clear();
    ub[core].whole = nullptr, ub[core].block_pc = 0;
  }
}

inline void copy_back() {
  for (const Touch& touch : lazy.written) {
    const Buffer& buffer = *slot_of(touch.at);
    if (Bytes* host = buffer.argument->host) memcpy(host + (touch.at - buffer.data), touch.at, touch.bytes);
  }
  for (uint32_t i = 0; i < g.request->count; ++i) {
    Argument& argument = g.request->arguments[i];
    argument.flags = g.global[i].flags;
    if (argument.host && (argument.flags & (kWritten | kLazy)) == kWritten)
      memcpy(argument.host, g.global[i].data, argument.bytes);
  }
}

inline void close_arguments() {
  for (uint32_t i = 0; i < g.request->count; ++i) {
    Buffer& buffer = g.global[i];
    buffer.plain_bytes = 0;
    const bool budgeted = g.request->budget && (buffer.flags & kLazy);
    if (budgeted) buffer.host_pages = {}, madvise(buffer.data, buffer.open_bytes, MADV_NOHUGEPAGE);
    const bool untouched_scratch = !g.request->arguments[i].host && !buffer.high;
    if (g.report.kind != Kind::no_memory && !budgeted && (buffer.bytes <= kKeptBytes || untouched_scratch)) continue;
    close_data(buffer);
    drop_shadow(buffer);
  }
}

inline Bytes* open_local(uint32_t slot, uint64_t bytes) {
  begin_segment();
  Bytes* data = g.local_arena + (uint64_t(slot) << kLocalShift) + (1 << (kLocalShift - 2));
  local[slot].number = kGlobalSlots + slot;
  local[slot].source_bit = 1 << 15;
  open_buffer(local[slot], data, bytes, kUndefined, 8);
  return data;
}

inline uint32_t new_local_slot() {
  if (g.local_count == kLocalSlots) decline("the cores have too many UB buffers between them");
  return g.local_count++;
}

inline Bytes* allocate_local(uint64_t bytes) {
  auto& mine = ub[g.core];
  const uint64_t rounded = whole_blocks(bytes);
  if (bytes > g.request->ub_bytes || mine.used_bytes + rounded > g.request->ub_bytes)
    sp_fail(Kind::out_of_bounds, "a buffer of %lu bytes does not fit in UB, where %lu of %lu are taken",
            bytes, mine.used_bytes, g.request->ub_bytes);
  mine.used_bytes += rounded;
  if (mine.next == mine.slots.size()) mine.slots.push_back(new_local_slot());
  return open_local(mine.slots[mine.next++], rounded);
}

// Whether anything was stored past the first `limit` bytes of UB, were the buffers adjacent.
inline bool stores_past(uint64_t limit) {
  uint64_t start = 0;
  for (size_t i = 0; i < ub[g.core].next; start += local[ub[g.core].slots[i++]].bytes) {
    const Buffer& buffer = local[ub[g.core].slots[i]];
    for (uint64_t cell = (limit > start ? limit - start : 0) >> buffer.shift; cell < buffer.high; ++cell)
      if (is_stored(buffer, buffer.cells[cell])) return true;
  }
  return false;
}

// Threads use a part of UB as their cache. Working operators often allocate a few blocks too many
// and never use them, so a small excess counts only once it is stored to.
inline void check_room_for_threads() {
  constexpr uint64_t kSmallExcessBytes = 1024;
  const uint64_t used = ub[g.core].used_bytes, limit = g.request->simt_ub_bytes;
  if (!ub[g.core].block_pc || used <= limit) return;
  if (used - limit <= kSmallExcessBytes && !has_option(kStrict) && !stores_past(limit)) return;
  g.site = ub[g.core].block_pc;
  sp_fail(Kind::out_of_bounds, "the buffers take %lu bytes of UB, but a kernel with threads has %lu (at most what "
          "SetLocalMemorySize claims)", used, limit);
}

}  // namespace sp
