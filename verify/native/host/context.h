// The contexts that host functions are given. All are views of the one call that the driver holds.
#pragma once
#include "platform.h"
#include "tensors.h"

namespace gert {

struct ContinuousVector {
  size_t size;
  const void* data;
  size_t GetSize() const { return size; }
  size_t GetCapacity() const { return size; }
  const void* GetData() const { return data; }
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
  const T* GetData() const { return static_cast<const T*>(data); }
};

struct ContinuousVectorVector : ContinuousVector {
  const ContinuousVector* Get(size_t at) const { return static_cast<const ContinuousVector*>(data) + at; }
};

class RuntimeAttrs {
 public:
  size_t GetAttrNum() const;
  const int64_t* GetInt(size_t at) const { return GetAttrPointer<int64_t>(at); }
  const bool* GetBool(size_t at) const { return GetAttrPointer<bool>(at); }
  const float* GetFloat(size_t at) const { return GetAttrPointer<float>(at); }
  const char* GetStr(size_t at) const { return GetAttrPointer<char>(at); }
  auto GetListInt(size_t at) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(at); }
  auto GetListFloat(size_t at) const { return GetAttrPointer<TypedContinuousVector<float>>(at); }
  auto GetListListInt(size_t at) const { return GetAttrPointer<ContinuousVectorVector>(at); }

  // An integer also reads as any narrower integer, and as a bool.
  template <class T>
  const T* GetAttrPointer(size_t at) const {
    constexpr bool integer = std::is_integral_v<T> || std::is_enum_v<T>;
    return static_cast<const T*>(
        value(at, std::is_same_v<T, char> ? 's' : integer ? 'i' : std::is_same_v<T, float> ? 'f' : 'l'));
  }

 private:
  const void* value(size_t at, char letter) const;
};

class TilingData {
 public:
  void* GetData() const;
  size_t GetCapacity() const;
  size_t GetDataSize() const;
  void SetDataSize(size_t bytes);
  template <class T> ge::graphStatus Append(const T& value) { return append(&value, sizeof(T)); }
  template <class T> ge::graphStatus Append(const T* values, size_t count) { return append(values, count * sizeof(T)); }

 private:
  ge::graphStatus append(const void* from, size_t bytes);
};

struct AnchorInstanceInfo {
  size_t start, count;
  size_t GetInstanceStart() const { return start; }
  size_t GetInstanceNum() const { return count; }
};

// The plain getters count tensors. The others count declared inputs, of which an absent optional
// one has no tensor and a list has several.
#define SP_INPUT_GETTERS(WHAT, TYPE, FROM)                                                  \
  TYPE GetInput##WHAT(size_t at) const { return FROM(input(at)); }                          \
  TYPE GetRequiredInput##WHAT(size_t at) const { return FROM(member(at, 0)); }              \
  TYPE GetOptionalInput##WHAT(size_t at) const { return FROM(member(at, 0)); }              \
  TYPE GetDynamicInput##WHAT(size_t at, size_t i) const { return FROM(member(at, i)); }

class ExtendedKernelContext {
 public:
  SP_INPUT_GETTERS(Desc, const CompileTimeTensorDesc*, )
  SP_INPUT_GETTERS(Tensor, const Tensor*, )
  SP_INPUT_GETTERS(Stride, const Stride*, strides_of)
  const CompileTimeTensorDesc* GetOutputDesc(size_t at) const { return output(at); }
  const CompileTimeTensorDesc* GetInputTdInfo(size_t at) const { return input(at); }
  const CompileTimeTensorDesc* GetOutputTdInfo(size_t at) const { return output(at); }
  const Stride* GetOutputStride(size_t at) const { return strides_of(output(at)); }
  bool InputIsView(size_t at) const { return is_view(input(at)); }
  bool OutputIsView(size_t at) const { return is_view(output(at)); }
  bool RequiredInputIsView(size_t at) const { return is_view(member(at, 0)); }
  bool OptionalInputIsView(size_t at) const { return is_view(member(at, 0)); }
  bool DynamicInputIsView(size_t at, size_t i) const { return is_view(member(at, i)); }

