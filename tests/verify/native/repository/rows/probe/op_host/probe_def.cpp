#include "graph/operator_reg.h"
#include "register/op_def_registry.h"

REG_OP(Probe).INPUT(x, TensorType({DT_FLOAT})).OUTPUT(y, TensorType({DT_FLOAT})).OP_END_FACTORY_REG(Probe)

namespace ops {
static ge::graphStatus Supports(const ge::Operator& op, ge::AscendString& verdict) {
  const bool small = op.GetInputDesc("x").GetShape().GetDimNum() < 4;
  verdict = small ? R"({"isSupported": "True"})" : R"({"isSupported": "False"})";
  return ge::GRAPH_SUCCESS;
}

class Probe : public OpDef {
 public:
  explicit Probe(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataTypeList({ge::DT_FLOAT, ge::DT_HIFLOAT8}).FormatList({ge::FORMAT_ND});
    Input("count").ParamType(OPTIONAL).DataTypeList({ge::DT_INT32, ge::DT_INT64});
    Output("y").ParamType(REQUIRED).Follow("x").InitValue(7).OutputShapeDependOnCompute();
    Attr("fault").AttrType(OPTIONAL).String("none");
    Attr("scales").AttrType(OPTIONAL).ListFloat({0.1, 2});
    Attr("zero").AttrType(REQUIRED).Int();
    OpAICoreConfig newer, older;
    newer.NeedCheckSupportFlag(true).ExtendCfgInfo("opFile.value", "probe_apt");
    older.Input("x").DataType({ge::DT_FLOAT16});
    AICore().SetCheckSupport(Supports).AddConfig("ascend950", newer).AddConfig("ascend910b", older);
  }
};
OP_ADD(Probe);

static ge::graphStatus Infer(gert::InferShapeContext* context) {
  int64_t count = -1;
  Ops::Base::GetConstInt(context, 1, count);
  OP_CHECK_IF(count == 9, OP_LOGE(context, "count %ld is unlucky", count), return ge::GRAPH_FAILED);
  *context->GetOutputShape(0) = {count, 12 / context->GetInputShape(0)->GetDim(0)};  // inference
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus InferRange(gert::InferShapeRangeContext* context) {
  *context->GetOutputShapeRange(0)->GetMax() = {context->GetInputShapeRange(0)->GetMax()->GetShapeSize(), 99};
  return ge::GRAPH_SUCCESS;
}
IMPL_OP_INFERSHAPE(Probe).InferShape(Infer).InferShapeRange(InferRange).InputsDataDependency({1});
}  // namespace ops
