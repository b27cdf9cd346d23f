// The tiling of a launch that makes or reads the keys of site_layout.h.
#pragma once

#include "site_layout.h"
#include "tiling.h"

namespace ms_ops {

using AxisSizes = std::array<int64_t, kMostSiteAxes>;

// Which digit holds each axis, and what a step along the axis adds to it.
struct KeyDigits {
  KeyDigits(const AxisSizes& sides, int64_t axes, int64_t digits) {
    int64_t digit = 0, values = 1;
    for (int64_t axis = axes - 1; axis >= 0; --axis) {
      if (values * sides[axis] > kDroppedDigit) {
        ++digit;
        values = 1;
      }
      digit_of[axis] = digit;
      weights[axis] = values;
      values *= sides[axis];
    }
    Require(digit + 1 == digits, "digits does not suit key_shape");
  }

  AxisSizes digit_of = {};
  AxisSizes weights = {};
};

struct SiteKeyTiling : Tiling {
  using Tiling::Tiling;

  int64_t axes = Ints("key_shape").size();
  int64_t digits = Int("digits", 1, kMostSiteAxes);
  std::array<int64_t, 4> sides = PerAxis("key_shape", 0);
  const KeyDigits key = KeyDigits(sides, axes, digits);
  std::array<int64_t, 4> digit_of = key.digit_of;
  std::array<int64_t, 4> weights = key.weights;

  AxisSizes PerAxis(const std::string& attr, int64_t low) const {
    const std::vector<int64_t>& items = Ints(attr);
    Require(static_cast<int64_t>(items.size()) == axes, attr + " needs an item for each axis");
    for (const int64_t item : items) {
      Require(low <= item && item <= kDroppedDigit, attr + " is out of range");
    }
    return Padded<kMostSiteAxes>(items);
  }
};

}  // namespace ms_ops
