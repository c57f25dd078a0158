// Address space is reserved unreadable, which costs nothing, and opened as far as it is used.
// Only what is open counts against `ulimit -d`.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

namespace sp {

constexpr uint64_t kKeptBytes = 4 << 20;  // Larger buffers give their memory back after a launch.
constexpr uint64_t kLargestPageBytes = 64 << 10;
const int kPageShift = __builtin_ctzl(sysconf(_SC_PAGESIZE));

// `address_bytes` is the address space that was asked for. Python names the limit from it.
[[noreturn]] __attribute__((cold)) void out_of_memory(const char* what, uint64_t address_bytes) {
  Report report{Kind::no_memory, kNoBuffer, 0, address_bytes};
  snprintf(report.text, sizeof report.text, "%s", what);
  stop(report);
}

inline void* map(size_t bytes, int protection) {
  void* at = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (at == MAP_FAILED) return nullptr;
  madvise(at, bytes, MADV_NOHUGEPAGE);  // Scattered touches must stay cheap.
  return at;
}

inline Bytes* reserve(size_t bytes) { return static_cast<Bytes*>(map(bytes, PROT_NONE)); }

inline void open_data(Buffer& buffer) {
  if (buffer.bytes <= buffer.open_bytes) return;
  const uint64_t bytes = (buffer.bytes + kLargestPageBytes - 1) & ~(kLargestPageBytes - 1);
  if (mprotect(buffer.data, bytes, PROT_READ | PROT_WRITE))
    out_of_memory(buffer.number < kGlobalSlots ? "a tensor" : "a UB buffer", 0);
  buffer.open_bytes = bytes;
}

inline void close_data(Buffer& buffer) {
  madvise(buffer.data, buffer.open_bytes, MADV_DONTNEED);
  mprotect(buffer.data, buffer.open_bytes, PROT_NONE);
  buffer.open_bytes = 0;
}

// Makes room for a cell for each granule of `1 << shift` bytes. The cells may move.
inline void open_shadow(Buffer& buffer, uint32_t shift) {
  const uint64_t needed = buffer.bytes >> shift;
  if (needed <= buffer.capacity) return;
  const uint64_t capacity = buffer.bytes < kKeptBytes ? 2 * needed : needed;
  const size_t before = buffer.capacity * sizeof(Cell), after = capacity * sizeof(Cell);
  void* cells = buffer.cells ? mremap(buffer.cells, before, after, MREMAP_MAYMOVE)
                             : map(after, PROT_READ | PROT_WRITE);
  if (!cells || cells == MAP_FAILED) out_of_memory("the checks of a buffer", after - before);
  buffer.cells = static_cast<Cell*>(cells), buffer.capacity = capacity;
}

inline void drop_shadow(Buffer& buffer) {
  if (buffer.cells) munmap(buffer.cells, buffer.capacity * sizeof(Cell));
  buffer.cells = nullptr, buffer.capacity = 0;
}

}  // namespace sp
