// Handles on global memory and UB. Auto-sync sees scalar accesses through them, but for a store by
// GlobalTensor::SetValue.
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
  SP_API T GetValue(uint64_t at) const { return sp_tensor_access(data_, false), data_[at]; }
  SP_API void SetValue(uint64_t at, T value) const { data_[at] = value; }
  SP_API T& operator()(uint64_t at) const { return sp_tensor_access(data_, true), data_[at]; }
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

  template <class Expression, class = decltype(&Expression::sp_assign)>
  SP_API LocalTensor& operator=(const Expression& value) { return value.sp_assign(*this), *this; }

  SP_API T* sp_data() const { return data_; }
  // An integer on the device, so kernels add bytes to it before they cast it.
  SP_API uint64_t GetPhyAddr(uint32_t offset = 0) const { return uint64_t(data_ + offset); }
  SP_API uint32_t GetSize() const { return bytes_ / sizeof(T); }
  SP_API uint32_t GetLength() const { return bytes_; }
  SP_API void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }
  template <class U> SP_API void SetAddrWithOffset(const LocalTensor<U>& from, uint32_t offset) {
    *this = from[offset].template ReinterpretCast<T>();
  }
  SP_API void SetSize(uint32_t count) { bytes_ = count * sizeof(T); }
  SP_API T GetValue(uint32_t at) const { return sp_tensor_access(data_, false), data_[at]; }
  template <class U> SP_API void SetValue(uint32_t at, U value) const { (*this)(at) = T(value); }
  SP_API T& operator()(uint32_t at) const { return sp_tensor_access(data_, true), data_[at]; }
  SP_API LocalTensor operator[](uint32_t offset) const {
    return {data_ + offset, uint32_t(bytes_ - offset * sizeof(T))};
  }
  template <class U> SP_API LocalTensor<U> ReinterpretCast() const { return {data_, bytes_}; }

 private:
  T* data_ = nullptr;
  uint32_t bytes_ = 0;
};

}  // namespace AscendC
