// Runs one of the snippets that a test has written to snippets.inc, as a vector function.
// The input holds the lanes of `x`, `y` and `r`, and then those that say where the mask `m` is on.
#include <initializer_list>

#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::Reg;

constexpr auto kUpdate = PostLiteral::POST_MODE_UPDATE;
constexpr auto kMerge = MaskMergeMode::MERGING;
constexpr auto kHigh = HighLowPart::HIGHEST;
constexpr auto kBlocks = DataCopyMode::DATA_BLOCK_COPY;
constexpr auto kCounted = Reg::GatherMaskMode::STORE_REG;
constexpr auto kAr = SpecialPurposeReg::AR;
template <int Layout, SatMode Saturation = SatMode::UNKNOWN, RoundMode Round = RoundMode::CAST_RINT>
constexpr CastTrait kTrait{RegLayout(Layout), Saturation, MaskMergeMode::ZEROING, Round};
constexpr DivSpecificMode kExact{MaskMergeMode::ZEROING, true};

template <class U, class R> RegTensor<U>& as(R& from) { return (RegTensor<U>&)from; }

template <class Element, const RegTrait& Trait = RegTraitNumOne>
struct Operands {
    using T = Element;
    using R = RegTensor<T, Trait>;
    static constexpr uint32_t n = 256 * Trait.REG_NUM / sizeof(T);
    T *in, *out;
    R x, y, r, s, undefined;
    MaskReg m, p, q, all = CreateMask<uint8_t>();
    UnalignReg u;

    Operands(uint8_t* from, uint8_t* to) : in((T*)from), out((T*)to) {
        RegTensor<sp::Unsigned<sizeof(T)>, Trait> wanted;
        LoadAlign(x, in), LoadAlign(y, in + n), LoadAlign(r, in + 2 * n);
        LoadAlign(wanted, (sp::Unsigned<sizeof(T)>*)in + 3 * n);
        Compares<void, CMPMODE::NE>(m, wanted, 0, all);
    }
    template <class S> void put(S& result, int at = 0) {
        StoreAlign((typename S::ActualT*)(out + at * n), result, all);
    }
};

#define SNIPPET(KEY, TYPE, TRAIT, ...)                     \
    if (TILING_KEY_IS(KEY)) {                              \
        struct Snippet : Operands<TYPE, TRAIT> {           \
            using Operands<TYPE, TRAIT>::Operands;         \
            __attribute__((noinline)) void run() { __VA_ARGS__; } \
        };                                                 \
        __VEC_SCOPE__ { Snippet(from, to).run(); }         \
    }

extern "C" __global__ __aicore__ void snippets(GM_ADDR in, GM_ADDR out, uint32_t in_bytes, uint32_t out_bytes) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> first, second;
    pipe.InitBuffer(first, in_bytes), pipe.InitBuffer(second, 2048);
    GlobalTensor<uint8_t> given, result;
    given.SetGlobalBuffer(in), result.SetGlobalBuffer(out);
    DataCopyPad(first.Get<uint8_t>(), given, {1, in_bytes, 0, 0, 0}, {});
    PipeBarrier<PIPE_ALL>();
    uint8_t *from = (uint8_t*)first.Get<uint8_t>().GetPhyAddr(), *to = (uint8_t*)second.Get<uint8_t>().GetPhyAddr();
#include "snippets.inc"
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(result, second.Get<uint8_t>(), {1, out_bytes, 0, 0, 0});
}
