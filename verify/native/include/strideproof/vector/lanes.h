// Which lanes a tensor call covers, where they lie in UB, and how they are read and written.
//
// A call loads its operands whole, computes on the copies, and stores the result. Nothing here
// knows an element's type, so one copy of it serves every instantiation of a kernel.
#pragma once
#include "operations.h"

#define SP_SHARED __attribute__((noinline)) SP_UNCHECKED

namespace sp::vec {

constexpr uint32_t kRepeatBytes = 256;

// The vector unit's registers.
struct Unit {
  uint64_t mask[2] = {~uint64_t(0), ~uint64_t(0)};
  bool counting = false;  // Then mask[0] is the number of lanes of a whole call.
  uint8_t compared[16] = {}, compared_defined[16] = {};
  uint64_t last_sum = 0;
  bool last_sum_defined = false;
  uint16_t merged[4] = {};
  float dequantize_scale = 1;
};

// ---- What the user passes ----

// A mask argument: a number of leading lanes, or an array with a bit for each lane.
struct Mask {
  uint64_t value;
  bool is_array;
  template <class I, class = std::enable_if_t<std::is_convertible_v<I, uint64_t>>>
  SP_API Mask(I lanes) : value(lanes), is_array(false) {}
  SP_API Mask(const uint64_t* words) : value(uint64_t(words)), is_array(true) {}
};

// This and Operand fit in two registers, so that a call stores nothing that must be instrumented.
struct Extent {
  enum Form : uint8_t { count, leading, words, preset };
  uint64_t value;
  int32_t repeats;
  Form form;
};

// An Ascend 950 ignores isSetMask in the forms that take a count.
template <bool SetMask = true>
SP_API Extent first(int64_t count) {
  return {uint64_t(count < 0 ? 0 : count), 1, SetMask || kAscend950 ? Extent::count : Extent::preset};
}

template <bool SetMask = true>
SP_API Extent repeated(Mask mask, int32_t repeats) {
  return {mask.value, repeats, !SetMask ? Extent::preset : mask.is_array ? Extent::words : Extent::leading};
}

struct Operand {
  enum Form : uint8_t { absent, dense, strided, scalar, element };  // An element is a scalar that lies in UB.
  uint64_t at;                                                      // Or the bits of a scalar.
  uint16_t block_stride, repeat_stride;
  uint8_t size;
  Form form;
};

SP_API Operand dense(const void* at, uint32_t size) { return {uint64_t(at), 1, 8, uint8_t(size), Operand::dense}; }
template <class T> SP_API Operand dense(const AscendC::LocalTensor<T>& x) { return dense(x.sp_data(), sizeof(T)); }

template <class T>
SP_API Operand strided(const AscendC::LocalTensor<T>& x, uint16_t block_stride, uint16_t repeat_stride) {
  return {uint64_t(x.sp_data()), block_stride, repeat_stride, sizeof(T), Operand::strided};
}

template <class T>
SP_API Operand scalar(T value) {
  return {__builtin_bit_cast(Unsigned<sizeof(T)>, value), 0, 0, sizeof(T), Operand::scalar};
}

template <class T>
SP_API Operand element(const AscendC::LocalTensor<T>& x) {
  return {uint64_t(x.sp_data()), 0, 0, sizeof(T), Operand::element};
}

// A source that may be a tensor or a number.
template <class T, class X>
SP_API Operand source(const X& x, bool single = false) {
  if constexpr (kStartsWithTensor<X>) return single ? element(x) : dense(x);
  else return scalar(T(x));
}

SP_API Operand with_strides(Operand x, uint16_t block_stride, uint16_t repeat_stride) {
  return x.form == Operand::dense ? Operand{x.at, block_stride, repeat_stride, x.size, Operand::strided} : x;
}

// ---- Copies of operands ----

// One `defined` flag for each byte of data.
struct Lanes {
  Bytes *data, *defined;
  uint32_t size;

