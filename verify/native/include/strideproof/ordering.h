// Flags, barriers, locks and cache flushes: what orders a core's pipes, and the cores.
#pragma once
#include "keywords.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace sp {

// A vector core passes over what is meant for the cube core's pipes.
constexpr bool is_cube_pipe(pipe_t pipe) { return pipe == PIPE_M || pipe == PIPE_MTE1 || pipe == PIPE_FIX; }
constexpr Pipe pipe_named(pipe_t pipe) {
  return pipe == PIPE_S ? Pipe::S : pipe == PIPE_V ? Pipe::V : pipe == PIPE_MTE2 ? Pipe::MTE2 :
         pipe == PIPE_MTE3 ? Pipe::MTE3 : Pipe::all;
}
constexpr bool is_flag(pipe_t from, pipe_t to) { return pipe_named(from) != Pipe::all && pipe_named(to) != Pipe::all; }

// A HardEvent's number holds its two pipes.
constexpr int event_number(pipe_t from, pipe_t to) { return from * 8 + to; }

struct Locks {
  static constexpr uint32_t kCount = 28;
  Clock clocks[kCount];
  uint32_t held, allocated;
};

SP_UNCHECKED void turn_lock(pipe_t pipe, uint32_t id, bool locks) {
  Locks& all = per_core<Locks>();
  if (id >= Locks::kCount) return sp_violate(Kind::sync, "a lock's id is %u, and not from 0 to 27", id);
  if (is_cube_pipe(pipe)) return;
  if (bool(all.held >> id & 1) == locks)
    sp_violate(Kind::sync, locks ? "Lock(%u) waits for ever, since nothing unlocks it" : "Unlock(%u) has no Lock", id);
  all.held = (all.held & ~(1u << id)) | uint32_t(locks) << id;
  if (locks) sp_acquire(pipe_bit(pipe_named(pipe)), &all.clocks[id]);
  else sp_release(pipe_bit(pipe_named(pipe)), &all.clocks[id]);
}

// The lowest id that `used` does not hold.
template <class Bits>
SP_UNCHECKED int free_id(Bits& used, int count, bool holds, const char* call) {
  const int id = __builtin_ctzll(~uint64_t(used));
  if (id >= count) return sp_violate(Kind::sync, "%s finds all %d ids taken", call, count), 0;
  used |= Bits(holds) << id;
  return id;
}

struct CrossCoreFlags {
  uint8_t raised[16];
};

}  // namespace sp

SP_API void pipe_barrier(pipe_t pipe) {
  if (!sp::is_cube_pipe(pipe)) sp_at(), sp_pipe_barrier(sp::pipe_named(pipe));
}
SP_API void set_flag(pipe_t from, pipe_t to, int id) {
  if (sp::is_flag(from, to)) sp_at(), sp_set_flag(sp::pipe_named(from), sp::pipe_named(to), id);
}
SP_API void wait_flag(pipe_t from, pipe_t to, int id) {
  if (sp::is_flag(from, to)) sp_at(), sp_wait_flag(sp::pipe_named(from), sp::pipe_named(to), id);
}

enum class cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// The second argument is 0 for the line at the address, and 1 for the whole cache.
template <class Extent, class... A>
SP_API void dcci(const volatile void* at, Extent extent, A...) {
  if (at || int(extent)) sp_flush_cache(int(extent) ? nullptr : const_cast<const void*>(at));
}
template <class... A> SP_API void __builtin_cce_dcci(A... arguments) { dcci(arguments...); }
SP_API void asc_dcci_entire_out() { sp_flush_cache(nullptr); }
SP_API void asc_dcci_entire_all() { sp_flush_cache(nullptr); }
SP_API void asc_dcci_single(const volatile void* at) { dcci(at, 0); }

