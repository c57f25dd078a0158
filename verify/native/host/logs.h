// Logging and checks. Only errors are kept: they say why a case was refused.
#pragma once
#include "checks.h"

// The place and the arguments as written. They hold no sizes, so equal reasons are counted as one.
#define SP_ERROR(WHO, ...) ::sp::note_error(__FILE__ ":" SP_LINE(__LINE__) ": " #__VA_ARGS__)
#define SP_SILENT(...) void()
#include "log_names.h"  // Generated: each of the vendor's logging macros, as one of those two.

#define OP_CHECK_IF(FAILED, LOG, LEAVE) \
  do {                                  \
    if (FAILED) {                       \
      LOG;                              \
      LEAVE;                            \
    }                                   \
  } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(CONTEXT, POINTER) \
  OP_CHECK_IF((POINTER) == nullptr, SP_ERROR(CONTEXT, POINTER is null), return ge::GRAPH_FAILED)

// Debug output is always off.
enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR };
enum { OP = 63 };
inline int32_t CheckLogLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }
inline int32_t AlogCheckDebugLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }

#define likely(X) __builtin_expect(!!(X), 1)
#define unlikely(X) __builtin_expect(!!(X), 0)
