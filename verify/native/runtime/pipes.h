// The order among the pipes of the running core: a vector clock for each, and the flags.
//
// Every instruction is an actor, and actors are numbered in program order. So a clock needs one
// number for each pipe: that pipe's actors up to it have finished. Cores change places only at
// barriers that join all pipes, so they share one set of clocks.
#pragma once
#include "state.h"

namespace sp {

constexpr Pipe kPipes[] = {Pipe::S, Pipe::V, Pipe::MTE2, Pipe::MTE3};
constexpr const char* kPipeNames[] = {"S", "V", "MTE2", "MTE3"};
constexpr Pipe kNoPipe = Pipe(0xFF);
constexpr uint32_t kFlagIds = 8, kFlagCount = 4 * 4 * kFlagIds;
using FlagSet = unsigned __int128;

struct {
  Clock before[4];      // What has finished before each pipe's next work.
  uint32_t latest[4];   // Each pipe's last actor.
  uint32_t block_end;   // Threads leave no marks on buffers, so any may be touched up to this actor.
  Pipe call;            // Of the bulk accesses of the current call.
  bool routine;         // `call` is Pipe::all because the call is a library routine.
  uint16_t reg;         // A tag for the register of the current call, or 0.
  uint16_t origins;     // The source bits behind what the current instruction has read.
  uint32_t depth;       // Of vector functions.
  // The first actors of this vector function whose stores no LocalMemBar puts before loads or stores.
  uint32_t open_to_loads, open_to_stores;
  struct {
    uint32_t flag, pc;  // `pc` is 0 if there is none.
  } early_wait[4];
} order;

struct {
  FlagSet raised;
  Clock clocks[kFlagCount];
  uint32_t pcs[kFlagCount];
  uint32_t enqueued, enqueue_pc;  // Tensors in queues that run on flags.
} flags[kMaxCores];

inline Clock& before(Pipe pipe) { return order.before[int(pipe)]; }
inline bool in_vector_code() { return order.depth || g.thread != kScalarCode; }

inline void merge(Clock& into, const Clock& from) {
  for (int i = 0; i < 4; ++i)
    if (from.done[i] > into.done[i]) into.done[i] = from.done[i];
}

inline void misused_flag(uint32_t flag, uint32_t pc, const char* call, const char* problem) {
  g.site = pc;
  sp_violate(Kind::sync, "%s<%s_%s>(%u) %s", call, kPipeNames[flag / kFlagIds / 4], kPipeNames[flag / kFlagIds % 4],
             flag % kFlagIds, problem);
}

// A pipe other than S may be told to wait just ahead of the set. Anything else that it is given
// in between would run out of program order, if it ever ran.
inline void need_running(Pipe pipe) {
  auto& wait = order.early_wait[int(pipe)];
  if (wait.pc) misused_flag(wait.flag, wait.pc, "WaitFlag", "has no SetFlag before it, and waits for ever");
  wait.pc = 0;
}

// Makes the next access start a new actor, which no clock covers yet.
inline void end_work() {
  if (!in_vector_code()) g.pipe = kNoPipe;
}

// What a pipe is given comes after everything that the program has waited for.
inline void issue(Pipe pipe) {
  need_running(pipe);
  merge(before(pipe), before(Pipe::S));
}

// Adds all that `pipe` has been given so far to `clock`.
inline void record(Pipe pipe, Clock& clock) {
  issue(pipe);
  merge(clock, before(pipe));
  clock.done[int(pipe)] = g.actor;
  end_work();
}

inline void join_pipes() {
  for (Pipe pipe : kPipes) {
    need_running(pipe);
    before(pipe) = {{g.actor, g.actor, g.actor, g.actor}};
  }
  end_work();
}

inline void pipe_barrier(Pipe pipe) {
  if (pipe == Pipe::all) return join_pipes();
  if (pipe == Pipe::S) return sp_violate(Kind::sync, "there is no PipeBarrier for PIPE_S");
  record(pipe, before(pipe));
}

inline bool find_flag(Pipe from, Pipe to, int32_t id, uint32_t& flag) {
  if (from == to) return pipe_barrier(from), false;
  if (uint32_t(id) >= kFlagIds) return sp_violate(Kind::sync, "a flag's id is %d, and not from 0 to 7", id), false;
  flag = (int(from) * 4 + int(to)) * kFlagIds + id;
  return true;
}

inline void set_flag(Pipe from, Pipe to, int32_t id) {
  uint32_t flag;
  if (!find_flag(from, to, id, flag)) return;
  auto& wait = order.early_wait[int(to)];
  if (wait.pc && wait.flag == flag) return wait.pc = 0, record(from, before(to));
  auto& mine = flags[g.core];
  if (mine.raised >> flag & 1) misused_flag(flag, g.site, "SetFlag", "sets a flag again that nothing has waited for");
  mine.raised |= FlagSet(1) << flag;
  mine.pcs[flag] = g.site;
  record(from, mine.clocks[flag] = {});
}

inline void wait_flag(Pipe from, Pipe to, int32_t id) {
  uint32_t flag;
  if (!find_flag(from, to, id, flag)) return;
  auto& mine = flags[g.core];
  if (mine.raised >> flag & 1) {
    mine.raised &= ~(FlagSet(1) << flag);
    return merge(before(to), mine.clocks[flag]);
  }
  need_running(to);
  order.early_wait[int(to)] = {flag, g.site};
  if (to == Pipe::S) need_running(to);
}

inline void check_flags_at_exit() {
  join_pipes();
  const auto& mine = flags[g.core];
  for (uint32_t flag = 0; mine.raised && flag < kFlagCount; ++flag)
    if (mine.raised >> flag & 1)
      misused_flag(flag, mine.pcs[flag], "SetFlag", "is never waited for, and stays set for the next kernel");
  if (!mine.enqueued) return;
  g.site = mine.enqueue_pc;
  sp_violate(Kind::sync, "an EnQue has no DeQue, so its flag stays set for the next kernel");
}

// Starts an instruction, or a stretch of scalar code.
inline void begin_work(Pipe pipe) {
  settle_collision();
  g.segment_first = ++g.actor;
  note_actor(kScalarCode, pipe);
  order.origins = 0;
  if (pipe == Pipe::all) return;
  issue(pipe);
  order.latest[int(pipe)] = g.actor;
}

inline void begin_call(uint32_t site, Pipe pipe, bool routine, uint16_t reg) {
  g.site = site;
  if (g.thread != kScalarCode) return;
  order.call = pipe, order.routine = routine, order.reg = reg;
  end_work();
}

inline void begin_vector_function() {
  if (g.thread != kScalarCode || order.depth++) return;
  begin_work(Pipe::V);
  order.open_to_loads = order.open_to_stores = g.actor;
}

inline void end_vector_function() {
  if (g.thread == kScalarCode && order.depth && !--order.depth) end_work();
}

inline void local_barrier(Traffic earlier, Traffic later) {
  if (!order.depth || !(uint32_t(earlier) & uint32_t(Traffic::stores))) return;
  begin_work(Pipe::V);
  if (uint32_t(later) & uint32_t(Traffic::loads)) order.open_to_loads = g.actor;
  if (uint32_t(later) & uint32_t(Traffic::stores)) order.open_to_stores = g.actor;
}

// Whether threads that start now could meet the work of another pipe.
inline bool others_in_flight() {
  for (Pipe pipe : {Pipe::S, Pipe::MTE2, Pipe::MTE3})
    if (order.latest[int(pipe)] > before(Pipe::V).done[int(pipe)] && (pipe != Pipe::S || has_option(kStrict)))
      return true;
  return false;
}

}  // namespace sp
