// An operator's own check of whether its kernel takes a case. It sees operands and attributes by name.
#pragma once

namespace sp {

// The position of a name among the definition's inputs, outputs or attributes; else one past them.
size_t position_of(const char* side, const char* name) {
  std::istringstream calls(operator_named(call.name).calls);
  std::vector<std::string> names;
  std::string kind, named, rest;
  while (getline(getline(getline(calls, kind, kNextWord), named, kNextWord), rest, kNextRow))
    if (kind == side && !std::count(names.begin(), names.end(), named)) names.push_back(named);
  return std::find(names.begin(), names.end(), name) - names.begin();
}

ge::TensorDesc description_of(const gert::Tensor* tensor) {
  if (!tensor) return {};
  return {ge::Shape(Ops::Base::ToVector(tensor->origin)), tensor->dtype, tensor->format};
}

ge::TensorDesc description_of(Side& side, size_t declared) {
  const gert::AnchorInstanceInfo* group = side.group(declared);
  return description_of(group && group->count ? side.tensor(group->start) : nullptr);
}

bool is_supported(const Operator& op) {
  if (!op.check || !(call.platform.arch == NpuArch::DAV_3510 ? op.checks_950 : op.checks_910b)) return true;
  ge::AscendString verdict;
  const bool ran = op.check(ge::Operator(), verdict) == ge::GRAPH_SUCCESS;
  std::string text = verdict.text;
  text.erase(std::remove(text.begin(), text.end(), ' '), text.end());
  if (ran && text.find(R"("isSupported":"False")") == text.npos && text.find(R"("ret_code":"0")") == text.npos)
    return true;
  return note_error("the definition's support check says no"), false;
}

}  // namespace sp

namespace ge {

TensorDesc Operator::GetInputDesc(size_t at) const { return sp::description_of(sp::call.inputs.tensor(at)); }
TensorDesc Operator::GetOutputDesc(size_t at) const { return sp::description_of(sp::call.outputs.tensor(at)); }
size_t Operator::GetInputsSize() const { return sp::call.inputs.all.size(); }
graphStatus Operator::GetName(AscendString& name) const { return name = sp::call.name, GRAPH_SUCCESS; }
size_t Operator::attribute(const std::string& name) { return sp::position_of("attr", name.c_str()); }

TensorDesc Operator::GetInputDesc(const std::string& name) const {
  return sp::description_of(sp::call.inputs, sp::position_of("input", name.c_str()));
}

TensorDesc Operator::GetOutputDesc(const std::string& name) const {
  return sp::description_of(sp::call.outputs, sp::position_of("output", name.c_str()));
}

}  // namespace ge
