// How much scratch UB the vendor's composite kernel functions ask the tiling for.
#pragma once
#include "platform.h"
#include "tensors.h"

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};

void GetSortMaxMinTmpSize(const ge::Shape& shape, ge::DataType keys, ge::DataType positions, bool reuses_source,
                          const SortConfig& config, uint32_t& most, uint32_t& least);
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) { return 8 * count; }
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }

enum class ReducePattern { AR, RA };
void GetReduceSumMaxMinTmpSize(const ge::Shape& shape, ge::DataType dtype, ReducePattern pattern, bool aligned,
                               bool reuses_source, uint32_t& most, uint32_t& least);

}  // namespace AscendC
