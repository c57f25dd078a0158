// Stand-in for the Ascend C kernel API. Every other vendor header name leads here.
#ifndef STRIDEPROOF_KERNEL_OPERATOR_H
#define STRIDEPROOF_KERNEL_OPERATOR_H
#include "strideproof/arithmetic.h"
#include "strideproof/keywords.h"
#include "strideproof/numbers.h"
#include "strideproof/ordering.h"
#include "strideproof/queues.h"
#include "strideproof/registers.h"
#include "strideproof/scalar.h"
#include "strideproof/simt.h"
#include "strideproof/tensors.h"
#include "strideproof/transfers.h"
#include "strideproof/vector/casts.h"
#include "strideproof/vector/elementwise.h"
#include "strideproof/vector/layouts.h"
#include "strideproof/vector/library.h"
#include "strideproof/vector/limits.h"
#include "strideproof/vector/moving.h"
#include "strideproof/vector/reductions.h"
#include "strideproof/vector/selecting.h"
#include "strideproof/vector/sorting.h"
#endif
