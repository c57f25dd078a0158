// Copies between global memory and UB, and fills of global memory. All finish at once.
#pragma once
#include "tensors.h"

namespace AscendC {

// DataCopy counts lengths and gaps in 32-byte blocks. DataCopyPad counts lengths in bytes, and
// gaps in bytes in global memory but in blocks in UB.
template <class Length, class Gap>
struct CopyParams {
  uint16_t blockCount = 1;
  Length blockLen = 0;
  union { Gap srcStride = 0; Gap srcGap; };
  union { Gap dstStride = 0; Gap dstGap; };
  CopyParams() {}
  CopyParams(uint16_t count, Length length, Gap from, Gap to, uint32_t = 0)
      : blockCount(count), blockLen(length), srcStride(from), dstStride(to) {}
  uint32_t rsv = 0;
};
using DataCopyParams = CopyParams<uint16_t, uint16_t>;
using DataCopyExtParams = CopyParams<uint32_t, int64_t>;

template <class T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};
  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};
using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;  // The value is a bit pattern.

enum class PaddingMode { Normal, Compact };

struct NdDmaConfig {
  static constexpr uint16_t unsetPad = 0xFFFF;
  bool isNearestValueMode = false;
  uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
  bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig{};

// Axis 0 is the innermost. Strides count elements.
template <uint8_t Rank>
struct NdDmaLoopInfo {
  uint64_t loopSrcStride[Rank] = {};
  uint32_t loopDstStride[Rank] = {}, loopSize[Rank] = {};
  uint8_t loopLpSize[Rank] = {}, loopRpSize[Rank] = {};
};

template <class T, uint8_t Rank>
struct NdDmaParams {
  NdDmaLoopInfo<Rank> loopInfo;
  T constantValue;
};
using MultiCopyConfig = NdDmaConfig;
template <uint8_t Rank> using MultiCopyLoopInfo = NdDmaLoopInfo<Rank>;
template <class T, uint8_t Rank> using MultiCopyParams = NdDmaParams<T, Rank>;

}  // namespace AscendC

