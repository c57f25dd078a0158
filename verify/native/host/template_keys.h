// Tiling keys that encode the template arguments of the entry. template_keys.py lists them.
#pragma once
#include "registry.h"

namespace sp {

// `kind` is 'u' for a number, which is encoded by its place among the declared ones; 'v' for a value
// that stands for itself; 't' for a dtype that becomes a type; 's' for the name of a record; and '-'
// for what only steers the vendor's build.
struct KeyField {
  const char* name;
  char kind;
  Position bits;
  Positions values;
};
using KeyFields = std::initializer_list<KeyField>;

struct KeyLayout;
const KeyLayout* declare_key(const char* file, KeyFields fields);
bool select_keys(const char* file, std::initializer_list<KeyFields> selections);
uint64_t encode_key(const KeyLayout* layout, Positions values);

}  // namespace sp

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
// "The dtype of this operand". They are negative here, so that they cannot meet a dtype's number.
#define ASCENDC_TPL_INPUT(AT) (-1 - 2 * (AT))
#define ASCENDC_TPL_OUTPUT(AT) (-2 - 2 * (AT))

#define ASCENDC_TPL_UINT_DECL(NAME, BITS, ...) {#NAME, 'u', BITS, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_DECL(NAME, ...) {#NAME, 'v', 1, {__VA_ARGS__}}
#define ASCENDC_TPL_DTYPE_DECL(NAME, ...) {#NAME, 'v', 8, {__VA_ARGS__}}
#define ASCENDC_TPL_DATATYPE_DECL(NAME, ...) {#NAME, 't', 8, {__VA_ARGS__}}
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL

#define ASCENDC_TPL_UINT_SEL(NAME, ...) {#NAME, 'u', 0, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DATATYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_TILING_STRUCT_SEL(NAME, ...) {#NAME, 's', 0, {}}
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) {"", '-', 0, {}}
#define ASCENDC_TPL_DETERMINISTIC_SEL ASCENDC_TPL_KERNEL_TYPE_SEL
#define ASCENDC_TPL_DETERMINISTIC_LEVEL_SEL ASCENDC_TPL_KERNEL_TYPE_SEL

#define ASCENDC_TPL_ARGS_DECL(OP, ...) \
  static const ::sp::KeyLayout* const sp_key_layout = ::sp::declare_key(__FILE__, {__VA_ARGS__})
#define ASCENDC_TPL_ARGS_SEL(...) ::sp::KeyFields{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...) static const bool SP_UNIQUE(sp_selected_) = ::sp::select_keys(__FILE__, {__VA_ARGS__});
#define GET_TPL_TILING_KEY(...) ::sp::encode_key(sp_key_layout, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(CONTEXT, ...) (CONTEXT)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
