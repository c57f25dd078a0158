// Each mode uses one part of the dialect, for comparison with NumPy.
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
#include "simt_api/asc_simt.h"
#include "../inc/platform.h"
using namespace AscendC;

enum Mode {
    Place, OldPlace, Divide32, Divide64, ToHalves, FromHalves, Atomics, Rounding, Narrowing, Pad,
    Compact, Nested, AtomicCopy, Sorting, Widen, Packing, Lanes, Reverse, List, Wide, Scratch, Address,
    HalfSyntax, SameOnEveryHost
};
typedef int32_t int4 __attribute__((ext_vector_type(4)));
using SoftHalf = sp::Float16<10>;  // what `half` is where the compiler has no such type
constexpr bfloat16_t kAtCompileTime = 1.5f;
static_assert(float(kAtCompileTime) == 1.5f && sizeof(half) == 2 && sizeof(int4) == 16);
static_assert(sizeof(threadIdx.x) == 4 && ops::CeilDiv(7, 2) == 4 && Ops::Base::CeilAlign(33, 32) == 64);

template <class T>
__simt_callee__ inline void Quotients(T* in, T* out, int64_t n) {
    T magic, shift;
    for (int64_t i = 0; i < n; i++) {
        GetUintDivMagicAndShift(magic, shift, in[2 * i + 1]);
        out[i] = Simt::UintDiv(in[2 * i], magic, shift);
    }
}

