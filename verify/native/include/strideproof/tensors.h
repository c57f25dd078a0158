// Handles on global memory and UB, and the pipe, buffers and queues that hand UB out.
#pragma once
#include "scalar.h"

namespace AscendC {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, MAX };
using QuePosition = TPosition;
enum class Hardware { GM, UB, L1, L0A, L0B, L0C };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;
  SP_API void SetGlobalBuffer(T* data, uint64_t count = 0) { data_ = data, count_ = count; }
  SP_API T* sp_data() const { return data_; }
  SP_API T* GetPhyAddr(uint64_t offset = 0) const { return data_ + offset; }
  SP_API uint64_t GetSize() const { return count_; }
  SP_API T GetValue(uint64_t at) const { return data_[at]; }
  SP_API void SetValue(uint64_t at, T value) const { data_[at] = value; }
  SP_API T& operator()(uint64_t at) const { return data_[at]; }
  template <CacheRwMode = CacheRwMode::RW> SP_API void SetL2CacheHint(CacheMode) {}

  SP_API GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor shifted;
    shifted.SetGlobalBuffer(data_ + offset, count_ > offset ? count_ - offset : 0);
    return shifted;
  }

  template <class U>
  SP_API GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> cast;
    cast.SetGlobalBuffer((U*)data_, count_ * sizeof(T) / sizeof(U));
    return cast;
  }

 private:
  T* data_ = nullptr;
  uint64_t count_ = 0;
};

// Offsets into UB have 32 bits.
template <class T>
class LocalTensor {
 public:
  using PrimType = T;
  LocalTensor() = default;
  SP_API LocalTensor(void* data, uint32_t bytes) : data_(static_cast<T*>(data)), bytes_(bytes) {}
  SP_API LocalTensor(TPosition, uint32_t address, uint32_t count)
      : LocalTensor(static_cast<sp::Bytes*>(sp_ub_whole()) + address, count * sizeof(T)) {}

  SP_API T* sp_data() const { return data_; }
  // An integer on the device, so kernels add bytes to it before they cast it.
  SP_API uint64_t GetPhyAddr(uint32_t offset = 0) const { return uint64_t(data_ + offset); }
  SP_API uint32_t GetSize() const { return bytes_ / sizeof(T); }
  SP_API void SetSize(uint32_t count) { bytes_ = count * sizeof(T); }
  SP_API T GetValue(uint32_t at) const { return data_[at]; }
  template <class U> SP_API void SetValue(uint32_t at, U value) const { data_[at] = T(value); }
  SP_API T& operator()(uint32_t at) const { return data_[at]; }
  SP_API LocalTensor operator[](uint32_t offset) const { return {data_ + offset, uint32_t(bytes_ - offset * sizeof(T))}; }
  template <class U> SP_API LocalTensor<U> ReinterpretCast() const { return {data_, bytes_}; }

 private:
  T* data_ = nullptr;
  uint32_t bytes_ = 0;
};

template <Hardware = Hardware::UB>
struct LocalMemAllocator {
  LocalMemAllocator() { sp_ub_reset(); }
  template <class T>
  SP_API LocalTensor<T> Alloc(uint32_t count) { return {(sp_at(), sp_ub_allocate(count * sizeof(T))), uint32_t(count * sizeof(T))}; }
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
  friend class TPipe;
  sp::Bytes* data_ = nullptr;
  uint32_t bytes_ = 0;
};

}  // namespace AscendC

namespace sp {

// Nothing runs beside a core's scalar code, so a wait that is not over at once never will be.
struct Queue {
  static constexpr uint32_t kMaxBuffers = 64;
  Bytes* buffers[kMaxBuffers];
  uint8_t order[kMaxBuffers];
  uint64_t taken = 0;
  uint32_t count = 0, bytes = 0, next = 0, head = 0, length = 0;

  SP_UNCHECKED void open(uint32_t number, uint64_t size) {
    if (number > kMaxBuffers) sp_fail(Kind::crash, "a queue has at most %u buffers", kMaxBuffers);
    for (uint32_t i = 0; i < number; ++i) buffers[i] = static_cast<Bytes*>(sp_ub_allocate(size));
    count = number, bytes = (size + 31) / 32 * 32;
    taken = next = head = length = 0;
  }

