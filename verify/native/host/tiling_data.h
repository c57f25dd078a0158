// Tiling records that are defined by a list of macros. Each field notes itself, which gives both
// the record's bytes and the text of the plain struct that the kernel is built with.
#pragma once
#include <cstring>

#include "registry.h"

namespace optiling {

class TilingDef {
 public:
  struct Field {
    const char *type, *name;
    size_t member_offset, count, itemsize;  // `count` is 0 for a scalar.
    bool nested;
  };

  TilingDef();
  TilingDef(const TilingDef&);
  TilingDef& operator=(const TilingDef&) { return *this; }
  ~TilingDef();
  size_t GetDataSize() const { return save(nullptr); }
  void SaveToBuffer(void* to, size_t room) const;
  bool sp_note(const Field& field);
  void sp_describe(const char* name) const;

 private:
  size_t save(char* to) const;
  std::vector<Field> fields_;
};

}  // namespace optiling

namespace sp {

template <class T>
constexpr const char* type_name() {
  constexpr const char* kSigned[] = {"int8_t", "int16_t", "int32_t", "int64_t"};
  constexpr const char* kUnsigned[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t"};
  static_assert(sizeof(T) <= 8, "a field of a tiling record is a number, an array of numbers or a record");
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
  return (std::is_signed_v<T> ? kSigned : kUnsigned)[__builtin_ctz(sizeof(T))];
}

template <class T>
bool note_field(optiling::TilingDef* record, const T* member, const char* type, const char* name, size_t count) {
  const size_t offset = reinterpret_cast<const char*>(member) - reinterpret_cast<char*>(record);
  if constexpr (std::is_base_of_v<optiling::TilingDef, T>) return record->sp_note({type, name, offset, 0, 8, true});
  else return record->sp_note({type_name<T>(), name, offset, count, sizeof(T), false});
}

template <class T>
void describe_record() { T().sp_describe(T::sp_name); }

}  // namespace sp

// Records are described in the order of definition, so that a nested one comes before its users.
#define BEGIN_TILING_DATA_DEF(NAME)                                                       \
  class NAME;                                                                             \
  static const bool sp_record_##NAME = ::sp::describe_later(::sp::describe_record<NAME>); \
  class NAME : public ::optiling::TilingDef {                                             \
   public:                                                                                \
    static constexpr const char* sp_name = #NAME;
#define END_TILING_DATA_DEF };

#define TILING_DATA_FIELD_DEF(TYPE, NAME)                             \
  TYPE NAME##_{};                                                     \
  bool sp_##NAME##_ = ::sp::note_field(this, &NAME##_, "", #NAME, 0); \
  void set_##NAME(TYPE value) { NAME##_ = value; }                    \
  TYPE get_##NAME() const { return NAME##_; }
#define TILING_DATA_FIELD_DEF_ARR(TYPE, COUNT, NAME)                                \
  TYPE NAME##_[COUNT] = {};                                                         \
  bool sp_##NAME##_ = ::sp::note_field(this, NAME##_, "", #NAME, COUNT);            \
  void set_##NAME(const TYPE* values) { memmove(NAME##_, values, sizeof NAME##_); } \
  TYPE* get_##NAME() const { return const_cast<TYPE*>(NAME##_); }
#define TILING_DATA_FIELD_DEF_STRUCT(TYPE, NAME) \
  TYPE NAME;                                     \
  bool sp_##NAME##_ = ::sp::note_field(this, &NAME, #TYPE, #NAME, 0);

// An operator's name that ends in _KEY gives that key a record of its own.
#define REGISTER_TILING_DATA_CLASS(OP, NAME) \
  static const bool SP_UNIQUE(sp_class_) = ((::sp::Row("class") << #OP << #NAME).note(), true);