namespace sp {

enum class AtomicMode : uint32_t { none, add, max, min };
struct TransferModes {
  AtomicMode atomic_mode;  // Of transfers from UB to global memory.
  uint32_t atomic_dtype;
};

// A null `value` leaves the elements undefined.
SP_UNCHECKED void fill(void* to, const void* value, size_t itemsize, uint64_t count) {
  Bytes values[256] = {}, undefined[256] = {};
  for (size_t i = 0; value && i < sizeof values; ++i) values[i] = static_cast<const Bytes*>(value)[i % itemsize];
  const uint64_t step = sizeof values / itemsize;
  for (uint64_t done = 0; done < count; done += step)
    sp_store(static_cast<Bytes*>(to) + done * itemsize, values, value ? nullptr : undefined,
             (count - done < step ? count - done : step) * itemsize);
}

enum AtomicDtype : uint32_t { kInt8, kInt16, kInt32, kHalf, kBfloat16, kFloat, kNoAtomics };
template <class T> constexpr AtomicDtype kAtomicDtype =
    std::is_same_v<T, int8_t> ? kInt8 : std::is_same_v<T, int16_t> ? kInt16 : std::is_same_v<T, int32_t> ? kInt32 :
    std::is_same_v<T, half> ? kHalf : std::is_same_v<T, bfloat16_t> ? kBfloat16 :
    std::is_same_v<T, float> ? kFloat : kNoAtomics;

template <class T>
SP_UNCHECKED void combine(void* to, const void* from, uint64_t bytes, AtomicMode mode) {
  for (uint64_t i = 0; i < bytes / sizeof(T); ++i) {
    T value, *at = static_cast<T*>(to) + i;
    sp_load(&value, nullptr, static_cast<const T*>(from) + i, sizeof(T), 0);
    sp_atomic(at, sizeof(T), false);
    update(at, [=](T old) {
      return mode == AtomicMode::add ? T(old + value) : mode == AtomicMode::max ? greater(old, value) : lesser(old, value);
    });
  }
}

SP_UNCHECKED void copy_out(void* to, const void* from, uint64_t bytes) {
  const TransferModes& core = per_core<TransferModes>();
  if (core.atomic_mode == AtomicMode::none) return sp_copy(to, from, bytes, 0);
  switch (core.atomic_dtype) {
    case kInt8: return combine<int8_t>(to, from, bytes, core.atomic_mode);
    case kInt16: return combine<int16_t>(to, from, bytes, core.atomic_mode);
    case kInt32: return combine<int32_t>(to, from, bytes, core.atomic_mode);
    case kHalf: return combine<half>(to, from, bytes, core.atomic_mode);
    case kBfloat16: return combine<bfloat16_t>(to, from, bytes, core.atomic_mode);
    case kFloat: return combine<float>(to, from, bytes, core.atomic_mode);
    default: sp_fail(Kind::declined, "atomic transfers of this dtype have no stand-in");
  }
}

// Pitches run from the start of one row to the start of the next.
struct Rows {
  uint64_t count, bytes;
  int64_t from_pitch, to_pitch;
};

// Device allocations are whole blocks, so a read may run on to the end of its last block.
SP_UNCHECKED void copy_rows(void* to, const void* from, Rows rows, bool outward, size_t slack) {
  for (uint64_t row = 0; row < rows.count; ++row) {
    void* target = static_cast<Bytes*>(to) + row * rows.to_pitch;
    const void* source = static_cast<const Bytes*>(from) + row * rows.from_pitch;
    outward ? copy_out(target, source, rows.bytes) : sp_copy(target, source, rows.bytes, slack);
  }
}

SP_API Rows block_rows(const AscendC::DataCopyParams& params) {
  const uint64_t bytes = params.blockLen * kBlockBytes;
  return {params.blockCount, bytes, int64_t(bytes + params.srcStride * kBlockBytes),
          int64_t(bytes + params.dstStride * kBlockBytes)};
}

// A count that is no whole number of blocks is rounded down.
SP_API Rows block_rows(uint64_t bytes) { return {1, bytes / kBlockBytes * kBlockBytes, 0, 0}; }

// Each row is padded as asked, and then to a whole block. That rest has the padding value only if
// some padding was asked for.
SP_UNCHECKED void copy_in_padded(void* to, const void* from, uint64_t count, uint64_t bytes, int64_t from_gap,
                                 int64_t to_gap, size_t itemsize, uint64_t left, uint64_t right,
                                 const void* value, bool compact) {
  const uint64_t padded = compact ? bytes : whole_blocks((left + right) * itemsize + bytes);
  Bytes* row = static_cast<Bytes*>(to);
  for (uint64_t i = 0; i < count; ++i, row += padded + (compact ? 0 : to_gap * kBlockBytes)) {
    const uint64_t before = compact ? 0 : left * itemsize;
    fill(row, value, itemsize, before / itemsize);
    sp_copy(row + before, static_cast<const Bytes*>(from) + i * (bytes + from_gap), bytes, 0);
    fill(row + before + bytes, left || right ? value : nullptr, itemsize, (padded - before - bytes) / itemsize);
  }
  if (compact) fill(row, left || right ? value : nullptr, itemsize, (whole_blocks(count * bytes) - count * bytes) / itemsize);
}

template <class T, uint8_t Rank>
SP_UNCHECKED void copy_nested(T* to, const T* from, const AscendC::NdDmaLoopInfo<Rank>& loops, int axis) {
  if (axis < 0) return sp_copy(to, from, sizeof(T), 0);
  if (loops.loopLpSize[axis] || loops.loopRpSize[axis])
    sp_fail(Kind::declined, "padding in a multi-dimensional copy has no stand-in");
  for (uint64_t i = 0; i < loops.loopSize[axis]; ++i)
    copy_nested(to + i * loops.loopDstStride[axis], from + i * loops.loopSrcStride[axis], loops, axis - 1);
}

}  // namespace sp

