// Cuts a suppression into problems that cannot affect one another. These fit in cache, and threads
// can share them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/boxes/order.h"

namespace ms_ops {

// A square around a box. Only boxes whose squares meet can suppress one another.
struct BoundingSquare {
  BoundingSquare() = default;
  BoundingSquare(double x, double y, double radius, int32_t rank)
      : low{FiniteFloat(x - radius), FiniteFloat(y - radius)},
        high{FiniteFloat(x + radius), FiniteFloat(y + radius)},
        rank(rank) {}

  float low[2], high[2];
  int32_t rank;  // The box's place by falling score.
};

// Up to this many boxes are parted by label alone, so only the `rank` of their squares is read.
inline constexpr int32_t kSplitAbove = 1024;

// Reorders `squares` into groups, within which their order stays as it was. Returns where each
// group starts, and then the end. `labels` is empty, or gives the label of each square by its
// position.
std::vector<int32_t> SplitIntoGroups(std::vector<BoundingSquare>& squares,
                                     std::vector<Keyed> labels);

}  // namespace ms_ops
