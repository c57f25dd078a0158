// The language of threads, in its C spelling and as `AscendC::Simt`.
#pragma once
#include "simt/atomics.h"
#include "simt/launch.h"
#include "simt/scalar_math.h"
#include "simt/warps.h"
