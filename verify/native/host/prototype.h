// An operator's prototype for the graph compiler, which host sources may include. The definition says
// the same, so this only has to build. Its names are common words, so it is read only where named.
#pragma once

namespace sp {
struct Prototype {
  constexpr Prototype part() const { return {}; }
};
}  // namespace sp

#define REG_OP(OP) constexpr ::sp::Prototype SP_UNIQUE(sp_prototype_) = ::sp::Prototype()
#define INPUT(...) part()
#define OPTIONAL_INPUT(...) part()
#define DYNAMIC_INPUT(...) part()
#define OUTPUT(...) part()
#define DYNAMIC_OUTPUT(...) part()
#define ATTR(...) part()
#define REQUIRED_ATTR(...) part()
#define DATATYPE(...) part()
#define OP_END_FACTORY_REG(OP) part();
