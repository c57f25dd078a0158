// Sorts, merges and TopK. All are stable. NaN counts as the greatest key, and the two zeros as equal.
//
// Sort32, MrgSort and Extract work on 8-byte records, with the key low and a 32-bit index high.
// Scratch tensors are taken, and not needed.
#pragma once
#include "parameters.h"

namespace AscendC {

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false;
};
inline constexpr SortConfig DEFAULT_SORT_CONFIG{};

template <class T>
struct MrgSortSrcList {
  LocalTensor<T> src1, src2, src3, src4;
  MrgSortSrcList() = default;
  SP_API MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c,
                        const LocalTensor<T>& d)
      : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;  // Stop once a list runs out.
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;
  SP_API MrgSort4Info() {}
  SP_API MrgSort4Info(const uint16_t* lengths, bool suspend, uint16_t lists, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(suspend),
        validBit(lists), repeatTimes(repeats) {}
};

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
struct TopKConfig {
  TopKAlgo algo = TopKAlgo::MERGE_SORT;
  TopKOrder order = TopKOrder::UNSET;
  bool sorted = true;
};
inline constexpr TopKConfig defaultTopKConfig{};
struct TopKInfo {
  int32_t outter = 1, inner, n;
};

}  // namespace AscendC

namespace sp::vec {

constexpr uint32_t kRecordBytes = 8, kSortGroup = 32;

struct KeyType {
  uint64_t infinity;  // 0 for an integer.
  uint8_t size;
  bool is_signed;
};

template <class T>
SP_API KeyType key_type() {
  if constexpr (kIsFloat<T>) return {scalar(T(INFINITY)).at, sizeof(T), true};
  else return {0, sizeof(T), std::is_signed_v<T>};
}

// An unsigned number that is the smaller the earlier its key comes.
SP_SHARED uint64_t rank_of(KeyType type, uint64_t bits, bool descending, bool nan_first = false) {
  const uint64_t sign = uint64_t(1) << (8 * type.size - 1), magnitude = bits & (sign - 1);
  uint64_t rank = (bits & (sign | (sign - 1))) ^ (type.is_signed ? sign : 0);
  if (type.infinity) rank = bits & sign ? sign - magnitude : sign + magnitude;
  if (type.infinity && magnitude > type.infinity) return descending || nan_first ? 0 : ~uint64_t(0);
  return descending ? ~rank : rank;
}

// The numbers of the first `count` lanes, in sorted order. Null if a key is undefined.
SP_SHARED const uint32_t* order_of(KeyType type, Lanes keys, uint64_t count, bool descending, bool nan_first = false) {
  if (memchr(keys.defined, 0, count * keys.size)) return nullptr;
  uint64_t* const ranks = reinterpret_cast<uint64_t*>(zeros(count * sizeof(uint64_t)));
  uint32_t *order = reinterpret_cast<uint32_t*>(zeros(2 * count * sizeof(uint32_t))), *merged = order + count;
  for (uint64_t i = 0; i < count; ++i) order[i] = i, ranks[i] = rank_of(type, keys.bits(i), descending, nan_first);
  for (uint64_t run = 1; run < count; run *= 2) {
    for (uint64_t start = 0; start < count; start += 2 * run) {
      const uint64_t middle = lesser(start + run, count), end = lesser(start + 2 * run, count);
      for (uint64_t out = start, a = start, b = middle; out < end; ++out)
        merged[out] = order[a == middle || (b < end && ranks[order[b]] < ranks[order[a]]) ? b++ : a++];
    }
    uint32_t* const spare = order;
    order = merged, merged = spare;
  }
  return order;
}

// `positions` receives `carried` in the keys' new order, or the keys' old places. Both may be absent.
SP_SHARED void sort_keys(KeyType type, bool descending, uint32_t count, Operand to, Operand positions, Operand from,
                         Operand carried) {
  begin("Sort");
  if (!count) return;
  const Lanes keys = load(from, count), indices = carried.form ? load(carried, count) : Lanes{};
  check_apart(to.at, uint64_t(count) * to.size, from.at, uint64_t(count) * to.size, false);
  if (positions.form) check_apart(positions.at, uint64_t(count) * positions.size, from.at, count * to.size, false);
  const uint32_t* const order = order_of(type, keys, count, descending);
  // The count is exact, so an undefined key is a fault here already. This load demands them all.
  if (!order) sp_load(keys.data, nullptr, reinterpret_cast<void*>(from.at), count * from.size, 0);
  const Lanes sorted = blank(count, to.size), places = blank(count, positions.form ? positions.size : 1);
  for (uint32_t i = 0; order && i < count; ++i) {
    move(sorted, i, keys, order[i]);
    carried.form ? move(places, i, indices, order[i]) : put(places, i, order[i], true);
  }
  store(to.at, sorted, count);
  if (positions.form) store(positions.at, places, count);
}

SP_API Lanes field(const Lanes& records, uint64_t record, uint32_t offset, uint32_t size) {
  return {records.data + record * kRecordBytes + offset, records.defined + record * kRecordBytes + offset, size};
}

// Descending. A group with an undefined key is undefined.
SP_SHARED void sort_records(const char* call, KeyType type, int32_t repeats, bool whole, Operand to, Operand from,
                            Operand carried) {
  begin(call);
  check_range(repeats, 0, 255, "repeat count");
  const uint64_t count = uint64_t(greater(repeats, 0)) * kSortGroup, group = whole ? count : kSortGroup;
  const Lanes keys = load(from, count), indices = load(carried, count), records = blank(count, kRecordBytes);
  for (uint64_t start = 0; start < count; start += group) {
    const uint32_t* const order = order_of(type, keys.from(start), group, true);
    for (uint64_t i = 0; order && i < group; ++i) {
      put(records, start + i, keys.bits(start + order[i]), true);
      move(field(records, start + i, 4, 4), 0, indices, start + order[i]);
    }
  }
  store(to.at, records, count);
}

SP_SHARED void split_records(int32_t repeats, Operand keys_to, Operand indices_to, Operand from) {
  begin("Extract");
  check_range(repeats, 0, 255, "repeat count");
  const uint64_t count = uint64_t(greater(repeats, 0)) * kSortGroup;
  const Lanes records = load(dense(reinterpret_cast<void*>(from.at), kRecordBytes), count);
  const Lanes keys = blank(count, keys_to.size), indices = blank(count, 4);
  for (uint64_t i = 0; i < count; ++i)
    move(keys, i, field(records, i, 0, keys.size), 0), move(indices, i, field(records, i, 4, 4), 0);
  store(keys_to.at, keys, count), store(indices_to.at, indices, count);
}

// Each repeat starts the lists' whole length further on. From an undefined key on, the result is undefined.
SP_SHARED void merge_records(KeyType type, uint64_t to, const uint64_t (&lists)[4], const AscendC::MrgSort4Info& info) {
  uint16_t *const taken = per_core<Unit>().merged, lengths[4];
  uint64_t total = 0;
  begin("MrgSort");
  for (int i = 0; i < 4; ++i) {
    total += lengths[i] = info.validBit >> i & 1 ? info.elementLengths[i] : 0;
    check_range(lengths[i], 0, 4095, "list length");
  }
  for (uint64_t repeat = 0; repeat < info.repeatTimes; ++repeat) {
    begin("MrgSort");
    const uint64_t offset = repeat * total * kRecordBytes;
    Lanes from[4];
    for (int i = 0; i < 4; ++i)
      taken[i] = 0, from[i] = load(dense((void*)(lists[i] + offset), kRecordBytes), lengths[i], kRecordBytes);
    const Lanes merged = blank(total, kRecordBytes);
    uint64_t count = 0;
    for (bool known = true; count < total;) {
      int best = -1;
      uint64_t least = 0;
      for (int i = 0; i < 4; ++i) {
        if (taken[i] == lengths[i]) continue;
        const Lanes key = field(from[i], taken[i], 0, type.size);
        const uint64_t rank = rank_of(type, key.bits(0), true);
        known &= key.is_defined(0);
        if (best < 0 || rank < least) best = i, least = rank;
      }
      if (known) move(merged, count, from[best], taken[best]);
      ++count;
      if (++taken[best] == lengths[best] && info.ifExhaustedSuspension) break;
    }
    store(to + offset, merged, count, repeat ? 1 : kBlockBytes);
  }
  for (int i = 0; i < 4 && !info.ifExhaustedSuspension; ++i) taken[i] = 0;
}

// In the small mode the results lie densely and each row has indices of its own. Otherwise a row of
// results fills whole blocks. A row that is `finished` gets the index n throughout.
SP_SHARED void top_rows(KeyType type, AscendC::TopKInfo shape, int32_t k, bool largest, bool small, Operand values_to,
                        Operand indices_to, Operand from, Operand carried, Operand finished) {
  begin("TopK");
  check_range(k, 1, shape.n, "k"), check_range(shape.n, 1, shape.inner, "n");
  if (shape.inner % kSortGroup) sp_violate(Kind::misaligned, "TopK's inner is %d, no multiple of 32", shape.inner);
  if (shape.outter < 1 || k < 1 || k > shape.n || shape.n > shape.inner) return;
  const uint64_t rows = shape.outter, pitch = small ? k : whole_blocks(k * from.size) / from.size;
  const uint64_t index_pitch = small ? k : whole_blocks(k * 4) / 4;
  const Lanes keys = load(from, rows * shape.inner), done = finished.form ? load(finished, rows) : blank(rows, 1);
  const Lanes given = carried.form ? load(carried, (small ? rows : 1) * shape.inner) : Lanes{};
  const Lanes values = blank(rows * pitch, from.size), indices = blank(rows * index_pitch, 4);
  for (uint64_t row = 0; row < rows; ++row) {
    const uint32_t* const order = order_of(type, keys.from(row * shape.inner), shape.n, largest, true);
    for (int32_t i = 0; order && i < k; ++i) {
      move(values, row * pitch + i, keys, row * shape.inner + order[i]);
      const uint64_t place = row * index_pitch + i;
      if (done.data[row] || !carried.form) put(indices, place, done.data[row] ? shape.n : order[i], true);
      else move(indices, place, given, (small ? row * shape.inner : 0) + order[i]);
    }
  }
  store(values_to.at, values, rows * pitch), store(indices_to.at, indices, rows * index_pitch);
}

}  // namespace sp::vec

