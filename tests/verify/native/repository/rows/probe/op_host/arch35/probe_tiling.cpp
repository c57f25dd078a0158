// Tiling that goes wrong on request. Each fault is on the line that names it.
#include <nlohmann/json.hpp>

#include "../../op_kernel/arch35/keys.h"
#include "atvoss/reduce/reduce_tiling.h"
#include "op_host/arithmetic.h"
#include "rows/shared/op_host/shared_tiling.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Plain)
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Special)
TILING_DATA_FIELD_DEF(int64_t, other);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Probe, Plain)
REGISTER_TILING_DATA_CLASS(Probe_5, Special)

struct Info {
  uint64_t ub;
};

static int Deeper(int depth) { return Deeper(depth + 1) + 1; }  // "recursion"

static void Misbehave(gert::TilingContext* context, const std::string& fault, int zero) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  std::vector<int> list(2);
  int array[2] = {}, value = INT32_MAX;
  if (fault == "null") value = context->GetOptionalInputShape(1)->GetStorageShape().GetDimNum();
  if (fault == "stray") *reinterpret_cast<int*>(1L << 46) = 1;
  if (fault == "no function") reinterpret_cast<void (*)()>(zero)();
  if (fault == "abort") abort();
  if (fault == "assert") assert(zero);
  if (fault == "throw") value = list.at(2);
  if (fault == "vector") value = list[2 + zero];
  if (fault == "array") value = array[2 + zero];
  if (fault == "shape") value = shape[zero - 1];
  if (fault == "stale size") context->SetLocalMemorySize(shape.GetDim(3));
  if (fault == "unused size") value = shape.GetDim(3);
  if (fault == "overflow") value = value + 1 + zero;
  if (fault == "library overflow") value = Ops::Base::CeilAlign(value, 32);
  if (fault == "division") value = value % zero;
  if (fault == "record") memset(context->GetRawTilingData()->GetData(), 1, 70000 + zero);
  if (fault == "record size") context->GetRawTilingData()->SetDataSize(70000);
  if (fault == "cores") context->SetBlockDim(1000);
  if (fault == "attribute") value = *context->GetAttrs()->GetFloat(2);
  if (fault == "reduction") Tiling4ReduceOp<void>(context);
  if (fault == "memory") list.resize(1L << 32);
  if (fault == "recursion" + std::string()) Deeper(0);
  while (fault.size() == 4 && fault[0] == 'h') {  // "hang"
    value = shape.GetShapeSize();
    value = Ops::Base::CeilDiv(value, 2);
  }
}

static ge::graphStatus Tile(gert::TilingContext* context) {
  static const int cores = context->GetPlatformInfo()->GetCoreNum();
  Plain record;
  record.set_scale(context->GetAttrs()->GetListFloat(1)->GetData()[1]);
  record.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(record.GetDataSize());
  context->SetBlockDim(SharedCores(cores));
  context->SetLocalMemorySize(context->GetCompileInfo<Info>()->ub - 1024);
  context->GetWorkspaceSizes(1)[0] = Doubled(21);
  context->SetTilingKey(GET_TPL_TILING_KEY(30, context->GetDeterministic(), ge::DT_INT64));
  Misbehave(context, context->GetAttrs()->GetStr(0), *context->GetAttrs()->GetInt(2));
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Parse(gert::TilingParseContext* context) {
  context->GetPlatformInfo()->GetLocalMemSize(fe::LocalMemType::UB, context->GetCompiledInfo<Info>()->ub);
  return ge::GRAPH_SUCCESS;
}
IMPL_OP_OPTILING(Probe).Tiling(Tile).TilingParse<Info>(Parse);
}  // namespace optiling
