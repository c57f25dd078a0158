// Finds accesses of one core that no chain of flags, barriers or locks puts in order.
//
// A cell keeps its last writer, its last atomic, its last reader on V and its last reader on a
// transfer pipe. A scalar read needs no record, since it is over before anything later starts.
// Buffers keep each pipe's last access too, so that a kernel in good order never gets to the cells.
#pragma once
#include <unwind.h>

#include "scalar_cache.h"

namespace sp {

inline Pipe pipe_of(uint32_t actor) { return actors[actor - g.launch_first].pipe; }

// Whether work that `earlier` was given up to `actor` may still be running beside the current work.
inline bool may_be_running(Pipe earlier, uint32_t actor) {
  if (earlier == Pipe::all || actor <= before(g.pipe).done[int(earlier)]) return false;
  if (earlier == Pipe::S) return g.pipe != Pipe::S && has_option(kStrict);
  return earlier != Pipe::V || g.pipe != Pipe::V || !(has_option(kOrderedVectors) || in_vector_code());
}

inline bool may_meet(const Buffer& buffer, Pipe earlier, bool writes) {
  uint32_t last = buffer.written[int(earlier)];
  if (writes && buffer.read[int(earlier)] > last) last = buffer.read[int(earlier)];
  if (earlier == Pipe::V && order.block_end > last) last = order.block_end;
  return may_be_running(earlier, last);
}

inline bool unordered(const Buffer& buffer, uint32_t actor) {
  return actor >= g.core_first && actor >= buffer.born && actor != g.actor && may_be_running(pipe_of(actor), actor);
}

// Within a vector function, a store and a later access through another register may change places.
inline bool lacks_local_barrier(const Cell& cell, Access access) {
  return order.depth && order.reg && cell.sources && cell.sources != order.reg &&
         cell.writer >= (access == Access::read ? order.open_to_loads : order.open_to_stores);
}

// The earlier access of cell `i` that the current one may meet. Its actor is 0 if there is none.
inline Mark rival_of(const Buffer& buffer, uint64_t i, const Operation& op, Access& access) {
  const Cell& cell = buffer.cells[i];
  if (op.access != Access::read) {
    access = Access::read;
    if (unordered(buffer, cell.reader) && pipe_of(cell.reader) == Pipe::V) return {cell.reader, cell.reader_pc};
    if (i < buffer.mover_capacity && unordered(buffer, buffer.movers[i].actor)) return buffer.movers[i];
  }
  access = Access::atomic;
  if (op.access != Access::atomic && unordered(buffer, cell.updater)) return {cell.updater, cell.updater_pc};
  access = Access::write;
  if (unordered(buffer, cell.writer) || (op.bulk && lacks_local_barrier(cell, op.access)))
    return {cell.writer, cell.writer_pc};
  return {};
}

// Two unordered stores do no harm if they agree, or if the later one leaves no value anyway.
inline bool is_harmless_store(const Buffer& buffer, uint64_t i, uint64_t within, const Operation& op) {
  if (!op.value) return false;
  if (op.defined && !op.defined[within]) return true;
  const Bytes* stored = buffer.data + (i << buffer.shift);
  return !buffer.cells[i].undefined && !memcmp(stored, op.value + within, 1u << buffer.shift);
}

__attribute__((noinline)) void find_hazard(Buffer& buffer, uint64_t first, uint64_t end, const Operation& op) {
  for (uint64_t i = first; i < end; ++i) {
    Access access, next;
    const Mark rival = rival_of(buffer, i, op, access);
    if (!rival.actor) continue;
    const bool stores = op.access == Access::write && access == Access::write;
    if (stores && is_harmless_store(buffer, i, (i - first) << buffer.shift, op)) continue;
    uint64_t after = i + 1;
    // A scalar store does no harm if it changes nothing, which is known only once it is made.
    const bool watched = op.access == Access::write && !op.value && (stores || (access == Access::read && !op.bulk));
    const uint64_t last = watched ? lesser<uint64_t>(end, i + (sizeof collision.before >> buffer.shift)) : end;
    while (after < last && rival_of(buffer, after, op, next).actor == rival.actor) ++after;
    Report report = about(Kind::sync, buffer, i << buffer.shift, (after - i) << buffer.shift, here(op.pc, op.access));
    report.other = side_of(rival.actor, rival.pc, access);
    if (watched) {
      watch_store(buffer, report);
    } else if (stores && g.pipe == Pipe::MTE3 && report.other.pipe == Pipe::MTE3) {
      // The copies of a scatter may collide, by the same rules as the stores of threads.
      if (!may_collide(buffer, buffer.cells[i], op.pc, g.bulk_sources)) note_collision(report);
      i = after - 1;
    } else {
      fail(report);
    }
  }
}

// Notes which tensor the values of a store come from, or which register.
inline void follow_values(Buffer& buffer, Access access) {
  const bool global = buffer.number < kGlobalSlots;
  if (access == Access::read) order.origins |= buffer.origins;
  else if (!global) buffer.origins = order.origins;
  g.bulk_sources = global ? has_option(kScatters) ? order.origins : 0 : order.reg;
}

// Whether the instruction lies in a function that is marked as vector code.
inline bool is_vector_code(uint32_t pc) {
  static struct {
    uintptr_t address;
    bool answer;
  } known[1024];
  const uintptr_t address = g.image + pc;
  auto& entry = known[address % 1024];
  if (entry.address != address) {
    const void* function = _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address));
    entry = {address, function && no_ops_before(function) >= kMarkNoOps};
  }
  return entry.answer;
}

