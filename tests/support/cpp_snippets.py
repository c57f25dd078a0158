"""Bodies of `int64_t f(int64_t a, int64_t b)`, in ordinary C++. Those in `FOLLOWED` must be read as
they run. The others may be `unknown`."""

# ruff: noqa: E501

PRELUDE = """\
#include <bits/stdc++.h>
#include <cassert>
using Dims = std::vector<int64_t>;
struct Big { int64_t x[3], last; };
struct Bits { unsigned low : 3, high : 5; };
struct Base { virtual ~Base() = default; virtual int64_t of(int64_t n) const { return n; } };
struct Twice : Base { int64_t of(int64_t n) const override { return 2 * n; } };
struct View {
  Dims sizes;
  explicit View(Dims given) : sizes(std::move(given)) {}
  auto operator<=>(const View&) const = default;
};
static int64_t spoil(Big big) { return big.x[0] = 9; }
static int64_t fib(int64_t n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
static std::optional<int> positive(int n) { if (n > 0) return n; return {}; }
inline const Dims kLimits{4, 5, 6};
static int calls;
"""

FOLLOWED = """\
return a / b + 10 * (a % b);
return uint32_t(a) / 7u + uint8_t(b) + (uint64_t(a) > 5) + (int8_t(a * 100) >> 2);
return int(a + 2147483646) + int(b);
return (1 << (a + 31)) + (uint64_t(b) >> 62);
return (__int128(a) << 70 > b) + std::gcd(12, 18) + std::clamp<int64_t>(a, -1, 1);
Big big{{a, b, 1}}; spoil(big); return big.x[0] + big.x[b];
Bits bits{}; bits.low = a; bits.high = 3; return bits.low + bits.high;
std::unique_ptr<Base> p = a > 0 ? std::make_unique<Twice>() : std::make_unique<Base>(); return p->of(b);
return fib(a + 3) + positive(b).value_or(7) + kLimits[2];
return positive(a).value();
Dims v{a, b, 0}; std::stable_sort(v.begin(), v.end(), std::greater<>()); return v[0] - 3 * v[1];
Dims v{a, b, 1}; v.erase(std::remove(v.begin(), v.end(), 1), v.end()); v.insert(v.begin(), 5); return v.size() + v.back();
Dims v{a, b, 0}; std::reverse(v.begin(), v.end()); return std::min_element(v.begin(), v.end()) - v.begin();
Dims v{a, b}; return (v == Dims{1, 2}) + 2 * (View(v) < View({0, 1})) + 4 * std::is_sorted(v.begin(), v.end());
Dims v{a, b, 1}; return std::inner_product(v.begin(), v.end(), v.rbegin(), 0) + std::count_if(v.begin(), v.end(), [=](auto x) { return x > b; });
Dims v{1, 2}; return v[a] + v.at(b);
std::vector<bool> used(3); used[a > 0] = true; used[2] = b > 0; return used[0] + 2 * used[1] + 4 * used[2];
std::vector<bool> used; used.push_back(a > 0); used.push_back(true); return used[0] + 2 * used[1];
std::vector<int> order{0, 1, 2}; int n = 0; do n += order[0] == a; while (std::next_permutation(order.begin(), order.end())); return n;
std::vector<std::tuple<int, int>> v{{a, 1}, {b, 0}}; std::sort(v.begin(), v.end()); return std::get<1>(v[0]);
std::function<int64_t(int)> g = [&](int n) { return n ? g(n - 1) + a : b; }; return g(2);
int n = kLimits.size(); int64_t row[n]; for (int i = 0; i < n; ++i) row[i] = a * i; std::sort(row, row + n); return row[0];
Dims v{a, b}; std::span<const int64_t> s(v); std::ranges::sort(v); return s.front() + std::ranges::max(v);
switch (a) { case -1: b++; [[fallthrough]]; case 2: b *= 3; break; default: goto end; } b--; end: return b;
fprintf(stderr, "%ld\\n", a); std::cerr << "b is " << b << std::endl; assert(a != b); return a;
int64_t sum; int product; return __builtin_add_overflow(a, INT64_MAX, &sum) + 2 * __builtin_mul_overflow(b, 1 << 30, &product) + product;
uint32_t halves[2]; std::memcpy(halves, &a, 8); return halves[1] % 5 + std::bit_width(uint64_t(b + 2));
unsigned mask = 0; if (a > 0) mask |= 1; if (b > 0) mask |= 2; return std::popcount(mask) + (mask & (a + 2));
if (a > 0) return b;
return (a & (a - 1)) == 0;
if (b > 1) return 0; static const std::vector<Dims> kRows{{1, 2}, {3, kLimits[1]}}; return kRows[a > 0][1] + b;
int64_t v[] = {a, b, 1}; qsort(v, 3, 8, [](const void* x, const void* y) { return int(*(int64_t*)x - *(int64_t*)y); }); return v[0] + 3 * v[1];
std::string why = "axis " + std::to_string(kLimits[a > 0]) + " overlaps another"; return why[5] + b;
std::set<int64_t> seen{a, b, 1}; return seen.size() + 10 * *seen.begin() + seen.count(2);
std::map<int64_t, int> by; by[a] = 1; by[b] += 2; by[0]++; int n = 0; for (auto [k, v] : by) n = 4 * n + v; return n + by.rbegin()->first;
std::string why = a > 0 ? "up" : "a longer reason than fits within"; return why.size() + why.empty() + b;
""".splitlines()

OTHERS = """\
return std::ceil(double(a) / 2);
int64_t x; if (a) x = 1; return x + b;
int64_t* p = new int64_t[2]{a, b}; int64_t r = p[a & 3]; delete[] p; return r;
Dims v{a}; int64_t& first = v[0]; v.push_back(b); return first;
return a + ++calls;
static int64_t first = a; return first;
Dims v{a > 0}; static int64_t first = v[0]; return first;
const int64_t* p = &kLimits[a > 0]; static int64_t first = *p; return first;
static Dims seen{1}; seen[0] += a; return seen[0];
try { if (a > 0) throw 1; } catch (int) { return 5; } return b;
return std::rand() + a;
return std::to_string(a).size();
std::unordered_set<int64_t> seen{a, b}; return *seen.begin();
return (reinterpret_cast<uintptr_t>(&a) >> 4) & 1;
return a & b;
return std::gcd(a, b);
""".splitlines()
