// Checks one access: bounds, definedness, and conflicts with earlier accesses.
//
// Actors are numbered in the order in which they run, and a core runs alone from one SyncAll to
// the next. So "unordered with me" is a test on numbers (see `concurrent`). A cell remembers one
// actor for each kind of access and keeps the older of two unordered ones: whatever runs later
// and is unordered with the newer one is unordered with the older one too.
#pragma once
#include "lazy.h"

namespace sp {

constexpr size_t kMaxCollisions = 32;

// For an actor from before a SyncAll of only the first cores.
__attribute__((cold)) bool was_left_out(uint32_t actor) {
  const uint32_t core = actors[actor - g.launch_first].core;
  return core != g.core && (core >= g.part_cores || g.core >= g.part_cores);
}

inline bool concurrent(uint32_t actor) {
  if (actor < g.grid_first) return false;  // Before the last SyncAll.
  if (actor < g.core_first) return actor >= g.part_first || was_left_out(actor);  // On another core.
  return actor >= g.segment_first && actor != g.actor;  // Another thread since the last barrier.
}

inline Report about(Kind kind, const Buffer& buffer, uint64_t offset, uint64_t bytes, Side now) {
  return {kind, buffer.number, int64_t(offset), bytes, buffer.bytes, now};
}

// The buffer whose slot holds the address. Slots are far wider than buffers, so that an offset
// that has overflowed 32 bits still names the buffer that it was meant for.
inline Buffer* slot_of(const void* address) {
  const uint64_t global = (uintptr_t(address) - uintptr_t(g.global_arena)) >> g.global_shift;
  if (global < g.request->count) return &g.global[global];
  const uint64_t slot = (uintptr_t(address) - uintptr_t(g.local_arena)) >> kLocalShift;
  return slot < g.local_count ? &local[slot] : nullptr;
}

inline bool on_stack(const void* address) {
  return uintptr_t(address) - uintptr_t(g.stacks) < kStackRegionBytes;
}

inline bool is_built_in(const void* address) {
  return uintptr_t(address) - uintptr_t(__start_sp_built_ins) < size_t(__stop_sp_built_ins - __start_sp_built_ins);
}

// Variables and constants, which are not checked.
inline bool is_private(const void* address) {
  const uintptr_t at = uintptr_t(address);
  return on_stack(address) || is_built_in(address) || at - g.image < g.image_bytes ||
         at - uintptr_t(cores) < sizeof cores;
}

[[noreturn]] __attribute__((cold)) void out_of_bounds(const Buffer* buffer, const void* address,
                                                      uint64_t bytes, Side now) {
  if (!buffer) fail({Kind::out_of_bounds, kNoBuffer, 0, bytes, 0, now});
  fail(about(Kind::out_of_bounds, *buffer, uintptr_t(address) - uintptr_t(buffer->data), bytes, now));
}

template <class Record>
void split_records(const Buffer& buffer, Record* records, uint32_t more) {
  for (uint64_t i = buffer.high << more; i-- > buffer.low << more;) records[i] = records[i >> more];
  for (uint64_t i = buffer.low; i < buffer.high && i < buffer.low << more; ++i) records[i] = {};
}

// Splits granules, so that neighbours that share one are never taken for a conflict.
__attribute__((cold)) void refine(Buffer& buffer, uint32_t shift) {
  const uint32_t more = buffer.shift - shift;
  open_shadow(buffer, shift);
  buffer.shift = shift;
  if (buffer.low >= buffer.high) return;
  if (buffer.flags & kLazy) spend((buffer.high - buffer.low) << more >> 2);
  if ((buffer.high - buffer.low) << more > 4 * kMaxLazyCells)
    decline("the kernel accesses parts of the elements of a huge writable tensor");
  split_records(buffer, buffer.cells, more);
  if (buffer.read[int(Pipe::MTE2)] || buffer.read[int(Pipe::MTE3)])
    open_movers(buffer), split_records(buffer, buffer.movers, more);
  buffer.low <<= more;
  buffer.high <<= more;
}

inline bool is_stored(const Buffer& buffer, const Cell& cell) {
  return cell.writer >= buffer.born || cell.updater >= buffer.born;
}

inline bool is_defined(const Buffer& buffer, const Cell& cell) {
  return is_stored(buffer, cell) ? !cell.undefined : !(buffer.flags & kUndefined);
}

__attribute__((cold)) void race(const Buffer& buffer, uint64_t index, Side now, Side other) {
  if (ignored(Kind::race)) return;
  Report report = about(g.fenced ? Kind::fenced_race : Kind::race, buffer, index << buffer.shift,
                        1u << buffer.shift, now);
  report.other = other;
  // After an undefined read the run means little, except for the race that explains that read.
  const bool explains = g.held.buffer == report.buffer &&
                        uint64_t(g.held.offset - report.offset) < report.bytes;
  if (g.held.kind == Kind::none || explains) stop(report);
}

__attribute__((cold)) void undefined_read(const Buffer& buffer, uint64_t index, Side now) {
  // Zero is the value that is most likely to let the run go on.
  memset(buffer.data + (index << buffer.shift), 0, 1u << buffer.shift);
  if (g.held.kind != Kind::none || ignored(Kind::uninitialized)) return;
  g.held = about(Kind::uninitialized, buffer, index << buffer.shift, 1u << buffer.shift, now);
}

// Unordered stores of one value are harmless, but a hook runs before its store. So the old bytes
// wait here for the next store or the next actor.
struct {
  Report report;
  const Bytes* at;
  Bytes before[16];
} collision;

// Unordered stores of different values.
inline void note_collision(const Report& report) {
  if (g.held.kind != Kind::none) return;
  if (report.buffer < kGlobalSlots && (g.global[report.buffer].flags & kExclusive)) stop(report);
  // One statement may have been compiled twice. Only the caller can tell, by its line.
  for (const Report& known : collisions)
    if (known.now.pc == report.now.pc && known.other.pc == report.other.pc) return;
  if (collisions.size() < kMaxCollisions) collisions.push_back(report);
}

void settle_collision() {
  const Bytes* at = collision.at;
  collision.at = nullptr;
  const Report& report = collision.report;
  if (!at || !memcmp(at, collision.before, report.bytes)) return;
  if (report.kind == Kind::sync || report.other.access == Access::read) stop(g.held.kind == Kind::none ? report : g.held);
  note_collision(report);
}

// The report covers a few bytes, and stands if the coming store changes them.
inline void watch_store(const Buffer& buffer, const Report& report) {
  if (collision.at) return;
  collision.report = report;
  collision.at = buffer.data + report.offset;
  memcpy(collision.before, collision.at, report.bytes);
}

// Two stores are rivals for one place, as in a scatter, if they are the same instruction or take
// their values from the same buffer. Otherwise one was meant to come after the other.
inline bool may_collide(const Buffer& buffer, const Cell& cell, uint32_t pc, uint16_t sources) {
  if (has_option(kAnyCollision)) return true;
  return !(buffer.flags & kExclusive) && (cell.writer_pc == pc || (cell.sources & sources));
}

// `value` is what is about to be stored, if that is known.
__attribute__((cold)) void collide(const Buffer& buffer, uint64_t index, Side now, const Bytes* value) {
  const uint64_t offset = index << buffer.shift, bytes = 1u << buffer.shift;
  if (ignored(Kind::race) || (value && !memcmp(buffer.data + offset, value, bytes))) return;
  const Cell& cell = buffer.cells[index];
  Report report = about(g.fenced ? Kind::fenced_race : Kind::race, buffer, offset, bytes, now);
  report.other = side_of(cell.writer, cell.writer_pc, Access::write);
  watch_store(buffer, report);
}

// Threads may each store one and the same value and read it back: no order gives them another.
struct {
  uint32_t actor;
  const Bytes* at;
} restored;

inline bool has_restored(const Cell& cell, const Bytes* at) {
  return cell.read_back && restored.actor == g.actor && restored.at == at;
}

// Whether the store is watched, to be a race only if it changes what the reader has read back.
__attribute__((cold)) bool may_restore(const Buffer& buffer, const Cell& cell, uint64_t offset, uint64_t bytes,
                                       Side now) {
  const Bytes* at = buffer.data + offset;
  if (!cell.read_back || bytes > sizeof collision.before || ignored(Kind::race)) return false;
  Report report = about(g.fenced ? Kind::fenced_race : Kind::race, buffer, offset, bytes, now);
  report.other = side_of(cell.reader, cell.reader_pc, Access::read);
  watch_store(buffer, report);
  restored = {g.actor, at};
  return collision.at == at && collision.report.other.access == Access::read;
}

struct Operation {
  Access access;
  uint32_t pc;
  bool swaps = false;              // Compare-and-swap, which goes with a plain read by design.
  Bytes* defined_out = nullptr;    // A load that tolerates undefined bytes clears their flags here.
  const Bytes* defined = nullptr;  // A store of bytes that may be undefined.
  const Bytes* value = nullptr;    // Known for a bulk store.
  bool bulk = false;               // Made by a call, and not by the kernel's own code.
  bool speculative = false;        // A register load, of which only the start is sure to be used.
};

// In hazards.h. The operation is passed by value, so that a hook builds it only if it gets there.
__attribute__((noinline)) void check_order(Buffer& buffer, uint64_t offset, uint64_t bytes, Operation op);

// Without `Judged` it is for threads that no other pipe can meet, and leaves the pipes out.
template <bool Judged>
__attribute__((always_inline)) inline void check_cells(Buffer& buffer, uint64_t offset,
                                                       uint64_t bytes, const Operation& op) {
  if ((offset | bytes) & ((1u << buffer.shift) - 1)) refine(buffer, __builtin_ctzll(offset | bytes));
  const uint32_t shift = buffer.shift;
  const uint64_t first = offset >> shift, end = (offset + bytes) >> shift;
  if (first < buffer.low) buffer.low = first;
  if (end > buffer.high) buffer.high = end;
  if (Judged && g.judged) check_order(buffer, offset, bytes, op);
  const Side now = here(op.pc, op.access);
  uint16_t sources = op.value ? g.bulk_sources : 0;
  // The cell's reader is the one on V, if this core has any. Other pipes only fill a vacancy.
  const uint32_t kept_readers = !Judged || g.pipe == Pipe::V ? ~0u : g.core_first;
  if (op.access == Access::write && !op.value) {
    if (g.just_read) g.last_sources = g.just_read;
    sources = g.last_sources;
    g.just_read = 0;
  }
  for (uint64_t i = first; i < end; ++i) {
    Cell& cell = buffer.cells[i];
    const uint64_t within = (i - first) << shift;
    if ((buffer.flags & kLazy) && !is_stored(buffer, cell)) {
      charge_page(buffer.data + (i << shift));
      materialize(buffer, i << shift, 1u << shift);
      if (op.access != Access::read) lazy.written.push_back({buffer.data + (i << shift), 1u << shift});
    }
    if (op.access != Access::write && concurrent(cell.writer) &&
        !(op.access == Access::read && has_restored(cell, buffer.data + offset)))
      race(buffer, i, now, side_of(cell.writer, cell.writer_pc, Access::write));
    if (op.access != Access::read && !op.swaps && concurrent(cell.reader) &&
        !(op.access == Access::write && !op.bulk && !op.value && may_restore(buffer, cell, offset, bytes, now)))
      race(buffer, i, now, side_of(cell.reader, cell.reader_pc, Access::read));
    if (op.access != Access::atomic && concurrent(cell.updater) &&
        !(op.access == Access::read && cell.swapped))
      race(buffer, i, now, side_of(cell.updater, cell.updater_pc, Access::atomic));

    if (op.access == Access::read) {
      const bool defined = is_defined(buffer, cell);
      if (!defined && op.defined_out) memset(op.defined_out + within, 0, 1u << shift);
      else if (!defined) undefined_read(buffer, i, now);
      if (!concurrent(cell.reader) && (!Judged || cell.reader < kept_readers) && !(op.speculative && i > first)) {
        cell.read_back = !op.bulk && cell.writer == g.actor && (cell.reader != g.actor || cell.read_back);
        cell.reader = g.actor, cell.reader_pc = op.pc;
      }
    } else if (op.access == Access::atomic) {
      if (!is_defined(buffer, cell)) undefined_read(buffer, i, now);
      if (!concurrent(cell.updater)) cell.updater = g.actor, cell.updater_pc = op.pc;
      cell.swapped = op.swaps;
      cell.undefined = false;
    } else {
      if (!concurrent(cell.writer))
        cell.writer = g.actor, cell.writer_pc = op.pc, cell.sources = sources, cell.read_back = false;
      else if (!may_collide(buffer, cell, op.pc, sources))
        collide(buffer, i, now, op.value ? op.value + within : nullptr);
      cell.undefined = op.defined && !op.defined[within];
    }
  }
}

// Tells whether the access needs no more checks. Leaving work out is sound only while the rest does not depend on it.
__attribute__((noinline)) bool check_sampled(Buffer& buffer, uint64_t offset, uint64_t bytes, Operation op) {
  constexpr const char* kDependent = "a sampled run needs independent threads that only store to the output";
  const bool global = buffer.number < kGlobalSlots, threaded = g.thread != kScalarCode;
  const bool reads = op.access != Access::write, writes = op.access != Access::read;
  if (!g.request->budget) {  // Every stored value will be compared.
    if (global && threaded && !reads) return sample_store(buffer, offset, bytes, op.pc, op.value), true;
    if (writes ? global || threaded : global && (buffer.flags & kUndefined)) decline(kDependent);
  } else if (!global) {
    lazy.threads_use_ub |= threaded && writes;
    if (lazy.threads_use_ub && lazy.block_cut) decline(kDependent);
  } else if (!(buffer.flags & kResult)) {
    if (writes && buffer.argument->host) decline(kDependent);
    if (reads && lazy.any_cut && (buffer.flags & (kWritten | kUndefined))) decline(kDependent);
  }
  if (!global || !(buffer.flags & kLazy)) return global || g.request->budget;
  const bool sampled = writes && buffer.argument->host;
  if (sampled) sample_store(buffer, offset, bytes, op.pc, op.value);
  else touch_evictable(buffer, offset, bytes);
  const Bytes* at = buffer.data + offset;
  if (reads && !at[0] && !memcmp(at, at + 1, bytes - 1)) materialize(buffer, offset, bytes);
  return true;
}

template <bool Judged = true>
__attribute__((always_inline)) inline void check(const void* address, uint64_t bytes,
                                                 const Operation& op) {
  if (!g.request) return;
  Buffer* buffer = slot_of(address);
  if (!buffer && is_private(address)) return;
  g.site = op.pc;
  const uint64_t offset = buffer ? uintptr_t(address) - uintptr_t(buffer->data) : 0;
  if (!buffer || offset > buffer->bytes || bytes > buffer->bytes - offset)
    out_of_bounds(buffer, address, bytes, here(op.pc, op.access));

  if (op.access == Access::read) {
    g.just_read |= buffer->source_bit;
    if (buffer->flags & kReadOnly) {
      if (Judged && op.bulk && g.thread == kScalarCode) check_order(*buffer, offset, bytes, op);
      if (buffer->flags & kLazy) {
        spend(bytes);
        touch_evictable(*buffer, offset, bytes);
        materialize(*buffer, offset, bytes);
      }
      return;
    }
  } else {
    if (collision.at) settle_collision();
    if (buffer->flags & kReadOnly)
      fail(about(Kind::input_modified, *buffer, offset, bytes, here(op.pc, op.access)));
    buffer->flags |= kWritten;
  }
  if (buffer->flags & kLazy) spend(bytes);
  if (g.request->sampled && check_sampled(*buffer, offset, bytes, op)) return;
  check_cells<Judged>(*buffer, offset, bytes, op);
}

// At the end of a launch. An unwritten element has no line of its own, so it gets that of the
// nearest store.
inline void check_complete(const Buffer& buffer) {
  const uint64_t count = buffer.bytes >> buffer.shift;
  const auto last_store = [](const Cell& cell) {
    return cell.writer > cell.updater ? side_of(cell.writer, cell.writer_pc, Access::write)
                                      : side_of(cell.updater, cell.updater_pc, Access::atomic);
  };
  for (uint64_t i = 0; i < count; ++i) {
    if (is_defined(buffer, buffer.cells[i])) continue;
    const bool stored = is_stored(buffer, buffer.cells[i]);
    const Kind kind = stored ? Kind::uninitialized : Kind::unwritten;
    if (ignored(kind)) continue;
    uint64_t near = stored || !i ? i : i - 1, missing = 0;
    while (near < buffer.high && !is_stored(buffer, buffer.cells[near])) ++near;
    for (uint64_t j = i; j < buffer.high; ++j) missing += !is_stored(buffer, buffer.cells[j]);
    missing += count - (buffer.high > i ? buffer.high : i);
    stop(about(kind, buffer, i << buffer.shift, (stored ? 1 : missing) << buffer.shift,
               near < buffer.high ? last_store(buffer.cells[near]) : Side{}));
  }
}

}  // namespace sp
