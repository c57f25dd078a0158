// The one call in progress, and the contexts' view of it.
#pragma once
#include <sys/mman.h>

#include "guard.h"

namespace sp {

constexpr size_t kRecordCapacity = 64 << 10, kMostWorkspaces = 16;

struct Operand {
  gert::Tensor tensor;
  gert::Shape least, most;
  gert::Range<gert::Shape> shapes;
  gert::TensorRange tensors;
  bool inferred, bounded;
};

struct Side {
  std::vector<Operand> all;
  std::vector<gert::AnchorInstanceInfo> declared;
  Operand* nth(size_t at) { return at < all.size() ? &all[at] : nullptr; }
  gert::Tensor* tensor(size_t at) { return at < all.size() ? &all[at].tensor : nullptr; }
  const gert::AnchorInstanceInfo* group(size_t at) { return at < declared.size() ? &declared[at] : nullptr; }
};

// `letter` is that of RuntimeAttrs. The bytes are Python's.
struct Attribute {
  char letter;
  gert::ContinuousVector values;
  std::vector<gert::ContinuousVector> lists;
};

struct Call {
  const char* name = "";
  fe::PlatFormInfos platform;
  int32_t deterministic;
  int64_t filler;
  Side inputs, outputs;
  std::vector<Attribute> attrs;
  void* compile_info;