  const ExtendedKernelContext* GetComputeNodeInfo() const { return this; }
  size_t GetInputsNum() const;
  size_t GetOutputsNum() const;
  size_t GetIrInputsNum() const;
  size_t GetIrOutputsNum() const;
  size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
  size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t at) const;
  const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t at) const;
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t at) const { return GetIrInputInstanceInfo(at); }
  const AnchorInstanceInfo* GetOutputInstanceInfo(size_t at) const { return GetIrOutputInstanceInfo(at); }
  const RuntimeAttrs* GetAttrs() const;
  const char* GetNodeType() const;
  const char* GetNodeName() const { return GetNodeType(); }
  fe::PlatFormInfos* GetPlatformInfo() const;

 protected:
  static Tensor* input(size_t at);
  static Tensor* output(size_t at);
  static Tensor* member(size_t at, size_t i);
  static void* compile_info();
  static bool is_view(const Tensor* tensor) { return tensor && tensor->is_view; }
  static const Stride* strides_of(const Tensor* tensor) { return tensor ? &tensor->strides : nullptr; }
};
using ComputeNodeInfo = ExtendedKernelContext;

class TilingContext : public ExtendedKernelContext {
 public:
  SP_INPUT_GETTERS(Shape, const StorageShape*, )
  const StorageShape* GetOutputShape(size_t at) const { return output(at); }
  const Tensor* GetOutputTensor(size_t at) const { return output(at); }
  const void* GetCompileInfo() const { return compile_info(); }
  template <class T> const T* GetCompileInfo() const { return static_cast<const T*>(compile_info()); }
  int32_t GetDeterministic() const;
  int32_t GetDeterministicLevel() const { return GetDeterministic(); }

  TilingData* GetRawTilingData() const;
  size_t* GetWorkspaceSizes(size_t count);
  size_t GetWorkspaceNum() const;
  uint64_t GetTilingKey() const;
  uint32_t GetBlockDim() const;
  uint32_t GetSimdNumBlocks() const { return GetBlockDim(); }
  uint32_t GetLocalMemorySize() const;
  ge::graphStatus SetTilingKey(uint64_t key);
  ge::graphStatus SetBlockDim(uint32_t cores);
  ge::graphStatus SetSimdNumBlocks(uint32_t cores) { return SetBlockDim(cores); }
  ge::graphStatus SetLocalMemorySize(uint32_t bytes);
  ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
  ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetTilingCond(int32_t) { return ge::GRAPH_SUCCESS; }

  template <class T>
  T* GetTilingData() {
    GetRawTilingData()->SetDataSize(sizeof(T));
    return static_cast<T*>(GetRawTilingData()->GetData());
  }
};

struct TilingParseContext : ExtendedKernelContext {
  template <class T> T* GetCompiledInfo() const { return static_cast<T*>(compile_info()); }
  const char* GetCompiledJson() const { return "{}"; }  // What an Ascend C build hands over.
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  SP_INPUT_GETTERS(Shape, const Shape*, shape_of)
  Shape* GetOutputShape(size_t at);

 private:
  static const Shape* shape_of(const Tensor* tensor) { return tensor ? &tensor->origin : nullptr; }
};

// An input's range is its one known shape.
class InferShapeRangeContext : public ExtendedKernelContext {
 public:
  SP_INPUT_GETTERS(ShapeRange, const Range<Shape>*, shapes_of)
  SP_INPUT_GETTERS(TensorRange, const TensorRange*, tensors_of)
  Range<Shape>* GetOutputShapeRange(size_t at);

 private:
  static const Range<Shape>* shapes_of(const Tensor* tensor);
  static const TensorRange* tensors_of(const Tensor* tensor);
};

// The definition gives the dtypes, so this inference has to build and never runs.
class InferDataTypeContext : public ExtendedKernelContext {
 public:
  SP_INPUT_GETTERS(DataType, ge::DataType, dtype_of)
  ge::DataType GetOutputDataType(size_t at) const { return dtype_of(output(at)); }
  ge::graphStatus SetOutputDataType(size_t, ge::DataType) { return ge::GRAPH_SUCCESS; }

 private:
  static ge::DataType dtype_of(const Tensor* tensor) { return tensor ? tensor->dtype : ge::DT_UNDEFINED; }
};
#undef SP_INPUT_GETTERS

}  // namespace gert
