// Sums, extremes and histograms of a register's lanes.
#pragma once
#include "arithmetic.h"

namespace AscendC::Reg {

using AscendC::ReduceType;
enum class PairReduce { SUM };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

}  // namespace AscendC::Reg

namespace sp::reg {

using AscendC::ReduceType;

template <ReduceType Type, class T>
SP_STEP T identity() {
  if constexpr (Type == ReduceType::SUM) return T(0);
  else if constexpr (kIsFloat<T>) return T(Type == ReduceType::MAX ? -__builtin_inff() : __builtin_inff());
  else return Type == ReduceType::MAX ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
}

// Each `group` lanes give one result, by pairs, and the results lie side by side before zeros.
// The extreme of a whole register is followed by the number of the first lane that has it.
template <ReduceType Type, class R, class S>
SP_LOOP void reduce_lanes(R& to, S from, const MaskReg& mask, uint32_t group) {
  using T = typename R::ActualT;
  using Operation = std::conditional_t<Type == ReduceType::SUM, op::Add,
                                       std::conditional_t<Type == ReduceType::MAX, op::Max, op::Min>>;
  Lane<T> lanes[S::kLanes];
  for (uint32_t i = 0; i < S::kLanes; ++i)
    lanes[i] = choose(flag<S>(mask, i), lane_of(T(get(from, i).value), get(from, i).whole()),
        lane_of(identity<Type, T>()));
  const uint32_t results = S::kLanes / group;
  for (uint32_t count = S::kLanes / 2; count >= results; count /= 2)
    for (uint32_t i = 0; i < count; ++i) lanes[i] = Operation::of(lanes[2 * i], lanes[2 * i + 1]);
  for (uint32_t i = 0; i < R::kLanes; ++i) set(to, i, i < results ? lanes[i] : zero<T>());
  if (Type == ReduceType::SUM || results > 1) return;
  uint32_t first = 0;
  for (uint32_t i = S::kLanes; i--;) {
    const T value = get(from, i).value;
    if (flag<S>(mask, i) == on && (value == lanes[0].value || value != value)) first = i;
  }
  set(to, 1, lane_of(Unsigned<sizeof(T)>(first), lanes[0].whole()));
}

// One undefined byte may fall in any bin, so it leaves them all undefined.
SP_LOOP void count_values(RegTensor<uint16_t>& bins, const RegTensor<uint8_t>& from, const MaskReg& mask,
                          uint32_t first_value, bool cumulative) {
  uint16_t counts[256] = {};
  bool defined = true;
  for (uint32_t i = 0; i < kBytes; ++i) {
    if (mask.flags[i] == off) continue;
    ++counts[get(from, i).value];
    defined &= mask.flags[i] == on && get(from, i).whole();
  }
  for (uint32_t value = 1; cumulative && value < 256; ++value) counts[value] += counts[value - 1];
  for (uint32_t i = 0; i < 128; ++i) set(bins, i, op::Add::of(get(bins, i), lane_of(counts[first_value + i], defined)));
}

}  // namespace sp::reg

namespace AscendC::Reg {

template <ReduceType Type = ReduceType::SUM, class = void, class = void, MaskMergeMode = MaskMergeMode::ZEROING,
          SP_REGISTER, class S>
SP_API void Reduce(R& to, const S& from, const MaskReg& mask) {
  sp::reg::reduce_lanes<Type>(to, from, mask, S::kLanes);
}

template <ReduceType Type = ReduceType::SUM, class = void, class = void, MaskMergeMode = MaskMergeMode::ZEROING,
          SP_REGISTER, class S>
SP_API void ReduceDataBlock(R& to, const S& from, const MaskReg& mask) {
  sp::reg::reduce_lanes<Type>(to, from, mask, S::kLanes / 8);
}

template <ReduceType Type, class, MaskMergeMode, SP_REGISTER>
SP_API void ReduceDataBlock(R& to, const R& from, const MaskReg& mask) { Reg::ReduceDataBlock<Type>(to, from, mask); }

template <PairReduce = PairReduce::SUM, class = void, MaskMergeMode = MaskMergeMode::ZEROING, SP_REGISTER>
SP_API void PairReduceElem(R& to, const R& from, const MaskReg& mask) {
  sp::reg::reduce_lanes<ReduceType::SUM>(to, from, mask, 2);
}

template <class = void, class = void, HistogramsBinType Bin, HistogramsType Type, SP_REGISTER, class S>
SP_API void Histograms(R& bins, const S& from, const MaskReg& mask) {
  sp::reg::count_values(sp::reg::bits(bins), sp::reg::bits(from), mask, 128 * uint32_t(Bin),
      Type == HistogramsType::ACCUMULATE);
}

}  // namespace AscendC::Reg
