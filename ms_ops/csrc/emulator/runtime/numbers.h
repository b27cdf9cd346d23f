// Element types as numbers. Arithmetic runs in float, int32_t or int64_t, whichever holds the type.
// A float has enough bits that rounding one operation's result again to half loses nothing.
#pragma once

#include "core.h"

namespace ms_ops::emu {

template <typename Visit>
void WithWideType(Type type, Visit visit) {
  if (IsReal(type)) return visit(float{});
  if (type == kUint32 || kSizeOf[type] == 8) return visit(int64_t{});
  visit(int32_t{});
}

// Whether the type is its own wide type.
constexpr bool IsWide(Type type) { return type == kFloat || type == kInt32 || kSizeOf[type] == 8; }

// The elements in their wide type: in scratch, unless they already are.
const void* Widen(Core& core, Type type, const void* elements, Int count);
// Stores wide values. Reals round to nearest even, and integers wrap.
void Narrow(Type type, void* elements, const void* wide, Int count);
// `count` wide copies of the scalar operand, or the widened `data` of a tensor.
const void* WideOperand(Core& core, const Operand& operand, const void* data, Int count);

// Rounds each value to a whole number. `target` may be `source`.
void RoundToWhole(float* target, const float* source, RoundMode mode, Int count);

// NaN wins, as on the device.
template <typename T>
T Larger(T a, T b) {
  return ((a > b) | (a != a)) ? a : b;
}
template <typename T>
T Smaller(T a, T b) {
  return ((a < b) | (a != a)) ? a : b;
}

// Lane i of the target depends on lane i of the sources alone, so they may be the same memory.
#if defined(__clang__)
#define MS_OPS_LANEWISE _Pragma("clang loop vectorize(assume_safety)")
#else
#define MS_OPS_LANEWISE _Pragma("GCC ivdep")
#endif

}  // namespace ms_ops::emu
