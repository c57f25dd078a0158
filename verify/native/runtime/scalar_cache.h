// Scalar stores to global memory wait in a cache of the core's own, and go back a whole line at a time.
#pragma once
#include <unordered_map>

#include "pipes.h"
#include "shadow.h"

namespace sp {

constexpr uint64_t kLineBytes = 64;

struct CacheLine {
  uint64_t stored;   // One bit a byte.
  Side last;
  uint32_t flushed;  // The actor that wrote the line back, or 0.
};

std::unordered_map<uintptr_t, CacheLine> lines;
std::vector<CacheLine*> dirty_lines[kMaxCores];

inline void forget_cache_lines() {
  if (lines.empty()) return;
  lines = {};
  for (auto& list : dirty_lines) list = {};
}

// A null address stands for the whole cache.
inline void flush_cache(const void* address) {
  if (address) {
    const auto found = lines.find(uintptr_t(address) / kLineBytes);
    if (found != lines.end() && found->second.last.core == g.core && !found->second.flushed)
      found->second.flushed = g.actor;
    return;
  }
  for (CacheLine* line : dirty_lines[g.core])
    if (line->last.core == g.core && !line->flushed) line->flushed = g.actor;
  dirty_lines[g.core].clear();
}

inline void cache_finding(Kind kind, const Buffer& buffer, uint64_t offset, uint64_t bytes, const Operation& op,
                          Side other) {
  if (ignored(kind == Kind::cached_store && other.core == g.core ? Kind::sync : Kind::race)) return;
  Report report = about(kind, buffer, offset, bytes, here(op.pc, op.access));
  report.other = other;
  fail(report);
}

inline void check_scalar_cache(const Buffer& buffer, uint64_t offset, uint64_t bytes, const Operation& op) {
  const bool stores = g.pipe == Pipe::S && op.access == Access::write;
  if (!has_option(kStrict) && !(stores && gridDim.x > 1)) return;
  if (!stores && (op.access == Access::write || lines.empty())) return;
  for (uint64_t at = offset, count; at < offset + bytes; at += count) {
    count = lesser(kLineBytes - at % kLineBytes, offset + bytes - at);
    const uint64_t touched = ~uint64_t(0) >> (64 - count) << at % kLineBytes;
    const uintptr_t number = uintptr_t(buffer.data + at) / kLineBytes;
    if (!stores) {
      const auto found = lines.find(number);
      if (found == lines.end() || found->second.flushed || !(found->second.stored & touched)) continue;
      const Side& last = found->second.last;
      if (last.core != g.core || g.pipe != Pipe::S) cache_finding(Kind::cached_store, buffer, at, count, op, last);
      continue;
    }
    CacheLine& line = lines[number];
    const bool mine = line.last.core == g.core;
    const bool settled = line.flushed && line.flushed < g.core_first && !concurrent(line.flushed);
    if (line.stored && !mine && !settled) {
      // Stores to the same bytes are a collision like any other.
      if (touched & ~line.stored) cache_finding(Kind::shared_line, buffer, at, count, op, line.last);
      continue;
    }
    if (!line.stored || line.flushed) dirty_lines[g.core].push_back(&line);
    line = {(settled ? 0 : line.stored) | touched, here(op.pc, op.access), 0};
  }
}

}  // namespace sp
