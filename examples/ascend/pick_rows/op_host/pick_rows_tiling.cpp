// Short rows go to threads. Long ones are copied through UB, a tile at a time.
#include <algorithm>

#include "../op_kernel/pick_rows_tiling_data.h"
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr int64_t kLongRowBytes = 256;
constexpr int64_t kBlockBytes = 32;

static ge::graphStatus TilePickRows(gert::TilingContext* context) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  uint64_t ubBytes = 0;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
  const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
  const int64_t itemBytes = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());

  auto* tiling = context->GetTilingData<PickRowsTilingData>();
  tiling->picks = context->GetInputShape(1)->GetStorageShape().GetShapeSize();
  tiling->rowLength = 1;
  for (size_t axis = 1; axis < x.GetDimNum(); ++axis) tiling->rowLength *= x.GetDim(axis);
  const int64_t cores = std::clamp<int64_t>(tiling->picks, 1, platform.GetCoreNumAiv());
  tiling->picksPerCore = (tiling->picks + cores - 1) / cores;
  tiling->tileLength = ubBytes / 2 / kBlockBytes * kBlockBytes / itemBytes;

  context->SetTilingKey(tiling->rowLength * itemBytes < kLongRowBytes ? BY_THREADS : BY_TILES);
  context->SetBlockDim(cores);
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(PickRows).Tiling(TilePickRows);

}  // namespace optiling
