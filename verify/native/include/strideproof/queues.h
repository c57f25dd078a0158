// The pipe, pools, buffers and queues that hand UB out. The runtime keeps the queues' rules.
#pragma once
#include "tensors.h"

namespace sp {

using AscendC::TPosition;

// The pipes that work at one end of a queue. Where the documentation names none, it is all of them.
constexpr PipeSet pipes_at(TPosition end, TPosition other) {
  if (end == other) return pipe_bit(Pipe::V) | pipe_bit(Pipe::MTE2) | pipe_bit(Pipe::MTE3);
  if (end == TPosition::GM) return pipe_bit(other == TPosition::VECOUT ? Pipe::MTE3 : Pipe::MTE2);
  if (end == TPosition::VECCALC || other == TPosition::GM) return pipe_bit(Pipe::V);
  return pipe_bit(end == TPosition::VECIN ? Pipe::MTE2 : Pipe::MTE3);
}

constexpr bool is_in_ub(TPosition position) {
  return position == TPosition::GM || (position >= TPosition::VECIN && position <= TPosition::VECCALC);
}

template <class Allocator>
SP_UNCHECKED void open_queue(Queue& queue, uint32_t count, uint32_t bytes, Allocator& from) {
  if (count > Queue::kMaxBuffers) sp_fail(Kind::crash, "a queue has at most %u buffers", Queue::kMaxBuffers);
  for (uint32_t i = 0; i < count; ++i) queue.buffers[i] = {from.sp_allocate(bytes)};
  queue.count = count, queue.bytes = whole_blocks(bytes);
  queue.next = queue.head = queue.length = 0;
}

template <class Allocator> class BufferSource;

struct EventIds {
  uint8_t held[int(AscendC::HardEvent::MAX)];
};

}  // namespace sp

namespace AscendC {

template <Hardware = Hardware::UB>
struct LocalMemAllocator {
  LocalMemAllocator() { sp_ub_reset(); }
  template <class T>
  SP_API LocalTensor<T> Alloc(uint32_t count) {
    return {(sp_at(), sp_ub_allocate(count * sizeof(T))), uint32_t(count * sizeof(T))};
  }
  template <class T, uint32_t Count> SP_API LocalTensor<T> Alloc() { return Alloc<T>(Count); }
  template <TPosition, class T> SP_API LocalTensor<T> Alloc(uint32_t count) { return Alloc<T>(count); }
  template <TPosition, class T, uint32_t Count> SP_API LocalTensor<T> Alloc() { return Alloc<T>(Count); }
};

template <TPosition = TPosition::LCM>
class TBuf {
 public:
  template <class T> SP_API LocalTensor<T> Get() const { return {data_, bytes_}; }
  template <class T> SP_API LocalTensor<T> Get(uint32_t count) const { return GetWithOffset<T>(count, 0); }
  template <class T> SP_API LocalTensor<T> AllocTensor() const { return Get<T>(); }
  template <class T> SP_API void FreeTensor(const LocalTensor<T>&) const {}
  template <class T>
  SP_API LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset_bytes) const {
    return {data_ + offset_bytes, uint32_t(count * sizeof(T))};
  }

 private:
  template <class> friend class sp::BufferSource;
  sp::Bytes* data_ = nullptr;
  uint32_t bytes_ = 0;
};

// The hints that a queue may be given change nothing here.
struct TQueConfig {
  bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
  uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition From, TPosition To, int32_t Depth, auto Mask = 0>
class TQueBind {
 public:
  SP_API TQueBind() {}
  template <class T>
  SP_API LocalTensor<T> AllocTensor() { return {(sp_at(), sp_queue_allocate(&queue_, kProducers)), queue_.bytes}; }
  template <class T> SP_API void AllocTensor(LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }

  template <TPosition Source, TPosition Target, class T>
  SP_API bool EnQue(const LocalTensor<T>& tensor) {
    return sp_at(), sp_queue_push(&queue_, tensor.sp_data(), Depth, sp::pipes_at(Source, Target)), true;
  }
  template <class T> SP_API bool EnQue(const LocalTensor<T>& tensor) { return EnQue<From, To>(tensor); }

  template <TPosition Source, TPosition Target, class T>
  SP_API LocalTensor<T> DeQue() {
    return {(sp_at(), sp_queue_pop(&queue_, nullptr, sp::pipes_at(Target, Source))), queue_.bytes};
  }
  template <class T> SP_API LocalTensor<T> DeQue() { return DeQue<From, To, T>(); }
  template <class T> SP_API void DeQue(LocalTensor<T>& tensor) {
    sp_at(), sp_queue_pop(&queue_, tensor.sp_data(), kConsumers);
  }

  template <class T>
  SP_API void FreeTensor(const LocalTensor<T>& tensor) { sp_at(), sp_queue_free(&queue_, tensor.sp_data(), kFreers); }
  bool HasTensorInQue() const { return queue_.length; }
  int32_t GetTensorCountInQue() const { return queue_.length; }
  bool VacantInQue() const { return queue_.length < Depth; }
  bool HasIdleBuffer() const {
    for (uint32_t i = 0; i < queue_.count; ++i)
      if (queue_.buffers[i].state == sp::QueueBuffer::free) return true;
    return false;
  }
  void FreeAllEvent() {
    for (uint32_t i = 0; i < queue_.count; ++i) sp_acquire(kProducers, &queue_.buffers[i].backward);
  }

