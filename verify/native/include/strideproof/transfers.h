// Copies between global memory and UB, and fills of global memory.
#pragma once
#include "queues.h"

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
using DataCopyExtParams = CopyParams<uint32_t, std::conditional_t<sp::kAscend950, int64_t, uint32_t>>;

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

// Two loops round every copy in one direction. Loop 1 is the inner one, and strides count bytes.
struct LoopModeParams {
  uint32_t loop1Size = 0, loop2Size = 0;
  uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
};
enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };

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
  bool has_pad_value;      // From SetPadValue.
  uint64_t pad_value;
  AscendC::LoopModeParams loops[2] = {{1, 1}, {1, 1}};  // By DataCopyMVType.
};

// A null `value` leaves the elements undefined.
SP_UNCHECKED void fill(void* to, const void* value, size_t itemsize, uint64_t count) {
  if (!count) return;
  Bytes values[256] = {};
  static constexpr Bytes undefined[256] = {};
  for (size_t i = 0; value && i < sizeof values && i < count * itemsize; ++i)
    values[i] = static_cast<const Bytes*>(value)[i % itemsize];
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
  constexpr uint64_t kChunk = 64;
  T values[kChunk];
  for (uint64_t done = 0, count; done < bytes / sizeof(T); done += count) {
    count = bytes / sizeof(T) - done < kChunk ? bytes / sizeof(T) - done : kChunk;
    T* at = static_cast<T*>(to) + done;
    sp_load(values, nullptr, static_cast<const T*>(from) + done, count * sizeof(T), 0);
    sp_atomic(at, count * sizeof(T), false);
    for (uint64_t i = 0; i < count; ++i) {
      const T old = at[i], value = values[i];
      at[i] = mode == AtomicMode::add ? T(old + value) : mode == AtomicMode::max ? greater(old, value) :
          lesser(old, value);
    }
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

enum class Route { outward, inward, within_ub };  // The first two are numbered as in DataCopyMVType.

// Gaps run from the end of one row to the start of the next, in the unit of their side.
struct Rows {
  uint64_t count, bytes;
  int64_t from_gap, to_gap;
};

// Calls `copy(to, from)` for each turn of the loops that SetLoopModePara has put round the copy.
template <class Copy>
SP_UNCHECKED void in_loops(void* to, const void* from, Route route, const Copy& copy) {
  if (route != Route::outward) sp_aligned(to, kBlockBytes, "the copy's destination in UB");
  if (route != Route::inward) sp_aligned(from, kBlockBytes, "the copy's source in UB");
  const AscendC::LoopModeParams loops =
      route == Route::within_ub ? AscendC::LoopModeParams{1, 1} : per_core<TransferModes>().loops[int(route)];
  for (uint64_t outer = 0; outer < loops.loop2Size; ++outer) {
    for (uint64_t inner = 0; inner < loops.loop1Size; ++inner) {
      Bytes* target = static_cast<Bytes*>(to) + outer * loops.loop2DstStride + inner * loops.loop1DstStride;
      auto source = static_cast<const Bytes*>(from) + outer * loops.loop2SrcStride + inner * loops.loop1SrcStride;
      if (outer || inner)
        sp_aligned(route == Route::inward ? target : source, kBlockBytes, "a turn of the loop mode in UB");
      copy(target, source);
    }
  }
}

// Both gaps count bytes here. Device allocations are whole blocks, so a read of global memory may
// run on to the end of its last block.
struct RowCopy {
  Rows rows;
  Route route;

  SP_UNCHECKED void operator()(Bytes* to, const Bytes* from) const {
    for (uint64_t row = 0; row < rows.count; ++row) {
      if (route == Route::within_ub)
        sp_apart(to, rows.bytes, from, rows.bytes, true, "the copy's source and destination");
      if (route == Route::outward) copy_out(to, from, rows.bytes);
      else sp_copy(to, from, rows.bytes, route == Route::inward ? kBlockBytes - 1 : 0);
      to += rows.bytes + rows.to_gap, from += rows.bytes + rows.from_gap;
    }
  }
};

// The length and both gaps count blocks.
SP_UNCHECKED void move_blocks(void* to, const void* from, Route route, uint64_t count, uint64_t length,
                              int64_t from_gap, int64_t to_gap) {
  if (!count || !length) return;
  sp_in_range(count, 0, 4095, "DataCopy's blockCount");
  constexpr int64_t kBlock = kBlockBytes;
  in_loops(to, from, route, RowCopy{{count, length * kBlock, from_gap * kBlock, to_gap * kBlock}, route});
}

// The gaps of a single row are never used, and kernels leave anything in them.
SP_UNCHECKED void check_padded_rows(Rows rows, size_t itemsize, bool inward, bool compact) {
  sp_in_range(rows.count, 0, kAscend950 ? 65535 : 4095, "DataCopyPad's blockCount");
  sp_in_range(rows.bytes, 0, (1 << 21) - 1, "DataCopyPad's blockLen");
  if (rows.bytes % itemsize)
    sp_violate(Kind::misaligned, "DataCopyPad's blockLen is %lu bytes, and no whole number of %zu-byte elements",
               rows.bytes, itemsize);
  if (rows.count == 1 || !kAscend950) return;  // The 910B's limits are those of the fields' types.
  const char *source = "DataCopyPad's srcStride", *target = "DataCopyPad's dstStride";
  sp_in_range(inward ? rows.from_gap : rows.to_gap, inward ? -int64_t(rows.bytes) : 0, (int64_t(1) << 40) - 1,
              inward ? source : target);
  if (!compact) sp_in_range(inward ? rows.to_gap : rows.from_gap, 0, 65535, inward ? target : source);
}

// Each row is padded as asked, and then filled to a whole block.
struct PaddedCopy {
  Rows rows;
  size_t itemsize;
  uint64_t left, right;  // In elements.
  const void* value;     // Null if the padding is undefined.
  bool compact;

  SP_UNCHECKED void operator()(Bytes* to, const Bytes* from) const {
    const uint64_t before = compact ? 0 : left * itemsize;
    const uint64_t padded = compact ? rows.bytes : whole_blocks((left + right) * itemsize + rows.bytes);
    for (uint64_t i = 0; i < rows.count; ++i, from += rows.bytes + rows.from_gap) {
      fill(to, value, itemsize, before / itemsize);
      sp_copy(to + before, from, rows.bytes, 0);
      const uint64_t total = rows.count * rows.bytes;
      const uint64_t after = !compact ? padded - before - rows.bytes :
          i + 1 == rows.count ? whole_blocks(total) - total : 0;
      // Without any padding, the 910B fills with the row's first element.
      if (kAscend950 || left || right) fill(to + before + rows.bytes, value, itemsize, after / itemsize);
      else for (uint64_t k = 0; k < after / itemsize; ++k) sp_copy(to + rows.bytes + k * itemsize, from, itemsize, 0);
      to += padded + (compact ? 0 : rows.to_gap * kBlockBytes);
    }
  }
};

SP_UNCHECKED void copy_in_padded(void* to, const void* from, PaddedCopy copy) {
  if (!copy.rows.count || !copy.rows.bytes) return;
  check_padded_rows(copy.rows, copy.itemsize, true, copy.compact);
  if (!copy.compact) {
    sp_in_range(copy.left * copy.itemsize, 0, kBlockBytes, "DataCopyPad's leftPadding in bytes");
    sp_in_range(copy.right * copy.itemsize, 0, kBlockBytes, "DataCopyPad's rightPadding in bytes");
  }
  if (copy.value && copy.itemsize == 8 && (copy.left || copy.right) && *static_cast<const uint64_t*>(copy.value))
    sp_violate(Kind::misaligned, "DataCopyPad's paddingValue is not 0, as it must be for 64-bit elements");
  const TransferModes& modes = per_core<TransferModes>();
  if (!copy.value && modes.has_pad_value) copy.value = &modes.pad_value;
  in_loops(to, from, Route::inward, copy);
}

SP_UNCHECKED void copy_out_padded(void* to, const void* from, Rows rows, size_t itemsize, bool compact) {
  if (!rows.count || !rows.bytes) return;
  check_padded_rows(rows, itemsize, false, compact);
  rows.from_gap = compact ? 0 : whole_blocks(rows.bytes) - rows.bytes + rows.from_gap * kBlockBytes;
  in_loops(to, from, Route::outward, RowCopy{rows, Route::outward});
}

// One axis of a multi-dimensional copy. Strides count bytes.
struct CopyAxis {
  uint64_t size, left, right, from_stride, to_stride;
};

// Padding repeats the nearest element if `constant` is null. `from` is null inside constant padding.
SP_UNCHECKED void copy_nested(Bytes* to, const Bytes* from, const CopyAxis* axes, int at, size_t itemsize,
                              const void* constant) {
  if (at < 0) return from ? sp_copy(to, from, itemsize, 0) : sp_store(to, constant, nullptr, itemsize);
  const CopyAxis& axis = axes[at];
  if (!axis.size) return;
  if (!at && from && !axis.left && !axis.right && axis.from_stride == itemsize && axis.to_stride == itemsize)
    return sp_copy(to, from, axis.size * itemsize, 0);
  for (uint64_t i = 0; i < axis.left + axis.size + axis.right; ++i) {
    const uint64_t nearest = i < axis.left ? 0 : i - axis.left < axis.size ? i - axis.left : axis.size - 1;
    const bool padding = !from || (constant && nearest + axis.left != i);
    copy_nested(to + i * axis.to_stride, padding ? nullptr : from + nearest * axis.from_stride, axes, at - 1, itemsize,
                constant);
  }
}

template <class T, uint8_t Rank>
SP_UNCHECKED void copy_axes(T* to, const T* from, const AscendC::NdDmaParams<T, Rank>& params,
                            const AscendC::NdDmaConfig& config) {
  const auto& loops = params.loopInfo;
  CopyAxis axes[Rank];
  for (int at = 0; at < Rank; ++at) {
    sp_in_range(loops.loopSize[at], 0, (1 << 20) - 1, "a loopSize");
    if (loops.loopSize[at] > 1) {
      sp_in_range(loops.loopSrcStride[at], 0, (int64_t(1) << 40) - 1, "a loopSrcStride");
      sp_in_range(loops.loopDstStride[at], 0, (1 << 20) - 1, "a loopDstStride");
    }
    axes[at] = {loops.loopSize[at], config.loopLpSize == config.unsetPad ? loops.loopLpSize[at] : config.loopLpSize,
                config.loopRpSize == config.unsetPad ? loops.loopRpSize[at] : config.loopRpSize,
                loops.loopSrcStride[at] * sizeof(T), loops.loopDstStride[at] * sizeof(T)};
  }
  copy_nested((Bytes*)to, (const Bytes*)from, axes, Rank - 1, sizeof(T),
              config.isNearestValueMode ? nullptr : &params.constantValue);
}

}  // namespace sp

namespace AscendC {

// A count that is no whole number of blocks is rounded down.
#define SP_DATA_COPY(TO, FROM, PIPE, ROUTE)                                                                      \
  template <class T> SP_API void DataCopy(const TO<T>& to, const FROM<T>& from, uint32_t count) {                \
    sp_on(sp::Pipe::PIPE);                                                                                       \
    sp::move_blocks(to.sp_data(), from.sp_data(), sp::Route::ROUTE, 1, count * sizeof(T) / sp::kBlockBytes, 0, 0); \
  }                                                                                                              \
  template <class T> SP_API void DataCopy(const TO<T>& to, const FROM<T>& from, const DataCopyParams& params) {  \
    sp_on(sp::Pipe::PIPE);                                                                                       \
    sp::move_blocks(to.sp_data(), from.sp_data(), sp::Route::ROUTE, params.blockCount, params.blockLen,          \
                    params.srcStride, params.dstStride);                                                         \
  }
SP_DATA_COPY(LocalTensor, GlobalTensor, MTE2, inward)
SP_DATA_COPY(GlobalTensor, LocalTensor, MTE3, outward)
SP_DATA_COPY(LocalTensor, LocalTensor, V, within_ub)
#undef SP_DATA_COPY

template <class T, uint8_t Rank, const NdDmaConfig& Config = kDefaultNdDmaConfig>
SP_API void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const NdDmaParams<T, Rank>& params) {
  sp_on(sp::Pipe::MTE2);
  sp::copy_axes(to.sp_data(), from.sp_data(), params, Config);
}
SP_API void NdDmaDci() {}

// The vendor's inner form on pointers, which operators call too. The defaults serve braced lists.
template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams,
          class Pad = DataCopyPadExtParams<T>>
SP_API void DataCopyPadGm2UBImpl(T* to, const T* from, const Params& params, const Pad& pad) {
  const auto value = pad.paddingValue;
  const sp::Rows rows{params.blockCount, params.blockLen, params.srcStride, params.dstStride};
  sp_on(sp::Pipe::MTE2);
  sp::copy_in_padded(to, from, {rows, sizeof(T), pad.leftPadding, pad.rightPadding, pad.isPad ? &value : nullptr,
                                Mode == PaddingMode::Compact});
}

template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams>
SP_API void DataCopyPadUB2GMImpl(T* to, const T* from, const Params& params) {
  const sp::Rows rows{params.blockCount, params.blockLen, params.srcStride, params.dstStride};
  sp_on(sp::Pipe::MTE3);
  sp::copy_out_padded(to, from, rows, sizeof(T), Mode == PaddingMode::Compact);
}

template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams,
          class Pad = DataCopyPadExtParams<T>>
SP_API void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from, const Params& params, const Pad& pad) {
  DataCopyPadGm2UBImpl<T, Mode>(to.sp_data(), from.sp_data(), params, pad);
}

