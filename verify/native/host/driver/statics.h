// A process that has tiled for one chip never meets another, so host code may keep the number of
// cores in a static local. Here cases differ in that. Such locals are made afresh for each call.
#pragma once

namespace sp {

struct Statics {
  std::vector<char*> flags;
  std::vector<std::pair<void (*)(void*), void*>> destructors;
};
Statics* statics;  // Null until the first call.

void renew_statics() {
  if (!statics) statics = new Statics();
  for (char* made : statics->flags) *made = 0;
  statics->flags.clear();
  while (!statics->destructors.empty()) {
    const auto [destroy, object] = statics->destructors.back();
    statics->destructors.pop_back();
    destroy(object);
  }
}

}  // namespace sp

extern "C" {

int __wrap___cxa_guard_acquire(char* made) { return !*made; }
void __wrap___cxa_guard_abort(char*) {}

void __wrap___cxa_guard_release(char* made) {
  *made = 1;
  if (sp::statics) sp::statics->flags.push_back(made);
}

// What was made as the library loaded lasts as long as the process.
int __wrap___cxa_atexit(void (*destroy)(void*), void* object, void*) {
  if (sp::statics) sp::statics->destructors.emplace_back(destroy, object);
  return 0;
}

}  // extern "C"
