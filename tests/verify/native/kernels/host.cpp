// Host code as the vendor's project generator lays it out, with a nested record.
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling {
constexpr int RANKS = 2;
BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(uint8_t, view);
TILING_DATA_FIELD_DEF_ARR(int32_t, RANKS, strides);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(Outer)
TILING_DATA_FIELD_DEF(uint16_t, listed);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Echo, Outer)

static ge::graphStatus Tile(gert::TilingContext* context) {
    const auto* attrs = context->GetAttrs();
    Outer outer;
    outer.set_listed(context->GetIrInputInstanceInfo(2)->GetInstanceNum());
    outer.set_scale(*attrs->GetFloat(0));
    outer.inner.set_view(context->InputIsView(0));
    int32_t strides[RANKS] = {int32_t(context->GetInputStride(0)->GetStride(0)), int32_t(attrs->GetListInt(2)->GetData()[1])};
    outer.inner.set_strides(strides);
    outer.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(outer.GetDataSize());
    context->SetTilingKey(std::stoi(attrs->GetStr(1)) + (context->GetOptionalInputShape(1) ? 100 : 0));
    context->SetBlockDim(context->GetDynamicInputTensor(2, 1)->GetData<int32_t>()[0]);
    static_assert(char(-1) < 0);
    context->GetWorkspaceSizes(1)[0] = 64 / strides[1];
    return ge::GRAPH_SUCCESS;
}
}  // namespace optiling

namespace ops {
class Echo : public OpDef {
public:
    explicit Echo(const char* name) : OpDef(name) {
        this->Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        this->Attr("scale").AttrType(OPTIONAL).Float(1.0);
        this->AICore().SetTiling(optiling::Tile).AddConfig("ascend950");
    }
};
OP_ADD(Echo);
}  // namespace ops
