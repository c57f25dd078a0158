// The vendor's template library for reductions is declared only. A tiling that has other paths builds,
// and a case that reaches the library is declined. This is read only where it is named.
#pragma once

namespace Ops::Base {

using half = fp16_t;
constexpr int32_t CACHE_BUF_SIZE = 16 << 10;

// The parts from which a kernel's computation is put together.
enum class MemLevel { LEVEL_0, LEVEL_1, LEVEL_2 };
template <MemLevel> struct MemOptCfg;
template <class...> struct Bind;
template <class...> struct Elems;
template <class...> struct DAGSch;

namespace Placeholder {
template <class...> struct In0;
template <class...> struct Out0;
}  // namespace Placeholder

namespace Vec {
template <class...> struct CopyIn;
template <class...> struct CopyOut;
template <class, class, int> struct Cast;
template <class> struct ReduceSumOp;
}  // namespace Vec

struct ReduceOpCompileInfo { uint64_t vectorCoreNum, ubSize, cacheLineSize, ubBlockSize, vRegSize; };
struct ReduceOpTilingData {};
struct ReduceTilingKey { uint32_t patternID, loopARCount, loopInnerARCount; };
struct ReduceOpInputParam {
  DataType inputDtype, promoteDtpye;
  std::vector<int64_t> axes, shape;
};

[[noreturn]] inline void decline_reduction() {
  sp::fail(sp::Status::declined, "the vendor's library of reductions (atvoss) has no stand-in");
}

template <class Dag, class... A> graphStatus Tiling4ReduceOp(A&&...) { decline_reduction(); }

namespace ReduceOpTmpl {
template <class... A> graphStatus GetInputDtype(A&&...) { decline_reduction(); }
template <class... A> graphStatus GetInputParam(A&&...) { decline_reduction(); }
}  // namespace ReduceOpTmpl

}  // namespace Ops::Base

namespace optiling {
using namespace Ops::Base;
}

#define GEN_REDUCE_TILING_KEY(...) ::Ops::Base::decline_reduction()
#define REDUCE_TPL_KEY_DECL ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_EMPTY ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_A ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_AR_NORMAL ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_AR_GROUP ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_ARA_NORMAL ASCENDC_TPL_KERNEL_TYPE_SEL
#define REDUCE_TPL_KEY_SEL_ARA_GROUP ASCENDC_TPL_KERNEL_TYPE_SEL