// Gives an access of scalar code, or of a call that it makes, its actor.
inline void enter_pipe(const Operation& op) {
  const bool scalar = !op.bulk || (op.access == Access::atomic && order.call == Pipe::all && !order.routine);
  const Pipe pipe = order.depth || (scalar && is_vector_code(op.pc)) ? Pipe::V : scalar ? Pipe::S : order.call;
  if (pipe != g.pipe) begin_work(pipe);
}

void check_order(Buffer& buffer, uint64_t offset, uint64_t bytes, Operation op) {
  const bool writes = op.access != Access::read;
  if (g.thread == kScalarCode) {
    enter_pipe(op);
    if (op.bulk) follow_values(buffer, op.access);
    if (buffer.flags & kReadOnly) return;
  }
  if (buffer.number < kGlobalSlots) check_scalar_cache(buffer, offset, bytes, op);
  if (g.pipe == Pipe::all || ignored(Kind::sync)) return;
  const uint64_t first = offset >> buffer.shift;
  const uint64_t end = op.speculative ? first + 1 : (offset + bytes) >> buffer.shift;
  const uint32_t unfenced = lesser(order.open_to_loads, order.open_to_stores);
  bool suspect = order.depth && op.bulk && buffer.written[int(Pipe::V)] >= unfenced;
  for (Pipe earlier : kPipes) suspect = suspect || may_meet(buffer, earlier, writes);
  if (suspect) find_hazard(buffer, first, end, op);

  if (writes || g.pipe != Pipe::S) (writes ? buffer.written : buffer.read)[int(g.pipe)] = g.actor;
  if (writes || g.pipe == Pipe::S || g.pipe == Pipe::V) return;
  open_movers(buffer);
  for (uint64_t i = first; i < end; ++i) buffer.movers[i] = {g.actor, op.pc};
}

// The compiler's auto-sync knows tensors and not bytes, so any conflict in the buffer makes an edge.
inline void sync_scalar(const void* address, bool writes) {
  if (in_vector_code() || !has_option(kAutoSync)) return;
  const Buffer* buffer = slot_of(address);
  if (!buffer || (buffer->flags & kReadOnly)) return;
  if (g.pipe != Pipe::S) begin_work(Pipe::S);
  if (writes)
    for (Pipe later : {Pipe::V, Pipe::MTE2, Pipe::MTE3}) before(later).done[int(Pipe::S)] = g.actor;
  for (Pipe earlier : {Pipe::V, Pipe::MTE2, Pipe::MTE3}) {
    if (!may_meet(*buffer, earlier, writes)) continue;
    record(earlier, before(Pipe::S));
    g.pipe = Pipe::S;
  }
}

}  // namespace sp
