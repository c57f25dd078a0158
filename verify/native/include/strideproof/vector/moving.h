// Fills, copies, gathers and scatters inside UB.
#pragma once
#include "lanewise.h"

namespace AscendC {

struct CopyRepeatParams {
  uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
  SP_API constexpr CopyRepeatParams() {}
  SP_API constexpr CopyRepeatParams(uint16_t to, uint16_t from, uint16_t to_repeat, uint16_t from_repeat)
      : dstStride(to), srcStride(from), dstRepeatSize(to_repeat), srcRepeatSize(from_repeat) {}
};

template <class Stride>
struct DestinationStrides {
  Stride dstBlkStride = 1, dstRepStride = 8;
  SP_API constexpr DestinationStrides() {}
  SP_API constexpr DestinationStrides(Stride block, Stride repeat) : dstBlkStride(block), dstRepStride(repeat) {}
};
using BrcbRepeatParams = DestinationStrides<uint16_t>;
using GatherRepeatParams = DestinationStrides<uint8_t>;

}  // namespace AscendC

namespace sp::vec {

// In counter mode the count is that of one repeat, and the repeats still count.
SP_SHARED void copy_repeats(Extent extent, Operand to, Operand from) {
  begin("Copy");
  check_range(to.repeat_stride, 0, 4095, "destination repeat stride");
  check_range(from.repeat_stride, 0, 4095, "source repeat stride");
  Walk walk = walk_of(extent, to.size);
  if (per_core<Unit>().counting && walk.end) walk = all_of(walk.end * extent.repeats, walk.end);
  const Lanes lanes = load(from, walk);
  check_overlap(to, from, walk);
  store(to, walk, lanes);
}

template <class T>
SP_SHARED void progression(const char* call, Extent extent, Operand to, T start, T step) {
  begin(call);
  const Walk walk = walk_of(extent, sizeof(T));
  const Lanes lanes = blank(walk.end, sizeof(T));
  for (uint64_t i = 0; i < walk.end; ++i) {
    T& value = reinterpret_cast<T*>(lanes.data)[i];
    if constexpr (kIsFloat<T>) value = T(double(float(start)) + double(float(step)) * i);
    else value = T(start + step * i);
    lanes.define(i, true);
  }
  store(to, walk, lanes);
}

SP_SHARED void fill_blocks(Operand to, Operand from, uint32_t repeats) {
  begin("Brcb");
  const Walk walk = all_of(repeats * kRepeatBytes / to.size, kRepeatBytes / to.size);
  const Lanes values = load(from, repeats * 8), lanes = blank(walk.end, to.size);
  for (uint64_t i = 0; i < walk.end; ++i) move(lanes, i, values, i * to.size / kBlockBytes);
  store(to, walk, lanes);
}

// Offsets count bytes.
SP_SHARED void check_offset(uint32_t offset, uint32_t size) {
  if (offset % size)
    sp_violate(Kind::misaligned, "%s's byte offset %u is no multiple of %u", Scratch::call, offset, size);
  if (kAscend950 && size <= 2) check_range(offset, 0, (size << 16) - 1, "byte offset");
}

// How many lanes from `lane` on have defined offsets that follow each other, so that one access serves them.
SP_SHARED uint64_t neighbours(const Walk& walk, Lanes offsets, uint64_t lane, uint32_t size) {
  const uint32_t* const at = reinterpret_cast<uint32_t*>(offsets.data);
  uint64_t end = lane;
  while (walk.on(end) && offsets.is_defined(end) && at[end] == at[lane] + (end - lane) * size) ++end;
  if (end > lane) check_offset(at[end - 1], size);
  return end - lane;
}

// An undefined offset gives an undefined lane. A lane may be a whole block.
SP_SHARED void gather_walk(const Walk& walk, Operand to, Operand table, uint32_t base, Operand positions) {
  if (!walk.end) return;
  check_aligned(table.at, "source"), check_aligned(table.at + base, "base", to.size);
  const Lanes offsets = load(positions, walk), lanes = blank(walk.end, to.size);
  const bool gapless = walk.whole() && (to.form == Operand::dense || (to.block_stride == 1 && to.repeat_stride == 8));
  for (uint64_t i = 0, count; i < walk.end; i += count ? count : 1) {
    if (!(count = neighbours(walk, offsets, i, to.size))) continue;
    const uint64_t at = table.at + base + reinterpret_cast<uint32_t*>(offsets.data)[i];
    sp_load(lanes.from(i).data, lanes.from(i).defined, reinterpret_cast<void*>(at), count * to.size, 0);
    if (gapless) check_apart(to.at, walk.end * to.size, at, count * to.size, false);
  }
  store(to, walk, lanes);
}

SP_SHARED void gather_lanes(Extent extent, Operand to, Operand table, uint32_t base, Operand positions) {
  begin("Gather");
  gather_walk(walk_of(extent, greater<uint32_t>(to.size, 2)), to, table, base, positions);
}

SP_SHARED void gather_blocks(uint32_t repeats, Operand to, Operand table, Operand positions) {
  begin("Gatherb");
  to.size = kBlockBytes;
  gather_walk(all_of(repeats * 8, 8), to, table, 0, positions);
}

SP_SHARED void scatter_lanes(Extent extent, Operand table, uint32_t base, Operand from, Operand positions) {
  begin("Scatter");
  const Walk walk = walk_of(extent, greater<uint32_t>(from.size, 2));
  if (!walk.end) return;
  check_aligned(table.at, "destination"), check_aligned(table.at + base, "base", from.size);
  const Lanes offsets = load(positions, walk), lanes = load(from, walk);
  for (uint64_t i = 0, count; i < walk.end; i += count ? count : 1) {
    uint32_t& offset = reinterpret_cast<uint32_t*>(offsets.data)[i];
    if ((count = neighbours(walk, offsets, i, from.size)))
      store(table.at + base + offset, lanes.from(i), count, 1);
    else if (walk.on(i))  // An undefined offset could store anywhere, so this load demands it.
      sp_load(&offset, nullptr, reinterpret_cast<uint32_t*>(positions.at) + i, sizeof offset, 0);
  }
}

}  // namespace sp::vec

