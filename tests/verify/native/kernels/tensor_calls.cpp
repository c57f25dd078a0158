// Tensor calls, one group for each key. The input arrives in `x`, and `y` leaves as the output.
#include "kernel_operator.h"
using namespace AscendC;

enum Mode {
  arithmetic, scalars, strides, masks, accumulate, fused, shifts, bitwise, partial_lane, casts, cast_strided,
  cast_in_place, compare_select, compare_tail, select_modes, pack, fills, copy_counted, gather, gather_blocks,
  gather_bytes, scatter, scatter_unknown, reduce, reduce_groups, reduce_matrix, running_sums, transposes, blocks_float,
  blocks_bytes, broadcasts, zips, sort_keys, sort_records, merge_until_empty, top, math, padding, unaligned, overlap,
  zero_stride, compare_ints, overrun, wrapped_repeats, nibbles, spellings, library_tests, spoilt_scratch, limits,
  pointers, empty_sum
};

constexpr SortConfig kDescending{SortType::RADIX_SORT, true};
constexpr CumSumConfig kDown{false, false, true};
constexpr BinaryConfig kScalarFirst{0};
constexpr DivConfig kExact{DivAlgo::DIFF_COMPENSATION};
constexpr PowerConfig kPower{PowerAlgo::DOUBLE_FLOAT_TECH};

template <class T> using Local = LocalTensor<T>;

using Floats = const Local<float>&;
void (*const kByMask)(Floats, Floats, Floats, uint64_t, uint8_t, const BinaryRepeatParams&) = Add;
void (*const kByCount)(Floats, Floats, Floats, const int32_t&) = Sub;
void (*const kByScalar)(Floats, Floats, const float&, const int32_t&) = Muls;

template <class T>
void put_limits(Local<float> to) {
  using Of = NumericLimits<T>;
  const T values[] = {Of::Max(), Of::Lowest(), Of::Min(), Of::DeNormMin(),
                      Of::Infinity(), Of::NegativeInfinity(), Of::QuietNaN(), Of::SignalingNaN()};
  for (int i = 0; i < 8; ++i) to.SetValue(i, float(values[i]));
}

