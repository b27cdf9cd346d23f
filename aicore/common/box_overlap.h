// The area that two rotated rectangles share, for a pair in each lane and without branches.
//
// Clamping a polygon's outline to an upright rectangle gives a path around their intersection, so
// the area is the integral of clamp(x) d clamp(y) along the four edges. Every step is continuous:
// identical and parallel edges are no special case. The longer box is the upright one, and the
// origin is the centre of the shorter one, whose size then bounds every term and its rounding.
#pragma once

#include "lanes.h"

namespace ms_ops {

// Arrays and loops over x and y, or over the two boxes, keep the code short: each operator is a
// whole call on the device. An empty box has sizes of 0.
struct Footprints {
  Vec centre[2], size[2], cos, sin;
};

// Areas, in squares of `unit`: a power of two near the shorter box's length, so that none of them
// overflows or vanishes with the scale of the scene.
struct Overlap {
  Vec shared, own[2], unit;
};

// `part / whole` in magnitude, at most 1, and 0 where both are 0. It takes `Divisor(whole)`.
__aicore__ inline Vec Divisor(const Vec& whole) { return Greater(Magnitude(whole), 1e-30f); }
__aicore__ inline Vec Fraction(const Vec& part, const Vec& divisor) {
  return Lesser(Magnitude(part) / divisor, 1.0f);
}

// Twice the integral along one edge, from `start` to `stop`, for the rectangle from `low` to
// `high`. Over the part of the edge that lies within its y, x runs evenly from `from` to `to`.
__aicore__ inline Vec TwiceIntegral(const Vec* start, const Vec* stop, const Vec* low,
                                    const Vec* high) {
  const Vec enters = Lesser(Greater(start[1], low[1]), high[1]);
  const Vec leaves = Lesser(Greater(stop[1], low[1]), high[1]);
  const Vec run = stop[0] - start[0];
  const Vec rise = Divisor(stop[1] - start[1]);
  const Vec from = start[0] + run * Fraction(enters - start[1], rise);
  const Vec to = stop[0] - run * Fraction(leaves - stop[1], rise);
  const Vec first = Lesser(Greater(from, low[0]), high[0]);
  const Vec last = Lesser(Greater(to, low[0]), high[0]);
  const Vec within = Fraction(last - first, Divisor(to - from));
  const Vec ends = first + last;
  return (ends + within * (from + to - ends)) * (leaves - enters);
}

// The shorter box of each pair, in the frame of the longer one and in the overlap's units.
enum PairedBox { kLonger, kShorter };
struct RelativePose {
  Vec offset[2][2];  // Between the centres, along each box's own axes.
  Vec half[2][2];    // Each box's sides.
  Vec cos, sin;
};

__aicore__ inline void FindPose(RelativePose& pose, const Footprints* boxes,
                                const Mask& first_is_longer, const Vec& scale) {
  const Footprints& a = boxes[0];
  const Footprints& b = boxes[1];
  const Vec sin = b.sin * a.cos - b.cos * a.sin;
  pose.cos = a.cos * b.cos + a.sin * b.sin;
  pose.sin = Where(first_is_longer, sin, -sin);
  const Vec frame_cos = Where(first_is_longer, a.cos, b.cos);
  const Vec frame_sin = Where(first_is_longer, a.sin, b.sin);
  // Rectangles look the same after half a turn, so the sign of the offset does not matter.
  const Vec apart[] = {(b.centre[0] - a.centre[0]) * scale, (b.centre[1] - a.centre[1]) * scale};
  for (int32_t box = kLonger; box <= kShorter; ++box) {
    const Vec* offset = box == kLonger ? apart : pose.offset[kLonger];
    const Vec& turn_cos = box == kLonger ? frame_cos : pose.cos;
    const Vec& turn_sin = box == kLonger ? frame_sin : pose.sin;
    pose.offset[box][0] = offset[0] * turn_cos + offset[1] * turn_sin;
    pose.offset[box][1] = offset[1] * turn_cos - offset[0] * turn_sin;
    for (int32_t axis = 0; axis < 2; ++axis) {
      const Vec side = Where(first_is_longer, boxes[box].size[axis], boxes[1 - box].size[axis]);
      // Kept finite, since it may be multiplied by a sine of 0.
      pose.half[box][axis] = Lesser(side * scale, kLargestFloat) * 0.5f;
    }
  }
}

// 0 where a side's line separates the boxes. The integral of boxes that are apart cancels only to
// within rounding, and a threshold of 0 must see exactly 0.
__aicore__ inline void ZeroApart(Vec& area, const RelativePose& pose) {
  const Vec turn[] = {Magnitude(pose.cos), Magnitude(pose.sin)};
  for (int32_t side = 0; side < 4; ++side) {
    const int32_t box = side / 2;
    const int32_t axis = side % 2;
    const Vec gap = Magnitude(pose.offset[box][axis]) - pose.half[box][axis];
    const Vec reach = pose.half[1 - box][0] * turn[axis] + pose.half[1 - box][1] * turn[1 - axis];
    area = Where(box == kLonger ? gap < reach : gap <= reach, area, 0.0f);
  }
}

__aicore__ inline Vec SharedArea(const RelativePose& pose) {
  Vec low[2], high[2];
  Vec corners[4][2];  // Counter-clockwise.
  for (int32_t axis = 0; axis < 2; ++axis) {
    low[axis] = -(pose.half[kLonger][axis] + pose.offset[kLonger][axis]);
    high[axis] = pose.half[kLonger][axis] - pose.offset[kLonger][axis];
    const Vec along = pose.half[kShorter][0] * (axis == 0 ? pose.cos : pose.sin);
    const Vec across =
        pose.half[kShorter][1] * (axis == 0 ? pose.sin : pose.cos) * (axis == 0 ? -1.0f : 1.0f);
    corners[0][axis] = along + across;
    corners[1][axis] = across - along;
    for (int32_t corner = 2; corner < 4; ++corner)
      corners[corner][axis] = -corners[corner - 2][axis];
  }
  Vec twice = Splat(*pose.cos.pool, 0.0f);
  for (int32_t edge = 0; edge < 4; ++edge) {
    twice += TwiceIntegral(corners[edge], corners[(edge + 1) % 4], low, high);
  }
  return Greater(twice, 0.0f) * 0.5f;
}

// The power of two at or below a length, kept where its inverse is a normal number too.
__aicore__ inline Vec PowerOfTwoBelow(const Vec& length) {
  Vec power = Lesser(Greater(length, 1e-36f), 1e36f);
  const Vec exponent_bits = Splat<int32_t>(*length.pool, 0x7f800000);
  And(As<uint16_t>(power.data), As<uint16_t>(power.data), As<uint16_t>(exponent_bits.data),
      2 * length.pool->Count());
  Fence();
  return power;
}

__aicore__ inline Overlap OverlapOf(const Footprints* boxes) {
  const Footprints& a = boxes[0];
  const Footprints& b = boxes[1];
  const Vec length_a = Greater(a.size[0], a.size[1]);
  const Vec length_b = Greater(b.size[0], b.size[1]);
  Overlap overlap;
  overlap.unit = PowerOfTwoBelow(Lesser(length_a, length_b));
  const Vec scale = Splat(*length_a.pool, 1.0f) / overlap.unit;
  RelativePose pose;
  FindPose(pose, boxes, length_a >= length_b, scale);
  overlap.shared = SharedArea(pose);
  ZeroApart(overlap.shared, pose);
  for (int32_t box = 0; box < 2; ++box) {
    overlap.own[box] = (boxes[box].size[0] * scale) * (boxes[box].size[1] * scale);
  }
  return overlap;
}

// Intersection over union, within [0, 1]; 0 where there is no union.
__aicore__ inline Vec IouOf(const Overlap& overlap) {
  const Vec least = Lesser(overlap.shared, Lesser(overlap.own[0], overlap.own[1]));
  const Vec iou = least / (overlap.own[0] + overlap.own[1] - least);
  return Where(iou > 0.0f, Lesser(iou, 1.0f), 0.0f);
}

}  // namespace ms_ops
