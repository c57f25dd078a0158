// What Python calls in a build of host tiling code. The formats are those of tiling.py.
#include <signal.h>

#include "host_api.h"

#define SP_EXPORT extern "C" __attribute__((visibility("default")))

namespace {

// A stream of 64-bit words.
struct Reader {
  const int64_t* at;
  int64_t next() { return *at++; }

  gert::Tensor tensor() {
    gert::Tensor one{};
    one.dtype = ge::DataType(next());
    one.is_view = next();
    one.data = reinterpret_cast<const void*>(next());
    for (int64_t rank = next(); rank; --rank) one.shape.AppendDim(next()), one.strides.AppendDim(next());
    return one;
  }

  std::vector<gert::TilingContext::Group> groups() {
    std::vector<gert::TilingContext::Group> all(next());
    for (auto& group : all)
      for (int64_t count = next(); count; --count) group.push_back(tensor());
    return all;
  }

  gert::Attribute attribute() {
    gert::Attribute one{char(next())};
    for (int64_t count = next(); count; --count) one.list.values.push_back(next());
    if (one.letter == 's') one.text.assign(one.list.values.begin(), one.list.values.end());
    if (one.letter == 'i') one.integer = one.list.values[0];
    if (one.letter == 'f') one.real = float(__builtin_bit_cast(double, one.list.values[0]));
    return one;
  }
};

enum Status : uint64_t { kDone, kRefused, kThrew, kMisused };

struct Answer {
  Status status;
  uint64_t cores, key, workspace_bytes, data_bytes;
  const void* data;
  const char* reason;
};

}  // namespace

// From -fsanitize=integer-divide-by-zero: the signal that x86-64 raises, and AArch64 does not.
extern "C" void __ubsan_handle_divrem_overflow(void*, void*, void*) { raise(SIGFPE); }

// Lines of "op NAME", "class OP RECORD", "record NAME" and "field TYPE NAME COUNT NESTED".
SP_EXPORT const char* sp_describe() {
  static std::string text;
  text.clear();
  for (const auto& [name, op] : sp::operators())
    if (op.tiling) text += "op " + name + "\n";
  for (const auto& [op, record] : sp::record_of()) text += "class " + op + " " + record + "\n";
  for (const sp::Record& record : sp::records()) {
    text += "record " + std::string(record.name) + "\n";
    for (const auto& field : record.fields())
      text += "field " + field.type + " " + field.name + " " + std::to_string(field.count) + (field.nested ? " 1\n" : " 0\n");
  }
  return text.c_str();
}

// What the answer points to lasts until this thread's next call.
SP_EXPORT void sp_tile(const char* name, const int64_t* words, Answer* answer) {
  thread_local gert::TilingContext context;
  thread_local std::string thrown;
  Reader reader{words};
  context = {};
  context.name = name;
  context.platform.cores = reader.next();
  context.platform.ub_bytes = reader.next();
  context.deterministic = reader.next();
  context.inputs = reader.groups();
  context.outputs = reader.groups();
  for (const auto& group : context.inputs) context.instances.push_back({group.size()});
  for (int64_t count = reader.next(); count; --count) context.attrs.all.push_back(reader.attribute());

  sp::first_error = nullptr;
  try {
    const sp::Operator& op = sp::operators().at(name);
    const std::shared_ptr<void> info = op.new_compile_info ? op.new_compile_info() : nullptr;
    context.compile_info = info.get();
    gert::TilingParseContext parse{&context};
    const bool done = (!op.parse || op.parse(&parse) == ge::GRAPH_SUCCESS) && op.tiling(&context) == ge::GRAPH_SUCCESS;
    if (context.data.size > context.data.GetCapacity()) throw std::length_error("the tiling data does not fit its buffer");
    *answer = {done ? kDone : kRefused, context.cores, context.key, context.workspaces[0],
               context.data.size, context.data.GetData(), sp::first_error};
  } catch (const gert::WrongAttribute& error) {
    *answer = {kMisused, 0, 0, 0, 0, nullptr, (thrown = error.what()).c_str()};
  } catch (const std::exception& error) {
    *answer = {kThrew, 0, 0, 0, 0, nullptr, (thrown = error.what()).c_str()};
  }
}