__global__ void tensor_calls(GM_ADDR in, GM_ADDR out, int32_t n, uint32_t in_bytes, uint32_t out_bytes, bool keep) {
  LocalMemAllocator<> ub;
  Local<uint8_t> xb = ub.Alloc<uint8_t>(4096), yb = ub.Alloc<uint8_t>(8192), tb = ub.Alloc<uint8_t>(4096);
  Local<uint8_t> staged = ub.Alloc<uint8_t>(4096);
  GlobalTensor<uint8_t> source, result;
  source.SetGlobalBuffer(in), result.SetGlobalBuffer(out);
  DataCopyPad(staged, source, DataCopyExtParams(1, in_bytes, 0, 0, 0), DataCopyPadExtParams<uint8_t>());
  if (keep) DataCopyPad(yb, result, DataCopyExtParams(1, out_bytes, 0, 0, 0), DataCopyPadExtParams<uint8_t>());
  PipeBarrier<PIPE_ALL>();
  Copy(xb, staged, in_bytes);  // Without the transfer's filler, so that the rest of `x` is undefined.
  auto x = xb.ReinterpretCast<float>(), y = yb.ReinterpretCast<float>(), t = tb.ReinterpretCast<float>();
  auto xi = xb.ReinterpretCast<int32_t>(), yi = yb.ReinterpretCast<int32_t>(), ti = tb.ReinterpretCast<int32_t>();
  auto xu = xb.ReinterpretCast<uint32_t>(), yu = yb.ReinterpretCast<uint32_t>(), tu = tb.ReinterpretCast<uint32_t>();
  auto xh = xb.ReinterpretCast<half>(), yh = yb.ReinterpretCast<half>();
  uint64_t even[] = {0x5555555555555555, 0}, kept = 0;
  switch (TILING_KEY_VAR) {
    case arithmetic:
      Add(y, x, x[64], 64), Sub(y[64], x, x[64], 64), Mul(y[128], x, x[64], 64), Div(y[192], x, x[64], 64);
      Max(y[256], x, x[64], 64), Min(y[320], x, x[64], 64), Abs(y[384], x, 64), Relu(y[448], x, 64);
      Reciprocal(y[512], x, 64);
      break;
    case scalars:
      Subs(y, x, 2, 64), Subs(y[64], 2.0f, x, 64), Subs(y[128], x, x[3], 64);
      Subs<BinaryDefaultType, true, kScalarFirst>(y[192], x[3], x, 64), LeakyRelu(y[256], x, 0.5f, 64);
      break;
    case strides: Add(y, x, x[256], n, 3, {2, 1, 0, 16, 8, 1}); break;
    case masks:
      Adds(y, x, 1.0f, even, 2, {1, 1, 8, 8});
      SetVectorMask<float>(5), Adds<float, false>(y[128], x, 1.0f, MASK_PLACEHOLDER, 2, {1, 1, 8, 8});
      SetMaskCount(), SetVectorMask<float, MaskMode::COUNTER>(70);
      Adds<float, false>(y[256], x, 1.0f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
      Duplicate(t, 0.0f, 8);  // An Ascend 910B leaves counter mode here.
      Adds(y[384], x, 1.0f, 3, 2, {1, 1, 8, 8});
      break;
    case accumulate:
      Duplicate(y, 0.0f, 64);
      Add(y, n ? y : x, n ? x : y, 64, 4, {1, 1, 1, 0, uint8_t(n ? 0 : 8), uint8_t(n ? 8 : 0)});  // @accumulate.
      break;
    case fused:
      for (int i = 0; i < 3; ++i) Adds(y[64 * i], x[128], 0.0f, 64);
      Axpy(y, x, 3.0f, 64), MulAddDst(y[64], x, x[64], 64), FusedMulAdd(y[128], x, x[64], 64);
      AddRelu(y[192], x, x[64], 64);
      break;
    case shifts:
      ShiftLeft(yi, xi, n, 64), ShiftRight(yi[64], xi, n, 64), ShiftRight(yu[128], xu, uint32_t(n), 64);
      ShiftRight(yi[192], xi, n, 64, 1, {1, 1, 8, 8}, true);
      break;
    case bitwise:
      And(yi, xi, xi[64], 64), Or(yi[64], xi, xi[64], 64), Xor(yi[128], xi, xi[64], tb, 64), Not(yi[192], xi, 64);
      Mull(yi[256], yi[320], xi, xi[64], 64);
      break;
    case partial_lane: n == 0 ? Adds(yi, xi, 0, 8) : n == 1 ? Not(yi, xi, 8) : Abs(yi, xi, 8); break;
    case casts:
      Cast(yi, x, RoundMode::CAST_FLOOR, 64), Cast(yi[64], x, RoundMode::CAST_RINT, 64);
      Cast(yh[256], x, RoundMode::CAST_NONE, 64), SetDeqScale(half(0.5)), Cast(yh[320], yi, RoundMode::CAST_NONE, 64);
      break;
    case cast_strided: Cast(y, xh, RoundMode::CAST_NONE, 64, 3, {1, 1, 8, uint8_t(n)}); break;
    case cast_in_place:
      Cast(x, xh[n], RoundMode::CAST_NONE, 256);  // @cast_in_place.
      Cast(xh, x, RoundMode::CAST_NONE, 256), Adds(yh, xh, 0, 256);
      break;
    case compare_select:
      Compare(yb, x, x[128], CMPMODE(n), 128), CompareScalar(yb[32], x, 1.0f, CMPMODE(n), 128);
      Select(y[16], yb, x, x[128], SELMODE::VSEL_TENSOR_TENSOR_MODE, 128);
      break;
    case compare_tail:
      Compares(tb, x, 0.0f, CMPMODE::GT, n), Select(y, tb, x, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
      break;
    case select_modes:
      Compares(tb, x, 0.0f, CMPMODE::GT, 128), Select(y, tb, x, x[128], SELMODE::VSEL_CMPMASK_SPR, 128);
      Compare(x, x[128], CMPMODE::LT, 64, {}), ResetMask();
      Select<float, SELMODE::VSEL_CMPMASK_SPR>(y[128], x, x[128], 1, {});
      SetCmpMask(x[8]), Select(y[192], tb, x, 2, {});
      break;
    case pack:
      Compares(tb, x, 0.0f, CMPMODE::GT, 128);
      if (n) GatherMask(y[8], x, uint8_t(n), false, 0, {1, 2, 8, 0}, kept);
      else GatherMask(y[8], x, tu, true, 100, {1, 1, 0, 0}, kept);
      Duplicate(y, float(kept), 8);
      break;
    case fills:
      CreateVecIndex(y, 5.0f, 72), ArithProgression(y[72], 1.0f, 0.5f, 56), Brcb(y[128], x, 2, {1, 8});
      Duplicate(y[256], x[5], 8), Duplicate(y[264], 7.0f, even, 1, 1, 8);
      break;
    case copy_counted:
      SetMaskCount(), SetVectorMask<float, MaskMode::COUNTER>(80);
      Copy<float, false>(y, x, MASK_PLACEHOLDER, 2, {1, 2, 10, 1});
      break;
    case gather: Gather(y, x[64], xu, n, 64); break;  // @gather.
    case gather_blocks: Gatherb(y, x[64], xu, 2, {1, 8}); break;
    case gather_bytes: Gather(yb, xb, xu, 0, 1); break;
    case scatter: Scatter(y, x[64], xu, n, 64); break;
    case scatter_unknown: Scatter(y, x, tu, 0, 8); break;  // @scatter_unknown.
    case reduce:
      ReduceSum(y, x, t, n), y.SetValue(1, GetAccVal<float>());
      ReduceMax(y[2], x, t, n, true), ReduceMin(y[4], x, t, even, 2, 8, true);
      break;
    case reduce_groups:
      WholeReduceSum(y, x, 20, 4, 1, 1, 8), ReduceRepeat<ReduceType::MAX>(y[8], x, 64, 4, 1, 1, 8);
      BlockReduceMin(y[16], x, 1, 32, 1, 1, 8), PairReduceSum(y[24], x, 1, 64, 1, 1, 8);
      break;
    case reduce_matrix: {
      const uint32_t shape[] = {5, uint32_t(n)};
      ReduceSum<float, Pattern::Reduce::AR, true>(y, x, tb, shape, true);
      ReduceMax<float, Pattern::Reduce::RA>(y[8], x, shape, true);
      ReduceMean<float, Pattern::Reduce::AR>(y[24], x, shape, true), Sum(y[32], x, {5, 16, 3});
      break;
    }
    case running_sums: CumSum(y, y[64], x, {4, 16}), CumSum<float, kDown>(y[72], y[136], x, tb, {4, 16}); break;
    case transposes:
      Transpose(yh, xh), Transpose(yh[256], xh, tb, {2, 3, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC});
      break;
    case blocks_float: {
      Local<float> to[16], from[16];
      for (int i = 0; i < 16; ++i) to[i] = y[8 * i], from[i] = x[16 * i];
      TransDataTo5HD(to, from, {false, false, 2, 16, 1});
      break;
    }
    case blocks_bytes: {
      uint64_t to[16], from[16];
      for (int i = 0; i < 16; ++i) to[i] = yb[32 * i].GetPhyAddr(), from[i] = xb[32 * i].GetPhyAddr();
      TransDataTo5HD<uint8_t>(to, from, {false, true, 1, 0, 0});
      break;
    }
    case broadcasts: {
      const uint32_t whole[] = {3, 8}, column[] = {3, 1}, row[] = {1, 8}, cube[] = {2, 3, 4}, slab[] = {2, 1, 4};
      BroadcastTiling tiling;
      GetBroadcastTilingInfo<float>(3, cube, slab, false, tiling);
      Broadcast<float, 2, 1>(y, x, whole, column), BroadCast<float, 2, 0>(y[24], x, whole, row, tb);
      Broadcast(y[48], x, cube, slab, &tiling);
      break;
    }
    case zips: Interleave(y, y[16], x, x[16], 16), DeInterleave(y[32], y[48], x, 32); break;
    case sort_keys: Sort<float, false, kDescending>(y, yu[64], x, 64), Sort(yi[128], xi, tb, 64); break;
    case sort_records: {
      const uint16_t lengths[] = {32, 32, 32, 0};
      CreateVecIndex(ti[512], 0, 96), Sort32(t, x, tu[512], 3);
      MrgSort<float>(t[256], {t, t[64], t[128], t}, {lengths, false, 7, 1}), Extract(y, yu[96], t[256], 3);
      Sort<float, true>(t, x, tu[512], t[256], 3), Extract(y[192], yu[288], t, 3);
      break;
    }
    case merge_until_empty: {
      const uint16_t lengths[] = {32, 32, 0, 0};
      uint32_t taken[4];
      CreateVecIndex(ti[512], 0, 64), Sort32(t, x, tu[512], 2);
      MrgSort<float, true>(t[256], {t, t[64], t, t}, lengths, taken, 3, 1);
      yu.SetValue(0, taken[0]), yu.SetValue(1, taken[1]);
      break;
    }
    case top: TopK(y, yi[16], x, ti, Local<bool>(), 8, 0, {2, 32, 20}, n); break;
    case math:
      Floor(y, x, 64), Ceil(y[64], x, tb, 64), Sign(y[128], x, 64), Tanh(y[192], x, 64), Power(y[256], x, 2.0f, 64);
      Fmod(y[320], x, x[64], tb, 64), ClampMax(y[384], x, 1.0f, 64), Sigmoid(y[448], x, 64);
      break;
    case padding: {  // Only the first 13 lanes are defined.
      const uint32_t shape[] = {2, 8};
      if (n == 0) Exp(t, x, 64), Cast(ti, t, RoundMode::CAST_RINT, 64), Cast(y, ti, RoundMode::CAST_NONE, 64);
      if (n == 1) CreateVecIndex(ti, 0, 64), Muls(ti, ti, 4, 64), Gather(y, x, tu, 0, 64);
      if (n == 2) Duplicate(t, 0.0f, 8), Select(y, tb, t, x, SELMODE::VSEL_CMPMASK_SPR, 8), Adds(y[8], x[8], 0, 56);
      if (n == 3) Brcb(t, x, 2, {1, 8}), BlockReduceMax(y, t, 2, 64, 1, 1, 8);
      if (n == 4) CumSum(y, t, x, {1, 16});
      if (n == 5) GatherMask(y, x, 7, false, 0, {1, 1, 8, 0}, kept);
      if (n == 6) Duplicate(y, 0.0f, 8), ReduceSum<float, Pattern::Reduce::RA>(y[8], x, shape, true);
      break;
    }
    case unaligned:
      if (n == 0) Add(y[1], x, x, 8);  // @unaligned0.
      if (n == 1) Add(y, x, x[4], 8);  // @unaligned1.
      if (n == 2) Select(y, xb[8], x, x, SELMODE::VSEL_CMPMASK_SPR, 8);  // @unaligned2.
      if (n == 3) ReduceMax(y[1], x, t, 8, true);  // @unaligned3.
      break;
    case overlap: Adds(x[256], x[256 + n], 1.0f, 256), Adds(y, x[256], 0.0f, 256); break;  // @overlap.
    case pointers:
      kByMask(y, x, x[64], 64, 1, {}), kByCount(y[64], x, x[64], 64), kByScalar(y[128], x, 2, 64);
      AscendCUtils::SetMask<float>(8), Abs<float, false>(y[192], x, MASK_PLACEHOLDER, 1, {});
      break;
    case limits:
      put_limits<float>(y), put_limits<half>(y[8]), put_limits<bfloat16_t>(y[16]);
      NumericLimits<int32_t>::Lowest(ti, 8), Cast(y[24], ti, RoundMode::CAST_RINT, 8);
      break;
    case zero_stride: Duplicate(y, 1.0f, n, 1, 0, 8); break;
    case compare_ints: Compares(yb, xi, 0, CMPMODE(n), 64); break;
    case overrun: Adds(t, t, 1.0f, n); break;  // @overrun.
    case nibbles:
      Cast(tb.ReinterpretCast<int4b_t>(), xh, RoundMode::CAST_FLOOR, 128, 2, {1, 1, 2, 8});
      Cast(yh, tb.ReinterpretCast<int4b_t>()[64], RoundMode::CAST_NONE, n);
      break;
    case spellings:
      y.SetSize(64), y = x * x[64];
      Div<float, kExact>(y[64], x, x[64], 64), Div<float, true, kExact>(y[128], x, x[64], 64, 1, {});
      Power<float, false, kPower>(y[192], x, 2.0f, 64), Compares(tb, x, 0.0f, CMPMODE::GT, 64);
      Select<float, uint8_t, kScalarFirst>(y[256], tb, x[3], x, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
      break;
    case library_tests: {
      const auto truth = tb.ReinterpretCast<bool>();
      IsNan(truth, x, 8), Where(y, 1.0f, x, truth, 8), IsFinite(y[8], x, 8), Rint(y[16], x, 8);
      IsInf(truth[32], x, 8), LogicalOr(truth, truth, truth[32], 8), Where(y[24], 1.0f, 0.0f, truth, 8);
      Clamp(y[32], x, -1.0f, 1.0f, 8);
      break;
    }
    case empty_sum: ReduceSum(y, x, t, 0); break;
    case spoilt_scratch: ReduceSum(t, x, x, 256), Adds(y, x, 0.0f, 8); break;
    case wrapped_repeats: Adds(y, x, 1.0f, 64, n, {1, 1, 0, 0}); break;
  }
  PipeBarrier<PIPE_ALL>();
  DataCopyPad(result, yb, DataCopyExtParams(1, out_bytes, 0, 0, 0));
}
