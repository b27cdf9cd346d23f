// The scalar unit: who this core is, conversions and bit counting.
#pragma once

#include <type_traits>

#include "language.h"

// A kernel may also include <math.h>, whose functions of these names must not make a call
// ambiguous. A template yields to them. In the dialect check they yield instead, as they do on the
// device.
#ifdef MS_OPS_CHECK_DIALECT
#define MS_OPS_OVERLOAD __attribute__((enable_if(true, ""))) inline
#else
#define MS_OPS_OVERLOAD template <typename = void>
#endif
namespace ms_ops::emu::math {
MS_OPS_OVERLOAD float sqrt(float value) { return __builtin_sqrtf(value); }
MS_OPS_OVERLOAD float abs(float value) { return __builtin_fabsf(value); }
}  // namespace ms_ops::emu::math
using namespace ms_ops::emu::math;
#undef MS_OPS_OVERLOAD

template <typename A, typename B>
constexpr std::common_type_t<A, B> max(A a, B b) {
  return a < b ? b : a;
}
template <typename A, typename B>
constexpr std::common_type_t<A, B> min(A a, B b) {
  return b < a ? b : a;
}

namespace AscendC {

inline int64_t GetBlockIdx() { return emu::BlockIndex(); }
inline int64_t GetBlockNum() { return emu::BlockCount(); }
inline GM_ADDR GetUserWorkspace(GM_ADDR) { return (GM_ADDR)emu::UserWorkspace(); }
// The system's part of the workspace is not emulated, so these have nothing to do.
inline void SetSysWorkspace(GM_ADDR) {}
inline GM_ADDR GetSysWorkSpacePtr() { return GetUserWorkspace(nullptr); }
inline void Trap(MS_OPS_SITE) { emu::Assert(false, "Trap()", site); }

template <typename... Arguments>
void printf(const char* format, Arguments... arguments) {
  emu::Print(format, arguments...);
}

template <typename From, typename To, RoundMode mode>
To ScalarCast(From value, MS_OPS_SITE) {
  static_assert(IsSameType<From, float>::value, "ScalarCast converts from float");
  To result;
  emu::CastScalar(&result, emu::kTypeOf<To>, value, mode, site);
  return result;
}

#if __CCE_AICORE__ != 200
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float ToFloat(bfloat16_t value) {
  return __builtin_bit_cast(float, static_cast<uint32_t>(value.bits) << 16);
}
#endif

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(bit ? value : ~value);
}

// The position of the lowest bit equal to `bit`, or -1.
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return __builtin_ffsll(bit ? value : ~value) - 1;
}

inline int64_t ScalarCountLeadingZero(uint64_t value) {
  return value ? __builtin_clzll(value) : 64;
}

inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

constexpr uint32_t DivCeil(uint32_t value, uint32_t unit) { return (value + unit - 1) / unit; }
constexpr uint32_t Ceil(uint32_t value, uint32_t unit) { return DivCeil(value, unit); }
constexpr uint32_t AlignUp(uint32_t value, uint32_t unit) { return DivCeil(value, unit) * unit; }

}  // namespace AscendC
