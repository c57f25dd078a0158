// Calls a user's function on a list of numbers. It is compiled after the user's file. The prover
// follows strideproof_entry, and serve.cpp runs the same IR.
//
// The numbers hold each argument in turn: -1 and an integer, or a length and that many integers.
#include <array>
#include <stddef.h>
#include <stdint.h>
#include <tuple>
#include <type_traits>
#include <vector>

extern "C" {
void strideproof_entry(const __int128* in, const __int128* end);
void strideproof_put(uint64_t bits, bool is_signed);
void strideproof_put_truth(bool value);
[[noreturn]] void strideproof_wrong_arguments();
[[noreturn]] void strideproof_argument_overflow();

// The C library's has no IR. Like glibc's, this one keeps equal items in their order.
inline void qsort(void* items, size_t count, size_t size, int (*compare)(const void*, const void*)) {
  char *first = static_cast<char*>(items), held[size];
  for (size_t next = 1; next < count; next++) {
    for (char* at = first + next * size; at != first && compare(at - size, at) > 0; at -= size) {
      __builtin_memcpy(held, at, size);
      __builtin_memcpy(at, at - size, size);
      __builtin_memcpy(at - size, held, size);
    }
  }
}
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

}  // namespace strideproof_calls