namespace AscendC {

#define SP_SORT(POSITIONS, CARRIED)                                                                         \
  using namespace sp::vec;                                                                                  \
  sp_on(sp::Pipe::all);                                                                                     \
  sort_keys(key_type<T>(), Config.isDescend, count, dense(to), POSITIONS, dense(keys), CARRIED)

template <class T, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<T>& keys, uint32_t count) { SP_SORT({}, {}); }

template <class T, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<T>& keys, const LocalTensor<uint8_t>&, uint32_t count) {
  SP_SORT({}, {});
}

template <class T, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<uint32_t>& positions, const LocalTensor<T>& keys,
                 uint32_t count) {
  SP_SORT(dense(positions), {});
}

template <class T, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<uint32_t>& positions, const LocalTensor<T>& keys,
                 const LocalTensor<uint8_t>&, uint32_t count) {
  SP_SORT(dense(positions), {});
}

template <class T, class U, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<U>& positions, const LocalTensor<T>& keys,
                 const LocalTensor<U>& carried, uint32_t count) {
  SP_SORT(dense(positions), dense(carried));
}

template <class T, class U, bool = false, const SortConfig& Config = DEFAULT_SORT_CONFIG>
SP_API void Sort(const LocalTensor<T>& to, const LocalTensor<U>& positions, const LocalTensor<T>& keys,
                 const LocalTensor<U>& carried, const LocalTensor<uint8_t>&, uint32_t count) {
  SP_SORT(dense(positions), dense(carried));
}
#undef SP_SORT