template <class T, PaddingMode Mode = PaddingMode::Normal, class Params = DataCopyExtParams>
SP_API void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from, const Params& params) {
  DataCopyPadUB2GMImpl<T, Mode>(to.sp_data(), from.sp_data(), params);
}

template <class T, TPosition = TPosition::MAX>
SP_API void SetPadValue(T value) {
  auto& modes = sp::per_core<sp::TransferModes>();
  modes.has_pad_value = true, modes.pad_value = 0;
  for (size_t at = 0; at < sizeof modes.pad_value; at += sizeof(T)) *(T*)((sp::Bytes*)&modes.pad_value + at) = value;
}

SP_API void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType route) {
  sp::per_core<sp::TransferModes>().loops[int(route)] = loops;
}
SP_API void ResetLoopModePara(DataCopyMVType route) { SetLoopModePara({1, 1}, route); }

template <class T> SP_API void SetAtomicType() { sp::per_core<sp::TransferModes>().atomic_dtype = sp::kAtomicDtype<T>; }
template <class T> SP_API void SetAtomicAdd() {
  sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::add, SetAtomicType<T>();
}
template <class T> SP_API void SetAtomicMax() {
  sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::max, SetAtomicType<T>();
}
template <class T> SP_API void SetAtomicMin() {
  sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::min, SetAtomicType<T>();
}
SP_API void SetAtomicNone() { sp::per_core<sp::TransferModes>().atomic_mode = sp::AtomicMode::none; }
SP_API void DisableDmaAtomic() { SetAtomicNone(); }

template <class T>
SP_API void InitGlobalMemory(const GlobalTensor<T>& to, uint64_t count, sp::Given<T> value) {
  sp_on(sp::Pipe::all);
  sp::fill(to.sp_data(), &value, sizeof(T), count);
}
template <class T> SP_API void Fill(const GlobalTensor<T>& to, uint64_t count, sp::Given<T> value) {
  InitGlobalMemory(to, count, value);
}
template <class T> SP_API void InitOutput(const GlobalTensor<T>& to, uint32_t count, sp::Given<T> value = T()) {
  InitGlobalMemory(to, count, value);
}

}  // namespace AscendC
