// Huge buffers. Their pages exist only where the kernel goes, and in a sampled run only briefly.
#pragma once
#include <math.h>

#include <utility>

#include "memory.h"

namespace sp {

constexpr uint64_t kMaxLazyCells = 1 << 25, kMaxSamples = 1 << 24;
constexpr uint64_t kKnownValue = uint64_t(1) << 63;  // In the count of a sample that needs no capture.
constexpr int kHugePageShift = 21;
// Each access may touch a new page, whose size is 4 to 64 KiB by the machine.
const uint64_t kEvictionPeriod = (64 << 20) >> kPageShift, kMaxLazyPages = (512 << 20) >> kPageShift;

struct Touch {
  Bytes* at;
  size_t bytes;
};

struct {
  uint64_t accesses, unevicted, pages, last_page;
  size_t captured;  // Samples before this one hold their values.
  Touch recent[4];
  std::vector<Touch> written;
  uint64_t spent, thread_steps;
  bool block_cut, any_cut, threads_use_ub;
} lazy;

// In a sampled run on a budget. They are apart, so that other launches need not clear them.
struct {
  uint64_t core_steps[kMaxCores], region[kGlobalSlots];
} spending;

// The bits of `value` rounded once, to nearest even, to a 16-bit float.
inline uint64_t narrow(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const uint64_t sign = signbit(value) ? 0x8000 : 0, infinity = (2 * bias + 1) << fraction_bits;
  if (value == 0) return sign;
  const int exponent = ilogb(value) > 1 - bias ? ilogb(value) : 1 - bias;
  const uint64_t steps = uint64_t(nearbyint(ldexp(fabs(value), fraction_bits - exponent)));
  const uint64_t bits = (uint64_t(exponent + bias - 1) << fraction_bits) + steps;
  return sign | (bits < infinity ? bits : infinity);
}

// The case format's `fill`, bit for bit as in models/ir/fill.py.
inline uint64_t fill_bits(const Argument& argument, uint64_t position) {
  uint64_t z = (argument.counter + position) * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  z ^= z >> 31;
  const double real = argument.real_low + double(z >> 11) * 0x1p-53 * argument.real_width;
  switch (FillKind(argument.fill_kind)) {
    case FillKind::float16: return narrow(real, 10);
    case FillKind::bfloat16: return narrow(real, 7);
    case FillKind::float32: return __builtin_bit_cast(uint32_t, float(real));
    case FillKind::float64: return __builtin_bit_cast(uint64_t, real);
    default: return argument.low + (argument.width ? z % argument.width : z);
  }
}

// A page fault costs more than an access with all its checks. These two spare most of them.
inline void spare_faults(Buffer& buffer) {
  const uintptr_t host = uintptr_t(buffer.argument->host), first = host >> kPageShift << kPageShift;
  const uint64_t bytes = host - first + buffer.bytes;
  if (buffer.flags & kSparse) {
    buffer.host_pages.resize((bytes >> kPageShift) + 1);
    if (mincore(reinterpret_cast<void*>(first), bytes, buffer.host_pages.data())) buffer.host_pages.clear();
  }
  madvise(buffer.data, buffer.open_bytes, MADV_HUGEPAGE);
}

inline bool may_hold_values(const Buffer& buffer, uint64_t offset, uint64_t bytes) {
  if (buffer.host_pages.empty()) return true;
  offset += uintptr_t(buffer.argument->host) & ((1 << kPageShift) - 1);
  for (uint64_t page = offset >> kPageShift; page << kPageShift < offset + bytes; ++page)
    if (buffer.host_pages[page] & 1) return true;
  return false;
}

inline void materialize(const Buffer& buffer, uint64_t offset, uint64_t bytes) {
  const Argument& argument = *buffer.argument;
  if (FillKind(argument.fill_kind) == FillKind::none) {
    // Most is zero on both sides, and a page that is only read takes no memory.
    if (argument.host && may_hold_values(buffer, offset, bytes) && memcmp(buffer.data + offset, argument.host + offset, bytes))
      memcpy(buffer.data + offset, argument.host + offset, bytes);
    return;
  }
  for (uint64_t at = offset, end = offset + bytes; at < end;) {
    const uint64_t bits = fill_bits(argument, at / argument.itemsize);
    for (uint64_t byte = at % argument.itemsize; byte < argument.itemsize && at < end; ++byte)
      buffer.data[at++] = Bytes(bits >> 8 * byte);
  }
}

inline void capture_samples(size_t end) {
  for (; lazy.captured < end; ++lazy.captured) {
    Sample& sample = samples[lazy.captured];
    const Buffer& buffer = g.global[sample.buffer];
    if (sample.count & kKnownValue) {
      sample.count &= ~kKnownValue;
      continue;
    }
    memcpy(&sample.value, buffer.data + sample.offset,
           buffer.argument->itemsize < 8 ? buffer.argument->itemsize : 8);
  }
}

// A hook runs before its access, and a structure copy runs two hooks before either access.
// So the last few places that were announced have to survive an eviction.
inline void evict() {
  Bytes kept[4][64];
  size_t pending = samples.size();
  for (int i = 0; i < 4; ++i) {
    if (lazy.recent[i].bytes) memcpy(kept[i], lazy.recent[i].at, lazy.recent[i].bytes);
  }
  const auto is_recent = [](const Sample& sample) {
    for (const Touch& touch : lazy.recent)
      if (size_t(g.global[sample.buffer].data + sample.offset - touch.at) < touch.bytes) return true;
    return false;
  };
  while (pending > lazy.captured && is_recent(samples[pending - 1])) --pending;
  capture_samples(pending);
  for (uint64_t i = 0; i < g.request->count; ++i) {
    const Buffer& buffer = g.global[i];
    if ((buffer.flags & kLazy) && ((buffer.flags & kReadOnly) || g.request->sampled))
      lazy.any_cut |= !buffer.argument->host,  // A workspace loses its values.
      madvise(buffer.data, buffer.bytes, MADV_DONTNEED);
  }
  for (int i = 0; i < 4; ++i) {
    if (lazy.recent[i].bytes) memcpy(lazy.recent[i].at, kept[i], lazy.recent[i].bytes);
  }
}

// Announces an access to memory that has no shadow and may be evicted.
inline void touch_evictable(const Buffer& buffer, uint64_t offset, uint64_t bytes) {
  ++lazy.accesses;
  uint64_t pages = 1 + (bytes >> kPageShift);
  if (g.request->sampled && g.request->budget) {  // Its pages may be huge ones.
    const uint64_t region = (offset + bytes) >> kHugePageShift;
    const bool moved = std::exchange(spending.region[buffer.number], region + 1) != region + 1;
    pages = uint64_t(moved) << (kHugePageShift - kPageShift);
  }
  if ((lazy.unevicted += pages) >= kEvictionPeriod) lazy.unevicted = 0, evict();
  lazy.recent[lazy.accesses % 4] = {buffer.data + offset, bytes <= 64 ? bytes : 0};
}

// `value` is known for a bulk store, which then need not be made.
inline void sample_store(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint32_t pc, const Bytes* value) {
  const uint64_t itemsize = buffer.argument->itemsize;
  if (!(buffer.flags & (kMustWrite | kResult)) || offset % itemsize || bytes % itemsize || itemsize > 8)
    decline("a sampled run needs threads that store whole elements of a native.empty output");
  if (samples.size() > (g.request->budget ? kMaxSamples / 8 : kMaxSamples))
    decline("the sampled threads store too many elements");
  if (!value || !g.request->budget) {
    touch_evictable(buffer, offset, bytes);
    for (uint64_t at = offset; at < offset + bytes; at += itemsize) samples.push_back({at, 0, buffer.number, pc});
    return;
  }
  const uint64_t run = memcmp(value, value + itemsize, bytes - itemsize) ? itemsize : bytes;
  // Zeros tell something only near a spared item. The first few show which buffers are stored to.
  const bool zeros = run == bytes && !value[0] && !memcmp(value, value + 1, itemsize - 1);
  if (zeros && !~g.request->spared_item && samples.size() > 1 << 14) return;
  for (uint64_t at = 0; at < bytes; at += run) {
    samples.push_back({offset + at, 0, buffer.number, pc, run / itemsize | kKnownValue});
    memcpy(&samples.back().value, value + at, itemsize);
  }
}

inline bool skips_bulk_store(const Buffer* buffer) {
  return g.request->sampled && g.request->budget && buffer && (buffer->flags & kLazy) && buffer->argument->host;
}

void end_if_spent();  // In schedule.h.

// Before each access to a lazy buffer.
inline void spend(uint64_t bytes) {
  if (!g.request->budget) return;
  if (g.request->sampled) return end_if_spent();
  if ((lazy.spent += 4 + bytes / 4) > g.request->budget) decline("over the budget");
}

// Shadowed pages cannot be evicted, so their number is limited.
inline void charge_page(const Bytes* at) {
  const uint64_t page = uintptr_t(at) >> kPageShift;
  lazy.pages += page != lazy.last_page;
  lazy.last_page = page;
  if (lazy.pages > kMaxLazyPages || lazy.written.size() > kMaxLazyCells)
    decline("the kernel touches too much of a huge writable tensor; see native.check_huge");
}

}  // namespace sp