template <class T, bool Whole>
SP_API void Sort(const LocalTensor<T>& records, const LocalTensor<T>& keys, const LocalTensor<uint32_t>& indices,
                 const LocalTensor<T>&, int32_t repeats) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  sort_records("Sort", key_type<T>(), repeats, Whole, dense(records), dense(keys), dense(indices));
}

template <class T>
SP_API void Sort32(const LocalTensor<T>& records, const LocalTensor<T>& keys, const LocalTensor<uint32_t>& indices,
                   int32_t repeats) {
  using namespace sp::vec;
  sp_on(sp::Pipe::V);
  sort_records("Sort32", key_type<T>(), repeats, false, dense(records), dense(keys), dense(indices));
}

// Both chips sort plain keys, so there is nothing to prepare.
template <class T>
SP_API void Concat(LocalTensor<T>& prepared, const LocalTensor<T>& keys, const LocalTensor<T>&, int32_t) {
  prepared = keys;
}

template <class T>
SP_API void Extract(const LocalTensor<T>& keys, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& records,
                    int32_t repeats) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all), split_records(repeats, dense(keys), dense(indices), dense(records));
}

// The elements of T that so many records take.
template <class T> constexpr uint32_t GetSortLen(uint32_t count) { return count * (sp::vec::kRecordBytes / sizeof(T)); }
template <class T> constexpr uint32_t GetSortOffset(uint32_t count) { return GetSortLen<T>(count); }

