// The names that register calls had in `MicroAPI`. Real kernels mix them with the new ones.
#pragma once
#include "gathers.h"
#include "reductions.h"
#include "unaligned.h"

// Passes on any arguments that NEW takes. Its template arguments are types, or types and then modes.
#define SP_RENAMED(OLD, NEW)                                                       \
  SP_RENAMED_AS(OLD, (class... Ts), (NEW<Ts...>))                                  \
  SP_RENAMED_AS(OLD, (class T, auto Mode, auto... Modes), (NEW<T, Mode, Modes...>))
#define SP_RENAMED_AS(OLD, PARAMETERS, CALLED)                               \
  template <SP_UNWRAP PARAMETERS, class... A>                                \
  SP_API auto OLD(A&&... operands) -> decltype(Reg::SP_UNWRAP CALLED(operands...)) { \
    Reg::SP_UNWRAP CALLED(operands...);                                                \
  }
#define SP_UNWRAP(...) __VA_ARGS__

namespace AscendC::Reg {

SP_RENAMED(DataCopy, LoadAlign) SP_RENAMED(DataCopy, StoreAlign)
SP_RENAMED(DataCopyUnAlign, LoadUnAlign) SP_RENAMED(DataCopyUnAlign, StoreUnAlign)
SP_RENAMED(DataCopyUnAlignPre, LoadUnAlignPre) SP_RENAMED(DataCopyUnAlignPost, StoreUnAlignPost)
SP_RENAMED(DataCopyGather, Gather) SP_RENAMED(DataCopyGatherB, GatherB) SP_RENAMED(DataCopyScatter, Scatter)
SP_RENAMED(GatherMask, Squeeze) SP_RENAMED(PrefixSum, Unsqueeze) SP_RENAMED(Copy, Move)
SP_RENAMED(CompareScalar, Compares) SP_RENAMED(FusedAbsSub, AbsSub) SP_RENAMED(FusedMulDstAdd, MulDstAdd)
SP_RENAMED(AddCarryOut, Add) SP_RENAMED(AddCarryOuts, AddC) SP_RENAMED(SubCarryOut, Sub) SP_RENAMED(SubCarryOuts, SubC)
SP_RENAMED(MaskAnd, And) SP_RENAMED(MaskOr, Or) SP_RENAMED(MaskXor, Xor) SP_RENAMED(MaskNot, Not)
SP_RENAMED(MaskMov, Move) SP_RENAMED(MaskSel, Select)
SP_RENAMED(MaskInterleave, Interleave) SP_RENAMED(MaskDeInterleave, DeInterleave)
SP_RENAMED_AS(MaskPack, (auto... Part), (Pack<Part...>)) SP_RENAMED_AS(MaskUnPack, (auto... Part), (UnPack<Part...>))
SP_RENAMED_AS(FusedExpSub, (class T = void, class U = void, auto... Modes), (ExpSub<T, U, Modes...>))
SP_RENAMED_AS(FusedMulsCast, (class... Ts), (MulsCast<Ts...>))
SP_RENAMED_AS(FusedMulsCast, (class T, class S, class U, RegLayout Layout), (MulsCast<T, S, U, Layout>))
SP_RENAMED_AS(PairReduceSum, (class = void, auto...), (PairReduceElem<>))
SP_RENAMED_AS(ReduceSum, (class = void, class = void, auto...), (Reduce<ReduceType::SUM>))
SP_RENAMED_AS(ReduceMax, (class = void, auto...), (Reduce<ReduceType::MAX>))
SP_RENAMED_AS(ReduceMin, (class = void, auto...), (Reduce<ReduceType::MIN>))
SP_RENAMED_AS(ReduceSumWithDataBlock, (class = void, auto...), (ReduceDataBlock<ReduceType::SUM>))
SP_RENAMED_AS(ReduceMaxWithDataBlock, (class = void, auto...), (ReduceDataBlock<ReduceType::MAX>))
SP_RENAMED_AS(ReduceMinWithDataBlock, (class = void, auto...), (ReduceDataBlock<ReduceType::MIN>))

}  // namespace AscendC::Reg

// The vendor's compiler finds `LoadAlign<T>(r, ...)` by its arguments. C++17 does so only if it knows a template
// of that name.
namespace AscendC {
template <std::nullptr_t> void LoadAlign();
template <std::nullptr_t> void StoreAlign();
}  // namespace AscendC

#undef SP_RENAMED
#undef SP_RENAMED_AS
#undef SP_UNWRAP
