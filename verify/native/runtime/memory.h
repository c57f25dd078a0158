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

// Makes room for a record for each granule of `1 << shift` bytes. The records may move.
template <class Record>
void open_records(const Buffer& buffer, uint32_t shift, Record*& records, uint64_t& capacity) {
  const uint64_t needed = buffer.bytes >> shift;
  if (needed <= capacity) return;
  const uint64_t wanted = buffer.bytes < kKeptBytes ? 2 * needed : needed;
  const size_t before = capacity * sizeof(Record), after = wanted * sizeof(Record);
  void* at = records ? mremap(records, before, after, MREMAP_MAYMOVE) : map(after, PROT_READ | PROT_WRITE);
  if (!at || at == MAP_FAILED) out_of_memory("the checks of a buffer", after - before);
  records = static_cast<Record*>(at), capacity = wanted;
}

inline void open_shadow(Buffer& buffer, uint32_t shift) { open_records(buffer, shift, buffer.cells, buffer.capacity); }
inline void open_movers(Buffer& buffer) { open_records(buffer, buffer.shift, buffer.movers, buffer.mover_capacity); }

inline void drop_shadow(Buffer& buffer) {
  if (buffer.cells) munmap(buffer.cells, buffer.capacity * sizeof(Cell));
  if (buffer.movers) munmap(buffer.movers, buffer.mover_capacity * sizeof(Mark));
  buffer.cells = nullptr, buffer.movers = nullptr, buffer.capacity = buffer.mover_capacity = 0;
}

}  // namespace sp