  SP_API Lanes from(uint64_t lane) const { return {data + lane * size, defined + lane * size, size}; }
  SP_API void define(uint64_t lane, bool flag) const {
    for (uint32_t i = 0; i < size; ++i) defined[lane * size + i] = flag;
  }
  SP_API bool is_defined(uint64_t lane) const {
    bool all = true;
    for (uint32_t i = 0; i < size; ++i) all &= defined[lane * size + i];
    return all;
  }
  SP_API uint64_t bits(uint64_t lane) const {
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; ++i) value |= uint64_t(data[lane * size + i]) << 8 * i;
    return value;
  }
};

SP_SHARED void put(Lanes to, uint64_t lane, uint64_t bits, bool defined) {
  for (uint32_t i = 0; i < to.size; ++i) to.data[lane * to.size + i] = bits >> 8 * i;
  to.define(lane, defined);
}

SP_API void move(const Lanes& to, uint64_t to_lane, const Lanes& from, uint64_t from_lane) {
  for (uint64_t i = 0, a = to_lane * to.size, b = from_lane * to.size; i < to.size; ++i)
    to.data[a + i] = from.data[b + i], to.defined[a + i] = from.defined[b + i];
}

// Memory for the running call. No other core or call runs before it ends.
struct Scratch {
  static constexpr uint64_t kMostOperandBytes = 1 << 20, kBytes = 16 << 20;  // Only pages in use ever exist.
  alignas(kBlockBytes) static inline Bytes memory[kBytes];
  static inline uint64_t used;
  static inline const char* call;
};

SP_SHARED void too_large(uint64_t bytes) {
  sp_fail(Kind::out_of_bounds, "%s spans %lu bytes, more than UB can hold", Scratch::call, bytes);
}

SP_SHARED Bytes* zeros(uint64_t bytes) {
  if (bytes > Scratch::kBytes - Scratch::used) too_large(bytes);
  Bytes* const start = Scratch::memory + Scratch::used;
  Scratch::used += whole_blocks(bytes);
  for (uint64_t i = 0; i < (bytes + 7) / 8; ++i) reinterpret_cast<uint64_t*>(start)[i] = 0;
  return start;
}

// All undefined.
SP_SHARED Lanes blank(uint64_t count, uint32_t size) {
  if (count > Scratch::kMostOperandBytes / size) too_large(count * size);
  return {zeros(count * size), zeros(count * size), size};
}

SP_API void begin(const char* call) { Scratch::call = call, Scratch::used = 0; }

// Such as "Add's source".
SP_SHARED const char* role_in_call(const char* role) {
  static char text[96];
  snprintf(text, sizeof text, "%s's %s", Scratch::call, role);
  return text;
}

SP_SHARED void check_aligned(uint64_t at, const char* role, uint32_t alignment = kBlockBytes) {
  if (at % alignment) sp_aligned(reinterpret_cast<void*>(at), alignment, role_in_call(role));
}

SP_SHARED void check_range(int64_t value, int64_t least, int64_t most, const char* role) {
  if (value < least || value > most) sp_in_range(value, least, most, role_in_call(role));
}

SP_SHARED void check_apart(uint64_t to, uint64_t to_bytes, uint64_t from, uint64_t from_bytes, bool may_coincide) {
  if (to >= from + from_bytes || from >= to + to_bytes) return;
  sp_apart((void*)to, to_bytes, (void*)from, from_bytes, may_coincide, role_in_call("source and destination"));
}

SP_SHARED Lanes load(Operand from, uint64_t count, uint32_t alignment = kBlockBytes) {
  const Lanes lanes = blank(count, from.size);
  if (!count) return lanes;
  check_aligned(from.at, "source", alignment);
  sp_load(lanes.data, lanes.defined, reinterpret_cast<void*>(from.at), count * from.size, 0);
  return lanes;
}

SP_SHARED void store(uint64_t to, Lanes lanes, uint64_t count, uint32_t alignment = kBlockBytes) {
  if (!count) return;
  check_aligned(to, "destination", alignment);
  sp_store(reinterpret_cast<void*>(to), lanes.data, lanes.defined, count * lanes.size);
}

// ---- The lanes of a call ----

// Lanes are numbered through all repeats, whether they are on or not.
struct Walk {
  uint64_t end;
  uint32_t width;    // Lanes in a repeat.
  uint32_t leading;  // How many of them are on, unless `by_bits`.
  bool by_bits;
  uint64_t bits[2];