 private:
  template <class> friend class sp::BufferSource;
  static constexpr sp::PipeSet kProducers = sp::pipes_at(From, To), kConsumers = sp::pipes_at(To, From);
  // A queue with a configuration may have a second consumer, for which its buffers wait too.
  static constexpr sp::PipeSet kFreers = std::is_pointer_v<decltype(Mask)> ? sp::pipes_at(To, To) : kConsumers;
  sp::Queue queue_;
};

template <TPosition Position, int32_t Depth, auto Mask = 0>
class TQue : public TQueBind<Position == TPosition::VECIN ? TPosition::GM : Position,
                             Position == TPosition::VECOUT ? TPosition::GM : Position, Depth, Mask> {};

}  // namespace AscendC

namespace sp {

// What a pipe and a pool have in common. `Allocator` has `sp_allocate(bytes)`.
template <class Allocator>
class BufferSource {
 public:
  template <TPosition From, TPosition To, int32_t Depth, auto Mask>
  SP_API bool InitBuffer(AscendC::TQueBind<From, To, Depth, Mask>& queue, uint8_t count, uint32_t bytes) {
    if (!is_in_ub(From) || !is_in_ub(To)) SP_DECLINE("a queue of the cube core");
    return sp_at(), open_queue(queue.queue_, count, bytes, self()), true;
  }

  template <TPosition Position>
  SP_API bool InitBuffer(AscendC::TBuf<Position>& buffer, uint32_t bytes) {
    if (!is_in_ub(Position)) SP_DECLINE("a buffer of the cube core");
    sp_at();
    buffer.data_ = self().sp_allocate(bytes), buffer.bytes_ = whole_blocks(bytes);
    return true;
  }

  template <class Pool>
  SP_API bool InitBufPool(Pool& pool, uint32_t bytes) {
    return sp_at(), pool.sp_open(self().sp_allocate(bytes), whole_blocks(bytes)), true;
  }

  template <class Pool, class Shared>
  SP_API bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared) {
    return sp_at(), shared.sp_share(pool, whole_blocks(bytes)), true;
  }

 private:
  SP_API Allocator& self() { return static_cast<Allocator&>(*this); }
};

}  // namespace sp

namespace AscendC {

// Its buffers are adjacent parts of one UB buffer, so that pools that share memory really do.
template <TPosition Position, uint32_t Buffers = 4>
class TBufPool : public sp::BufferSource<TBufPool<Position, Buffers>> {
 public:
  SP_API void Reset() { PipeBarrier<PIPE_ALL>(), used_ = 0; }
  SP_API void sp_open(sp::Bytes* data, uint32_t bytes) { data_ = data, bytes_ = bytes, used_ = 0; }

  template <class Pool>
  SP_API void sp_share(Pool& pool, uint32_t bytes) const {
    if (bytes > bytes_) sp_fail(sp::Kind::out_of_bounds, "a pool of %u bytes shares one of %u", bytes, bytes_);
    pool.sp_open(data_, bytes);
  }

  SP_UNCHECKED sp::Bytes* sp_allocate(uint64_t bytes) {
    if (sp::whole_blocks(bytes) > bytes_ - used_)
      sp_fail(sp::Kind::out_of_bounds, "a buffer of %lu bytes does not fit in its pool, where %u of %u are taken",
              bytes, used_, bytes_);
    used_ += sp::whole_blocks(bytes);
    return data_ + used_ - sp::whole_blocks(bytes);
  }

 private:
  sp::Bytes* data_ = nullptr;
  uint32_t bytes_ = 0, used_ = 0;
};

class TPipe : public sp::BufferSource<TPipe> {
 public:
  SP_API TPipe() { Init(); }
  SP_API void Init() { sp::per_core<TPipe*>() = this, Reset(); }
  SP_API void Reset() { PipeBarrier<PIPE_ALL>(), sp_ub_reset(), sp::per_core<sp::EventIds>() = {}; }
  SP_API void Destroy() { Reset(); }
  SP_API sp::Bytes* sp_allocate(uint64_t bytes) { return static_cast<sp::Bytes*>(sp_ub_allocate(bytes)); }

  SP_API TEventID FetchEventID(HardEvent event) { return sp_at(), sp::free_id(held(event), 8, false, "FetchEventID"); }
  template <HardEvent Event> SP_API TEventID FetchEventID() { return FetchEventID(Event); }
  template <HardEvent Event> SP_API TEventID AllocEventID() {
    return sp_at(), sp::free_id(held(Event), 8, true, "AllocEventID");
  }
  template <HardEvent Event> SP_API void ReleaseEventID(TEventID id) { held(Event) &= ~(1u << (id & 7)); }

 private:
  SP_API static uint8_t& held(HardEvent event) { return sp::per_core<sp::EventIds>().held[int(event)]; }
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return sp::per_core<AscendC::TPipe*>(); }
namespace AscendC { using ::GetTPipePtr; }