template <class T>
SP_API void MrgSort(const LocalTensor<T>& to, const MrgSortSrcList<T>& from, const MrgSort4Info& info) {
  const uint64_t lists[] = {from.src1.GetPhyAddr(), from.src2.GetPhyAddr(), from.src3.GetPhyAddr(),
                            from.src4.GetPhyAddr()};
  sp_on(sp::Pipe::V), sp::vec::merge_records(sp::vec::key_type<T>(), to.GetPhyAddr(), lists, info);
}

// How many records of each list a merge had taken when one ran out.
SP_API void GetMrgSortResult(uint16_t& a, uint16_t& b, uint16_t& c, uint16_t& d) {
  sp_on(sp::Pipe::all);
  const uint16_t* const taken = sp::per_core<sp::vec::Unit>().merged;
  a = taken[0], b = taken[1], c = taken[2], d = taken[3];
}

template <class T, bool Suspend = false>
SP_API void MrgSort(const LocalTensor<T>& to, const MrgSortSrcList<T>& from, const uint16_t* lengths, uint32_t* taken,
                    uint16_t lists, int32_t repeats) {
  sp_on(sp::Pipe::all);
  MrgSort(to, from, MrgSort4Info(lengths, Suspend, lists, repeats));
  sp_on(sp::Pipe::all);
  for (int i = 0; Suspend && i < 4; ++i) taken[i] = sp::per_core<sp::vec::Unit>().merged[i];
}

// The tiling only plans the device's work.
template <class T, bool Indexed = false, bool Finishes = false, bool = false, TopKMode Mode = TopKMode::TOPK_NORMAL,
          const TopKConfig& Config = defaultTopKConfig, class Tiling>
SP_API void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& keys,
                 const LocalTensor<int32_t>& carried, const LocalTensor<bool>& finished, int32_t k, const Tiling&,
                 const TopKInfo& shape, bool largest = true) {
  using namespace sp::vec;
  sp_on(sp::Pipe::all);
  top_rows(key_type<T>(), shape, k, Config.order == TopKOrder::UNSET ? largest : Config.order == TopKOrder::LARGEST,
           Mode == TopKMode::TOPK_NSMALL, dense(values), dense(indices), dense(keys),
           Indexed ? dense(carried) : Operand{}, Finishes ? dense(finished) : Operand{});
}

template <class T, bool Indexed = false, bool Finishes = false, bool = false, TopKMode Mode = TopKMode::TOPK_NORMAL,
          const TopKConfig& Config = defaultTopKConfig, class Tiling>
SP_API void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& keys,
                 const LocalTensor<int32_t>& carried, const LocalTensor<bool>& finished, const LocalTensor<uint8_t>&,
                 int32_t k, const Tiling& tiling, const TopKInfo& shape, bool largest = true) {
  TopK<T, Indexed, Finishes, false, Mode, Config>(values, indices, keys, carried, finished, k, tiling, shape, largest);
}

}  // namespace AscendC
