// The cosines and sines of a vector of yaws, to within 1e-15, at a fraction of the C library's
// cost. Each lane's result depends on that lane alone.
#pragma once

#include <cmath>

#include "cpu/simd.h"

namespace ms_ops {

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

  // Taylor's series, from the last term, which is that of the 16th or the 17th power.
  V cos = {}, sin = {};
  double factorial = 355687428096000;
#pragma GCC unroll 9
  for (int power = 17; power > 0; power -= 2) {
    sin = 1 / factorial - sq * sin;
    factorial /= power;
    cos = 1 / factorial - sq * cos;
    factorial /= power - 1;
  }
  sin *= rest;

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
