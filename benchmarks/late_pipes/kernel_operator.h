// A second opinion for sync_mutants.py, which shares no code with the checks and has no clocks.
//
// It implements just the calls of the SIMD starters. A call only queues its work on a pipe. Then the
// pipes really run side by side, at random speeds, and the output is compared with the right one.
#pragma once
#include <stdint.h>
#include <string.h>

#include <deque>
#include <functional>
#include <random>
#include <utility>
#include <vector>

#define __global__
#define __aicore__
#define __simd_vf__
#define __gm__
#define __ubuf__
#define GM_ADDR uint8_t*
#define GET_TILING_DATA_WITH_STRUCT(TYPE, NAME, TILING) TYPE NAME = *(TYPE*)(TILING)

enum pipe_t { PIPE_V, PIPE_MTE2, PIPE_MTE3 };

namespace device {

struct Wrong {
  const char* why;
};

// Steps start in order, each once `ready`. Work ends at any time after that. A signal ends only
// after all that its pipe started before it, and holds nothing up.
struct Step {
  std::function<bool()> ready;
  std::function<void()> effect;
  bool signal = false;
};

struct Core {
  std::deque<Step> waiting[3], started[3];
  bool flags[3][3][8] = {};
  std::deque<int> counters;
  std::vector<uint8_t> ub = std::vector<uint8_t>(32 << 10, 0x5A);
  size_t used = 0;
};
inline Core* core;

inline void work(pipe_t pipe, std::function<void()> effect) { core->waiting[pipe].push_back({{}, effect}); }
inline void signal(pipe_t pipe, std::function<void()> effect) { core->waiting[pipe].push_back({{}, effect, true}); }
inline void hold(pipe_t pipe, std::function<bool()> ready) { core->waiting[pipe].push_back({ready, {}}); }

template <class T>
T* in_ub(T* at) {
  if (size_t((uint8_t*)at - core->ub.data()) >= core->used) throw Wrong{"an address outside UB"};
  return at;
}

inline bool start(int pipe) {
  auto& waiting = core->waiting[pipe];
  if (waiting.empty() || (waiting.front().ready && !waiting.front().ready())) return false;
  if (waiting.front().effect) core->started[pipe].push_back(waiting.front());
  waiting.pop_front();
  return true;
}

inline bool finish(int pipe, size_t choice) {
  auto& started = core->started[pipe];
  if (started.empty()) return false;
  choice %= started.size();
  if (started[choice].signal || (ASCEND950 && pipe == PIPE_V)) choice = 0;
  const Step step = started[choice];
  started.erase(started.begin() + choice);
  step.effect();
  return true;
}

// Each run draws how eagerly each pipe starts and finishes, so that some fall far behind.
inline void run(unsigned seed) {
  std::minstd_rand random(seed);
  random.discard(4);
  unsigned eagerness[6];
  for (unsigned& one : eagerness) one = 1 << random() % 4 * 3;
  for (bool stuck[6] = {};;) {
    unsigned total = 0;
    for (int i = 0; i < 6; ++i) total += stuck[i] ? 0 : eagerness[i];
    if (!total) break;
    int move = -1;
    for (int draw = random() % total; draw >= 0;) ++move, draw -= stuck[move] ? 0 : eagerness[move];
    if (move < 3 ? start(move) : finish(move - 3, random())) memset(stuck, 0, sizeof stuck);
    else stuck[move] = true;
  }
  for (auto& waiting : core->waiting)
    if (!waiting.empty()) throw Wrong{"a deadlock"};
  if (memchr(core->flags, true, sizeof core->flags)) throw Wrong{"a flag left set"};
}

}  // namespace device

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC };
enum class CMPMODE { LT };
enum class HardEvent { V_MTE2 = 1, V_MTE3, MTE2_V, MTE2_MTE3 = 5, MTE3_V, MTE3_MTE2 };  // 3 * from + to

inline int64_t GetBlockIdx() { return 0; }
inline int64_t GetBlockNum() { return 1; }

