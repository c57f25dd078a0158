// Splits a copy of float32 elements among cores, and each core's share into tiles.
#include <algorithm>
#include <cstdint>

struct Tiling {
  int64_t cores, per_core, last_core;
  uint32_t tile_bytes;
  bool use_int32;
};

static int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

Tiling plan(int64_t total, int32_t cores, uint32_t ub_bytes) {
  Tiling tiling;
  tiling.per_core = ceil_div(ceil_div(total, cores), 8) * 8;
  tiling.cores = ceil_div(total, tiling.per_core);
  tiling.last_core = total - (tiling.cores - 1) * tiling.per_core;
  tiling.tile_bytes = std::min<int64_t>(ub_bytes / 2 / 32 * 32, tiling.per_core * 4);
  tiling.use_int32 = total <= INT32_MAX;
  return tiling;
}