  SP_UNCHECKED Bytes* take() {
    for (uint32_t tried = 0; tried < count; ++tried) {
      const uint32_t i = next++ % count;
      if (taken >> i & 1) continue;
      taken |= uint64_t(1) << i;
      return buffers[i];
    }
    sp_fail(Kind::hang, "AllocTensor waits, but none of the queue's %u buffers is free", count);
  }

  SP_UNCHECKED uint32_t number_of(const void* data) const {
    for (uint32_t i = 0; i < count; ++i)
      if (size_t(static_cast<const Bytes*>(data) - buffers[i]) <= bytes) return i;
    sp_fail(Kind::crash, "the tensor does not come from this queue");
  }

  SP_UNCHECKED void push(const void* data) {
    if (length == kMaxBuffers) sp_fail(Kind::hang, "EnQue waits, but the queue stays full");
    order[(head + length++) % kMaxBuffers] = number_of(data);
  }

  SP_UNCHECKED Bytes* pop() {
    if (!length) sp_fail(Kind::hang, "DeQue waits, but nothing was enqueued");
    --length;
    return buffers[order[head++ % kMaxBuffers]];
  }

  SP_UNCHECKED void release(const void* data) { taken &= ~(uint64_t(1) << number_of(data)); }
};

}  // namespace sp

namespace AscendC {

template <TPosition From, TPosition To, int32_t Depth, auto Mask = 0>
class TQueBind {
 public:
  template <class T> SP_API LocalTensor<T> AllocTensor() { return {(sp_at(), queue_.take()), queue_.bytes}; }
  template <class T> SP_API void AllocTensor(LocalTensor<T>& tensor) { tensor = AllocTensor<T>(); }
  template <class T> SP_API bool EnQue(const LocalTensor<T>& tensor) { return sp_at(), queue_.push(tensor.sp_data()), true; }
  template <TPosition, TPosition, class T> SP_API bool EnQue(const LocalTensor<T>& tensor) { return EnQue(tensor); }
  template <class T> SP_API LocalTensor<T> DeQue() { return {(sp_at(), queue_.pop()), queue_.bytes}; }
  template <TPosition, TPosition, class T> SP_API LocalTensor<T> DeQue() { return DeQue<T>(); }
  template <class T> SP_API void FreeTensor(const LocalTensor<T>& tensor) { sp_at(), queue_.release(tensor.sp_data()); }
  bool HasTensorInQue() const { return queue_.length; }
  int32_t GetTensorCountInQue() const { return queue_.length; }
  bool VacantInQue() const { return queue_.length < Depth; }
  bool HasIdleBuffer() const { return uint32_t(__builtin_popcountll(queue_.taken)) < queue_.count; }
  void FreeAllEvent() {}

 private:
  friend class TPipe;
  sp::Queue queue_;
};

template <TPosition Position, int32_t Depth, auto Mask = 0>
class TQue : public TQueBind<Position, Position, Depth, Mask> {};

class TPipe {
 public:
  TPipe() { Init(); }
  void Init() { sp::per_core<TPipe*>() = this, sp_ub_reset(); }
  void Reset() { sp_ub_reset(); }
  void Destroy() { sp_ub_reset(); }

  template <TPosition From, TPosition To, int32_t Depth, auto Mask>
  SP_API bool InitBuffer(TQueBind<From, To, Depth, Mask>& queue, uint8_t number, uint32_t bytes) {
    sp_at();
    queue.queue_.open(number, bytes);
    return true;
  }

  template <TPosition Position>
  SP_API bool InitBuffer(TBuf<Position>& buffer, uint32_t bytes) {
    sp_at();
    buffer.data_ = static_cast<sp::Bytes*>(sp_ub_allocate(bytes));
    buffer.bytes_ = (bytes + 31) / 32 * 32;
    return true;
  }

  TEventID FetchEventID(HardEvent) { return 0; }
  template <HardEvent> TEventID FetchEventID() { return 0; }
  template <HardEvent> TEventID AllocEventID() { return 0; }
  template <HardEvent> void ReleaseEventID(TEventID) {}
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return sp::per_core<AscendC::TPipe*>(); }
namespace AscendC { using ::GetTPipePtr; }