template <HardEvent Event>
void SetFlag(int id) {
  bool* flag = &device::core->flags[int(Event) / 3][int(Event) % 3][id];
  device::signal(pipe_t(int(Event) / 3), [=] { *flag = true; });
}

template <HardEvent Event>
void WaitFlag(int id) {
  bool* flag = &device::core->flags[int(Event) / 3][int(Event) % 3][id];
  device::hold(pipe_t(int(Event) % 3), [=] { return std::exchange(*flag, false); });
}

template <pipe_t Pipe> void PipeBarrier() { device::hold(Pipe, [] { return device::core->started[Pipe].empty(); }); }

template <class T>
struct Tensor {
  T* data = nullptr;
  void SetGlobalBuffer(T* at) { data = at; }
  T* GetPhyAddr() const { return device::in_ub(data); }
  Tensor operator[](int64_t offset) const { return {data + offset}; }
  template <class U> Tensor<U> ReinterpretCast() const { return {(U*)data}; }
};
template <class T> using LocalTensor = Tensor<T>;
template <class T> using GlobalTensor = Tensor<T>;

template <TPosition>
struct TBuf {
  uint8_t* data;
  template <class T> Tensor<T> Get() { return {(T*)data}; }
};

// Each call takes its turn at its buffer's lock, on the pipe at its end of the queue. What the
// vendor's debug build asserts about a buffer's state counts as wrong too.
template <TPosition Position, int Depth>
struct TQue {
  static constexpr pipe_t kIn = Position == TPosition::VECIN ? PIPE_MTE2 : PIPE_V;
  static constexpr pipe_t kOut = Position == TPosition::VECIN ? PIPE_V : PIPE_MTE3;
  enum State { kFree, kTaken, kQueued };
  struct Slot {
    uint8_t* data;
    int* served;
    int tickets = 0;
    State state = kFree;
  };
  std::vector<Slot> slots;
  std::deque<Slot*> queued;
  size_t next = 0;

  uint8_t* pass(Slot& slot, pipe_t pipe, State state) {
    device::hold(pipe, [served = slot.served, ticket = slot.tickets++] { return *served == ticket; });
    device::signal(pipe, [served = slot.served] { ++*served; });
    return slot.state = state, slot.data;
  }
  Slot& slot_of(void* data) {
    for (Slot& slot : slots)
      if (slot.data == data && slot.state != kFree) return slot;
    throw device::Wrong{"a tensor that is free or foreign"};
  }
  template <class T> Tensor<T> AllocTensor() {
    for (size_t tried = 0; tried < slots.size(); ++tried)
      if (Slot& slot = slots[next++ % slots.size()]; slot.state == kFree) return {(T*)pass(slot, kIn, kTaken)};
    throw device::Wrong{"an endless AllocTensor"};
  }
  template <class T> void EnQue(Tensor<T> tensor) {
    Slot& slot = slot_of(tensor.data);
    if (queued.size() == Depth || slot.state == kQueued) throw device::Wrong{"an overfull queue"};
    queued.push_back(&slot), pass(slot, kIn, kQueued);
  }
  template <class T> Tensor<T> DeQue() {
    if (queued.empty()) throw device::Wrong{"an empty queue"};
    Slot& slot = *queued.front();
    return queued.pop_front(), Tensor<T>{(T*)pass(slot, kOut, kTaken)};
  }
  template <class T> void FreeTensor(Tensor<T> tensor) { pass(slot_of(tensor.data), kOut, kFree); }
};

struct TPipe {
  uint8_t* take(size_t bytes) {
    return &device::core->ub[std::exchange(device::core->used, device::core->used + bytes)];
  }
  template <TPosition P> void InitBuffer(TBuf<P>& buffer, size_t bytes) { buffer.data = take(bytes); }
  template <class Queue> void InitBuffer(Queue& queue, int count, size_t bytes) {
    while (count--) queue.slots.push_back({take(bytes), &device::core->counters.emplace_back()});
  }
};

struct DataCopyExtParams {
  uint32_t count, bytes, unused[3];
};
struct NoPadding {};

