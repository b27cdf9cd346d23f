// The host's view of a census, for the launch that takes it and for those that read it.
#pragma once

#include "../common/box_layout.h"
#include "../common/call.h"
#include "../common/split.h"

namespace ms_ops {

// The shapes of `members` and `tallies`. `boxes` is the shape of the boxes less its last axis.
inline Shapes CensusShapes(const Shape& boxes, int64_t points) {
  Shapes shapes(2, boxes);
  shapes[0].push_back(points == kAny ? kAny : RoundUp(points, kWindowPoints) / 32);
  shapes[1].push_back(kTallyItems);
  return shapes;
}

// The census is the inputs from `first` on.
inline void CheckCensus(const Call& call, size_t first, const Shape& boxes, int64_t points) {
  const Shapes shapes = CensusShapes(boxes, points);
  for (size_t i = 0; i < shapes.size(); ++i) call.Input(first + i, shapes[i]);
}

// For common/box_share.h: a unit is one core's share, which the kernel finds.
template <typename Tiling>
int64_t SetShares(const Chip& chip, int64_t pieces, Tiling& t) {
  t.set_shares(chip.CoresFor(pieces));
  t.set_shares_tile(1);
  return t.get_shares();
}

}  // namespace ms_ops
