// The runtime's state. One launch runs at a time, on one host thread.
#pragma once
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <vector>

#include "strideproof/abi.h"

#define SP_EXPORT extern "C" __attribute__((visibility("default")))
#define SP_CALLER() sp::image_offset(__builtin_return_address(0))

// Kernels see these as constants, which they are for the life of a thread.
struct SpDim3 {
  uint32_t x, y, z;
};
#pragma GCC visibility push(default)
extern "C" {
__attribute__((section("sp_built_ins"))) SpDim3 threadIdx, blockDim, blockIdx, gridDim;
uint64_t sp_tiling_key;
}
#pragma GCC visibility pop
extern "C" __attribute__((visibility("hidden"))) const char __start_sp_built_ins[], __stop_sp_built_ins[];

namespace sp {

constexpr uint32_t kMaxCores = 1024, kMaxThreads = 2048;
constexpr uint32_t kGlobalSlots = 128, kLocalSlots = 16384, kLocalShift = 22;
constexpr size_t kStackBytes = 256 << 10;
constexpr size_t kStackRegionBytes = kStackBytes * (kMaxCores + kMaxThreads);
constexpr uint32_t kScalarCode = ~0u;  // In place of a thread number.
constexpr uint32_t kNoBuffer = ~0u;

// ---- Records shared with abi.py and report.py ----

enum Flag : uint32_t {
  kReadOnly = 1,
  kUndefined = 2,   // Starts without a value.
  kMustWrite = 4,   // Every element needs a value at the end.
  kExclusive = 8,   // Unordered stores of different values are never legal.
  kLazy = 16,       // Too large to copy: elements are fetched when they are touched.
  kParameters = 32, // Tiling data, which is no source of the values that are stored.
  kWritten = 64,    // Set by the runtime.
  kPlanned = 128,   // A workspace whose size a tiling chose, which must cover the system's part.
  kResult = 256,    // As large as a result of the op. Its values are taken to steer nothing.
  kSparse = 512,    // Anonymous memory, which is zero wherever it has no page.
};

enum Option : uint64_t {
  kAnyCollision = 1,
  kScatters = 2,        // The op has colliding stores, so copies of one tensor's values are rivals.
  kAutoSync = 4,
  kOrderedVectors = 8,  // By the hardware or by auto-sync.
  kQueueLocks = 16,     // Queues run on locks, and not on flags.
  kStrict = 32,         // Also the documented rules that a device may forgive.
};

enum class FillKind : uint32_t { none, integer, float16, bfloat16, float32, float64 };

struct Argument {
  Bytes* host;
  uint64_t bytes;
  uint32_t itemsize, flags;
  uint64_t fill_kind, counter, low, width;  // `counter` is the hash input of element 0.
  double real_low, real_width;
};

struct Request {
  void (*entry)(const Word*);
  const Word* words;
  Argument* arguments;
  uint64_t count, cores, key, ub_bytes, timeout_us;
  uint64_t ignored;  // One bit for each Kind.
  uint64_t options;
  uint64_t traced;   // Note the instruction that stores each element of an output.
  uint64_t sampled;  // The same, running only a few threads.
  uint64_t simt_ub_bytes;  // What is left of UB for a kernel that starts threads.
  uint64_t chip_cores;
  // Limits the work on lazy buffers, unless it is 0. A whole run is declined beyond it. In a sampled
  // run it is each thread's and each core's own, and ends all but these two:
  uint64_t budget, spared_core;
  uint64_t spared_item;  // Its thread in a grid-stride loop. Without one, it is all ones.
};

enum class Access : uint8_t { none, read, write, atomic };

struct Side {
  uint32_t pc, core, thread;
  Access access;
  Pipe pipe;
};

struct Report {
  Kind kind;
  uint32_t buffer;  // Global slots first, then UB slots.
  int64_t offset;
  uint64_t bytes, buffer_bytes;
  Side now, other;
  char text[200];
};

struct Sample {
  uint64_t offset, value;
  uint32_t buffer, pc;
  uint64_t count = 1;  // Of neighbours that hold this value.
};

// ---- Shadow state ----

// What happened to one granule of a buffer. See shadow.h for why one actor a kind is enough.
struct Cell {
  uint32_t reader, reader_pc, writer, writer_pc, updater, updater_pc;
  uint16_t sources;  // The buffers that the writer had just read.
  bool undefined, swapped : 1;
  bool read_back : 1;  // The reader has read nothing here but what it had stored.
};

struct Mark {
  uint32_t actor, pc;
};

struct Buffer {
  Bytes* data;
  uint64_t bytes, open_bytes;
  uint64_t plain_bytes;  // `bytes` while it is an input that is all there, else 0.
  uint32_t flags, number, shift;  // A granule has 1 << shift bytes.
  uint32_t born;                  // Actors before this one belong to an earlier use of the slot.
  uint16_t source_bit;
  Cell* cells;
  uint64_t capacity, low, high;  // In cells; [low, high) covers all that were touched.
  const Argument* argument;
  uint32_t written[4], read[4];  // Each pipe's last actor that did so.
  uint16_t origins;              // The source bits of the tensors that its values come from.
  Mark* movers;                  // For each cell, the last transfer that read it. Opened by the first.
  uint64_t mover_capacity;
  std::vector<Bytes> host_pages;  // In a run on a budget, whether each page of a sparse argument exists.
};

// An actor is a stretch of one thread, or of a core's scalar code, between two barriers, or one
// instruction of another pipe.
struct Actor {
  uint32_t thread;
  uint16_t core;
  Pipe pipe;
};

// The structs of `per_core`, each known by the address of its initial value.
struct Core {
  static constexpr uint32_t kMaxParts = 24;
  uint32_t parts, used_bytes;
  const void* keys[kMaxParts];
  void* places[kMaxParts];
  alignas(16) Bytes bytes[kCoreStateBytes];
};

struct State {
  const Request* request;  // Null between launches.
  uintptr_t image, image_bytes;
  Bytes *global_arena, *local_arena, *stacks;
  uint32_t global_shift;
  Buffer global[kGlobalSlots];
  uint32_t local_count;