  const char* first_error;
  char past_rank[100];
  Stack past_rank_stack;
  uint64_t key;
  uint32_t cores, local_bytes;
  Stack cores_stack;
  size_t record_bytes, workspace_count, workspaces[kMostWorkspaces];
} call;

// Unmapped pages follow the record.
char* record() {
  static char* const start = [] {
    char* all = (char*)mmap(nullptr, kRecordCapacity + (1 << 20), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || mprotect(all, kRecordCapacity, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
    guard.fence = all + kRecordCapacity;
    return all;
  }();
  return start;
}

void note_error(const char* text) {
  if (!call.first_error) call.first_error = text;
}

int64_t past_rank_filler() { return call.filler; }

void note_past_rank(size_t axis, size_t rank) {
  if (call.past_rank[0] || !guard.thread) return;
  snprintf(call.past_rank, sizeof call.past_rank, "uses size %ld of a shape of rank %zu", axis, rank);
  capture(call.past_rank_stack);
}

Operand* holder_of(const gert::Tensor* tensor) { return reinterpret_cast<Operand*>(const_cast<gert::Tensor*>(tensor)); }

}  // namespace sp

namespace gert {

using sp::call;

size_t RuntimeAttrs::GetAttrNum() const { return call.attrs.size(); }

const void* RuntimeAttrs::value(size_t at, char letter) const {
  if (at >= call.attrs.size()) return nullptr;
  const sp::Attribute& one = call.attrs[at];
  if (one.letter != letter) sp::fail(sp::Status::wrong_attribute, "attribute %zu is read as another type", at);
  return letter == 'l' ? &one.values : one.values.data;
}

void* TilingData::GetData() const { return sp::record(); }
size_t TilingData::GetCapacity() const { return sp::kRecordCapacity; }
size_t TilingData::GetDataSize() const { return call.record_bytes; }

void TilingData::SetDataSize(size_t bytes) {
  if (bytes > GetCapacity())
    sp::fail(sp::Status::out_of_bounds, "makes a record of %zu bytes, with room for %zu", bytes, GetCapacity());
  call.record_bytes = bytes;
}

ge::graphStatus TilingData::append(const void* from, size_t bytes) {
  SetDataSize(call.record_bytes + bytes);
  memcpy(sp::record() + call.record_bytes - bytes, from, bytes);
  return ge::GRAPH_SUCCESS;
}

using Node = ExtendedKernelContext;
Tensor* Node::input(size_t at) { return call.inputs.tensor(at); }
Tensor* Node::output(size_t at) { return call.outputs.tensor(at); }
void* Node::compile_info() { return call.compile_info; }
size_t Node::GetInputsNum() const { return call.inputs.all.size(); }
size_t Node::GetOutputsNum() const { return call.outputs.all.size(); }
size_t Node::GetIrInputsNum() const { return call.inputs.declared.size(); }
size_t Node::GetIrOutputsNum() const { return call.outputs.declared.size(); }
const AnchorInstanceInfo* Node::GetIrInputInstanceInfo(size_t at) const { return call.inputs.group(at); }
const AnchorInstanceInfo* Node::GetIrOutputInstanceInfo(size_t at) const { return call.outputs.group(at); }
const char* Node::GetNodeType() const { return call.name; }
fe::PlatFormInfos* Node::GetPlatformInfo() const { return &call.platform; }

const RuntimeAttrs* Node::GetAttrs() const {
  static const RuntimeAttrs attrs;
  return &attrs;
}

Tensor* Node::member(size_t at, size_t i) {
  const AnchorInstanceInfo* group = call.inputs.group(at);
  return group && i < group->count ? input(group->start + i) : nullptr;
}

int32_t TilingContext::GetDeterministic() const { return call.deterministic; }
size_t TilingContext::GetWorkspaceNum() const { return call.workspace_count ?: 1; }
uint64_t TilingContext::GetTilingKey() const { return call.key; }
uint32_t TilingContext::GetBlockDim() const { return call.cores; }
uint32_t TilingContext::GetLocalMemorySize() const { return call.local_bytes; }
ge::graphStatus TilingContext::SetTilingKey(uint64_t key) { return call.key = key, ge::GRAPH_SUCCESS; }
ge::graphStatus TilingContext::SetLocalMemorySize(uint32_t size) { return call.local_bytes = size, ge::GRAPH_SUCCESS; }

ge::graphStatus TilingContext::SetBlockDim(uint32_t cores) {
  if (cores > call.platform.cores) sp::capture(call.cores_stack);
  return call.cores = cores, ge::GRAPH_SUCCESS;
}

TilingData* TilingContext::GetRawTilingData() const {
  static TilingData data;
  return &data;
}

size_t* TilingContext::GetWorkspaceSizes(size_t count) {
  return count > sp::kMostWorkspaces ? nullptr : (call.workspace_count = count, call.workspaces);
}

Shape* InferShapeContext::GetOutputShape(size_t at) {
  sp::Operand* one = call.outputs.nth(at);
  return one ? (one->inferred = true, &one->tensor.origin) : nullptr;
}

Range<Shape>* InferShapeRangeContext::GetOutputShapeRange(size_t at) {
  sp::Operand* one = call.outputs.nth(at);
  return one ? (one->bounded = true, &one->shapes) : nullptr;
}

const Range<Shape>* InferShapeRangeContext::shapes_of(const Tensor* tensor) {
  return tensor ? &sp::holder_of(tensor)->shapes : nullptr;
}

const TensorRange* InferShapeRangeContext::tensors_of(const Tensor* tensor) {
  return tensor ? &sp::holder_of(tensor)->tensors : nullptr;
}

}  // namespace gert

namespace fe {

void PlatFormInfos::GetLocalMemSize(LocalMemType type, uint64_t& bytes) const {
  const bool newer = arch == NpuArch::DAV_3510;
  switch (type) {
    case LocalMemType::L0_A:
    case LocalMemType::L0_B: bytes = 64 << 10; break;
    case LocalMemType::L0_C: bytes = (newer ? 256 : 128) << 10; break;
    case LocalMemType::L1: bytes = 512 << 10; break;
    case LocalMemType::L2: bytes = (newer ? 128 : 192) << 20; break;
    case LocalMemType::UB: bytes = ub_bytes; break;
    case LocalMemType::HBM: bytes = 64UL << 30; break;
  }
}

bool PlatFormInfos::GetPlatformRes(const std::string& label, std::map<std::string, std::string>& values) const {
  if (label == "version") {
    values["Short_SoC_version"] = values["SoC_version"] = arch == NpuArch::DAV_3510 ? "Ascend950" : "Ascend910B";
    values["NpuArch"] = std::to_string(uint32_t(arch));
  } else if (label == "SoCInfo") {
    values["ai_core_cnt"] = values["cube_core_cnt"] = std::to_string(GetCoreNumByType("AiCore"));
    values["vector_core_cnt"] = std::to_string(cores);
  } else if (label == "AICoreSpec") {
    values["ub_size"] = std::to_string(ub_bytes);
    values["ubblock_size"] = "32";
  } else {
    return false;
  }
  return true;
}

bool PlatFormInfos::GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const {
  std::map<std::string, std::string> values;
  return GetPlatformRes(label, values) && values.count(key) && (value = values[key], true);
}

PlatformInfoManager& PlatformInfoManager::Instance() {
  static PlatformInfoManager manager;
  return manager;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const {
  const PlatFormInfos& chip = sp::call.platform;
  chip.GetPlatformRes("version", "Short_SoC_version", info.str_info.short_soc_version);
  info.soc_info = {chip.GetCoreNumByType("AiCore"), chip.cores};
  info.ai_core_spec.ub_size = chip.ub_bytes;
  return ge::GRAPH_SUCCESS;
}

}  // namespace fe

platform_ascendc::PlatformAscendC* platform_ascendc::PlatformAscendCManager::GetInstance(const char*) {
  static PlatformAscendC platform(&sp::call.platform);
  return &platform;
}
