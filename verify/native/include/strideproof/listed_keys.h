// Lists the tiling keys that an entry tests, also in branches that the build drops.
#pragma once
#include "keywords.h"

namespace sp {

constexpr uint32_t kMostKeys = 1 << 14;
constexpr uint64_t kNoConstant = ~uint64_t(0);
inline uint64_t listed_keys[kMostKeys];
inline uint32_t listed_count;

SP_UNCHECKED bool list_key(uint64_t key) {
  if (key != kNoConstant && listed_count < kMostKeys) listed_keys[listed_count++] = key;
  return true;
}

template <uint64_t Key> inline const bool kListed = list_key(Key);

}  // namespace sp

extern "C" __attribute__((visibility("default"), no_sanitize("thread"))) const uint64_t* sp_keys(uint32_t* count) {
  *count = sp::listed_count;
  return sp::listed_keys;
}

#ifndef SP_KEYS_IN_PREPROCESSOR
#undef TILING_KEY_IS
#define TILING_KEY_IS(KEY) \
  ((void)&::sp::kListed<(__builtin_constant_p(KEY) ? uint64_t(KEY) : ::sp::kNoConstant)>, TILING_KEY_VAR == (KEY))
#endif