namespace AscendC {

#define SP_BOTH_WAYS(A, B) \
  A##_##B = sp::event_number(PIPE_##A, PIPE_##B), B##_##A = sp::event_number(PIPE_##B, PIPE_##A)
enum class HardEvent : uint8_t {
  SP_BOTH_WAYS(S, V), SP_BOTH_WAYS(S, MTE2), SP_BOTH_WAYS(S, MTE3), SP_BOTH_WAYS(V, MTE2), SP_BOTH_WAYS(V, MTE3),
  SP_BOTH_WAYS(MTE2, MTE3), V_V = sp::event_number(PIPE_V, PIPE_V),
  SP_BOTH_WAYS(M, S), SP_BOTH_WAYS(M, V), SP_BOTH_WAYS(M, MTE1), SP_BOTH_WAYS(M, MTE2), SP_BOTH_WAYS(M, FIX),
  SP_BOTH_WAYS(MTE1, V), SP_BOTH_WAYS(MTE1, MTE2), SP_BOTH_WAYS(MTE1, MTE3), SP_BOTH_WAYS(MTE1, FIX),
  SP_BOTH_WAYS(FIX, S), SP_BOTH_WAYS(FIX, MTE2), SP_BOTH_WAYS(FIX, MTE3), MAX = 64,
};
#undef SP_BOTH_WAYS
enum class MemDsbT { ALL, DDR, UB, SEQ };
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
using TEventID = int8_t;
using MutexID = uint8_t;

template <HardEvent Event> SP_API void SetFlag(int32_t id) {
  set_flag(pipe_t(int(Event) / 8), pipe_t(int(Event) % 8), id);
}
template <HardEvent Event> SP_API void WaitFlag(int32_t id) {
  wait_flag(pipe_t(int(Event) / 8), pipe_t(int(Event) % 8), id);
}
template <pipe_t Pipe> SP_API void PipeBarrier() { pipe_barrier(Pipe); }

template <pipe_t From, pipe_t To>
struct TQueSync {
  SP_API void SetFlag(TEventID id) { set_flag(From, To, id); }
  SP_API void WaitFlag(TEventID id) { wait_flag(From, To, id); }
};

struct Mutex {
  template <pipe_t Pipe> SP_API static void Lock(MutexID id) { sp_at(), sp::turn_lock(Pipe, id, true); }
  template <pipe_t Pipe> SP_API static void Unlock(MutexID id) { sp_at(), sp::turn_lock(Pipe, id, false); }
};
SP_API MutexID AllocMutexID() {
  return sp_at(), sp::free_id(sp::per_core<sp::Locks>().allocated, sp::Locks::kCount, true, "AllocMutexID");
}
SP_API void ReleaseMutexID(MutexID id) { sp::per_core<sp::Locks>().allocated &= ~(1u << id % 32); }

template <MemDsbT> SP_API void DataSyncBarrier() {}
template <class T, CacheLine Extent, DcciDst = DcciDst::CACHELINE_ALL, template <class> class Tensor>
SP_API void DataCacheCleanAndInvalid(const Tensor<T>& tensor) { dcci(tensor.sp_data(), Extent); }

// A configuration may name fewer pipes than all. Joining all of them only hides findings.
struct SyncAllConfig {
  pipe_t triggerPipe = PIPE_ALL, waitPipe = PIPE_ALL;
};
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG{};
template <bool OnlyVectorCores = true, const SyncAllConfig& = DEFAULT_SYNC_ALL_CONFIG>
SP_API void SyncAll() { sp_at(), sp_core_barrier(); }

// The software form, whose tensors are its scratch space.
template <bool OnlyVectorCores = true, class Global, class Local>
SP_API void SyncAll(const Global&, const Local&, int32_t cores = 0) { sp_at(), sp_core_barrier(cores); }

// Mode 0 joins all vector cores. The others involve a cube core, or the two vector cores beside one.
template <uint8_t Mode, pipe_t>
SP_API void CrossCoreSetFlag(uint16_t id) {
  if (Mode) SP_DECLINE("a CrossCoreSetFlag of a mode other than 0");
  ++sp::per_core<sp::CrossCoreFlags>().raised[id % 16];
}
template <uint8_t Mode = 0, pipe_t = PIPE_S>
SP_API void CrossCoreWaitFlag(uint16_t id) {
  uint8_t& raised = sp::per_core<sp::CrossCoreFlags>().raised[id % 16];
  if (!raised) SP_DECLINE("a CrossCoreWaitFlag for a flag that its own core has not set");
  --raised;
  sp_at(), sp_core_barrier();
}
SP_UNSUPPORTED(IBSet) SP_UNSUPPORTED(IBWait)

}  // namespace AscendC
