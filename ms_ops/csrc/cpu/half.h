// The 16-bit storage types. Arithmetic happens in float; narrowing rounds to nearest, ties to even.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__F16C__)
#include <immintrin.h>
#endif

namespace ms_ops {

template <class To, class From>
inline To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const uint32_t wide = BitCast<uint32_t>(value);
    // Adding just under half of the last kept bit, and 1 more if that bit is set, rounds ties to
    // even. NaN is kept apart, since that could carry its payload into infinity.
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return BitCast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;
#if defined(__F16C__)
  explicit Float16(float value) : bits(_cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT)) {}
  operator float() const { return _cvtsh_ss(bits); }
#elif defined(__aarch64__)
  explicit Float16(float value) : bits(BitCast<uint16_t>(static_cast<__fp16>(value))) {}
  operator float() const { return BitCast<__fp16>(bits); }
#else
  // The difference between the two types' exponent biases, in the place of a float's exponent.
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  explicit Float16(float value) {
    const uint32_t wide = BitCast<uint32_t>(value), magnitude = wide & 0x7fffffff;
    uint32_t narrow;
    if (magnitude >= 0x47800000) {  // 65536 and up
      narrow = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < 0x38800000) {  // Subnormal: adding 0.5 rounds to a multiple of 2^-24.
      narrow = BitCast<uint32_t>(BitCast<float>(magnitude) + 0.5f) - BitCast<uint32_t>(0.5f);
    } else {  // Drops 13 bits, rounding as BFloat16 does.
      narrow = (magnitude - kRebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    bits = narrow | (wide >> 16 & 0x8000);
  }
  operator float() const {
    const uint32_t magnitude = bits & 0x7fff;
    uint32_t wide = (magnitude << 13) + kRebias;
    if (magnitude >= 0x7c00) wide |= 0x7f800000;
    if (magnitude < 0x400) wide = BitCast<uint32_t>(magnitude * 0x1p-24f);
    return BitCast<float>(wide | uint32_t(bits & 0x8000) << 16);
  }
#endif
};

// The type that values stored as T are computed in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

}  // namespace ms_ops
