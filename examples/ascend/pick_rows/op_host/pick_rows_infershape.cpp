#include "register/op_impl_registry.h"

namespace ops {

static ge::graphStatus InferPickRows(gert::InferShapeContext* context) {
  const gert::Shape& x = *context->GetInputShape(0);
  gert::Shape& y = *context->GetOutputShape(0);
  y = *context->GetInputShape(1);
  for (size_t axis = 1; axis < x.GetDimNum(); ++axis) y.AppendDim(x.GetDim(axis));
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(PickRows).InferShape(InferPickRows);

}  // namespace ops
