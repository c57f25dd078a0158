// Answers each list of numbers with one line, from a process that makes only that call.
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <initializer_list>

namespace {

int requests, replies;

// Before the user's constructors, which may print.
[[gnu::constructor(101)]] void hide_streams() {
  requests = dup(0);
  replies = dup(1);
  for (int stream : {0, 1, 2}) dup2(open("/dev/null", O_RDWR), stream);
}

[[noreturn]] void reply(const char* text) {
  dprintf(replies, "%s", text);
  _exit(0);
}

struct Place {
  const char* file;
  unsigned line;
};

[[noreturn]] void undefined(const char* check, const Place* place) {
  dprintf(replies, "%s %u %s", check, place->line, place->file);
  _exit(0);
}

}  // namespace

extern "C" {
void strideproof_entry(const __int128* in, const __int128* end);

void strideproof_put(uint64_t bits, bool is_signed) {
  dprintf(replies, is_signed ? "%ld " : "%lu ", bits);
}
void strideproof_put_truth(bool value) {
  dprintf(replies, value ? "True " : "False ");
}
void strideproof_reply(const char* text) { reply(text); }
void strideproof_wrong_arguments() { reply("wrong_arguments"); }
void strideproof_argument_overflow() { reply("argument_overflow"); }

#define STRIDEPROOF_CHECK(name, suffix)                    \
  void __ubsan_handle_##name##suffix(const Place* place) { \
    undefined(#name, place);                               \
  }
STRIDEPROOF_CHECK(add_overflow, _abort)
STRIDEPROOF_CHECK(sub_overflow, _abort)
STRIDEPROOF_CHECK(mul_overflow, _abort)
STRIDEPROOF_CHECK(negate_overflow, _abort)
STRIDEPROOF_CHECK(divrem_overflow, _abort)
STRIDEPROOF_CHECK(shift_out_of_bounds, _abort)
STRIDEPROOF_CHECK(out_of_bounds, _abort)
STRIDEPROOF_CHECK(missing_return, )
}

int main() {
  FILE* in = fdopen(requests, "rb");
  static __int128 numbers[STRIDEPROOF_MAX_NUMBERS];
  for (__int128 count; fread(&count, sizeof count, 1, in) == 1;) {
    if (fread(numbers, sizeof count, count, in) != static_cast<size_t>(count)) return 1;
    pid_t child = fork();
    if (child == 0) {
      const rlimit seconds{1, 1}, bytes{rlim_t{1} << 30, rlim_t{1} << 30}, none{0, 0};
      setrlimit(RLIMIT_CPU, &seconds);
      setrlimit(RLIMIT_AS, &bytes);
      setrlimit(RLIMIT_CORE, &none);
      alarm(10);
      strideproof_entry(numbers, numbers + count);
      reply("returned");
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
    dprintf(replies, WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? "overrun\n" : "\n");
  }
}
