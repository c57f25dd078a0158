// An operator's definition. Each call is written down as a row, and folder/definition.py reads them.
#pragma once
#include "registry.h"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class InitValueType { INIT_VALUE_UINT64_T };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
  double value;
  template <class T> ScalarVar(ScalarType, T given) : value(double(given)) {}
};

// The calls on one input, output or attribute, which go to the list of whatever declared it.
class Declared {
 public:
  Declared(std::string& calls, const char* side, const char* name);

 protected:
  sp::Row call(const char* method) const;
  void keep(const sp::Row& row) const;

  template <class T>
  void keep_all(const char* method, const T* values, size_t count) const {
    sp::Row row = call(method);
    for (size_t i = 0; i < count; ++i) std::is_same_v<T, float> ? row.real(values[i]) : row.integer(values[i]);
    keep(row);
  }

 private:
  std::string& calls_;
  sp::Row subject_;
};

struct OpParamDef : Declared {
  using Declared::Declared;
  OpParamDef& ParamType(Option presence);
  OpParamDef& DataType(const std::vector<ge::DataType>& columns);
  OpParamDef& DataTypeList(const std::vector<ge::DataType>& choices);
  OpParamDef& Format(const std::vector<ge::Format>& columns);
  OpParamDef& FormatList(const std::vector<ge::Format>& choices);
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL);
  OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL);
  OpParamDef& OutputShapeDependOnCompute();
  OpParamDef& IgnoreContiguous();
  OpParamDef& Scalar();
  OpParamDef& ScalarList();
  OpParamDef& InitValue(uint64_t value);
  OpParamDef& InitValue(const ScalarVar& value);
  OpParamDef& InitValue(const std::vector<ScalarVar>& columns);
  OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
  SP_IGNORED(OpParamDef, DataTypeForBinQuery)
  SP_IGNORED(OpParamDef, FormatForBinQuery)
  SP_IGNORED(OpParamDef, AutoContiguous)
  SP_IGNORED(OpParamDef, To)
  SP_IGNORED(OpParamDef, Version)
  SP_IGNORED(OpParamDef, Comment)
};

struct OpAttrDef : Declared {
  using Declared::Declared;
  OpAttrDef& AttrType(Option presence);
  OpAttrDef& Int(int64_t value = 0);
  OpAttrDef& Bool(bool value = false);
  OpAttrDef& Float(float value = 0);
  OpAttrDef& String(const char* value = "");
  OpAttrDef& ListInt(const std::vector<int64_t>& values = {});
  OpAttrDef& ListBool(const std::vector<bool>& values = {});
  OpAttrDef& ListFloat(const std::vector<float>& values = {});
  OpAttrDef& ListListInt(const std::vector<std::vector<int64_t>>& values = {});
  SP_IGNORED(OpAttrDef, Version)
  SP_IGNORED(OpAttrDef, Comment)
};

// What differs for a chip.
struct OpAICoreConfig {
  std::string sp_calls;
  bool sp_checks = false;
  OpAICoreConfig(const char* = nullptr) {}
  OpAICoreConfig& NeedCheckSupportFlag(bool needed) { return sp_checks = needed, *this; }
  OpParamDef& Input(const char* name);
  OpParamDef& Output(const char* name);
  SP_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag)
  SP_IGNORED(OpAICoreConfig, DynamicFormatFlag)
  SP_IGNORED(OpAICoreConfig, DynamicRankSupportFlag)
  SP_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag)
  SP_IGNORED(OpAICoreConfig, PrecisionReduceFlag)
  SP_IGNORED(OpAICoreConfig, ExtendCfgInfo)
};

struct OpAICoreDef {
  const char* sp_op;
  OpAICoreDef& SetTiling(decltype(sp::Operator::tiling) function);
  OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = {});
  OpAICoreDef& SetCheckSupport(decltype(sp::Operator::check) check) {
    return sp::operator_named(sp_op).check = check, *this;
  }
  auto GetCheckSupport() const { return sp::operator_named(sp_op).check; }
  SP_IGNORED(OpAICoreDef, SetOpSelectFormat)
  SP_IGNORED(OpAICoreDef, SetOpSupportInfo)
  SP_IGNORED(OpAICoreDef, SetOpSpecInfo)
  SP_IGNORED(OpAICoreDef, SetParamGeneralize)
  SP_IGNORED(OpAICoreDef, LaunchWithZeroEleOutputTensors)
};

class OpDef {
 public:
  explicit OpDef(const char* name) : core_{name} {}
  OpParamDef& Input(const char* name) { return common_.Input(name); }
  OpParamDef& Output(const char* name) { return common_.Output(name); }
  OpAttrDef& Attr(const char* name);
  OpAICoreDef& AICore() { return core_; }
  OpDef& SetInferShape(decltype(sp::Operator::infer) function);
  OpDef& SetInferShapeRange(decltype(sp::Operator::infer_range) function);
  SP_IGNORED(OpDef, SetInferDataType)
  SP_IGNORED(OpDef, FormatMatchMode)
  SP_IGNORED(OpDef, EnableFallBack)
  SP_IGNORED(OpDef, Comment)
  void sp_describe();

 private:
  OpAICoreConfig common_;
  OpAICoreDef core_;
};

}  // namespace ops

// This registers with the framework what the definition has already been told.
#define FUNC_CHECK_SUPPORTED "check_supported"
namespace optiling {
struct OpCheckFuncHelper {
  template <class... A> OpCheckFuncHelper(A&&...) {}
};
}  // namespace optiling

#define OP_ADD(OP, ...) static const bool sp_definition_##OP = ::sp::describe_later([] { OP(#OP).sp_describe(); })
