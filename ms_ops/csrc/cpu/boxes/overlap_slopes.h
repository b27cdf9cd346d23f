// How the area that two footprints share changes with them, for a pair in each vector lane.
//
// When a side moves outwards, the area grows by the length of it that lies in the other box. So all
// slopes follow from those lengths, and for a turn from where on their sides they lie. Only one
// box's sides are clipped. The lengths of the other's, the frame, come from the same crossings, so
// a side that both have to within rounding counts once, however the rounding falls.
//
// Parallel boxes have no crossings, and are measured along each axis. There a side that both have
// exactly counts half for each: the mean of the slopes on either side of the kink.
#pragma once

#include "cpu/boxes/pose.h"

namespace ms_ops {

// What two ranges on one axis share. The second's centre is `offset` from the first's.
struct SharedRange {
  using V = simd::Vec<double>;

  MS_OPS_INLINE SharedRange(V offset, V half_first, V half_second) {
    const auto counts = [](V room) {
      return simd::KeepIf(room > 0, simd::Broadcast(0.5)) +
             simd::KeepIf(room >= 0, simd::Broadcast(0.5));
    };
    const V upper = counts((half_first - half_second) - offset);
    const V lower = counts((half_first - half_second) + offset);
    length = simd::Min(2 * simd::Min(half_first, half_second),
                       (half_first + half_second) - simd::Abs(offset));
    per_offset = upper - lower;
    per_second = (upper + lower) * 0.5;
    middle = (simd::Min(half_second, half_first - offset) -
              simd::Min(half_second, half_first + offset)) *
             0.5;
  }

  V length;      // Not positive if they are apart, and NaN if the offset is.
  V per_offset;  // The length's slopes. That in the first's size is `1 - per_second`.
  V per_second;
  V middle;  // From the second's centre.
};

// For boxes that meet: the area, and its slopes in the other's pose and in the sizes of both.
struct OverlapSlopes {
  simd::Vec<double> area, x, y, yaw, dx, dy, frame_dx, frame_dy;
};

MS_OPS_INLINE OverlapSlopes SlopesOfParallel(const Footprints& frame, const Footprints& other,
                                             const Pose& pose) {
  const SharedRange x(pose.x, frame.half_x, other.half_x), y(pose.y, frame.half_y, other.half_y);
  const auto per_x = y.length * x.per_offset, per_y = x.length * y.per_offset;
  const auto per_dx = y.length * x.per_second, per_dy = x.length * y.per_second;
  return {x.length * y.length,
          per_x,
          per_y,
          x.middle * per_y - y.middle * per_x,
          per_dx,
          per_dy,
          y.length - per_dx,
          x.length - per_dy};
}

MS_OPS_INLINE OverlapSlopes SlopesOfCrossed(const Footprints& frame, const Footprints& other,
                                            const Pose& pose) {
  using simd::Max;
  using simd::Min;
  using V = simd::Vec<double>;
  // In a mirror, if need be, the other box is turned by between no turn and a quarter.
  const V mirror = pose.cos * pose.sin < 0 ? simd::Broadcast(-1.0) : simd::Broadcast(1.0);
  const V cos = simd::Abs(pose.cos), sin = simd::Abs(pose.sin), x = pose.x, y = pose.y * mirror;
  const V per_cos = 1 / Max(cos, simd::Broadcast(1e-100));
  const V per_sin = 1 / Max(sin, simd::Broadcast(1e-100));
  // From the other's centre to the frame's sides, counter-clockwise like its own sides.
  const V gaps[] = {frame.half_x - x, frame.half_y - y, frame.half_x + x, frame.half_y + y};
  const V halves[] = {other.half_x, other.half_y};

  V lengths[4], frame_lengths[2] = {}, twice_moment = {};
#pragma GCC unroll 4
  for (int side = 0; side < 4; ++side) {
    // Each side is the first, in a plane turned by quarters. Places on it count from its middle.
    const V reach = halves[side % 2], half = halves[1 - side % 2];
    const auto on_side = [&](V place) { return Min(Max(place, -half), half); };
    const V enter_x = on_side((reach * cos - gaps[side]) * per_sin);
    const V leave_x = on_side((reach * cos + gaps[(side + 2) % 4]) * per_sin);
    const V enter_y = on_side(-(reach * sin + gaps[(side + 3) % 4]) * per_cos);
    const V leave_y = on_side((gaps[(side + 1) % 4] - reach * sin) * per_cos);
    const V from = Min(Max(enter_x, enter_y), leave_y), to = Min(Max(leave_x, enter_y), leave_y);
    lengths[side] = to - from;
    twice_moment += lengths[side] * (from + to);
    // What is beside the frame is clamped onto the frame's side, and there adds up to its length.
    const V from_x = Min(Max(enter_y, enter_x), leave_x),
            to_x = Min(Max(leave_y, enter_x), leave_x);
    frame_lengths[side % 2] += cos * ((from - enter_y) - (leave_y - to));
    frame_lengths[1 - side % 2] += sin * ((leave_x - to_x) - (from_x - enter_x));
  }
  const V along = lengths[0] - lengths[2], across = lengths[1] - lengths[3];
  const V per_x = along * cos - across * sin, per_y = along * sin + across * cos;
  const V per_dx = (lengths[0] + lengths[2]) * 0.5, per_dy = (lengths[1] + lengths[3]) * 0.5;
  // Scaling every length scales the area by the square, so the slopes give the area too.
  const V area = (other.half_x * per_dx + other.half_y * per_dy) +
                 ((frame.half_x * frame_lengths[0] + x * per_x) +
                  (frame.half_y * frame_lengths[1] + y * per_y)) *
                     0.5;
  return {area,   per_x,  per_y * mirror,         twice_moment * mirror * -0.5,
          per_dx, per_dy, frame_lengths[0] * 0.5, frame_lengths[1] * 0.5};
}

MS_OPS_INLINE OverlapSlopes SlopesOf(const Footprints& frame, const Footprints& other,
                                     const Pose& pose) {
  OverlapSlopes slopes = SlopesOfCrossed(frame, other, pose);
  const auto parallel = pose.sin == 0;
  if (!simd::Any(parallel)) return slopes;
  const OverlapSlopes upright = SlopesOfParallel(frame, other, pose);
  using S = OverlapSlopes;
  for (const auto field :
       {&S::area, &S::x, &S::y, &S::yaw, &S::dx, &S::dy, &S::frame_dx, &S::frame_dy}) {
    slopes.*field = parallel ? upright.*field : slopes.*field;
  }
  return slopes;
}

}  // namespace ms_ops
