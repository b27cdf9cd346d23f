// One footprint as another sees it, with a pair in each vector lane.
#pragma once

#include "cpu/boxes/footprint.h"
#include "cpu/boxes/heading.h"

namespace ms_ops {

// All but their precedence.
MS_OPS_INLINE Footprints FootprintsOf(const Box<simd::Vec<double>>& box) {
  const Headings heading = HeadingsOf(box.yaw);
  return {box.x, box.y, box.dx / 2, box.dy / 2, heading.cos, heading.sin, simd::Vec<double>{}};
}

// `other` in the axes of `frame`, whose centre is the origin.
struct Pose {
  using V = simd::Vec<double>;

  MS_OPS_INLINE Pose(const Footprints& frame, const Footprints& other) {
    using simd::Abs;
    const V east = other.x - frame.x, north = other.y - frame.y;
    x = east * frame.cos + north * frame.sin, y = north * frame.cos - east * frame.sin;
    cos = other.cos * frame.cos + other.sin * frame.sin;
    sin = other.sin * frame.cos - other.cos * frame.sin;
    along_x = other.half_x * cos, along_y = other.half_x * sin;
    across_x = -other.half_y * sin, across_y = other.half_y * cos;
    reach_along = frame.half_x * Abs(cos) + frame.half_y * Abs(sin);
    reach_across = frame.half_x * Abs(sin) + frame.half_y * Abs(cos);
    meet = (Abs(x) < frame.half_x + (Abs(along_x) + Abs(across_x))) &
           (Abs(y) < frame.half_y + (Abs(along_y) + Abs(across_y))) &
           (Abs(x * cos + y * sin) < other.half_x + reach_along) &
           (Abs(y * cos - x * sin) < other.half_y + reach_across);
  }

  V x, y, cos, sin;
  V along_x, along_y, across_x, across_y;  // Its two half axes.
  V reach_along, reach_across;             // How far the frame reaches in their directions.
  // Whether no side's line separates the two. Sums over the sides of boxes that are apart leave
  // rounding noise, where this gives an exact answer.
  simd::Mask<double> meet;
};

}  // namespace ms_ops
