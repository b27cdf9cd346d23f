// The area that two rotated rectangles share, for a pair in each lane and without branches.
//
// Clamping a polygon's outline to an upright rectangle gives a path around their intersection, so
// the area is the integral of clamp(x) d clamp(y) along the four edges. Every step is continuous:
// identical and parallel edges are no special case. The longer box is the upright one, and the
// origin is the centre of the shorter one, whose size then bounds every term and its rounding.
#pragma once

#include "box_fields.h"

namespace ms_ops {

// The planes of the formulas on pairs. They start as the first box's fields, and then the second's.
constexpr int32_t kSecondBox = kFieldLeft;
// `OverlapFormula` leaves areas in squares of a unit: a power of two near the shorter box's length,
// so that none of them overflows or vanishes with the scale of the scene. The heights stay.
enum OverlapPlane {
  kShared = kFieldX,
  kUnit = kFieldY,
  kFirstArea = kFieldDx,
  kSecondArea = kFieldDy
};

// An empty box has sizes of 0.
struct Footprints {
  __aicore__ constexpr Footprints(Recorder& planes, int32_t first)
      : x(planes[first + kFieldX]),
        y(planes[first + kFieldY]),
        dx(planes[first + kFieldDx]),
        dy(planes[first + kFieldDy]),
        cos(planes[first + kFieldCos]),
        sin(planes[first + kFieldSin]) {}

  Term x, y, dx, dy, cos, sin;
};

// `part / whole` in magnitude, at most 1, and 0 where both are 0. It takes `Divisor(whole)`.
__aicore__ constexpr Term Divisor(const Term& whole) { return Greater(Magnitude(whole), 1e-30f); }
__aicore__ constexpr Term Fraction(const Term& part, const Term& divisor) {
  return Lesser(Magnitude(part) / divisor, 1.0f);
}

// A corner of the shorter box, with its y clamped to the longer one as well.
struct Corner {
  Term x, y, clamped_y;
};

// The longer box, and the integral along one edge of the other.
struct ClipRectangle {
  __aicore__ constexpr Term ClampX(const Term& x) const { return Lesser(Greater(x, left), right); }
  __aicore__ constexpr Corner At(const Term& x, const Term& y) const {
    return {x, y, Lesser(Greater(y, bottom), top)};
  }

  // Twice the mean of clamp(x), as x runs evenly from `from` to `to`.
  __aicore__ constexpr Term TwiceMeanX(const Term& from, const Term& to) const {
    const Term start = ClampX(from);
    const Term stop = ClampX(to);
    const Term within = Fraction(stop - start, Divisor(to - from));
    const Term ends = start + stop;
    return ends + within * (from + to - ends);
  }

  __aicore__ constexpr Term TwiceIntegral(const Corner& a, const Corner& b) const {
    const Term run = b.x - a.x;
    const Term rise = Divisor(b.y - a.y);
    const Term from = a.x + run * Fraction(a.clamped_y - a.y, rise);
    const Term to = b.x - run * Fraction(b.clamped_y - b.y, rise);
    const Term mean = TwiceMeanX(from, to);
    return mean * (b.clamped_y - a.clamped_y);
  }

