// table[indices[i], ...] += updates[i, ...], in place. A row belongs to one core, so none is shared.
#include <algorithm>

#include "add_rows_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr int64_t kBuffers = 3;
constexpr int64_t kBlockFloats = 8;

static ge::graphStatus TileAddRows(gert::TilingContext* context) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  uint64_t ubBytes = 0;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
  const gert::Shape& table = context->GetInputShape(0)->GetStorageShape();
  int64_t rowLength = 1;
  for (size_t axis = 1; axis < table.GetDimNum(); ++axis) rowLength *= table.GetDim(axis);

  AddRowsTilingData tiling;
  tiling.set_count(context->GetInputShape(1)->GetStorageShape().GetShapeSize());
  tiling.set_rowLength(rowLength);
  tiling.set_tileLength(ubBytes / kBuffers / sizeof(float) / kBlockFloats * kBlockFloats);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim(std::clamp<int64_t>(table.GetDim(0), 1, platform.GetCoreNumAiv()));
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferAddRows(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

class AddRows : public OpDef {
 public:
  explicit AddRows(const char* name) : OpDef(name) {
    Input("table").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Input("indices").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
    Input("updates").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Output("table").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    SetInferShape(InferAddRows);
    AICore().SetTiling(optiling::TileAddRows).AddConfig("ascend910b");
  }
};

OP_ADD(AddRows);

}  // namespace ops
