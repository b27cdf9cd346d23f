// The formula that makes boxes ready to be paired, with a box in each lane.
#pragma once

#include "box_layout.h"
#include "formula.h"

namespace ms_ops {

// The first seven start as a box's items, so the cosine takes the place of the yaw. Whole quarter
// turns are taken out of that, and an odd number swaps dx and dy. The last four are upright bounds.
enum BoxField {
  kFieldX,
  kFieldY,
  kFieldZ,
  kFieldDx,
  kFieldDy,
  kFieldDz,
  kFieldCos,
  kFieldSin,
  kFieldLeft,
  kFieldBottom,
  kFieldRight,
  kFieldTop,
  kFields
};

// Thin boxes need the cosine and the sine nearly to the last bit, which the vector Sin and Cos do
// not promise. So pi / 2 is taken off in pieces whose multiples are exact, and the rest is split
// into a coarse part, whose square is exact, and a fine one. That holds for `kSmallYaw` radians.
constexpr float kSmallYaw = 1024.0f;
// For a larger yaw, the formula finds both in these planes.
constexpr int32_t kGivenCos = kFieldLeft;
constexpr int32_t kGivenSin = kFieldSin;

struct Heading {
  Condition even;  // The number of quarter turns.
  Term cos, sin;
};

__aicore__ constexpr Heading HeadingOfSmall(const Term& yaw) {
  const Term turns = Nearest(yaw * 0.636619772f);
  const Term rest = yaw - turns * 1.5703125f - turns * 4.837512969970703125e-4f;
  const Term coarse = Nearest(rest, 1.0f / 2048);
  const Term fine = rest - coarse - turns * 7.54978995489188216e-8f;
  const Term angle = coarse + fine;
  const Term sq = angle * angle;
  const Term sin_tail =
      (((sq * (1.0f / 362880) - 1.0f / 5040) * sq + 1.0f / 120) * sq - 1.0f / 6) * sq * angle;
  const Term cos_tail =
      (((sq * (-1.0f / 3628800) + 1.0f / 40320) * sq - 1.0f / 720) * sq + 1.0f / 24) * sq * sq;
  const Term cos_head = coarse * coarse * -0.5f + 1.0f;
  return {Nearest(turns, 2.0f) == turns, cos_head + (cos_tail - fine * (coarse + fine * 0.5f)),
          coarse + (fine + sin_tail)};
}

// A box is empty if any of its first `axes` is not finite or has no length, or its yaw is not
// finite. Boxes whose partners are given need no `search`: they get no bounds, and keep dx and dy
// in their places, so that a gradient finds them there.
__aicore__ constexpr Formula<104> FieldFormula(int32_t axes, bool search = true) {
  Recorder planes;
  const Term turned = Magnitude(planes[kBoxYaw]);
  Condition solid = turned <= kLargestFloat;
  for (int32_t axis = 0; axis < axes; ++axis) {
    const Term size = planes[kFieldDx + axis];
    solid = solid & (Magnitude(planes[kFieldX + axis]) <= kLargestFloat);
    solid = solid & (size > 0.0f) & (size <= kLargestFloat);
  }
  const Condition small = turned <= kSmallYaw;
  const Heading heading = HeadingOfSmall(Where(small, planes[kBoxYaw], 0.0f));
  const Condition large = turned > kSmallYaw;
  const Term cos = Where(large, planes[kGivenCos], heading.cos);
  const Term sin = Where(large, planes[kGivenSin], heading.sin);
  if (!search) {
    planes.Keep(kFieldDx, Where(solid, planes[kFieldDx], 0.0f));
    planes.Keep(kFieldDy, Where(solid, planes[kFieldDy], 0.0f));
    planes.Keep(kFieldCos, Where(heading.even, cos, -sin));
    planes.Keep(kFieldSin, Where(heading.even, sin, cos));
    return planes.Finish<104>();
  }
  const Term size[] = {Where(solid, Where(heading.even, planes[kFieldDx], planes[kFieldDy]), 0.0f),
                       Where(solid, Where(heading.even, planes[kFieldDy], planes[kFieldDx]), 0.0f)};
  planes.Keep(kFieldCos, cos);
  planes.Keep(kFieldSin, sin);

  // The bounds are a little wide so that rounding never loses a pair, and inside out for an empty
  // box.
  const Term spread[] = {Magnitude(cos) * 0.5f + 1e-6f, Magnitude(sin) * 0.5f + 1e-6f};
  for (int32_t axis = 0; axis < 2; ++axis) {
    const Term reach =
        Where(solid, size[0] * spread[axis] + size[1] * spread[1 - axis] + 1e-37f, -kLargestFloat);
    planes.Keep(kFieldDx + axis, size[axis]);
    planes.Keep(kFieldLeft + axis, planes[kFieldX + axis] - reach);
    planes.Keep(kFieldRight + axis, planes[kFieldX + axis] + reach);
  }
  return planes.Finish<104>();
}

}  // namespace ms_ops