  Term left, right, bottom, top;
};

// The shorter box of each pair, in the frame of the longer one and in the overlap's units.
struct RelativePose {
  Term x, y, cos, sin, half_dx, half_dy;
  Term frame_half_dx, frame_half_dy;
};

// Kept finite, since it may be multiplied by a sine of 0.
__aicore__ constexpr Term HalfSide(const Condition& first, const Term& a, const Term& b,
                                   const Term& scale) {
  return Lesser(Where(first, a, b) * scale, kLargestFloat) * 0.5f;
}

__aicore__ constexpr RelativePose PoseOf(const Footprints& a, const Footprints& b,
                                         const Condition& a_is_frame, const Term& scale) {
  const Term frame_cos = Where(a_is_frame, a.cos, b.cos);
  const Term frame_sin = Where(a_is_frame, a.sin, b.sin);
  // Rectangles look the same after half a turn, so the sign of the offset does not matter.
  const Term x = (b.x - a.x) * scale;
  const Term y = (b.y - a.y) * scale;
  const Term sin = b.sin * a.cos - b.cos * a.sin;
  return {x * frame_cos + y * frame_sin,           y * frame_cos - x * frame_sin,
          a.cos * b.cos + a.sin * b.sin,           Where(a_is_frame, sin, -sin),
          HalfSide(a_is_frame, b.dx, a.dx, scale), HalfSide(a_is_frame, b.dy, a.dy, scale),
          HalfSide(a_is_frame, a.dx, b.dx, scale), HalfSide(a_is_frame, a.dy, b.dy, scale)};
}

// Whether no side's line separates the boxes. The integral of boxes that are apart cancels only
// to within rounding, and a threshold of 0 must see exactly 0.
__aicore__ constexpr Condition Intersect(const RelativePose& p) {
  const Term cos = Magnitude(p.cos);
  const Term sin = Magnitude(p.sin);
  Condition meet = Magnitude(p.x) - p.frame_half_dx < p.half_dx * cos + p.half_dy * sin;
  meet = meet & (Magnitude(p.y) - p.frame_half_dy < p.half_dx * sin + p.half_dy * cos);
  meet = meet & (Magnitude(p.x * p.cos + p.y * p.sin) - p.half_dx <=
                 p.frame_half_dx * cos + p.frame_half_dy * sin);
  meet = meet & (Magnitude(p.y * p.cos - p.x * p.sin) - p.half_dy <=
                 p.frame_half_dx * sin + p.frame_half_dy * cos);
  return meet;
}

__aicore__ constexpr Term SharedArea(const RelativePose& p) {
  const ClipRectangle clip = {-(p.frame_half_dx + p.x), p.frame_half_dx - p.x,
                              -(p.frame_half_dy + p.y), p.frame_half_dy - p.y};
  // The corners go counter-clockwise, from the box's two half axes.
  const Term along_x = p.half_dx * p.cos;
  const Term along_y = p.half_dx * p.sin;
  const Term across_x = -(p.half_dy * p.sin);
  const Term across_y = p.half_dy * p.cos;
  const Corner first = clip.At(along_x + across_x, along_y + across_y);
  const Corner second = clip.At(across_x - along_x, across_y - along_y);
  const Corner corners[] = {first, second, clip.At(-first.x, -first.y),
                            clip.At(-second.x, -second.y)};
  Term twice = clip.TwiceIntegral(first, second);
  for (int32_t edge = 1; edge < 4; ++edge) {
    twice = twice + clip.TwiceIntegral(corners[edge], corners[(edge + 1) % 4]);
  }
  return Greater(twice, 0.0f) * 0.5f;
}

// The power of two at or below a length, kept where its inverse is a normal number too. Infinity
// has just the exponent's bits.
__aicore__ constexpr Term PowerOfTwoBelow(const Term& length) {
  return Lesser(Greater(length, 1e-36f), 1e36f) & length.recorder->Splat(__builtin_inff());
}

// Which box of each pair is the longer one, and the overlap's unit with its inverse.
struct Frame {
  // What belongs to the first box (0) or the second (1).
  __aicore__ constexpr Term Own(int32_t box, const Term& if_frame, const Term& otherwise) const {
    return box == 0 ? Where(is_first, if_frame, otherwise) : Where(is_first, otherwise, if_frame);
  }

  Condition is_first;
  Term unit, scale;
};

__aicore__ constexpr Frame FrameOf(const Footprints& a, const Footprints& b) {
  const Term length_a = Greater(a.dx, a.dy);
  const Term length_b = Greater(b.dx, b.dy);
  const Term unit = PowerOfTwoBelow(Lesser(length_a, length_b));
  return {length_a >= length_b, unit, 1.0f / unit};
}

__aicore__ constexpr Formula<272> OverlapFormula() {
  Recorder planes;
  const Footprints a(planes, 0);
  const Footprints b(planes, kSecondBox);
  const Frame frame = FrameOf(a, b);
  const Term scale = frame.scale;
  const RelativePose pose = PoseOf(a, b, frame.is_first, scale);
  const Condition meet = Intersect(pose);
  planes.Keep(kShared, Where(meet, SharedArea(pose), 0.0f));
  planes.Keep(kUnit, frame.unit);
  planes.Keep(kFirstArea, (a.dx * scale) * (a.dy * scale));
  planes.Keep(kSecondArea, (b.dx * scale) * (b.dy * scale));
  return planes.Finish<272>();
}

// Intersection over union, within [0, 1]; 0 where there is no union.
__aicore__ constexpr Term IouOf(const Term& shared, const Term& first, const Term& second) {
  const Term least = Lesser(shared, Lesser(first, second));
  const Term iou = least / (first + second - least);
  return Where(iou > 0.0f, Lesser(iou, 1.0f), 0.0f);
}

// Follows `OverlapFormula`, and leaves the IoU in the place of the shared area.
__aicore__ constexpr Formula<9> IouFormula() {
  Recorder planes;
  planes.Keep(kShared, IouOf(planes[kShared], planes[kFirstArea], planes[kSecondArea]));
  return planes.Finish<9>();
}

// The same by volume.
__aicore__ constexpr Formula<32> VolumeIouFormula(bool z_center) {
  Recorder planes;
  const Term dz_a = planes[kFieldDz];
  const Term dz_b = planes[kSecondBox + kFieldDz];
  const Term scale = 1.0f / PowerOfTwoBelow(Greater(dz_a, dz_b));
  const Term first = dz_a * scale;
  const Term second = dz_b * scale;
  // From the first box's bottom to the second's: differences keep their precision far from 0.
  Term rise = (planes[kSecondBox + kFieldZ] - planes[kFieldZ]) * scale;
  if (z_center) rise = rise + (first - second) * 0.5f;
  const Term shared = Greater(Lesser(first, rise + second) - Greater(rise, 0.0f), 0.0f);
  planes.Keep(kShared, IouOf(planes[kShared] * shared, planes[kFirstArea] * first,
                             planes[kSecondArea] * second));
  return planes.Finish<32>();
}

}  // namespace ms_ops
