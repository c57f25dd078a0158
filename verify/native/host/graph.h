// The graph compiler's view of a node, which a definition's support check is given.
#pragma once
#include "context.h"

namespace ge {

struct TensorDesc {
  Shape shape;
  DataType dtype = DT_UNDEFINED;
  Format format = FORMAT_ND;
  const Shape& GetShape() const { return shape; }
  const Shape& GetOriginShape() const { return shape; }
  DataType GetDataType() const { return dtype; }
  Format GetFormat() const { return format; }
  Format GetOriginFormat() const { return format; }
};

class Operator {
 public:
  TensorDesc GetInputDesc(size_t at) const;
  TensorDesc GetOutputDesc(size_t at) const;
  TensorDesc GetInputDesc(const std::string& name) const;
  TensorDesc GetOutputDesc(const std::string& name) const;
  template <class Name> TensorDesc GetInputDescByName(Name name) const { return GetInputDesc(name); }
  template <class Name> TensorDesc GetOutputDescByName(Name name) const { return GetOutputDesc(name); }
  graphStatus GetName(AscendString& name) const;
  size_t GetInputsSize() const;

  template <class T>
  graphStatus GetAttr(const std::string& name, T& value) const {
    const gert::RuntimeAttrs attrs;
    const size_t at = attribute(name);
    if (at >= attrs.GetAttrNum()) return GRAPH_FAILED;
    if constexpr (std::is_arithmetic_v<T>) {
      value = *attrs.GetAttrPointer<T>(at);
    } else if constexpr (std::is_constructible_v<T, const char*>) {
      value = attrs.GetStr(at);
    } else {
      using Item = typename T::value_type;
      using Stored = std::conditional_t<std::is_integral_v<Item> && sizeof(Item) != 1, int64_t, Item>;
      const auto* list = attrs.GetAttrPointer<gert::TypedContinuousVector<Stored>>(at);
      value.assign(list->GetData(), list->GetData() + list->GetSize());
    }
    return GRAPH_SUCCESS;
  }

 private:
  static size_t attribute(const std::string& name);
};

}  // namespace ge