  SP_API bool whole() const { return !by_bits && leading == width; }
  SP_API uint64_t repeats() const { return (end + width - 1) / width; }
  SP_API bool has(uint64_t place) const { return by_bits ? bits[place / 64 % 2] >> place % 64 & 1 : place < leading; }
  SP_API bool on(uint64_t lane) const { return lane < end && (whole() || has(lane % width)); }
};

SP_API Walk all_of(uint64_t count, uint32_t width) { return {count, width, width, false, {}}; }
SP_API uint64_t low_bits(int64_t count) { return count >= 64 ? ~uint64_t(0) : count <= 0 ? 0 : (1ull << count) - 1; }

// `widest` is the size of the widest operand's element. A call leaves its mask in the unit.
SP_SHARED Walk walk_of(Extent extent, uint32_t widest) {
  Unit& unit = per_core<Unit>();
  const uint32_t width = kRepeatBytes / widest;
  const uint64_t end = uint64_t(extent.repeats < 0 ? 0 : extent.repeats) * width;
  if (extent.form == Extent::count) {
    if (!kAscend950) unit.counting = false, unit.mask[0] = unit.mask[1] = ~uint64_t(0);
    return all_of(extent.value, widest == 8 ? 2 * width : width);  // 64-bit lanes come in pairs of registers.
  }
  if (extent.form == Extent::leading) {
    const uint32_t leading = lesser<uint64_t>(extent.value, width);
    if (!kAscend950) unit.mask[0] = unit.counting ? extent.value : low_bits(leading);
    if (!kAscend950) unit.mask[1] = unit.counting ? 0 : low_bits(int64_t(leading) - 64);
    return unit.counting ? all_of(extent.value, width) : Walk{leading ? end : 0, width, leading, false, {}};
  }
  if (extent.form == Extent::words) {
    const uint64_t* words = reinterpret_cast<const uint64_t*>(extent.value);
    unit.mask[0] = words[0], unit.mask[1] = width > 64 && !unit.counting ? words[1] : 0;
  }
  if (unit.counting) return all_of(uint32_t(unit.mask[0]), width);
  const uint64_t low = unit.mask[0] & low_bits(width), high = width > 64 ? unit.mask[1] : 0;
  if (low == low_bits(width) && high == low_bits(int64_t(width) - 64)) return all_of(end, width);
  return {low | high ? end : 0, width, 0, true, {low, high}};
}

SP_API uint64_t address_of(const Operand& x, uint32_t width, uint64_t lane) {
  if (x.form == Operand::dense) return x.at + lane * x.size;
  const uint64_t within = lane % width * x.size;
  return x.at + (lane / width * x.repeat_stride + within / kBlockBytes * x.block_stride) * kBlockBytes +
         within % kBlockBytes;
}

// Lanes that are on, and are neighbours both by number and in UB.
struct Run {
  uint64_t lane, count, at;
};

// Moves `run` to the next one that ends by lane `end`. Start from {first lane, 0}.
SP_SHARED bool next_run(const Walk& walk, const Operand& x, uint64_t end, Run& run) {
  uint64_t lane = run.lane + run.count;
  while (lane < end && !walk.on(lane)) lane += walk.by_bits ? 1 : walk.width - lane % walk.width;
  if (lane >= end) return false;
  run.lane = lane, run.at = address_of(x, walk.width, lane);
  const uint32_t per_block = kBlockBytes / x.size;
  if (x.form == Operand::dense && walk.whole()) lane = end;
  while (lane < end && walk.on(lane) && address_of(x, walk.width, lane) == run.at + (lane - run.lane) * x.size) {
    const uint32_t place = lane % walk.width;
    lane += walk.by_bits ? 1 : lesser(per_block - place % per_block, walk.leading - place);
  }
  run.count = lesser(lane, end) - run.lane;
  return true;
}

