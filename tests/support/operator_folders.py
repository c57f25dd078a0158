"""Copies of the example operator folders with a fault planted, and one that no built-in op fits."""

import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "ascend"

BLEND_HOST = """
#include "blend_tiling.h"
#include "register/op_def_registry.h"
namespace optiling {
static ge::graphStatus Tile(gert::TilingContext* context) {
  BlendTilingData tiling;
  tiling.set_count(context->GetInputShape(0)->GetStorageShape().GetShapeSize());
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), 1024);
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim(1);
  return ge::GRAPH_SUCCESS;
}
}
namespace ops {
class Blend : public OpDef {
 public:
  explicit Blend(const char* name) : OpDef(name) {
    Input("a").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Input("b").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Output("c").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};
OP_ADD(Blend);
}
"""
BLEND_TILING = """
#include "register/tilingdata_base.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(BlendTilingData)
TILING_DATA_FIELD_DEF(int64_t, count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Blend, BlendTilingData)
}
"""
BLEND_KERNEL = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void blend(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR, GM_ADDR raw) {
  GET_TILING_DATA(tiling, raw);
  for (int64_t i = 0; i < tiling.count; ++i)
    ((float*)c)[i] = 2 * ((float*)a)[i] + ((float*)b)[i];
}
"""
BLEND_GOLDEN = "def blend_golden(a, b, **kwargs):\n    return 2 * a + b\n"


def example(name, parent):
    return Path(shutil.copytree(EXAMPLES / name, parent / name))


def blend(parent, golden=BLEND_GOLDEN):
    files = {
        "op_host/blend.cpp": BLEND_HOST,
        "op_host/blend_tiling.h": BLEND_TILING,
        "op_kernel/blend.cpp": BLEND_KERNEL,
        **({"tests/assets/golden.py": golden} if golden else {}),
    }
    for name, text in files.items():
        (parent / "blend" / name).parent.mkdir(parents=True, exist_ok=True)
        (parent / "blend" / name).write_text(text)
    return parent / "blend"


def plant(file, right, wrong):
    """Returns the line's number."""
    text = file.read_text()
    assert text.count(right) == 1
    file.write_text(text.replace(right, wrong))
    return text[: text.index(right)].count("\n") + 1
