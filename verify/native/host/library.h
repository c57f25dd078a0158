// The helpers of the vendor's operator library, and its bounded copies.
#pragma once
#include <sstream>

#include "context.h"
#include "logs.h"

using errno_t = int;
constexpr errno_t EOK = 0;
errno_t memset_s(void* to, size_t room, int value, size_t bytes);
errno_t memcpy_s(void* to, size_t room, const void* from, size_t bytes);
errno_t strcpy_s(char* to, size_t room, const char* from);
errno_t strcat_s(char* to, size_t room, const char* from);
#define snprintf_s(TO, ROOM, MOST, ...) snprintf(TO, ROOM, __VA_ARGS__)
#define sprintf_s snprintf
#define vsnprintf_s(TO, ROOM, MOST, ...) vsnprintf(TO, ROOM, __VA_ARGS__)

namespace Ops::Base {

using namespace ge;

// A zero divisor gives the dividend, and a zero alignment gives 0.
template <class T> constexpr T CeilDiv(T a, T b) { return b ? T(a / b + (a % b && (a < 0) == (b < 0))) : a; }
template <class T> constexpr T FloorDiv(T a, T b) { return b ? T(a / b) : a; }
template <class T> constexpr T CeilAlign(T a, T b) { return T(CeilDiv(a, b) * b); }
template <class T> constexpr T FloorAlign(T a, T b) { return T(FloorDiv(a, b) * b); }
template <class T> bool IsFloatEqual(T a, T b) { return (a < b ? b - a : a - b) <= std::numeric_limits<T>::epsilon(); }

template <class C> uint32_t GetUbBlockSize(C*) { return 32; }
template <class C> uint32_t GetVRegSize(C*) { return 256; }
template <class C> uint32_t GetCacheLineSize(C*) { return 256; }
template <class C> uint32_t GetSectorCacheLineSize(C*) { return 128; }
template <class C> uint32_t GetNddmaDcacheSize(C*) { return 8 << 10; }
template <class C> uint32_t GetSimtMaxThreadNum(C*) { return 2048; }
template <class C> uint32_t GetSimtMaxDCacheSize(C*) { return 128 << 10; }
template <class C> uint32_t GetWorkspaceSize(C*) { return 16 << 20; }
template <class C> uint32_t GetAivCoreNum(C* context) { return context->GetPlatformInfo()->cores; }
template <class C> uint32_t GetAicCoreNum(C* context) { return (GetAivCoreNum(context) + 1) / 2; }
template <class C> uint32_t GetUbSize(C* context) { return context->GetPlatformInfo()->ub_bytes; }

const gert::Shape& EnsureNotScalar(const gert::Shape& shape);
bool IsUnknownRank(const gert::Shape& shape);
bool IsUnknownShape(const gert::Shape& shape);
void SetUnknownRank(gert::Shape& shape);
void SetUnknownShape(int64_t rank, gert::Shape& shape);
bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result);
graphStatus InferShape4Elewise(gert::InferShapeContext* context);
graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);
graphStatus InferShape4Broadcast(gert::InferShapeContext* context);

// The values of an input of 32-bit or 64-bit integers.
bool GetConstIntToShape(const gert::ExtendedKernelContext* context, int64_t input, gert::Shape& values);

template <class T>
bool GetConstInt(const gert::ExtendedKernelContext* context, int64_t input, T& value) {
  gert::Shape values;
  if (!GetConstIntToShape(context, input, values) || values.IsScalar()) return false;
  return value = T(values[0]), true;
}

template <class Values>
std::string VectorToString(const Values& values) {
  std::ostringstream text;
  for (const auto& value : values) text << (text.tellp() ? ", " : "") << value;
  return "[" + text.str() + "]";
}

inline std::string ToString(ge::DataType dtype) { return ge::sp_dtype_name(dtype); }
inline std::string ToString(ge::Format format) { return ge::sp_format_name(format); }
std::string ToString(const gert::Shape& shape);
std::vector<int64_t> ToVector(const gert::Shape& shape);
template <class T> std::string GetOpInfo(const T&) { return ""; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

// A float16, as it is put into a tiling record.
struct fp16_t {
  uint16_t val = 0;
  fp16_t() = default;
  fp16_t(float value);
  operator float() const;
};

}  // namespace Ops::Base
