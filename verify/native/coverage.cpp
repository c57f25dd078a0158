// Notes each block of code that runs, and what it compares. Linked, itself unmeasured, into a measured library.
#include <stdint.h>
#include <string.h>

#define EXPORT extern "C" __attribute__((visibility("default")))
#define HIDDEN extern "C" __attribute__((visibility("hidden")))

HIDDEN const char __ehdr_start[], __etext[];

namespace {

constexpr uint32_t kMostCodeBytes = 1 << 27;
bool seen[kMostCodeBytes / 4];  // No call is shorter than 4 bytes.
uint32_t blocks[kMostCodeBytes / 16], count;

}  // namespace

HIDDEN void __sanitizer_cov_trace_pc() {
  const uint32_t at = static_cast<const char*>(__builtin_return_address(0)) - __ehdr_start;
  if (at < kMostCodeBytes && !seen[at / 4]) seen[at / 4] = true, blocks[count++] = at;
}

// The blocks that ran since the last call, each by the offset at which its hook returns.
EXPORT const uint32_t* sp_blocks_reached(uint32_t* size) {
  for (uint32_t i = 0; i < count; ++i) seen[blocks[i] / 4] = false;
  *size = count;
  count = 0;
  return blocks;
}

// Whether a call of the hook returns to this offset.
static bool is_block(const char* end) {
  int32_t word;
  memcpy(&word, end - 4, 4);
  const char* hook = reinterpret_cast<const char*>(&__sanitizer_cov_trace_pc);
#if defined(__x86_64__)
  return uint8_t(end[-5]) == 0xE8 && end + word == hook;
#else
  return uint32_t(word) >> 26 == 0x25 && end - 4 + (int32_t(uint32_t(word) << 6) >> 4) == hook;
#endif
}

// All blocks from `start` to `stop`, which the line table gives as the extent of the code.
EXPORT uint32_t sp_blocks_within(uint32_t start, uint32_t stop, uint32_t* found) {
  uint32_t size = 0;
  for (uint32_t at = start + 4; at <= stop && __ehdr_start + at <= __etext; ++at)
    if (is_block(__ehdr_start + at)) found[size++] = at;
  return size;
}

// ---- Comparisons: the last pair of unequal integers that each place compared ----

namespace {

constexpr uint32_t kPlaces = 1 << 12;
struct Pair {
  uint64_t had, other;
} pairs[kPlaces];

inline void note(uint64_t had, uint64_t other, const void* place) {
  if (had != other) pairs[(static_cast<const char*>(place) - __ehdr_start) / 4 % kPlaces] = {had, other};
}

}  // namespace

#define HOOKS(BYTES, TYPE)                                                                                       \
  HIDDEN void __sanitizer_cov_trace_cmp##BYTES(TYPE a, TYPE b) { note(a, b, __builtin_return_address(0)); }      \
  HIDDEN void __sanitizer_cov_trace_const_cmp##BYTES(TYPE a, TYPE b) { note(b, a, __builtin_return_address(0)); }
HOOKS(1, uint8_t) HOOKS(2, uint16_t) HOOKS(4, uint32_t) HOOKS(8, uint64_t)
HIDDEN void __sanitizer_cov_trace_cmpf(float, float) {}
HIDDEN void __sanitizer_cov_trace_cmpd(double, double) {}
HIDDEN void __sanitizer_cov_trace_switch(uint64_t, const uint64_t*) {}

EXPORT Pair* sp_compared(uint32_t* size) {
  *size = kPlaces;
  return pairs;
}
