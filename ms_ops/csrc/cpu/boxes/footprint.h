// Boxes seen from above, and the area that two of them share.
//
// Everything is in double: the products of float32 sizes can then neither overflow nor vanish, and
// hair-thin boxes keep their width.
#pragma once

#include <cstdint>

#include "cpu/boxes/box.h"

namespace ms_ops {

// T is double, or a vector of them.
template <class T>
struct FootprintOf {
  T Area() const { return 4 * half_x * half_y; }

  T x, y, half_x, half_y, cos, sin;
  // Of two footprints, the one with less of this lends its frame to the computation. It rises with
  // the area and tells equal areas apart, so a pair gives the same bits in either order.
  T precedence;
};
using Footprint = FootprintOf<double>;
using Footprints = FootprintOf<simd::Vec<double>>;

// For a box that has an area.
Footprint FootprintOfBox(const Box<double>& box);

// `shared[i]` becomes the area that `one` shares with `others[picks[i]]`: exactly 0 for boxes that
// are apart or touch along a coordinate axis, and never more than either area.
void SharedAreas(const Footprint& one, const Footprint* others, const int32_t* picks, int64_t count,
                 double* shared);

// The same for `a[i]` and `b[i]`.
void SharedAreas(const Footprint* a, const Footprint* b, int64_t count, double* shared);

// For a vector of boxes, and one of pairs. They give the bits of the above, but that the cosines
// and sines are those of heading.h. A lane with an empty box may come to hold anything.
Footprints FootprintsOfBoxes(const Box<simd::Vec<double>>& boxes);
simd::Vec<double> SharedAreas(const Footprints& a, const Footprints& b);

// How many entries `SharedAreas` may write past `count`.
inline constexpr int kSharedSlack = simd::kLanes<double>;

// From areas or volumes.
template <class T>
MS_OPS_INLINE T Iou(T shared, T size_a, T size_b) {
  const T iou = shared / ((size_a + size_b) - shared);
  return simd::Max(iou, T{});  // Also for 0 / 0.
}

// The height that two boxes share, whose centres are `rise` above each other. It is taken from
// differences, since a thin box's top could round to its bottom.
template <class T>
MS_OPS_INLINE T SharedHeight(T rise, T dz_a, T dz_b) {
  return simd::Min(simd::Max((dz_a + dz_b) / 2 - rise, T{}), simd::Min(dz_a, dz_b));
}

}  // namespace ms_ops
