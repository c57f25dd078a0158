// Layout rules that take the axes in any order.
#include <algorithm>
#include <cstdint>
#include <vector>

struct Axis {
  int64_t size, stride;
};

template <class Offset>
bool steps_clear(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  std::vector<Axis> axes;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1 && strides[d] != 0) axes.push_back({shape[d], strides[d]});
  }
  std::sort(axes.begin(), axes.end(), [](Axis a, Axis b) { return a.stride < b.stride; });
  Offset last = 0;  // the highest offset of the axes seen so far
  for (Axis axis : axes) {
    if (axis.stride <= last) return false;
    last += (axis.size - 1) * axis.stride;
  }
  return true;
}

bool accepts(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  return steps_clear<int>(shape, strides);
}

bool mended(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  return steps_clear<int64_t>(shape, strides);
}
