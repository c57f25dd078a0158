// Dtypes, formats, shapes and tensors, as host code sees them.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include "checks.h"
#include "dtypes.h"  // Generated: ge::DataType and ge::Format, with their sizes and names.

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
using float64_t = double;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331651;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline const char* GetFormatName(Format format) { return sp_format_name(format); }
inline int64_t GetSizeInBytes(int64_t count, DataType dtype) { return count * GetSizeByDataType(dtype); }

struct AscendString {
  std::string text;
  AscendString(const char* given = "") : text(given) {}
  const char* GetString() const { return text.c_str(); }
  size_t GetLength() const { return text.size(); }
  bool operator==(const AscendString& other) const { return text == other.text; }
};

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType dtype) { return sp_dtype_name(dtype); }
  static std::string FormatToSerialString(Format format) { return sp_format_name(format); }
  static AscendString DataTypeToAscendString(DataType dtype) { return sp_dtype_name(dtype); }
  static AscendString FormatToAscendString(Format format) { return sp_format_name(format); }
  static bool GetDataTypeLength(DataType dtype, uint32_t& bytes) { return int(bytes = GetSizeByDataType(dtype)) > 0; }
};

struct Shape {
  std::vector<int64_t> dims;
  Shape();
  explicit Shape(const std::vector<int64_t>& sizes);
  std::vector<int64_t> GetDims() const;
  size_t GetDimNum() const;
  int64_t GetDim(size_t axis) const;
  int64_t GetShapeSize() const;
};

}  // namespace ge

namespace sp {
// What lies past a shape's rank is stale on the device, and often read to no effect. The driver notes
// such a read, and repeats the call with other sizes there to see whether it matters.
void note_past_rank(size_t axis, size_t rank);
int64_t past_rank_filler();
}  // namespace sp

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes);
  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank);
  bool IsScalar() const { return rank_ == 0; }
  void SetScalar() { rank_ = 0; }
  int64_t GetDim(size_t axis) const;
  void SetDim(size_t axis, int64_t size);
  const int64_t& operator[](size_t axis) const;
  int64_t& operator[](size_t axis);
  Shape& AppendDim(int64_t size);
  int64_t GetShapeSize() const;
  bool operator==(const Shape& other) const;
  bool operator!=(const Shape& other) const { return !(*this == other); }
  void sp_fill_past_rank(int64_t size);

 private:
  size_t rank_ = 0;
  int64_t sizes_[kMaxDimNum] = {};
};

struct Stride : Shape {
  using Shape::Shape;
  int64_t GetStride(size_t axis) const { return GetDim(axis); }
  void SetStride(size_t axis, int64_t stride) { SetDim(axis, stride); }
  Stride& AppendStride(int64_t stride) { return AppendDim(stride), *this; }
};

struct StorageShape {
  Shape origin, storage;
  const Shape& GetShape() const { return origin; }
  const Shape& GetOriginShape() const { return origin; }
  const Shape& GetStorageShape() const { return storage; }
  Shape& MutableShape() { return origin; }
  Shape& MutableOriginShape() { return origin; }
  Shape& MutableStorageShape() { return storage; }
  bool operator==(const StorageShape& other) const { return origin == other.origin && storage == other.storage; }
  bool operator!=(const StorageShape& other) const { return !(*this == other); }
};

struct StorageFormat {
  ge::Format format;
  ge::Format GetStorageFormat() const { return format; }
  ge::Format GetOriginFormat() const { return format; }
};

struct CompileTimeTensorDesc : StorageFormat {
  ge::DataType dtype;
  ge::DataType GetDataType() const { return dtype; }
  const StorageFormat& GetFormat() const { return *this; }
};

struct Tensor : StorageShape, CompileTimeTensorDesc {
  Stride strides;
  bool is_view;
  const void* data;

  const StorageShape& GetShape() const { return *this; }
  const Stride& GetStride() const { return strides; }
  int64_t GetOffset() const { return 0; }
  int64_t GetShapeSize() const { return storage.GetShapeSize(); }
  size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), dtype); }
  const void* GetAddr() const { return data; }
  template <class T> const T* GetData() const { return static_cast<const T*>(data); }
};

template <class T>
class Range {
 public:
  Range() = default;
  explicit Range(T* only) : least_(only), most_(only) {}
  Range(T* least, T* most) : least_(least), most_(most) {}
  T* GetMin() const { return least_; }
  T* GetMax() const { return most_; }
  void SetMin(T* least) { least_ = least; }
  void SetMax(T* most) { most_ = most; }

 private:
  T *least_ = nullptr, *most_ = nullptr;
};
using TensorRange = Range<Tensor>;

}  // namespace gert
