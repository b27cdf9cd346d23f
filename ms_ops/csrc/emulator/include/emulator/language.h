// What the device compiler adds to C++: qualifiers, small floats, pipe names and build macros.
#pragma once

#include "calls.h"

// For Project.check_dialect, the qualifiers leave marks in clang's output. That code never runs.
#ifdef MS_OPS_CHECK_DIALECT
#define __aicore__ __attribute__((section("aicore")))
#define __gm__ __attribute__((address_space(1)))
#else
#define __aicore__
#define __gm__
#endif
#define __global__
#define __ubuf__
#define GM_ADDR __gm__ uint8_t*

#define ASCEND_IS_AIV (true)
#define ASCEND_IS_AIC (false)
#define KERNEL_TASK_TYPE_DEFAULT(type) static_cast<void>(type)
#define TILING_KEY_IS(key) ::ms_ops::emu::TilingKeyIs(key)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
  Struct name;                                             \
  ::ms_ops::emu::ReadTiling(&name, sizeof(name), ::ms_ops::emu::Site::Here())
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(::MsOpsTilingData, name, address)
#define ASSERT(condition) ::ms_ops::emu::Assert(condition, #condition, ::ms_ops::emu::Site::Here())
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

enum KernelMetaType { KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_AICORE };

enum pipe_t {
  PIPE_S = ms_ops::emu::kScalar,
  PIPE_V = ms_ops::emu::kVector,
  PIPE_MTE2 = ms_ops::emu::kLoad,
  PIPE_MTE3 = ms_ops::emu::kStore,
  PIPE_ALL = ms_ops::emu::kAllPipes
};

enum event_t : int {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

struct half {
  half() = default;
  template <typename Number, typename = decltype(static_cast<float>(Number()))>
  half(Number value) : bits(ms_ops::emu::FloatToHalf(static_cast<float>(value))) {}
  operator float() const { return ms_ops::emu::HalfToFloat(bits); }
  uint16_t bits;
};

#if __CCE_AICORE__ != 200
// The scalar unit has no bfloat16 arithmetic: a value is read with ToFloat.
struct bfloat16_t {
  bfloat16_t() = default;
  template <typename Number, typename = decltype(static_cast<float>(Number()))>
  bfloat16_t(Number value) : bits(ms_ops::emu::FloatToBfloat16(static_cast<float>(value))) {}
  uint16_t bits;
};
#endif

namespace ms_ops::emu {

template <typename T>
inline constexpr Type kTypeOf = kOther;
template <>
inline constexpr Type kTypeOf<bool> = kUint8;
template <>
inline constexpr Type kTypeOf<int8_t> = kInt8;
template <>
inline constexpr Type kTypeOf<uint8_t> = kUint8;
template <>
inline constexpr Type kTypeOf<int16_t> = kInt16;
template <>
inline constexpr Type kTypeOf<uint16_t> = kUint16;
template <>
inline constexpr Type kTypeOf<int32_t> = kInt32;
template <>
inline constexpr Type kTypeOf<uint32_t> = kUint32;
template <>
inline constexpr Type kTypeOf<int64_t> = kInt64;
template <>
inline constexpr Type kTypeOf<uint64_t> = kUint64;
template <>
inline constexpr Type kTypeOf<half> = kHalf;
template <>
inline constexpr Type kTypeOf<float> = kFloat;
#if __CCE_AICORE__ != 200
template <>
inline constexpr Type kTypeOf<bfloat16_t> = kBfloat16;
#endif

}  // namespace ms_ops::emu

// The last parameter of every call that can be at fault.
#define MS_OPS_SITE ::ms_ops::emu::Site site = ::ms_ops::emu::Site::Here()

namespace AscendC {

namespace emu = ::ms_ops::emu;
using emu::CMPMODE;
using emu::ReduceOrder;
using emu::RoundMode;
using emu::SELMODE;

constexpr int32_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr uint64_t MASK_PLACEHOLDER = 0;

template <typename A, typename B>
struct IsSameType {
  static constexpr bool value = false;
};
template <typename A>
struct IsSameType<A, A> {
  static constexpr bool value = true;
};

}  // namespace AscendC