template <class T> void DataCopyPad(Tensor<T> to, Tensor<T> from, DataCopyExtParams size, NoPadding) {
  device::work(PIPE_MTE2, [=] { memcpy(to.GetPhyAddr(), from.data, size.bytes); });
}
template <class T> void DataCopyPad(Tensor<T> to, Tensor<T> from, DataCopyExtParams size) {
  device::work(PIPE_MTE3, [=] { memcpy(to.data, from.GetPhyAddr(), size.bytes); });
}

template <class T, class Lane>
void lanes(Tensor<T> to, uint32_t count, Lane lane) {
  device::work(PIPE_V, [=] { for (uint32_t i = 0; i < count; ++i) to.GetPhyAddr()[i] = lane(i); });
}
using Ints = Tensor<int32_t>;
inline void ShiftRight(Ints to, Ints a, int by, uint32_t n) {
  lanes(to, n, [=](int i) { return a.GetPhyAddr()[i] >> by; });
}
inline void Muls(Ints to, Ints a, int b, uint32_t n) { lanes(to, n, [=](int i) { return a.GetPhyAddr()[i] * b; }); }
inline void Add(Ints to, Ints a, Ints b, uint32_t n) {
  lanes(to, n, [=](int i) { return a.GetPhyAddr()[i] + b.GetPhyAddr()[i]; });
}
inline void Gather(Tensor<uint32_t> to, Tensor<uint32_t> from, Tensor<uint32_t> offsets, int, uint32_t n) {
  lanes(to, n, [=](int i) { return *device::in_ub(from.GetPhyAddr() + offsets.GetPhyAddr()[i] / 4); });
}

namespace Reg {
template <class T> struct RegTensor { T lane[64]; };
using MaskReg = uint64_t;
#define EACH_LANE(MASK) for (int i = 0; i < 64; ++i) if ((MASK) >> i & 1)
template <class> MaskReg UpdateMask(uint32_t& count) {
  return count < 64 ? (1ul << std::exchange(count, 0)) - 1 : (count -= 64, ~0ul);
}
template <class R, class T> void LoadAlign(R& to, T* from) { memcpy(to.lane, from, 256); }
template <class R, class T> void StoreAlign(T* to, R& from, MaskReg on) { EACH_LANE(on) to[i] = from.lane[i]; }
template <class T, CMPMODE, class R> void Compares(MaskReg& to, R& a, T b, MaskReg on) {
  to = 0;
  EACH_LANE(on) to |= MaskReg(a.lane[i] < b) << i;
}
template <class R> void Adds(R& to, R& a, int b, MaskReg on) { EACH_LANE(on) to.lane[i] = a.lane[i] + b; }
template <class R> void Select(R& to, R& a, R& b, MaskReg on) {
  EACH_LANE(~0ul) to.lane[i] = (on >> i & 1 ? a : b).lane[i];
}
template <class R, class T> void Gather(R& to, T* from, R& at, MaskReg on) {
  EACH_LANE(on) to.lane[i] = *device::in_ub(from + at.lane[i]);
}
}  // namespace Reg

}  // namespace AscendC

template <auto Function, class... A>
void asc_vf_call(A... arguments) { device::work(PIPE_V, [=] { Function(arguments...); }); }

inline uint64_t mutant;
#define TILING_KEY_VAR mutant
void mutants(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling);

// What goes wrong with a mutant under any of `runs` timings, or null.
extern "C" const char* misbehaviour(uint64_t number, unsigned runs, GM_ADDR x, GM_ADDR index, GM_ADDR tiling,
                                    const uint8_t* right, size_t bytes) {
  mutant = number;
  for (unsigned seed = 1; seed <= runs; ++seed) {
    device::Core core;
    device::core = &core;
    std::vector<uint8_t> y(bytes);
    try {
      mutants(x, index, y.data(), tiling);
      device::run(seed);
    } catch (device::Wrong wrong) {
      return wrong.why;
    }
    if (memcmp(y.data(), right, bytes)) return "a wrong output";
  }
  return nullptr;
}
