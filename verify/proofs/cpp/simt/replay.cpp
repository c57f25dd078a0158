// What kernel_operator.h leaves open, for running a counterexample. `simt_kernel.py` has the same for
// the prover, and says what the numbers are.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

extern "C" [[noreturn]] void strideproof_reply(const char* text);

namespace {

constexpr int kGiven = 5, kPerBuffer = 4, kPerField = 3, kBufferBits = 56, kDivisors = 256;
const __int128 *given, *buffers, *fields;
uint64_t buffer_count, cell, divisors[kDivisors], divisor_count;

}  // namespace

extern "C" {

// Each of the three lists begins with its length.
void strideproof_begin(const __int128* in) {
  given = in + 1;
  buffers = given + kGiven + 1;
  buffer_count = buffers[-1] / kPerBuffer;
  fields = buffers + buffers[-1] + 1;
}

uint64_t strideproof_given(int which) { return given[which]; }

void strideproof_tiling(void* into, uint64_t bytes) {
  for (const __int128* field = fields; field < fields + fields[-1]; field += kPerField) {
    if (field[0] + field[1] <= bytes) memcpy(static_cast<char*>(into) + field[0], field + 2, field[1]);
  }
}

static int shift_of(uint64_t divisor) { return divisor > 1 ? 64 - __builtin_clzll(divisor - 1) : 0; }

static uint64_t magic_of(uint64_t divisor, int bits) {
  const unsigned __int128 excess = (__int128{1} << shift_of(divisor)) - divisor;
  return divisor ? (excess << bits) / divisor + 1 : 0;
}

uint64_t strideproof_shift(uint64_t divisor, int) { return shift_of(divisor); }

uint64_t strideproof_magic(uint64_t divisor, int bits) {
  divisors[divisor_count++ % kDivisors] = divisor;
  return magic_of(divisor, bits);
}

uint64_t strideproof_divisor(uint64_t magic, uint64_t shift, int bits) {
  for (uint64_t divisor : divisors) {
    if (shift_of(divisor) == shift && magic_of(divisor, bits) == magic) return divisor;
  }
  abort();
}

uint64_t strideproof_gm_start(int buffer) { return uint64_t(buffer + 1) << kBufferBits; }

uint64_t strideproof_gm_access(uint64_t address, uint64_t bytes) {
  const uint64_t buffer = (address >> kBufferBits) - 1, offset = address % (uint64_t{1} << kBufferBits);
  if (buffer >= buffer_count || offset + bytes > buffers[kPerBuffer * buffer]) strideproof_reply("stray_access");
  cell = buffers[kPerBuffer * buffer + 1];
  return reinterpret_cast<uint64_t>(&cell);
}

void strideproof_inexact_division() { strideproof_reply("inexact_division"); }
}
