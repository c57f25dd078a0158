#include "register/op_impl_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  const platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
  context->SetBlockDim(chip.GetCoreNumAiv());
  return context->SetTilingKey(chip.GetSocVersion() == platform_ascendc::SocVersion::ASCEND910B);
}
IMPL_OP_OPTILING(Probe).Tiling(Tile);