namespace AscendC {

// The value may be the first element of a tensor.
template <class T, bool = true, class X = T>
SP_API void Duplicate(const LocalTensor<T>& to, const X& value, int32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  apply("Duplicate", {}, first(count), dense(to), source<T>(value, true));
}

template <class T, bool SetMask = true>
SP_API void Duplicate(const LocalTensor<T>& to, sp::Given<T> value, sp::vec::Mask mask, uint8_t repeats,
                      uint16_t block_stride, uint8_t repeat_stride) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  apply("Duplicate", {}, repeated<SetMask>(mask, repeats), strided(to, block_stride, repeat_stride), scalar(value));
}

template <class T, bool = true>
SP_API void Copy(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  apply("Copy", {}, first(count), dense(to), dense(from));
}

template <class T, bool SetMask = true>
SP_API void Copy(const LocalTensor<T>& to, const LocalTensor<T>& from, sp::vec::Mask mask, uint8_t repeats,
                 const CopyRepeatParams& strides) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  copy_repeats(repeated<SetMask>(mask, repeats), strided(to, strides.dstStride, strides.dstRepeatSize),
               strided(from, strides.srcStride, strides.srcRepeatSize));
}

template <class T>
SP_API void CreateVecIndex(const LocalTensor<T>& to, sp::Given<T> start, uint32_t count) {
  using namespace sp::vec;
  sp_on(kRoutine);
  progression<T>("CreateVecIndex", first(count), dense(to), start, T(1));
}

template <class T>
SP_API void CreateVecIndex(const LocalTensor<T>& to, sp::Given<T> start, sp::vec::Mask mask, uint8_t repeats,
                           uint16_t block_stride, uint8_t repeat_stride) {
  using namespace sp::vec;
  sp_on(kRoutine);
  progression<T>("CreateVecIndex", repeated(mask, repeats), strided(to, block_stride, repeat_stride), start, T(1));
}

template <class T>
SP_API void Arange(const LocalTensor<T>& to, sp::Given<T> start, sp::Given<T> step, int32_t count) {
  using namespace sp::vec;
  sp_on(kRoutine);
  progression<T>("Arange", first(count), dense(to), start, step);
}

template <class T>
SP_API void ArithProgression(const LocalTensor<T>& to, sp::Given<T> start, sp::Given<T> step, int32_t count) {
  Arange(to, start, step, count);
}

template <class T>
SP_API void Brcb(const LocalTensor<T>& to, const LocalTensor<T>& from, uint8_t repeats,
                 const BrcbRepeatParams& strides) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  fill_blocks(strided(to, strides.dstBlkStride, strides.dstRepStride), dense(from), repeats);
}

template <class T>
SP_API void Gather(const LocalTensor<T>& to, const LocalTensor<T>& table, const LocalTensor<uint32_t>& offsets,
                   uint32_t base, uint32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  gather_lanes(first(count), dense(to), dense(table), base, dense(offsets));
}

template <class T>
SP_API void Gather(const LocalTensor<T>& to, const LocalTensor<T>& table, const LocalTensor<uint32_t>& offsets,
                   uint32_t base, sp::vec::Mask mask, uint8_t repeats, uint16_t repeat_stride) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  gather_lanes(repeated(mask, repeats), strided(to, 1, repeat_stride), dense(table), base, dense(offsets));
}

template <class T>
SP_API void Gatherb(const LocalTensor<T>& to, const LocalTensor<T>& table, const LocalTensor<uint32_t>& offsets,
                    uint8_t repeats, const GatherRepeatParams& strides) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  gather_blocks(repeats, strided(to, strides.dstBlkStride, strides.dstRepStride), dense(table), dense(offsets));
}

template <class T>
SP_API void Scatter(const LocalTensor<T>& table, const LocalTensor<T>& from, const LocalTensor<uint32_t>& offsets,
                    uint32_t base, uint32_t count) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  scatter_lanes(first(count), dense(table), base, dense(from), dense(offsets));
}

template <class T>
SP_API void Scatter(const LocalTensor<T>& table, const LocalTensor<T>& from, const LocalTensor<uint32_t>& offsets,
                    uint32_t base, sp::vec::Mask mask, uint8_t repeats, uint8_t repeat_stride) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  scatter_lanes(repeated(mask, repeats), dense(table), base, strided(from, 1, repeat_stride), dense(offsets));
}

}  // namespace AscendC
