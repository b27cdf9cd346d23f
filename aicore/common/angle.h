// Sine and cosine of any finite float32, on the scalar unit. The vector Sin has a limited range and
// there is no double, so angles are reduced and the series summed in 64-bit fixed point.
#pragma once

#include "core.h"

namespace ms_ops {

struct Rotation {
  float cos;
  float sin;
};

// The high half of a 128-bit product, less at most 2.
__aicore__ inline uint64_t MulHigh(uint64_t a, uint64_t b) {
  constexpr uint64_t kLow = 0xffffffff;
  return (a >> 32) * (b >> 32) + ((a >> 32) * (b & kLow) >> 32) + ((a & kLow) * (b >> 32) >> 32);
}

// The 64 bits of 1 / (2 pi) that end `last` places after the binary point, for 0 < last < 256.
__aicore__ inline uint64_t TurnsPerRadian(int32_t last) {
  const uint64_t words[] = {0, 0x28be60db9391054aULL, 0x7f09d5f47d4d3770ULL, 0x36d8a5664f10e410ULL,
                            0x7f9458eaf7aef158ULL};
  const int32_t shift = last % 64;
  const uint64_t high = words[last / 64] << shift;
  return shift == 0 ? high : high | words[last / 64 + 1] >> (64 - shift);
}

// An angle as a fraction of a turn, times 2^64. Sums and differences of these wrap exactly.
__aicore__ inline uint64_t PhaseOf(float angle_rad) {
  union {
    float real;
    uint32_t bits;
  } angle = {angle_rad};
  // The angle is mantissa * 2^exponent.
  const int32_t exponent = static_cast<int32_t>(angle.bits >> 23 & 0xff) - 150;
  const uint64_t mantissa = (angle.bits & 0x7fffff) | 0x800000;
  if (exponent <= -96) return 0;
  const uint64_t whole = exponent > -64 ? mantissa * TurnsPerRadian(exponent + 64) : 0;
  const uint64_t phase = whole + (mantissa * (TurnsPerRadian(exponent + 96) & 0xffffffff) >> 32);
  return angle.bits >> 31 ? 0 - phase : phase;
}

// From 63 fractional bits, in pieces that float32 holds exactly.
__aicore__ inline float FixedToFloat(uint64_t fixed) {
  constexpr uint64_t kPiece = (1 << 21) - 1;
  constexpr float kScale = 1.0f / (1 << 21);
  const float low = static_cast<float>(static_cast<int32_t>(fixed & kPiece));
  const float middle = static_cast<float>(static_cast<int32_t>(fixed >> 21 & kPiece));
  const float high = static_cast<float>(static_cast<int32_t>(fixed >> 42));
  return (high + (middle + low * kScale) * kScale) * kScale;
}

__aicore__ inline Rotation RotationOfPhase(uint64_t phase) {
  constexpr uint64_t kOne = 1ULL << 63;
  constexpr uint64_t kHalfPi = 0xc90fdaa22168c234ULL;  // Times 2^63.
  const uint64_t quadrant = (phase + (1ULL << 61)) >> 62;
  const uint64_t rest = phase << 2;  // Signed, in quarter turns.
  const bool negative = rest >= kOne;
  const uint64_t x = MulHigh(negative ? 0 - rest : rest, kHalfPi) << 1;
  const uint64_t x_sq = MulHigh(x, x);
  const uint64_t cos_terms[] = {kOne / 479001600, kOne / 3628800, kOne / 40320, kOne / 720,
                                kOne / 24,        kOne / 2,       kOne};
  const uint64_t sin_terms[] = {kOne / 6227020800, kOne / 39916800, kOne / 362880, kOne / 5040,
                                kOne / 120,        kOne / 6,        kOne};
  uint64_t cos_sum = 0;
  uint64_t sin_sum = 0;
  for (int32_t term = 0; term < 7; ++term) {
    cos_sum = cos_terms[term] - MulHigh(x_sq, cos_sum);
    sin_sum = sin_terms[term] - MulHigh(x_sq, sin_sum);
  }
  const float cos = FixedToFloat(cos_sum);
  const float magnitude = FixedToFloat(MulHigh(x, sin_sum));
  const float sin = negative ? -magnitude : magnitude;
  if (quadrant == 0) return {cos, sin};
  if (quadrant == 1) return {-sin, cos};
  if (quadrant == 2) return {-cos, -sin};
  return {sin, -cos};
}

// Each is within a rounding of the exact value, or within 1e-17 of it. An angle that is not finite
// gives some finite rotation.
__aicore__ inline Rotation RotationOf(float angle_rad) {
  return RotationOfPhase(PhaseOf(angle_rad));
}

}  // namespace ms_ops
