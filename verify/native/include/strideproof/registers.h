// The register language of the Ascend 950, as `AscendC::Reg` and under its older name `MicroAPI`.
//
// A call is a thin inline wrapper round a loop that is out of line, and that is compiled once for
// each operation and register type. An undefined lane gives undefined results, and is a finding
// only where it steers the kernel or reaches an output.
#pragma once
#include "register/arithmetic.h"
#include "register/gathers.h"
#include "register/loads.h"
#include "register/masks.h"
#include "register/old_names.h"
#include "register/rearrange.h"
#include "register/reductions.h"
#include "register/stores.h"
#include "register/unaligned.h"

namespace AscendC::MicroAPI { using namespace Reg; }  // no alias, since older sources reopen it
