// Registers, masks and the modes of register calls, and how the stand-ins reach one lane.
#pragma once
#include "../vector/operations.h"

// A loop over lanes, and a step that is compiled into such a loop. Neither is instrumented.
#define SP_LOOP __attribute__((noinline)) SP_UNCHECKED
#define SP_STEP __attribute__((always_inline)) SP_UNCHECKED

// Ends the parameters of a template whose `R` is a register of `T`, and that nothing else may match.
#define SP_REGISTER class R, class T = typename R::ActualT

namespace sp::reg {

constexpr uint32_t kBytes = 256;

struct Register {
  alignas(8) Bytes bytes[kBytes];
  Bytes defined[kBytes];
};

// A comparison of undefined lanes is `unknown`, and so is a mask that was never set.
enum Flag : Bytes { off, on, unknown };

SP_LOOP void fill_bytes(void* to, Bytes value) { __builtin_memset(to, value, kBytes); }

}  // namespace sp::reg

namespace AscendC {
enum class SpecialPurposeReg { AR };
}

namespace AscendC::Reg {

enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
struct DefaultType {};

struct RegTrait {
  int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

// One flag for each byte of a register. A lane follows the flag of its first byte.
struct MaskReg {
  sp::reg::Flag flags[sp::reg::kBytes];
  SP_API MaskReg() { sp::reg::fill_bytes(flags, sp::reg::unknown); }
};

// Kernels cast references from one dtype to another, so the layout is the device's: of two
// registers, the first holds the low half of every lane and the second the high half.
template <class T, const RegTrait& Trait = RegTraitNumOne>
struct RegTensor {
  using ActualT = T;
  using Bits = RegTensor<sp::Unsigned<sizeof(T)>, Trait>;
  static constexpr RegTrait trait = Trait;
  static constexpr int REG_NUM = Trait.REG_NUM;
  static constexpr uint32_t kStep = sizeof(T) / REG_NUM, kLanes = sp::reg::kBytes / kStep;
  sp::reg::Register reg[REG_NUM];

  SP_API RegTensor() {
    sp::reg::fill_bytes(reg->defined, 0);
    if constexpr (REG_NUM == 2) sp::reg::fill_bytes((reg + 1)->defined, 0);
  }
};

struct AddrReg {
  uint32_t bytes = 0;
};

}  // namespace AscendC::Reg

namespace sp::reg {

using AscendC::Reg::MaskMergeMode, AscendC::Reg::MaskReg, AscendC::Reg::PostLiteral, AscendC::Reg::RegTensor;

// Calls that only move lanes share their loops among all dtypes of one size.
template <class R> SP_API typename R::Bits& bits(R& from) { return reinterpret_cast<typename R::Bits&>(from); }
template <class R>
SP_API const typename R::Bits& bits(const R& from) { return reinterpret_cast<const typename R::Bits&>(from); }

// `defined` has a byte of 0 or 1 for each byte of the value.
template <class T>
struct Lane {
  using Flags = Unsigned<sizeof(T)>;
  static constexpr Flags kWhole = Flags(~Flags(0)) / 255;
  T value;
  Flags defined;
  SP_STEP bool whole() const { return defined == kWhole; }
};

template <class T> SP_STEP Lane<T> lane_of(T value, bool defined = true) {
  return {value, defined ? Lane<T>::kWhole : typename Lane<T>::Flags(0)};
}

template <SP_REGISTER>
SP_STEP Lane<T> get(const R& from, uint32_t lane) {
  using Part = Unsigned<R::kStep>;
  using Whole = Unsigned<sizeof(T)>;
  const Part* parts = reinterpret_cast<const Part*>(from.reg) + lane;
  Whole value = parts[0], defined = parts[R::kLanes];
  if constexpr (R::REG_NUM == 2) {
    value |= Whole(parts[2 * R::kLanes]) << 8 * R::kStep;
    defined |= Whole(parts[3 * R::kLanes]) << 8 * R::kStep;
  }
  return {__builtin_bit_cast(T, value), defined};
}

// An operand that is the same in every lane.
template <class T> SP_STEP Lane<T> get(const Lane<T>& scalar, uint32_t) { return scalar; }

template <class R, class T>
SP_STEP void set(R& to, uint32_t lane, Lane<T> given) {
  using Part = Unsigned<R::kStep>;
  Part* parts = reinterpret_cast<Part*>(to.reg) + lane;
  const auto value = __builtin_bit_cast(Unsigned<sizeof(T)>, given.value);
  parts[0] = value, parts[R::kLanes] = given.defined;
  if constexpr (R::REG_NUM == 2)
    parts[2 * R::kLanes] = value >> 8 * R::kStep, parts[3 * R::kLanes] = given.defined >> 8 * R::kStep;
}

template <class T> SP_STEP Lane<T> zero() { return lane_of(__builtin_bit_cast(T, Unsigned<sizeof(T)>(0))); }

template <class R> SP_STEP Flag flag(const MaskReg& mask, uint32_t lane) { return mask.flags[lane * R::kStep]; }

// An unknown flag does no harm where both choices are the same.
template <class T>
SP_STEP Lane<T> choose(Flag which, Lane<T> if_on, Lane<T> if_off) {
  using Whole = Unsigned<sizeof(T)>;
  if (which != unknown) return which == on ? if_on : if_off;
  const bool same = __builtin_bit_cast(Whole, if_on.value) == __builtin_bit_cast(Whole, if_off.value);
  return {if_off.value, Whole(same ? if_on.defined & if_off.defined : 0)};
}

SP_STEP Flag choose(Flag which, Flag if_on, Flag if_off) {
  return which == on ? if_on : which == off || if_on == if_off ? if_off : unknown;
}

SP_STEP Flag flag_of(bool value, bool defined) { return defined ? Flag(value) : unknown; }

// Up to two registers' worth of bytes, in the order that they have in memory.
struct Span {
  alignas(8) Bytes bytes[2 * kBytes];
  Bytes defined[2 * kBytes];
};

// Takes `unit` bytes from each register in turn.
SP_LOOP void zip(Span& to, const Register& even, const Register& odd, uint32_t unit) {
  for (uint32_t i = 0; i < kBytes; ++i) {
    const uint32_t at = i + (i & -unit);
    to.bytes[at] = even.bytes[i], to.bytes[at + unit] = odd.bytes[i];
    to.defined[at] = even.defined[i], to.defined[at + unit] = odd.defined[i];
  }
}

// Takes `unit` bytes and skips as many, from byte `first` on.
SP_LOOP void take_alternate(Register& to, const Span& from, uint32_t unit, uint32_t first) {
  for (uint32_t i = 0; i < kBytes; ++i) {
    const uint32_t at = first + i + (i & -unit);
    to.bytes[i] = from.bytes[at], to.defined[i] = from.defined[at];
  }
}

// The address for a call with a stride, which either adds it first or moves the pointer afterwards.
template <PostLiteral Post, class T>
SP_API T* step_pointer(T*& pointer, int64_t bytes) {
  T* const moved = (T*)(uintptr_t(pointer) + bytes);
  if constexpr (Post == PostLiteral::POST_MODE_NORMAL) return moved;
  T* const before = pointer;
  per_core<MovedPointers>().note(&pointer);
  pointer = moved;
  return before;
}

template <class T> SP_API T* offset_by(T* pointer, AscendC::Reg::AddrReg offset) {
  return (T*)(uintptr_t(pointer) + int32_t(offset.bytes));
}

}  // namespace sp::reg
