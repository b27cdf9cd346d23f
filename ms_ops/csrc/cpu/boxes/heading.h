// The cosines and sines of a vector of yaws, to within 3e-16, at a fraction of the C library's
// cost. A lane's bits depend on that lane alone.
#pragma once

#include <cmath>

#include "cpu/simd.h"

namespace ms_ops {

inline constexpr struct InverseFactorials {
  constexpr InverseFactorials() {
    double factorial = 1;
    for (int n = 1; n < 18; ++n) of[n] = 1 / (factorial *= n);
  }
  double of[18] = {1};
} kInverseFactorials;

struct Headings {
  simd::Vec<double> cos, sin;
};

MS_OPS_INLINE Headings HeadingsOf(simd::Vec<double> yaw_rad) {
  using V = simd::Vec<double>;
  using Bits = simd::Mask<double>;
  // Adding this leaves the nearest whole number in the lowest bits.
  constexpr double kRounder = 0x1.8p52;
  // Pi / 2 in two parts. The first has 33 bits, so its multiples are exact up to `kSmallYaw`.
  constexpr double kQuarterHigh = 0x1.921fb544p0, kQuarterLow = 0x1.0b4611a626331p-34;
  constexpr double kSmallYaw = 1e6;
  const V shifted = yaw_rad * (2 / M_PI) + kRounder, quarters = shifted - kRounder;
  const V rest = (yaw_rad - quarters * kQuarterHigh) - quarters * kQuarterLow, sq = rest * rest;

  // Taylor's series to the 16th and the 17th power. Their terms are paired off, since a long chain
  // of products that wait for each other would take most of the time.
  const V fourth = sq * sq, eighth = fourth * fourth;
  const auto pair = [&](int power) {
    return kInverseFactorials.of[power] - sq * kInverseFactorials.of[power + 2];
  };
  const auto tail = [&](int first_power) {
    return (pair(first_power) + fourth * pair(first_power + 4)) +
           eighth * (pair(first_power + 8) + fourth * pair(first_power + 12));
  };
  const V cos = 1 - sq * tail(2), sin = rest - rest * sq * tail(3);

  const Bits odd = ((Bits)shifted & 1) != 0, half_turn = ((Bits)shifted & 2) != 0;
  const V turned_cos = odd ? -sin : cos, turned_sin = odd ? cos : sin;
  Headings result = {half_turn ? -turned_cos : turned_cos, half_turn ? -turned_sin : turned_sin};
  for (uint32_t large = simd::Bits(simd::Abs(yaw_rad) > kSmallYaw); large; large &= large - 1) {
    const int lane = __builtin_ctz(large);
    result.cos[lane] = std::cos(yaw_rad[lane]);
    result.sin[lane] = std::sin(yaw_rad[lane]);
  }
  return result;
}

}  // namespace ms_ops
