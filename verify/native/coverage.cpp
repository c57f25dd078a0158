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

// ---- Comparisons: how each place has gone, and its last pair, an unequal one if it had any ----

namespace {

struct Pair {
  int64_t place, ways, had, other;
} pairs[1 << 16];
uint16_t slots[kMostCodeBytes / 4], used;  // Slot 0 is for no place.
bool noting;

inline void note(int64_t had, int64_t other, const void* place) {
  const uint32_t at = static_cast<const char*>(place) - __ehdr_start;
  if (at >= kMostCodeBytes || used == UINT16_MAX) return;
  uint16_t& slot = slots[at / 4];
  if (!slot) pairs[slot = ++used] = {at, 0, had, other};
  Pair& pair = pairs[slot];
  pair.ways |= had < other ? 1 : had == other ? 2 : 4;
  if (had != other) pair.had = had, pair.other = other;
}

}  // namespace

#define NOTE(a, b) \
  if (noting) note(a, b, __builtin_return_address(0))
#define HOOKS(BYTES, TYPE)                                                     \
  HIDDEN void __sanitizer_cov_trace_cmp##BYTES(TYPE a, TYPE b) { NOTE(a, b); } \
  HIDDEN void __sanitizer_cov_trace_const_cmp##BYTES(TYPE a, TYPE b) { NOTE(b, a); }
HOOKS(1, uint8_t) HOOKS(2, uint16_t) HOOKS(4, int32_t) HOOKS(8, int64_t)
HIDDEN void __sanitizer_cov_trace_cmpf(float a, float b) { NOTE(a > b, a < b); }
HIDDEN void __sanitizer_cov_trace_cmpd(double a, double b) { NOTE(a > b, a < b); }
// Against the first case that is not below the value. They ascend, after their count and width.
HIDDEN void __sanitizer_cov_trace_switch(int64_t value, const int64_t* cases) {
  int64_t at = 0;
  while (at + 1 < cases[0] && cases[2 + at] < value) ++at;
  if (cases[0]) NOTE(value, cases[2 + at]);
}

// What was compared since the last call, which also says whether to go on noting.
EXPORT const Pair* sp_compared(uint32_t* size, int go_on) {
  for (uint32_t slot = 1; slot <= used; ++slot) slots[pairs[slot].place / 4] = 0;
  *size = used;
  used = 0;
  noting = go_on;
  return pairs + 1;
}
