// Runs cores and threads one after another, on stacks of their own where a barrier needs that.
//
// The threads of a block are a loop on one fiber. A thread that meets a barrier keeps that fiber,
// and the loop goes on with a fresh one, so blocks without barriers pay nothing for them.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <utility>

#include "memory.h"
#include "pipes.h"

namespace sp {

constexpr uint32_t kWarpThreads = 32;

// The arguments and the result of sp_warp_exchange, and the actor that goes on after it.
struct WarpCall {
  uint64_t value, *values;
  uint32_t active, actor;
};

struct Fiber {
  jmp_buf start, resume;
  Fiber* parent;
  void (*task)();
  bool waiting;
  uint32_t number, barrier_pc;  // The core or thread that waits, and where.
  uint32_t joins;               // The number of cores at its barrier, if not all.
  WarpCall* warp_call;          // What it waits at, if that is no barrier.
};

struct {
  void (*function)(void*);
  void* context;
  uint32_t next, count, pc, bound;
  std::vector<Fiber*> waiting;
} block;

jmp_buf launch_exit;
Fiber host_fiber;
Fiber* current;
std::vector<Fiber*> fibers, idle, waiting_cores;

void stop(const Report& report) {
  g.report = report;
  _longjmp(launch_exit, 1);
}

[[noreturn]] inline void leave_fiber() {
  current->waiting = false;
  _longjmp(current->parent->resume, 1);
}

void fail(const Report& report) {
  if (g.held.kind == Kind::none) stop(report);
  if (current == &host_fiber) stop(g.held);
  leave_fiber();  // A consequence of the undefined read: the others may still explain that read.
}

void fiber_main() {
  if (!_setjmp(fibers.back()->start)) _longjmp(current->resume, 1);
  current->task();
  leave_fiber();
}

// swapcontext makes a system call, so it is used once for each stack and _longjmp after that.
__attribute__((noinline)) void make_fiber() {
  Bytes* stack = g.stacks + fibers.size() * kStackBytes;
  constexpr size_t kGuardBytes = kLargestPageBytes;
  if (mprotect(stack + kGuardBytes, kStackBytes - kGuardBytes, PROT_READ | PROT_WRITE))
    out_of_memory("the stacks of threads", 0);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  fibers.push_back(new Fiber);
  idle.push_back(fibers.back());
  if (!_setjmp(current->resume)) setcontext(&context);
}

// Runs the fiber until it ends or waits, and tells whether it waits.
__attribute__((noinline)) bool switch_to(Fiber* fiber, jmp_buf where) {
  fiber->parent = current;
  if (!_setjmp(current->resume)) {
    current = fiber;
    _longjmp(where, 1);
  }
  current = fiber->parent;
  if (!fiber->waiting) idle.push_back(fiber);
  return fiber->waiting;
}

inline void spawn(void (*task)(), std::vector<Fiber*>& waiting) {
  if (idle.empty()) make_fiber();
  Fiber* fiber = idle.back();
  idle.pop_back();
  fiber->task = task;
  if (switch_to(fiber, fiber->start)) waiting.push_back(fiber);
}

__attribute__((noinline)) void wait(uint32_t number, uint32_t joins = 0, WarpCall* warp_call = nullptr) {
  current->joins = joins, current->warp_call = warp_call;
  current->waiting = true;
  current->number = number;
  current->barrier_pc = g.site;
  if (!_setjmp(current->resume)) _longjmp(current->parent->resume, 1);
}

inline void begin_actor(uint32_t thread) {
  settle_collision();
  ++g.actor;
  g.thread = thread;
  g.just_read = g.last_sources = 0;
  note_actor(thread, thread == kScalarCode ? Pipe::S : Pipe::V);
}

// Everything that this core's threads have done so far is ordered before what follows.
inline void begin_segment() {
  begin_actor(kScalarCode);
  g.pipe = kNoPipe;
  g.segment_first = g.actor;
}

inline void begin_core(uint32_t core) {
  g.core = blockIdx.x = core;
  begin_segment();
  g.core_first = g.actor;
  g.judged = true;
  order = {};
  order.call = Pipe::all;
  join_pipes();
}

inline void place_thread(uint32_t thread) {
  if (thread < blockDim.x) threadIdx = {thread, 0, 0};
  else threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

inline void begin_thread(uint32_t thread) { begin_actor(thread), place_thread(thread), lazy.thread_steps = 0; }

// Completes the warp function that some of one warp's threads wait at, and tells whether any did.
// Threads that have ended or wait at a barrier are inactive. One that now ends is set to null.
inline bool pass_warp_call(Fiber** first, Fiber** end) {
  uint64_t values[kWarpThreads] = {};
  uint32_t active = 0;
  for (Fiber** at = first; at != end; ++at) {
    if (!*at || !(*at)->warp_call) continue;
    if (active && g.site != (*at)->barrier_pc) decline("the threads of a warp are at different warp functions");
    g.site = (*at)->barrier_pc;
    active |= 1u << (*at)->number % kWarpThreads;
    values[(*at)->number % kWarpThreads] = (*at)->warp_call->value;
  }
  // A warp function orders no memory, so each thread goes on as the actor that it was.
  const uint32_t newest = g.actor;
  for (Fiber** at = first; at != end; ++at) {
    if (!*at || !(*at)->warp_call) continue;
    WarpCall& call = *(*at)->warp_call;
    memcpy(call.values, values, sizeof values), call.active = active;
    settle_collision();
    g.actor = call.actor, g.just_read = g.last_sources = 0;
    place_thread(g.thread = (*at)->number);
    if (!switch_to(*at, (*at)->resume)) *at = nullptr;
  }
  g.actor = newest;
  return active;
}

// Runs each warp on until its threads have ended or wait at a barrier.
inline void pass_warp_calls(std::vector<Fiber*>& waiting) {
  size_t still = 0;
  for (size_t first = 0, end; first < waiting.size(); first = end) {
    const uint32_t warp = waiting[first]->number / kWarpThreads;
    for (end = first + 1; end < waiting.size() && waiting[end]->number / kWarpThreads == warp;) ++end;
    while (pass_warp_call(waiting.data() + first, waiting.data() + end)) {}
    for (size_t i = first; i < end; ++i)
      if (waiting[i]) waiting[still++] = waiting[i];
  }
  waiting.resize(still);
}

// Whether the first cores are all at a barrier that joins only them. `waiting` ascends.
inline bool can_pass_in_part(const std::vector<Fiber*>& waiting) {
  const uint32_t joins = waiting[0]->joins;
  if (!joins || joins > waiting.size()) return false;
  for (uint32_t core = 0; core < joins; ++core)
    if (waiting[core]->number != core || !waiting[core]->joins) return false;
  return true;
}

// Lets all `count` members pass barrier after barrier, until they have ended.
inline void release(std::vector<Fiber*>& waiting, uint32_t count, bool threads) {
  while (true) {
    if (threads && lazy.block_cut && !waiting.empty()) decline("the threads that were left out are waited for");
    if (threads) pass_warp_calls(waiting);
    if (waiting.empty()) return;
    const bool in_part = can_pass_in_part(waiting);
    if (waiting.size() < count && !in_part && (threads || !lazy.any_cut)) {
      uint32_t absent = 0;
      while (absent < waiting.size() && waiting[absent]->number == absent) ++absent;
      const Fiber& first = *waiting[0];
      Report report{Kind::hang, kNoBuffer};
      report.now = threads ? Side{first.barrier_pc, g.core, first.number}
                           : Side{first.barrier_pc, first.number, kScalarCode};
      const char* member = threads ? "thread" : "core";
      snprintf(report.text, sizeof report.text,
               "%zu of %u %ss wait at a barrier that %s %u has ended without reaching",
               waiting.size(), first.joins ? first.joins : count, member, member, absent);
      fail(report);
    }
    if (threads) begin_segment();
    else if (!in_part) g.grid_first = g.actor + 1, g.part_cores = 0;
    else g.part_first = g.actor + 1, g.part_cores = std::max(g.part_cores, waiting[0]->joins);
    size_t still = 0;
    for (Fiber* fiber : waiting) {
      if (in_part && !fiber->joins) {
        waiting[still++] = fiber;
        continue;
      }
      if (threads) begin_thread(fiber->number);
      else begin_core(fiber->number);
      if (switch_to(fiber, fiber->resume)) waiting[still++] = fiber;
    }
    waiting.resize(still);
  }
}

inline bool is_spared(uint32_t thread) {
  const uint64_t item = g.request->spared_item;
  return ~item && item % block.count == thread && item / block.count % gridDim.x == g.core;
}

// Without a budget a sampled run keeps the corners, where the extremes of the offsets are.
// With one, a block's first thread that spends it stands for the others.
inline bool is_sampled(uint32_t thread) {
  if (g.request->budget) return !lazy.block_cut || is_spared(thread);
  return (g.core == 0 || g.core + 1 == gridDim.x) && (thread == 0 || thread + 1 == block.count);
}

void end_if_spent() {
  const bool threaded = g.thread != kScalarCode;
  if (++(threaded ? lazy.thread_steps : spending.core_steps[g.core]) <= g.request->budget) return;
  if (threaded ? is_spared(g.thread) : g.core == g.request->spared_core) return;
  if (threaded && lazy.threads_use_ub) decline("the threads that were left out have a part in UB");
  lazy.any_cut = true, lazy.block_cut |= threaded;
  leave_fiber();
}

void thread_loop() {
  while (block.next < block.count) {
    const uint32_t thread = block.next++;
    if (g.request->sampled && !is_sampled(thread)) continue;
    begin_thread(thread);
    block.function(block.context);
  }
}

inline void run_block(void (*function)(void*), void* context, SpDim3 extents) {
  const unsigned __int128 count = (unsigned __int128)extents.x * extents.y * extents.z;
  if (g.thread != kScalarCode) sp_fail(Kind::crash, "a thread starts a block");
  if (count > kMaxThreads)
    sp_fail(Kind::crash, "a block of %u x %u x %u threads is over the limit of %u", extents.x,
            extents.y, extents.z, kMaxThreads);
  if (const uint32_t bound = std::exchange(block.bound, 0); bound && count > bound)
    sp_fail(Kind::crash, "a block of %u threads is over its function's launch bound of %u", uint32_t(count), bound);
  if (g.request->sampled && g.request->budget) lazy.block_cut = lazy.threads_use_ub = false, end_if_spent();
  blockDim = extents;
  block.function = function, block.context = context;
  block.next = 0, block.count = uint32_t(count), block.pc = g.site;
  block.waiting.clear();
  issue(Pipe::V);
  g.judged = others_in_flight() || has_option(kStrict);
  g.bulk_sources = order.reg = 0;
  begin_segment();
  while (block.next < block.count) spawn(thread_loop, block.waiting);
  release(block.waiting, block.count, true);
  order.block_end = g.actor;
  g.judged = true;
  begin_segment();
}

inline void run_cores(void (*program)()) {
  current = &host_fiber;
  idle = fibers;
  waiting_cores.clear();
  block.bound = 0;
  g.grid_first = g.actor + 1, g.part_first = g.part_cores = 0;
  for (uint32_t core = 0; core < g.request->cores; ++core) {
    begin_core(core);
    spawn(program, waiting_cores);
  }
  release(waiting_cores, g.request->cores, false);
  settle_collision();
}

}  // namespace sp
