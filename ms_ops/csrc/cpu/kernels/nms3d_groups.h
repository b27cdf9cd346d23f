// Cuts a suppression into problems that cannot affect one another. These fit in cache, and threads
// can share them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/boxes/order.h"

namespace ms_ops {

// A square around a box. Only boxes whose squares meet can suppress one another.
struct Claim {
  Claim() = default;
  Claim(double x, double y, double radius, int32_t rank)
      : low{FiniteFloat(x - radius), FiniteFloat(y - radius)},
        high{FiniteFloat(x + radius), FiniteFloat(y + radius)},
        rank(rank) {}

  float low[2], high[2];
  int32_t rank;
};

// Up to this many claims are parted by label alone, so their squares are never read.
inline constexpr int32_t kMostUncut = 1024;

// Reorders `claims` into groups, within which their order stays as it was. Returns where each group
// starts, and then the end. `labels` is empty, or gives the label of each claim by its position.
std::vector<int32_t> SplitIntoGroups(std::vector<Claim>& claims, std::vector<Keyed> labels);

}  // namespace ms_ops
