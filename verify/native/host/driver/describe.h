// What the sources declare, written down as rows: operators, definitions, records and template keys.
#pragma once

namespace sp {

constexpr char kNextWord = '\x1f', kNextRow = '\x1e';

// Sources register while they load, which may be before this file's variables are made.
struct Declarations {
  std::string rows;
  std::vector<void (*)()> pending;
  std::map<std::string, Operator> operators;
};

Declarations& declarations() {
  static Declarations all;
  return all;
}

Row& Row::operator<<(const char* word) { return (text += kNextWord) += word, *this; }
Row& Row::integer(int64_t value) { return *this << std::to_string(value).c_str(); }
void Row::note() const { (declarations().rows += text) += kNextRow; }

Row& Row::real(double value) {
  char digits[32];
  snprintf(digits, sizeof digits, "%.17g", value);
  return *this << digits;
}

bool describe_later(void (*describe)()) { return declarations().pending.push_back(describe), true; }
Operator& operator_named(const char* name) { return declarations().operators[name]; }

Registration& Registration::note(const char* kind, Positions positions) {
  for (Position position : positions) (Row(kind) << name_).integer(position.at).note();
  return *this;
}

struct KeyLayout {
  struct Field {
    int64_t bits;
    bool by_place;
    std::vector<int64_t> values;
  };
  std::vector<Field> fields;
};

// Numbers come as a list, as a count of ranges with their ends, or as such ranges and then a list.
std::vector<int64_t> values_of(const KeyField& field) {
  const Position* next = field.values.begin();
  std::vector<int64_t> values;
  if (field.kind == 'u' && next != field.values.end() && next++->at != ASCENDC_TPL_UI_LIST) {
    for (int64_t ranges = next++->at; ranges-- && next + 1 < field.values.end(); next += 2)
      for (int64_t value = next[0].at; value <= next[1].at; ++value) values.push_back(value);
    if (field.values.begin()->at == ASCENDC_TPL_UI_RANGE) return values;
  }
  for (; next < field.values.end(); ++next) values.push_back(next->at);
  return values;
}

void note_fields(const char* kind, const char* file, int64_t selection, KeyFields fields) {
  for (const KeyField& field : fields) {
    Row row(kind);
    const char letter[] = {field.kind, 0};
    ((row << file).integer(selection) << field.name << letter).integer(field.bits.at);
    for (int64_t value : values_of(field)) row.integer(value);
    row.note();
  }
}

const KeyLayout* declare_key(const char* file, KeyFields fields) {
  note_fields("key", file, 0, fields);
  KeyLayout* layout = new KeyLayout;
  for (const KeyField& field : fields) layout->fields.push_back({field.bits.at, field.kind == 'u', values_of(field)});
  return layout;
}

bool select_keys(const char* file, std::initializer_list<KeyFields> selections) {
  for (const KeyFields& fields : selections) note_fields("select", file, &fields - selections.begin(), fields);
  return true;
}

// The first field takes the lowest bits. A number that was not declared gives a key of all ones.
uint64_t encode_key(const KeyLayout* layout, Positions values) {
  uint64_t key = 0, shift = 0;
  for (size_t at = 0; at < values.size() && at < layout->fields.size(); ++at) {
    const KeyLayout::Field& field = layout->fields[at];
    const int64_t value = values.begin()[at].at;
    const size_t place = std::find(field.values.begin(), field.values.end(), value) - field.values.begin();
    if ((field.by_place && place == field.values.size()) || shift + field.bits > 64) return ~0UL;
    key |= (field.by_place ? place : value) << shift;
    shift += field.bits;
  }
  return key;
}

}  // namespace sp

namespace optiling {

TilingDef::TilingDef() = default;
TilingDef::TilingDef(const TilingDef&) = default;
TilingDef::~TilingDef() = default;
bool TilingDef::sp_note(const Field& field) { return fields_.push_back(field), true; }

// Fields lie at their natural alignment; nested records and the whole, at 8 bytes.
size_t TilingDef::save(char* to) const {
  size_t at = 0;
  for (const Field& field : fields_) {
    const char* member = reinterpret_cast<const char*>(this) + field.member_offset;
    const size_t bytes = field.itemsize * (field.count ?: 1);
    at = (at + field.itemsize - 1) / field.itemsize * field.itemsize;
    if (to && !field.nested) memcpy(to + at, member, bytes);
    at += field.nested ? reinterpret_cast<const TilingDef*>(member)->save(to ? to + at : to) : bytes;
  }
  return (at + 7) / 8 * 8;
}

void TilingDef::SaveToBuffer(void* to, size_t room) const {
  if (GetDataSize() > room)
    sp::fail(sp::Status::out_of_bounds, "saves a record of %zu bytes, with room for %zu", GetDataSize(), room);
  save(static_cast<char*>(to));
}

void TilingDef::sp_describe(const char* name) const {
  (sp::Row("record") << name).note();
  for (const Field& field : fields_)
    (sp::Row("field") << field.type << field.name).integer(field.count).integer(field.nested).note();
}

}  // namespace optiling