namespace AscendC {

#define SP_DATA_COPY(TO, FROM, OUTWARD, SLACK)                                                      \
  template <class T> SP_API void DataCopy(const TO<T>& to, const FROM<T>& from, uint32_t count) {   \
    sp_at();                                                                                        \
    sp::copy_rows(to.sp_data(), from.sp_data(), sp::block_rows(count * sizeof(T)), OUTWARD, SLACK); \
  }                                                                                                 \
  template <class T> SP_API void DataCopy(const TO<T>& to, const FROM<T>& from, const DataCopyParams& params) { \
    sp_at();                                                                                        \
    sp::copy_rows(to.sp_data(), from.sp_data(), sp::block_rows(params), OUTWARD, SLACK);      \
  }
SP_DATA_COPY(LocalTensor, GlobalTensor, false, sp::kBlockBytes - 1)
SP_DATA_COPY(GlobalTensor, LocalTensor, true, 0)
SP_DATA_COPY(LocalTensor, LocalTensor, false, 0)
#undef SP_DATA_COPY

template <class T, uint8_t Rank, const NdDmaConfig& = kDefaultNdDmaConfig>
SP_API void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const NdDmaParams<T, Rank>& params) {
  sp_at();
  sp::copy_nested(to.sp_data(), from.sp_data(), params.loopInfo, Rank - 1);
}

// The defaults serve arguments that are written as braced lists.
template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams,
          class Pad = DataCopyPadExtParams<T>>
SP_API void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const Params& params, const Pad& pad) {
  const auto value = pad.paddingValue;
  sp_at();
  sp::copy_in_padded(to.sp_data(), from.sp_data(), params.blockCount, params.blockLen, params.srcStride,
                     params.dstStride, sizeof(T), pad.leftPadding, pad.rightPadding,
                     pad.isPad ? &value : nullptr, Mode == PaddingMode::Compact);
}

template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams>
SP_API void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const Params& params) {
  const int64_t bytes = params.blockLen;
  const int64_t pitch = Mode == PaddingMode::Compact ? bytes : sp::whole_blocks(bytes) + params.srcStride * sp::kBlockBytes;
  const sp::Rows rows{params.blockCount, uint64_t(bytes), pitch, bytes + params.dstStride};
  sp_at();
  sp::copy_rows(to.sp_data(), from.sp_data(), rows, true, 0);
}

template <class T> SP_API void SetAtomicType() { sp::per_core<sp::TransferModes>().atomic_dtype = sp::kAtomicDtype<T>; }
template <class T> SP_API void SetAtomicAdd() { sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::add, SetAtomicType<T>(); }
template <class T> SP_API void SetAtomicMax() { sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::max, SetAtomicType<T>(); }
template <class T> SP_API void SetAtomicMin() { sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::min, SetAtomicType<T>(); }
SP_API void SetAtomicNone() { sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::none; }
SP_API void DisableDmaAtomic() { SetAtomicNone(); }

template <class T>
SP_API void InitGlobalMemory(const GlobalTensor<T>& to, uint64_t count, sp::Given<T> value) {
  sp_at();
  sp::fill(to.sp_data(), &value, sizeof(T), count);
}
template <class T> SP_API void Fill(const GlobalTensor<T>& to, uint64_t count, sp::Given<T> value) { InitGlobalMemory(to, count, value); }
template <class T> SP_API void InitOutput(const GlobalTensor<T>& to, uint32_t count, sp::Given<T> value = T()) { InitGlobalMemory(to, count, value); }

struct LoopModeParams {
  uint32_t loop1Size, loop2Size;
  uint64_t loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride;
};
enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };
SP_UNSUPPORTED(SetLoopModePara) SP_UNSUPPORTED(ResetLoopModePara)

}  // namespace AscendC
