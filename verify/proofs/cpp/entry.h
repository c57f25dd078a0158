// Calls a user's function on a list of numbers, and serves such calls as a program. It is compiled
// after the user's file. The prover follows strideproof_entry; the program runs the same IR.
//
// The numbers hold each argument in turn: -1 and an integer, or a length and that many integers.
#undef main
#include <array>
#include <cstdint>
#include <cstdio>
#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tuple>
#include <type_traits>
#include <unistd.h>
#include <vector>

extern "C" {
void strideproof_put(uint64_t bits, bool is_signed);
void strideproof_put_truth(bool value);
[[noreturn]] void strideproof_wrong_arguments();
[[noreturn]] void strideproof_argument_overflow();
}

namespace strideproof_calls {

using Input = const __int128*;

template <class T>
T narrowed(const __int128& value) {
  static_assert(std::is_integral_v<T> || std::is_enum_v<T>,
                "a parameter must be an integer, or a std::vector or std::array of integers");
  T result = static_cast<T>(value);
  if (static_cast<__int128>(result) != value) strideproof_argument_overflow();
  return result;
}

template <class T>
void read(Input& in, T& value) {
  if (*in++ != -1) strideproof_wrong_arguments();
  value = narrowed<T>(*in++);
}

template <class T, size_t N>
void read(Input& in, std::array<T, N>& values) {
  if (*in++ != N) strideproof_wrong_arguments();
  for (T& value : values) value = narrowed<T>(*in++);
}

template <class T>
void read(Input& in, std::vector<T>& values) {
  if (*in < 0) strideproof_wrong_arguments();
  values.resize(static_cast<size_t>(*in++));
  for (T& value : values) value = narrowed<T>(*in++);
}

template <class T>
void put(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    strideproof_put_truth(value);
  } else if constexpr (std::is_enum_v<T>) {
    put(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(uint64_t)) {
    strideproof_put(static_cast<uint64_t>(value), std::is_signed_v<T>);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([](const auto&... parts) { (put(parts), ...); }, value);
  } else {
    static_assert(sizeof(T) == 0,
                  "the result must be an integer, or a pair, tuple or std::array of integers; "
                  "for a struct, name its fields with fields=[...]");
  }
}

template <class Result, class... Parameters>
auto call(Result (*function)(Parameters...), Input in, Input end) {
  std::tuple<std::decay_t<Parameters>...> arguments;
  auto next = [&](auto& one) {
    if (in == end) strideproof_wrong_arguments();
    read(in, one);
  };
  std::apply([&](auto&... all) { (next(all), ...); }, arguments);
  if (in != end) strideproof_wrong_arguments();
  return std::apply(function, arguments);
}

template <class Sequence, class Rule>
concept Takes = std::is_invocable_v<Rule, Sequence&, Sequence&>;

template <class Sequence, class Rule, class Array>
auto with_copies(Rule rule, const Array& shape, const Array& strides) {
  Sequence sizes(shape.begin(), shape.end()), steps(strides.begin(), strides.end());
  return rule(sizes, steps);
}

template <int Rank, class Rule>
bool accepts(Rule rule, Input in) {
  std::array<int64_t, Rank> shape, strides;
  read(in, shape);
  read(in, strides);
  if constexpr (std::is_invocable_v<Rule, int64_t*, int64_t*, int>) {
    return rule(shape.data(), strides.data(), Rank);
  } else if constexpr (Takes<std::vector<int64_t>, Rule>) {
    return with_copies<std::vector<int64_t>>(rule, shape, strides);
  } else if constexpr (Takes<std::vector<long long>, Rule>) {
    return with_copies<std::vector<long long>>(rule, shape, strides);
  } else if constexpr (Takes<std::vector<size_t>, Rule>) {
    return with_copies<std::vector<size_t>>(rule, shape, strides);
  } else if constexpr (Takes<std::array<int64_t, Rank>, Rule>) {
    return rule(shape, strides);
  } else {
    static_assert(Rank == 0,
                  "the file has no such rule; it must take (const std::vector<int64_t>& shape, "
                  "const std::vector<int64_t>& strides), or (const int64_t* shape, "
                  "const int64_t* strides, int rank)");
  }
}

// The program answers each list with one line, from a process that makes only that call.
inline int replies = -1;

[[noreturn]] inline void reply(const char* text) {
  dprintf(replies, "%s", text);
  _exit(0);
}

struct Place {
  const char* file;
  unsigned line;
};

[[noreturn]] inline void undefined(const char* check, const Place* place) {
  dprintf(replies, "%s %u %s", check, place->line, place->file);
  _exit(0);
}

}  // namespace strideproof_calls

extern "C" {
void strideproof_entry(const __int128* in, const __int128* end);

void strideproof_put(uint64_t bits, bool is_signed) {
  dprintf(strideproof_calls::replies, is_signed ? "%ld " : "%lu ", bits);
}
void strideproof_put_truth(bool value) {
  dprintf(strideproof_calls::replies, value ? "True " : "False ");
}
void strideproof_wrong_arguments() { strideproof_calls::reply("wrong_arguments"); }
void strideproof_argument_overflow() { strideproof_calls::reply("argument_overflow"); }

#define STRIDEPROOF_CHECK(name, suffix)                                      \
  void __ubsan_handle_##name##suffix(const strideproof_calls::Place* place) { \
    strideproof_calls::undefined(#name, place);                              \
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
  int requests = dup(0), replies = strideproof_calls::replies = dup(1);
  for (int stream : {0, 1, 2}) dup2(open("/dev/null", O_RDWR), stream);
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
      strideproof_calls::reply("returned");
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
    dprintf(replies, WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? "overrun\n" : "\n");
  }
}