__simt_vf__ __aicore__ LAUNCH_BOUND(2048) inline void Threads(uint8_t* in, uint8_t* out, __ubuf__ int32_t* ub, int64_t n) {
    const uint32_t t = threadIdx.x;
    switch (sp_tiling_key) {
    case Place:
        ((int32_t*)out)[((blockIdx.x * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + t] =
            1000 * gridDim.x + 100 * threadIdx.z + 10 * threadIdx.y + t;
        break;
    case OldPlace:
        ((int32_t*)out)[((Simt::GetBlockIdx() * 2 + Simt::GetThreadIdx<2>()) * 3 + Simt::GetThreadIdx<1>()) * Simt::GetThreadNum() + t] =
            1000 * Simt::GetBlockNum() + 100 * Simt::GetThreadIdx<2>() + 10 * Simt::GetThreadIdx<1>() + Simt::GetThreadIdx();
        break;
    case Divide32: Quotients((uint32_t*)in, (uint32_t*)out, n); break;
    case Divide64: Quotients((uint64_t*)in, (uint64_t*)out, n); break;
    case ToHalves:
        for (int64_t i = 0; i < n; i++) {
            const float value = ((float*)in)[i];
            ((half*)out)[i] = value, ((SoftHalf*)out)[n + i] = value, ((bfloat16_t*)out)[2 * n + i] = value;
        }
        break;
    case FromHalves:
        for (int64_t i = 0; i < n; i++) ((float*)out)[i] = ((SoftHalf*)in)[i], ((float*)out)[n + i] = ((bfloat16_t*)in)[i];
        break;
    case HalfSyntax: {
        half h = ((float*)in)[0];
        bfloat16_t b = h;
        SoftHalf s = h;
        static_assert(std::is_same_v<decltype(h * h), half>);
#if defined(__aarch64__) || __GNUC__ >= 12
        const half chosen = n ? h : 0, other = n ? 0.5f : h;
#else
        const half chosen = h, other = 0.5f;
#endif
        const float results[] = {chosen, other, h++, ++h, h--, --h, b++, ++b, b--, --b, s++, --s, float(int(h * 2))};
        for (int i = 0; i < 13; i++) ((float*)out)[i] = results[i];
        break;
    }
    case SameOnEveryHost:
        ((float*)out)[0] = ((float*)in)[0] * ((float*)in)[0] - ((float*)in)[1];
        ((float*)out)[1] = char(n);
        break;
    case Atomics:
        ((int32_t*)in)[asc_atomic_add((int32_t*)out, 1)] = 1;
        asc_atomic_max((int32_t*)out + 1, t), Simt::AtomicMin((int32_t*)out + 2, -t), asc_atomic_or((int32_t*)out + 3, 1 << t);
        break;
    case Reverse:
        for (int round = 0; round < 3; round++) {
            ub[t] = round ? ((int32_t*)out)[t] : ((int32_t*)in)[t];
            __syncthreads();
            ((int32_t*)out)[t] = ub[n - 1 - t] + 1;
            asc_syncthreads();
        }
        break;
    case Wide: ((int4*)out)[t] = ((int4*)in)[n - 1 - t]; break;
    }
}

namespace AscendC { namespace MicroAPI {} }  // as older sources declare it

constexpr MicroAPI::CastTrait kWiden{MicroAPI::RegLayout::ZERO, MicroAPI::SatMode::UNKNOWN, MicroAPI::MaskMergeMode::ZEROING, RoundMode::UNKNOWN};
constexpr SortConfig kDescending{SortType::RADIX_SORT, true};

__simd_vf__ inline void Registers(__ubuf__ uint8_t* from, __ubuf__ uint8_t* to, uint32_t remaining) {
    using namespace MicroAPI;
    RegTensor<int8_t> narrow;
    RegTensor<int32_t> wide, lane;
    for (uint32_t at = 0; remaining; at += 64) {
        MaskReg mask = UpdateMask<int32_t>(remaining), small;
        if (TILING_KEY_IS(Widen)) {
            LoadAlign<int8_t, LoadDist::DIST_UNPACK4_B8>(narrow, (int8_t*)from + at);
            MicroAPI::Cast<int32_t, int8_t, kWiden>(wide, narrow, mask);
            StoreAlign((int32_t*)to + at, wide, mask);
        } else if (TILING_KEY_IS(Packing)) {
            LoadAlign(wide, (int32_t*)from + at);
            StoreAlign<int16_t, StoreDist::DIST_PACK_B32>((int16_t*)to + at, (RegTensor<int16_t>&)wide, mask);
        } else {
            Arange(lane, at);
            MicroAPI::Muls(lane, lane, 2, mask);
            MicroAPI::Gather(wide, (int32_t*)from, (RegTensor<uint32_t>&)lane, mask);
            MicroAPI::Compares<int32_t, CMPMODE::LT>(small, wide, 0, mask);
            MicroAPI::Select(wide, lane, wide, small);
            MicroAPI::DataCopy((int32_t*)to + at, wide, mask);
        }
    }
}

namespace tests {
template <class T>
__global__ __aicore__ void dialect(GM_ADDR in, GM_ADDR out, int64_t n, uint32_t in_bytes, uint32_t out_bytes) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> first, second;
    pipe.InitBuffer(first, 8192), pipe.InitBuffer(second, 8192);
    GlobalTensor<uint8_t> from, to;
    from.SetGlobalBuffer(in), to.SetGlobalBuffer(out);
    const auto ints = from.ReinterpretCast<T>();
    const auto a = first.Get<T>(), b = second.Get<T>();
    if (in_bytes) DataCopyPad(first.Get<uint8_t>(), from, {1, in_bytes, 0, 0, 0}, {});
    PipeBarrier<PIPE_ALL>();
    uint32_t threads = 0;
    switch (sp_tiling_key) {
    case Place: asc_vf_call<Threads>(dim3{4, 3, 2}, in, out, nullptr, n); break;
    case OldPlace: Simt::VF_CALL<Threads>(Simt::Dim3{4, 3, 2}, in, out, nullptr, n); break;
    case Atomics: case Reverse: case Wide: threads = n; break;
    case Rounding:
        for (int mode = 1; mode <= 5; mode++) {
            Cast(b[(mode - 1) * n], first.Get<float>(), RoundMode(mode), n);
            Cast(second.Get<half>()[10 * n + (mode - 1) * n], first.Get<float>(), RoundMode(mode), n);
        }
        break;
    case Narrowing: Cast(second.Get<int16_t>(), a, RoundMode::CAST_NONE, n); break;
    case Pad: DataCopyPad(b, ints, DataCopyExtParams{2, 12, 8, 0, 0}, DataCopyPadExtParams<T>{true, 1, 2, -1}); break;
    case Compact: DataCopyPad<T, PaddingMode::Compact>(b, ints, DataCopyExtParams{2, 12, 8, 0, 0}, DataCopyPadExtParams<T>{}); break;
    case Nested: DataCopy<T, 2>(b, ints, NdDmaParams<T, 2>{{{5, 1}, {1, 2}, {2, 5}}, 0}); break;
    case AtomicCopy: SetAtomicAdd<T>(), Muls(b, a, GetBlockIdx() + 1, n); break;
    case Sorting: Sort<T, false, kDescending>(b, second.Get<uint32_t>()[n], a, n); break;
    case Widen: case Packing: case Lanes: asc_vf_call<Registers>(first.Get<uint8_t>().GetPhyAddr(), second.Get<uint8_t>().GetPhyAddr(), n); break;
    case List: {
        ListTensorDesc list(in);
        uint64_t shape[8];
        TensorDesc<T> desc;
        desc.SetShapeAddr(shape);
        for (uint32_t i = 0; i < list.GetSize(); i++) {
            list.GetDesc(desc, i);
            b(2 * i) = desc.GetShape(desc.GetDim() - 1), b(2 * i + 1) = list.GetDataPtr<T>(i)[n];
        }
        break;
    }
    case Address: b(0) = *(__ubuf__ T*)(a.GetPhyAddr() + 8), b(1) = *reinterpret_cast<__ubuf__ T*>(a.GetPhyAddr(8)); break;
    case Scratch:
        if (n) ((T*)GetUserWorkspace(in))[0] = n;
        b(0) = ((T*)GetUserWorkspace(in))[0];
        break;
    default: threads = 1;
    }
    if (threads) asc_vf_call<Threads>(dim3(threads), in, out, a.GetPhyAddr(), n);
    PipeBarrier<PIPE_ALL>();
    if (out_bytes) DataCopyPad(to, second.Get<uint8_t>(), {1, out_bytes, 0, 0, 0});
}
}  // namespace tests
