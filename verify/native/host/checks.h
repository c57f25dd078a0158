// How the stand-ins and the standard containers report to the driver.
#pragma once
#define _GLIBCXX_ASSERTIONS 1
#include <bits/c++config.h>

namespace sp {

// The order is that of host_library.py.
enum class Status : unsigned long { done, refused, crash, out_of_bounds, hang, wrong_attribute, declined };

// Ends the call. The finding is placed at the innermost caller that is the user's.
[[noreturn]] void fail(Status status, const char* format, ...);

// Keeps the first logged error, which says why a case is refused.
void note_error(const char* text);

}  // namespace sp

// With assertions on, the library would compile std::string afresh in every source, and abort.
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE 1
#undef __glibcxx_assert
#define __glibcxx_assert(HOLDS)                                                                       \
  do {                                                                                                \
    if (!__builtin_is_constant_evaluated() && !bool(HOLDS))                                           \
      ::sp::fail(::sp::Status::out_of_bounds, "reaches past what a container holds (%s)", #HOLDS);    \
  } while (false)

#define SP_TEXT(X) #X
#define SP_LINE(X) SP_TEXT(X)
#define SP_JOIN(A, B) A##B
#define SP_NUMBERED(A, B) SP_JOIN(A, B)
#define SP_UNIQUE(NAME) SP_NUMBERED(NAME, __COUNTER__)

// A chained setter that only steers the vendor's build.
#define SP_IGNORED(CLASS, NAME)                               \
  template <class T>                                          \
  CLASS& NAME(std::initializer_list<T>) { return *this; }     \
  template <class... A>                                       \
  CLASS& NAME(A&&...) { return *this; }