  uint32_t actor = 1, launch_first, grid_first, core_first, segment_first;
  uint32_t part_first, part_cores;  // After the last SyncAll of only the first cores, and their number.
  uint32_t core, thread;
  uint32_t site;                    // The last place that called into the runtime.
  uint16_t just_read, last_sources; // Source bits since, and at, the actor's last store.
  uint16_t bulk_sources;            // What stands for those in a bulk store.
  bool fenced;
  bool judged;                      // Accesses go through check_order. Most threads need not.
  Pipe pipe;                        // Of the actor.

  Report report;
  // The first read of an undefined value. It is held back, because a later store may show that
  // the cause is a missing barrier.
  Report held;
} g;

Buffer local[kLocalSlots];
Core cores[kMaxCores];
std::vector<Actor> actors;
std::vector<Report> collisions;
std::vector<Sample> samples;

inline uint32_t image_offset(const void* pc) { return uint32_t(uintptr_t(pc) - g.image); }
inline bool ignored(Kind kind) { return g.request->ignored >> uint32_t(kind) & 1; }
inline Side here(uint32_t pc, Access access) { return {pc, g.core, g.thread, access, g.pipe}; }
inline bool has_option(Option option) { return g.request->options & option; }
template <class T> T lesser(T a, T b) { return a < b ? a : b; }

// Field by field, since a record that is put together first and then copied stalls the processor.
inline void note_actor(uint32_t thread, Pipe pipe) {
  Actor& actor = actors.emplace_back();
  actor.thread = thread, actor.core = uint16_t(g.core), actor.pipe = g.pipe = pipe;
}

inline Side side_of(uint32_t actor, uint32_t pc, Access access) {
  const Actor& who = actors[actor - g.launch_first];
  return {pc, who.core, who.thread, access, who.pipe};
}

[[noreturn]] void stop(const Report& report);  // Ends the launch.
[[noreturn]] void fail(const Report& report);  // The same, unless a report is held.
void settle_collision();

[[noreturn]] inline void decline(const char* reason) {
  Report report{Kind::declined, kNoBuffer};
  snprintf(report.text, sizeof report.text, "%s", reason);
  stop(report);
}

}  // namespace sp