// Lanes `start` to `end` of the walk. A source may pass the end of its buffer by `slack` bytes.
SP_SHARED void load_part(Lanes lanes, const Walk& walk, Operand from, uint64_t start, uint64_t end, size_t slack = 0) {
  if (from.form == Operand::scalar || from.form == Operand::element) {
    if (from.form == Operand::scalar) put(lanes, start, from.at, true);
    else move(lanes, start, load(from, 1, from.size), 0);
    for (uint64_t i = (start + 1) * lanes.size; i < end * lanes.size; ++i)
      lanes.data[i] = lanes.data[i - lanes.size], lanes.defined[i] = lanes.defined[i - lanes.size];
    return;
  }
  check_aligned(from.at, "source");
  for (Run run{start, 0, 0}; next_run(walk, from, end, run);) {
    const Lanes part = lanes.from(run.lane);
    sp_load(part.data, part.defined, reinterpret_cast<void*>(run.at), run.count * from.size, slack);
  }
}

SP_SHARED void store_part(Operand to, const Walk& walk, Lanes lanes, uint64_t start, uint64_t end) {
  check_aligned(to.at, "destination");
  for (Run run{start, 0, 0}; next_run(walk, to, end, run);) {
    if (!to.block_stride && run.lane % walk.width * to.size >= kBlockBytes)
      check_range(0, 1, 65535, "destination block stride");
    const Lanes part = lanes.from(run.lane);
    sp_store(reinterpret_cast<void*>(run.at), part.data, part.defined, run.count * to.size);
  }
}

SP_SHARED Lanes load(Operand from, const Walk& walk, size_t slack = 0) {
  const Lanes lanes = blank(walk.end, from.size);
  if (walk.end) load_part(lanes, walk, from, 0, walk.end, slack);
  return lanes;
}

SP_API void store(Operand to, const Walk& walk, Lanes lanes) {
  if (walk.end) store_part(to, walk, lanes, 0, walk.end);
}

// ---- Overlap ----

// No lane of the operand reaches this address.
SP_API uint64_t bound_of(const Operand& x, const Walk& walk) {
  if (x.form == Operand::dense) return x.at + walk.end * x.size;
  return address_of(x, walk.width, walk.repeats() * walk.width - 1) + kBlockBytes;
}

// A source may be the destination, lane for lane. Otherwise it shares no byte with what the same
// repeat writes, unless their elements differ in size, and none with what an earlier repeat wrote,
// unless the call `accumulates` through it.
SP_SHARED void check_overlap(Operand to, Operand from, const Walk& walk, bool accumulates = false) {
  if (!walk.end || (from.form != Operand::dense && from.form != Operand::strided)) return;
  const uint64_t start = greater(to.at, from.at), end = lesser(bound_of(to, walk), bound_of(from, walk));
  if (start >= end || end - start > Scratch::kMostOperandBytes) return;
  if (to.at == from.at && to.size == from.size && to.form == Operand::dense && from.form == Operand::dense) return;
  const uint64_t before = Scratch::used, unit = lesser(to.size, from.size);
  uint32_t* const writers = reinterpret_cast<uint32_t*>(zeros((end - start + unit - 1) / unit * sizeof(uint32_t)));
  Scratch::used = before;
  for (Run run{}; next_run(walk, to, walk.end, run);)
    for (uint64_t i = 0, at = run.at; i < run.count * to.size; i += unit, at += unit)
      if (at >= start && at < end && !writers[(at - start) / unit])
        writers[(at - start) / unit] = run.lane + i / to.size + 1;
  for (Run run{}; next_run(walk, from, walk.end, run);) {
    for (uint64_t i = 0, at = run.at; i < run.count * from.size; i += unit, at += unit) {
      if (at < start || at >= end || !writers[(at - start) / unit]) continue;
      const uint64_t writer = writers[(at - start) / unit] - 1, reader = run.lane + i / from.size;
      const uint64_t writing = writer / walk.width, reading = reader / walk.width;
      if (writing < reading && !accumulates)
        return sp_violate(Kind::misaligned, "%s's operands overlap: repeat %lu reads what repeat %lu has written",
                          Scratch::call, reading, writing);
      if (writing == reading && writer != reader && to.size == from.size)
        return sp_violate(Kind::misaligned, "%s's operands partly overlap: lane %lu reads where lane %lu writes",
                          Scratch::call, reader, writer);
    }
  }
}

}  // namespace sp::vec
