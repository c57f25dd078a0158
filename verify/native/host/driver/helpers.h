// The bodies of what tensors.h, library.h and scratch.h declare. They are built once, for all operators.
#pragma once

namespace ge {

Shape::Shape() = default;
Shape::Shape(const std::vector<int64_t>& sizes) : dims(sizes) {}
std::vector<int64_t> Shape::GetDims() const { return dims; }
size_t Shape::GetDimNum() const { return dims.size(); }
int64_t Shape::GetDim(size_t axis) const { return axis < dims.size() ? dims[axis] : 0; }
int64_t Shape::GetShapeSize() const { return std::accumulate(dims.begin(), dims.end(), 1L, std::multiplies<>()); }

}  // namespace ge

namespace gert {

Shape::Shape(std::initializer_list<int64_t> sizes) {
  for (int64_t size : sizes) AppendDim(size);
}

void Shape::SetDimNum(size_t rank) {
  if (rank > kMaxDimNum) sp::fail(sp::Status::out_of_bounds, "gives a shape the rank %ld", rank);
  rank_ = rank;
}

int64_t Shape::GetDim(size_t axis) const {
  if (axis >= rank_) sp::note_past_rank(axis, rank_);
  return axis < kMaxDimNum ? sizes_[axis] : sp::past_rank_filler() ?: kInvalidDimValue;
}

void Shape::SetDim(size_t axis, int64_t size) {
  if (axis >= kMaxDimNum) return;
  sizes_[axis] = size;
  if (axis > rank_) rank_ = axis;  // As the vendor's does: the new size stays outside the rank.
}

const int64_t& Shape::operator[](size_t axis) const {
  if (axis >= kMaxDimNum) sp::fail(sp::Status::out_of_bounds, "uses size %ld of a shape of rank %zu", axis, rank_);
  if (axis >= rank_) sp::note_past_rank(axis, rank_);
  return sizes_[axis];
}

int64_t& Shape::operator[](size_t axis) { return const_cast<int64_t&>(std::as_const(*this)[axis]); }
Shape& Shape::AppendDim(int64_t size) { return rank_ < kMaxDimNum && (sizes_[rank_++] = size), *this; }
void Shape::sp_fill_past_rank(int64_t size) { std::fill(sizes_ + rank_, sizes_ + kMaxDimNum, size); }

int64_t Shape::GetShapeSize() const {
  int64_t count = 1;
  for (size_t axis = 0; axis < rank_; ++axis)
    if (__builtin_mul_overflow(count, sizes_[axis], &count)) return kInvalidDimValue;
  return count;
}

bool Shape::operator==(const Shape& other) const {
  return rank_ == other.rank_ && std::equal(sizes_, sizes_ + rank_, other.sizes_);
}

}  // namespace gert

errno_t memset_s(void* to, size_t room, int value, size_t bytes) {
  return !to || !room ? EINVAL : bytes > room ? ERANGE : (memset(to, value, bytes), EOK);
}

errno_t memcpy_s(void* to, size_t room, const void* from, size_t bytes) {
  return !to || !from ? EINVAL : bytes > room ? ERANGE : (memcpy(to, from, bytes), EOK);
}

errno_t strcpy_s(char* to, size_t room, const char* from) { return memcpy_s(to, room, from, strlen(from) + 1); }

errno_t strcat_s(char* to, size_t room, const char* from) {
  const size_t used = strnlen(to, room);
  return strcpy_s(to + used, room - used, from);
}

namespace Ops::Base {

const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape one{1};
  return shape.IsScalar() ? one : shape;
}

std::vector<int64_t> ToVector(const gert::Shape& shape) {
  std::vector<int64_t> sizes;
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) sizes.push_back(shape[axis]);
  return sizes;
}

std::string ToString(const gert::Shape& shape) { return VectorToString(ToVector(shape)); }
bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{UNKNOWN_DIM_NUM}; }
void SetUnknownRank(gert::Shape& shape) { shape = {UNKNOWN_DIM_NUM}; }

bool IsUnknownShape(const gert::Shape& shape) {
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis)
    if (shape[axis] == UNKNOWN_DIM) return true;
  return false;
}

void SetUnknownShape(int64_t rank, gert::Shape& shape) {
  shape.SetDimNum(rank);
  for (int64_t axis = 0; axis < rank; ++axis) shape[axis] = UNKNOWN_DIM;
}

bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) {
  if (first->GetDimNum() < second->GetDimNum()) std::swap(first, second);
  gert::Shape both = *first;
  for (size_t from = 0, to = both.GetDimNum() - second->GetDimNum(); to < both.GetDimNum(); ++from, ++to) {
    if (both[to] == 1) both[to] = (*second)[from];
    if ((*second)[from] != 1 && (*second)[from] != both[to]) return false;
  }
  return *result = both, true;
}

graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
  gert::Shape all;
  for (size_t at = 0; at < inputs; ++at)
    if (!BroadcastShape(&all, context->GetInputShape(at), &all))
      return sp::note_error("the inputs do not broadcast"), GRAPH_FAILED;
  return *context->GetOutputShape(0) = all, GRAPH_SUCCESS;
}

graphStatus InferShape4Broadcast(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 2); }
graphStatus InferShape4Elewise(gert::InferShapeContext* context) { return InferShape4Broadcast(context, 1); }

bool GetConstIntToShape(const gert::ExtendedKernelContext* context, int64_t input, gert::Shape& values) {
  const gert::Tensor* tensor = context->GetInputTensor(input);
  if (!tensor || !tensor->data) return false;
  const DataType dtype = tensor->dtype;
  if (dtype != DT_INT32 && dtype != DT_UINT32 && dtype != DT_INT64 && dtype != DT_UINT64) return false;
  values.SetDimNum(0);
  for (int64_t at = 0; at < tensor->GetShapeSize() && at < int64_t(values.kMaxDimNum); ++at)
    values.AppendDim(dtype == DT_INT32    ? int64_t(tensor->GetData<int32_t>()[at])
                     : dtype == DT_UINT32 ? int64_t(tensor->GetData<uint32_t>()[at])
                                          : tensor->GetData<int64_t>()[at]);
  return true;
}

// A float16 is a whole number of steps of 2^(exponent - 10), with an exponent of at least -14.
fp16_t::fp16_t(float value) {
  const float size = std::fabs(value);
  const int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
  if (size < 65520) val = (exponent + 14) * 1024 + int(std::nearbyint(std::ldexp(size, 10 - exponent)));
  else val = std::isnan(value) ? 0x7E00 : 0x7C00;
  val |= std::signbit(value) << 15;
}

fp16_t::operator float() const {
  const int exponent = val >> 10 & 31, steps = val & 1023;
  const float size = exponent == 31 ? (steps ? NAN : INFINITY)
                                    : std::ldexp(float(exponent ? 1024 + steps : steps), std::max(exponent, 1) - 25);
  return val >> 15 ? -size : size;
}

}  // namespace Ops::Base

namespace AscendC {

// A radix sort keeps 512 bytes of buckets and 7 bytes for each key. Keys wider than a byte take several
// rounds, and so a second copy of themselves and of their positions.
void GetSortMaxMinTmpSize(const ge::Shape& shape, ge::DataType keys, ge::DataType positions, bool reuses_source,
                          const SortConfig& config, uint32_t& most, uint32_t& least) {
  const uint32_t count = shape.GetShapeSize();
  const bool makes_positions = config.hasDstIndex && !config.hasSrcIndex;
  uint32_t each = makes_positions ? 5 : 7;
  if (const int key_bytes = ge::GetSizeByDataType(keys); key_bytes > 1) {
    const int copied = key_bytes + (config.hasSrcIndex ? ge::GetSizeByDataType(positions) : 0);
    each = 7 + (makes_positions ? 4 : 0) + (reuses_source ? 0 : copied);
  }
  most = least = config.type == SortType::MERGE_SORT ? 8 * count : (count + 31) / 32 * 32 * each + 512;
}

// A reduction folds its source in half, in place if it may.
void GetReduceSumMaxMinTmpSize(const ge::Shape& shape, ge::DataType dtype, ReducePattern pattern, bool,
                               bool reuses_source, uint32_t& most, uint32_t& least) {
  const int64_t rows = shape.GetDim(0), row_bytes = (shape.GetDim(1) * ge::GetSizeByDataType(dtype) + 31) / 32 * 32;
  const int64_t folded = pattern == ReducePattern::RA && rows > 1 ? 1L << (63 - __builtin_clzl(rows - 1)) : rows;
  most = least = reuses_source ? 0 : folded * row_bytes;
}

}  // namespace AscendC
