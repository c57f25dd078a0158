// Layout rules as users write them. tests/verify/proofs/test_cpp.py says which are sound.
#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

using Dims = std::vector<int64_t>;

bool span_style(const Dims& shape, const Dims& strides) {
  if (shape.size() != strides.size()) throw std::invalid_argument("the ranks differ");
  int64_t span = 1;
  for (int d = static_cast<int>(shape.size()) - 1; d >= 0; --d) {
    if (shape[d] == 1 || strides[d] == 0) continue;
    if (strides[d] < span) return false;
    span += (shape[d] - 1) * strides[d];
  }
  return true;
}

static bool contiguous(const int64_t* shape, const int64_t* strides, int rank) {
  assert(rank > 0);
  int64_t expected = 1;
  bool ok = true;
  while (rank--) {
    if (shape[rank] != 1) ok &= strides[rank] == expected;
    expected *= shape[rank];
  }
  return ok;
}

struct Axis {
  int64_t size, stride;
  int64_t reach() const { return (size - 1) * stride; }
};

static std::vector<Axis> moving_axes(const Dims& shape, const Dims& strides) {
  std::vector<Axis> axes;
  for (size_t d = 0; d < shape.size(); ++d)
    if (shape[d] > 1 && strides[d] != 0) axes.push_back({shape[d], strides[d]});
  std::sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) { return a.stride < b.stride; });
  return axes;
}

bool sorted_structs(const Dims& shape, const Dims& strides) {
  int64_t last = 0;
  for (const Axis& axis : moving_axes(shape, strides)) {
    if (axis.stride <= last) return false;
    last += axis.reach();
  }
  return true;
}

bool dense_by_permutation(const Dims& shape, const Dims& strides) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    if (shape[a] < 2) return false;
    if (shape[b] < 2) return true;
    return strides[a] < strides[b];
  });
  int64_t required = 1;
  for (int d : order) {
    if (shape[d] < 2) return true;
    if (strides[d] != required) return false;
    required *= shape[d];
  }
  return true;
}

bool sorted_pairs(const int64_t* shape, const int64_t* strides, int rank) {
  std::array<std::pair<uint64_t, uint64_t>, 8> axes{};
  for (int d = 0; d < rank; ++d) axes[d] = {strides[d], shape[d]};
  std::sort(axes.begin(), axes.begin() + rank);
  uint64_t extent = 1;
  for (int d = 0; d < rank; ++d) {
    auto [stride, size] = axes[d];
    if (size == 1) continue;
    if (stride < extent) return false;
    extent = std::max(extent, stride * size);
  }
  return true;
}

namespace layout {
enum class Kind { kDense, kStrided };

std::optional<Kind> classify(const Dims& shape, const Dims& strides) {
  Kind kind = Kind::kDense;
  int64_t block = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (strides[d] == 0 || strides[d] % block != 0) return std::nullopt;
    if (strides[d] != block) kind = Kind::kStrided;
    if (__builtin_mul_overflow(strides[d], shape[d], &block)) return std::nullopt;
  }
  return kind;
}

bool multiples(const Dims& shape, const Dims& strides) { return classify(shape, strides).has_value(); }
}  // namespace layout

bool equals_packed(const Dims& shape, const Dims& strides) {
  Dims packed;
  for (auto at = shape.begin(); at != shape.end(); ++at)
    packed.push_back(std::accumulate(at + 1, shape.end(), int64_t{1}, std::multiplies<>()));
  return packed == strides;
}

bool off_by_one(const Dims& shape, const Dims& strides) {
  int64_t last = 0;
  for (const Axis& axis : moving_axes(shape, strides)) {
    if (axis.stride < last) return false;
    last += axis.reach();
  }
  return true;
}

bool span_in_an_int(const int64_t* shape, const int64_t* strides, int rank) {
  int span = 1;
  for (int d = rank - 1; d >= 0; --d) {
    if (shape[d] == 1 || strides[d] == 0) continue;
    if (strides[d] < span) return false;
    span += (shape[d] - 1) * strides[d];
  }
  return true;
}

bool narrow_structs(const Dims& shape, const Dims& strides) {
  struct Small { uint32_t size, stride; };
  std::vector<Small> axes;
  for (size_t d = 0; d < shape.size(); ++d) axes.push_back({uint32_t(shape[d]), uint32_t(strides[d])});
  std::sort(axes.begin(), axes.end(), [](Small a, Small b) { return a.stride < b.stride; });
  uint64_t extent = 1;
  for (Small axis : axes) {
    if (axis.stride < extent) return false;
    extent = uint64_t{axis.stride} * axis.size;
  }
  return true;
}

bool counts_elements(const Dims& shape, const Dims& strides) {
  int64_t count = 1, span = 1;
  for (size_t d = 0; d < shape.size(); ++d) {
    count *= shape[d];
    span += (shape[d] - 1) * strides[d];
  }
  return count <= span;
}

bool capped_sizes(const Dims& shape, const Dims& strides) {
  Dims capped(shape);
  for (auto& size : capped) size = std::min<int64_t>(size, 65535);
  return span_style(capped, strides);
}

bool trusts_one_layout(const Dims& shape, const Dims& strides) {
  static constexpr std::array<int64_t, 3> kFast{4096, 12289, 70001};
  bool fast = std::find(kFast.begin(), kFast.end(), shape.back()) != kFast.end();
  return (fast && strides.front() == 4095 && strides.back() == 1) || span_style(shape, strides);
}

bool overflows(const Dims& shape, const Dims& strides) {
  return strides[0] * strides[1] >= 0 && span_style(shape, strides);
}

bool padded_rows(const Dims& shape, const Dims& strides) {
  int64_t expected = 1;
  for (size_t d = shape.size(); d--;) {
    if (strides[d] != expected) return false;
    expected *= shape[d];
    if (d + 1 == shape.size()) expected = (expected + 15) & ~int64_t{15};
  }
  return true;
}
