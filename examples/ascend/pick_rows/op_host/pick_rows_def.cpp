// y[i, ...] = x[indices[i], ...]
#include "register/op_def_registry.h"

namespace ops {

class PickRows : public OpDef {
 public:
  explicit PickRows(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    Input("indices").ParamType(REQUIRED).DataType({ge::DT_INT32, ge::DT_INT32}).FormatList({ge::FORMAT_ND});
    Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    AICore().AddConfig("ascend950");
  }
};

OP_ADD(PickRows);

}  // namespace ops
