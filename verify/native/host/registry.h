// How host code names its tiling and inference, and how anything is described to Python.
#pragma once
#include "graph.h"

namespace sp {

// A line of the description, as host_library.py splits it.
struct Row {
  std::string text;
  explicit Row(const char* kind) : text(kind) {}
  Row& operator<<(const char* word);
  Row& operator<<(const Row& words) { return *this << words.text.c_str(); }
  Row& integer(int64_t value);
  Row& real(double value);
  void note() const;
};

// Runs when the description is asked for, where a crash is caught, and not as the library loads.
bool describe_later(void (*describe)());

struct Operator {
  ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
  ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
  ge::graphStatus (*infer)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*infer_range)(gert::InferShapeRangeContext*) = nullptr;
  ge::graphStatus (*check)(const ge::Operator&, ge::AscendString&) = nullptr;
  bool checks_950 = false, checks_910b = false;
  const char* calls = "";  // Those of the definition.
  void* (*new_compile_info)() = nullptr;
  void (*delete_compile_info)(void*) = nullptr;
};
Operator& operator_named(const char* name);

struct Position {
  int64_t at;
  template <class T> constexpr Position(T given) : at(int64_t(given)) {}
};
using Positions = std::initializer_list<Position>;

class Registration {
 public:
  explicit Registration(const char* name) : name_(name), op_(&operator_named(name)) {}
  Registration& Tiling(decltype(Operator::tiling) function, size_t = 0) { return op_->tiling = function, *this; }
  Registration& InferShape(decltype(Operator::infer) function) { return op_->infer = function, *this; }
  Registration& InferShapeRange(decltype(Operator::infer_range) f) { return op_->infer_range = f, *this; }
  Registration& InputsDataDependency(Positions inputs) { return note("by_value", inputs); }
  Registration& TilingInputsDataDependency(Positions inputs, Positions = {}) { return note("by_value", inputs); }
  Registration& OutputShapeDependOnCompute(Positions outputs) { return note("computed", outputs); }

  template <class Info>
  Registration& TilingParse(decltype(Operator::parse) function) {
    op_->parse = function;
    op_->new_compile_info = []() -> void* { return new Info(); };
    op_->delete_compile_info = [](void* info) { delete static_cast<Info*>(info); };
    return *this;
  }

  SP_IGNORED(Registration, InferDataType)
  SP_IGNORED(Registration, InferOutDataTypeSameWithFirstInput)
  SP_IGNORED(Registration, InferFormat)
  SP_IGNORED(Registration, GenSimplifiedKey)
  SP_IGNORED(Registration, PrivateAttr)
  SP_IGNORED(Registration, HostInputs)

 private:
  Registration& note(const char* kind, Positions positions);
  const char* name_;
  Operator* op_;
};

}  // namespace sp

namespace gert {
enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };
}

#define IMPL_OP(OP) static ::sp::Registration SP_UNIQUE(sp_registration_) = ::sp::Registration(#OP)
#define IMPL_OP_OPTILING IMPL_OP
#define IMPL_OP_INFERSHAPE IMPL_OP
