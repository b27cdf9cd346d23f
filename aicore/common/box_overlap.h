// The area that two rotated rectangles share, for a pair in each lane and without branches.
//
// Clamping a polygon's outline to an upright rectangle gives a path around their intersection, so
// the area is the integral of clamp(x) d clamp(y) along the four edges. Every step is continuous:
// identical and parallel edges are no special case. The longer box is the upright one, and the
// origin is the centre of the shorter one, whose size then bounds every term and its rounding.
#pragma once

#include "lanes.h"

namespace ms_ops {

// An empty box has sizes of 0.
struct Footprints {
  Vec x, y, dx, dy, cos, sin;
};

// Areas, in squares of `unit`: a power of two near the shorter box's length, so that none of them
// overflows or vanishes with the scale of the scene.
struct Overlap {
  Vec shared, first, second, unit;
};

// The longer box, and the integral along one edge of the other.
struct ClipRectangle {
  __aicore__ inline Vec ClampX(const Vec& x) const { return Lesser(Greater(x, left), right); }
  __aicore__ inline Vec ClampY(const Vec& y) const { return Lesser(Greater(y, bottom), top); }

  // `part / whole` in magnitude, at most 1, and 0 where both are 0.
  __aicore__ inline static Vec Fraction(const Vec& part, const Vec& whole) {
    return Lesser(Magnitude(part) / Greater(Magnitude(whole), 1e-30f), 1.0f);
  }

  // Twice the mean of clamp(x), as x runs evenly from `from` to `to`.
  __aicore__ inline Vec TwiceMeanX(const Vec& from, const Vec& to) const {
    const Vec start = ClampX(from);
    const Vec stop = ClampX(to);
    const Vec within = Fraction(stop - start, to - from);
    const Vec ends = start + stop;
    return ends + within * (from + to - ends);
  }

  __aicore__ inline Vec TwiceIntegral(const Vec& x0, const Vec& y0, const Vec& x1,
                                      const Vec& y1) const {
    const Vec enters = ClampY(y0);
    const Vec leaves = ClampY(y1);
    const Vec run = x1 - x0;
    const Vec rise = y1 - y0;
    const Vec from = x0 + run * Fraction(enters - y0, rise);
    const Vec to = x1 - run * Fraction(leaves - y1, rise);
    return TwiceMeanX(from, to) * (leaves - enters);
  }

  Vec left, right, bottom, top;
};

// The shorter box of each pair, in the frame of the longer one and in the overlap's units.
struct RelativePose {
  Vec x, y, cos, sin, half_dx, half_dy;
  Vec frame_half_dx, frame_half_dy;
};

// Kept finite, since it may be multiplied by a sine of 0.
__aicore__ inline Vec HalfSide(const Mask& first, const Vec& a, const Vec& b, const Vec& scale) {
  return Lesser(Where(first, a, b) * scale, kLargestFloat) * 0.5f;
}

__aicore__ inline RelativePose PoseOf(const Footprints& a, const Footprints& b,
                                      const Mask& a_is_frame, const Vec& scale) {
  const Vec frame_cos = Where(a_is_frame, a.cos, b.cos);
  const Vec frame_sin = Where(a_is_frame, a.sin, b.sin);
  // Rectangles look the same after half a turn, so the sign of the offset does not matter.
  const Vec x = (b.x - a.x) * scale;
  const Vec y = (b.y - a.y) * scale;
  const Vec sin = b.sin * a.cos - b.cos * a.sin;
  return {x * frame_cos + y * frame_sin,           y * frame_cos - x * frame_sin,
          a.cos * b.cos + a.sin * b.sin,           Where(a_is_frame, sin, -sin),
          HalfSide(a_is_frame, b.dx, a.dx, scale), HalfSide(a_is_frame, b.dy, a.dy, scale),
          HalfSide(a_is_frame, a.dx, b.dx, scale), HalfSide(a_is_frame, a.dy, b.dy, scale)};
}

// Whether no side's line separates the boxes. The integral of boxes that are apart cancels only
// to within rounding, and a threshold of 0 must see exactly 0.
__aicore__ inline Mask Intersect(const RelativePose& p) {
  const Vec cos = Magnitude(p.cos);
  const Vec sin = Magnitude(p.sin);
  Mask meet = Magnitude(p.x) - p.frame_half_dx < p.half_dx * cos + p.half_dy * sin;
  meet &= Magnitude(p.y) - p.frame_half_dy < p.half_dx * sin + p.half_dy * cos;
  meet &= Magnitude(p.x * p.cos + p.y * p.sin) - p.half_dx <=
          p.frame_half_dx * cos + p.frame_half_dy * sin;
  meet &= Magnitude(p.y * p.cos - p.x * p.sin) - p.half_dy <=
          p.frame_half_dx * sin + p.frame_half_dy * cos;
  return meet;
}

// One coordinate of a box's corners, counter-clockwise, from that of its two half axes.
struct Corners {
  __aicore__ inline Corners(const Vec& along, const Vec& across)
      : at{along + across, across - along, -(along + across), along - across} {}

  Vec at[4];
};

__aicore__ inline Vec SharedArea(const RelativePose& p) {
  const ClipRectangle clip = {-(p.frame_half_dx + p.x), p.frame_half_dx - p.x,
                              -(p.frame_half_dy + p.y), p.frame_half_dy - p.y};
  const Corners x(p.half_dx * p.cos, -(p.half_dy * p.sin));
  const Corners y(p.half_dx * p.sin, p.half_dy * p.cos);
  Vec twice = Splat(p.x.pool, 0.0f);
  for (int32_t edge = 0; edge < 4; ++edge) {
    const int32_t next = (edge + 1) % 4;
    twice += clip.TwiceIntegral(x.at[edge], y.at[edge], x.at[next], y.at[next]);
  }
  return Greater(twice, 0.0f) * 0.5f;
}

// The power of two at or below a length, kept where its inverse is a normal number too.
__aicore__ inline Vec PowerOfTwoBelow(const Vec& length) {
  Vec power = Lesser(Greater(length, 1e-36f), 1e36f);
  const Vec exponent_bits = Splat<int32_t>(length.pool, 0x7f800000);
  And(As<uint16_t>(power.data), As<uint16_t>(power.data), As<uint16_t>(exponent_bits.data),
      2 * length.pool.Count());
  Fence();
  return power;
}

__aicore__ inline Overlap OverlapOf(const Footprints& a, const Footprints& b) {
  const Vec length_a = Greater(a.dx, a.dy);
  const Vec length_b = Greater(b.dx, b.dy);
  Vec unit = PowerOfTwoBelow(Lesser(length_a, length_b));
  const Vec scale = Splat(unit.pool, 1.0f) / unit;
  const RelativePose pose = PoseOf(a, b, length_a >= length_b, scale);
  const Mask meet = Intersect(pose);
  const Vec shared = SharedArea(pose);
  return {Where(meet, shared, 0.0f), (a.dx * scale) * (a.dy * scale),
          (b.dx * scale) * (b.dy * scale), static_cast<Vec&&>(unit)};
}

// Intersection over union, within [0, 1]; 0 where there is no union.
__aicore__ inline Vec IouOf(const Vec& shared, const Vec& first, const Vec& second) {
  const Vec least = Lesser(shared, Lesser(first, second));
  const Vec iou = least / (first + second - least);
  return Where(iou > 0.0f, Lesser(iou, 1.0f), 0.0f);
}

}  // namespace ms_ops