namespace ops {

Declared::Declared(std::string& calls, const char* side, const char* name) : calls_(calls), subject_(side) {
  subject_ << name;
  keep(call("Declare"));
}

sp::Row Declared::call(const char* method) const { return sp::Row(subject_) << method; }
void Declared::keep(const sp::Row& row) const { (calls_ += row.text) += sp::kNextRow; }

#define SP_KEEP(CLASS, METHOD, PARAMETERS, ...) \
  CLASS& CLASS::METHOD PARAMETERS { return keep(call(#METHOD) __VA_ARGS__), *this; }
#define SP_KEEP_ALL(CLASS, METHOD, TYPE) \
  CLASS& CLASS::METHOD(const std::vector<TYPE>& all) { return keep_all(#METHOD, all.data(), all.size()), *this; }

SP_KEEP(OpParamDef, ParamType, (Option presence), .integer(presence))
SP_KEEP(OpParamDef, Follow, (const char* input, FollowType what), .integer(int(what)) << input)
SP_KEEP(OpParamDef, ValueDepend, (Option, DependScope))
SP_KEEP(OpParamDef, OutputShapeDependOnCompute, ())
SP_KEEP(OpParamDef, IgnoreContiguous, ())
SP_KEEP(OpParamDef, Scalar, ())
SP_KEEP(OpParamDef, ScalarList, ())
SP_KEEP(OpParamDef, InitValue, (uint64_t value), .real(value))
SP_KEEP(OpParamDef, InitValue, (const ScalarVar& given), .real(given.value))
SP_KEEP_ALL(OpParamDef, DataType, ge::DataType)
SP_KEEP_ALL(OpParamDef, DataTypeList, ge::DataType)
SP_KEEP_ALL(OpParamDef, Format, ge::Format)
SP_KEEP_ALL(OpParamDef, FormatList, ge::Format)
SP_KEEP(OpAttrDef, AttrType, (Option presence), .integer(presence))
SP_KEEP(OpAttrDef, Int, (int64_t value), .integer(value))
SP_KEEP(OpAttrDef, Bool, (bool value), .integer(value))
SP_KEEP(OpAttrDef, Float, (float value), .real(value))
SP_KEEP(OpAttrDef, String, (const char* value), << value)
SP_KEEP_ALL(OpAttrDef, ListInt, int64_t)
SP_KEEP_ALL(OpAttrDef, ListFloat, float)

OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& columns) {
  sp::Row row = call("InitValue");
  for (const ScalarVar& column : columns) row.real(column.value);
  return keep(row), *this;
}

OpAttrDef& OpAttrDef::ListBool(const std::vector<bool>& values) {
  sp::Row row = call("ListBool");
  for (bool value : values) row.integer(value);
  return keep(row), *this;
}

OpAttrDef& OpAttrDef::ListListInt(const std::vector<std::vector<int64_t>>& values) {
  sp::Row row = call("ListListInt");
  for (const auto& list : values) row << Ops::Base::VectorToString(list).c_str();
  return keep(row), *this;
}

// A definition runs once, and may hold on to what these return.
OpParamDef& OpAICoreConfig::Input(const char* name) { return *new OpParamDef(sp_calls, "input", name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return *new OpParamDef(sp_calls, "output", name); }
OpAttrDef& OpDef::Attr(const char* name) { return *new OpAttrDef(common_.sp_calls, "attr", name); }

OpAICoreDef& OpAICoreDef::SetTiling(decltype(sp::Operator::tiling) function) {
  return sp::operator_named(sp_op).tiling = function, *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip, const OpAICoreConfig& config) {
  (sp::Row("config") << sp_op << chip).note();
  sp::declarations().rows += config.sp_calls;
  sp::Operator& op = sp::operator_named(sp_op);
  if (!*chip) op.calls = strdup(config.sp_calls.c_str());
  if (!strcmp(chip, "ascend950") || !strcmp(chip, "ascend910_95")) op.checks_950 = config.sp_checks;
  if (!strcmp(chip, "ascend910b")) op.checks_910b = config.sp_checks;
  return *this;
}

OpDef& OpDef::SetInferShape(decltype(sp::Operator::infer) function) {
  return sp::operator_named(core_.sp_op).infer = function, *this;
}

OpDef& OpDef::SetInferShapeRange(decltype(sp::Operator::infer_range) function) {
  return sp::operator_named(core_.sp_op).infer_range = function, *this;
}

// What holds for every chip is the configuration with no name.
void OpDef::sp_describe() { core_.AddConfig("", common_); }

}  // namespace ops
