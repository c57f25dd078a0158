// What Python calls in a build of host code. The formats are those of host_library.py.
#include <utility>

#include "call.h"
#include "describe.h"
#include "helpers.h"
#include "statics.h"
#include "support.h"

#define SP_EXPORT extern "C" __attribute__((visibility("default")))

namespace sp {
namespace {

// What it points to lasts until the next call.
struct Answer {
  Status status;
  uint64_t cores, key, workspace_bytes, local_bytes, data_bytes;
  const void* data;
  uint64_t stack_count;
  const Stack* stacks;
  const char* text;
};

// A stream of 64-bit words.
struct Reader {
  const int64_t* at;
  int64_t next() { return *at++; }

  void read(Operand& one) {
    gert::Tensor& tensor = one.tensor;
    tensor.dtype = ge::DataType(next());
    tensor.format = ge::Format(next());
    tensor.is_view = next();
    tensor.data = reinterpret_cast<const void*>(next());
    const int64_t rank = next();
    for (int64_t axis = 0; axis < rank; ++axis) tensor.origin.AppendDim(next());
    for (int64_t axis = 0; axis < rank; ++axis) tensor.strides.AppendDim(next());
    if (call.filler) tensor.origin.sp_fill_past_rank(call.filler), tensor.strides.sp_fill_past_rank(call.filler);
    tensor.storage = one.least = one.most = tensor.origin;
  }

  void read(Side& side) {
    for (int64_t groups = next(); groups; --groups) {
      side.declared.push_back({side.all.size(), size_t(next())});
      for (size_t i = 0; i < side.declared.back().count; ++i) read(side.all.emplace_back());
    }
    for (Operand& one : side.all) one.shapes = {&one.least, &one.most}, one.tensors = {&one.tensor, &one.tensor};
  }

  gert::ContinuousVector values() {
    const size_t count = next(), words = next();
    return {count, std::exchange(at, at + words)};
  }

  void read(Attribute& one) {
    one.letter = next();
    if (one.letter != 'L') return void(one.values = values());
    for (int64_t count = next(); count; --count) one.lists.push_back(values());
    one.letter = 'l';
    one.values = {one.lists.size(), one.lists.data()};
  }
};

std::vector<int64_t> shapes;

bool tile() {
  const Operator& op = operator_named(call.name);
  gert::TilingParseContext parsing;
  gert::TilingContext tiling;
  renew_statics();
  if (!is_supported(op)) return false;
  memset(record(), 0, kRecordCapacity);
  call.compile_info = op.new_compile_info ? op.new_compile_info() : nullptr;
  const bool done = (!op.parse || op.parse(&parsing) == ge::GRAPH_SUCCESS) && op.tiling(&tiling) == ge::GRAPH_SUCCESS;
  if (call.compile_info) op.delete_compile_info(call.compile_info);
  return done;
}

void append(const gert::Shape* shape) {
  shapes.push_back(shape ? shape->GetDimNum() : -1);
  for (size_t axis = 0; shape && axis < shape->GetDimNum(); ++axis) shapes.push_back(shape->GetDim(axis));
}

// Each output gives its shape and then its largest one, each as a rank (-1 for none) and sizes.
bool infer() {
  const Operator& op = operator_named(call.name);
  gert::InferShapeContext context;
  gert::InferShapeRangeContext ranges;
  renew_statics();
  if (op.infer(&context) != ge::GRAPH_SUCCESS) return false;
  bool open = false;
  for (const Operand& one : call.outputs.all)
    open |= Ops::Base::IsUnknownShape(one.tensor.origin) || Ops::Base::IsUnknownRank(one.tensor.origin);
  const bool bounded = open && op.infer_range && op.infer_range(&ranges) == ge::GRAPH_SUCCESS;
  shapes.clear();
  for (const Operand& one : call.outputs.all) {
    append(one.inferred ? &one.tensor.origin : nullptr);
    append(bounded && one.bounded ? one.shapes.GetMax() : nullptr);
  }
  return true;
}

bool describe() {
  for (auto pending : std::exchange(declarations().pending, {})) pending();
  for (const auto& [name, op] : declarations().operators) {
    if (op.tiling) (Row("tiling") << name.c_str()).note();
    if (op.infer) (Row("infer") << name.c_str()).note();
  }
  return true;
}

Answer answer_of(Status status, const void* data, size_t bytes) {
  const char* text = status == Status::refused ? call.first_error : guard.text;
  return {status, call.cores, call.key, call.workspaces[0], call.local_bytes, bytes, data, guard.stack_count,
          guard.stacks, text};
}

Answer run_once(bool (*body)(), const char* name, Reader reader, int64_t filler) {
  call = {};
  call.name = name;
  call.filler = filler;
  const int64_t timeout_ms = reader.next();
  call.platform = {NpuArch(reader.next()), uint32_t(reader.next()), uint64_t(reader.next())};
  call.deterministic = reader.next();
  reader.read(call.inputs);
  reader.read(call.outputs);
  for (int64_t count = reader.next(); count; --count) reader.read(call.attrs.emplace_back());
  const Status status = guarded(body, timeout_ms);
  if (status != Status::done) return answer_of(status, nullptr, 0);
  if (body == infer) return answer_of(status, shapes.data(), 8 * shapes.size());
  return answer_of(status, record(), call.record_bytes);
}

std::string decisions(const Answer& answer) {
  const std::string numbers(reinterpret_cast<const char*>(&answer), offsetof(Answer, data));
  return numbers + std::string(static_cast<const char*>(answer.data ?: ""), answer.data_bytes);
}

Answer finding(Status status, const Stack& stack) {
  guard.stacks[0] = stack;
  guard.stack_count = 1;
  return answer_of(status, nullptr, 0);
}

Answer run(bool (*body)(), const char* name, const int64_t* words) {
  Answer answer = run_once(body, name, {words}, 0);
  if (answer.status == Status::done && call.past_rank[0]) {
    const std::string with_zeros = decisions(answer);
    answer = run_once(body, name, {words}, 3);
    if (decisions(answer) != with_zeros) {
      snprintf(guard.text, sizeof guard.text, "%s, and its result depends on that", call.past_rank);
      return finding(Status::out_of_bounds, call.past_rank_stack);
    }
  }
  if (answer.status == Status::done && call.cores > call.platform.cores) {
    snprintf(guard.text, sizeof guard.text, "asks for %u cores, and the chip has %u", call.cores, call.platform.cores);
    return finding(Status::crash, call.cores_stack);
  }
  return answer;
}

}  // namespace

SP_EXPORT void sp_describe(Answer* answer) {
  const Status status = guarded(describe, 10000);
  *answer = answer_of(status, declarations().rows.data(), declarations().rows.size());
}

SP_EXPORT void sp_tile(const char* name, const int64_t* words, Answer* answer) { *answer = run(tile, name, words); }
SP_EXPORT void sp_infer(const char* name, const int64_t* words, Answer* answer) { *answer = run(infer, name, words); }

}  // namespace sp
