// The formula of the IoU's gradient, for a pair of boxes in each lane.
//
// When a side moves outwards, the shared area grows by the length of it that lies in the other box.
// So all slopes follow from those lengths, and for a turn from where on their sides they lie. Only
// the shorter box's sides are clipped. The lengths of the longer one's come from the same
// crossings, so a side that both have to within rounding counts once, however the rounding falls.
//
// Parallel boxes have no crossings, and are measured along each axis. There a side that both have
// exactly counts half for each: the mean of the slopes on either side of the kink.
#pragma once

#include "../common/box_overlap.h"

namespace ms_ops {

// The formula starts from the planes of box_overlap.h, but for these two. It leaves each box's
// gradient in that box's first planes, a column in each.
constexpr int32_t kIncoming = kFieldZ;
constexpr int32_t kRise = kSecondBox + kFieldZ;  // From the first box's centre to the second's.

__aicore__ constexpr Term Clamp(const Term& value, const Term& low, const Term& high) {
  return Lesser(Greater(value, low), high);
}

// What two ranges on one axis share. The second's centre is `offset` from the first's.
struct SharedRange {
  Term length;      // Not positive if they are apart.
  Term per_offset;  // The length's slopes. That in the first's size is 1 less `per_second`.
  Term per_second;
};

__aicore__ constexpr SharedRange RangeOf(const Term& offset, const Term& half_first,
                                         const Term& half_second) {
  const Term spare = half_first - half_second;
  const Term one = offset.recorder->Splat(1.0f);
  const Term rooms[] = {spare - offset, spare + offset};
  Term counts[2] = {};
  for (int32_t end = 0; end < 2; ++end) {
    counts[end] = Where(rooms[end] >= 0.0f, Where(rooms[end] > 0.0f, one, 0.5f), 0.0f);
  }
  return {
      Lesser(half_first + half_second - Magnitude(offset), Lesser(half_first, half_second) * 2.0f),
      counts[0] - counts[1], (counts[0] + counts[1]) * 0.5f};
}

// Twice the way from the second range's centre to that of what they share.
__aicore__ constexpr Term TwiceMiddle(const Term& offset, const Term& half_first,
                                      const Term& half_second) {
  return Lesser(half_second, half_first - offset) - Lesser(half_second, half_first + offset);
}

// For boxes that meet: the area, and its slopes in the shorter one's pose and in the sizes of both.
struct OverlapSlopes {
  Term area, x, y, yaw, dx, dy, frame_dx, frame_dy;
};

__aicore__ constexpr OverlapSlopes SlopesOfCrossed(const RelativePose& p) {
  // In a mirror, if need be, the shorter box is turned by between no turn and a quarter.
  const Term mirror = Where(p.cos * p.sin >= 0.0f, p.x.recorder->Splat(1.0f), -1.0f);
  const Term cos = Divisor(p.cos);
  const Term sin = Divisor(p.sin);
  const Term y = p.y * mirror;
  // From its centre to the frame's sides, counter-clockwise like its own sides.
  const Term gaps[] = {p.frame_half_dx - p.x, p.frame_half_dy - y, p.frame_half_dx + p.x,
                       p.frame_half_dy + y};
  const Term halves[] = {p.half_dx, p.half_dy};

  Term lengths[4] = {};
  Term twice_moment = p.x.recorder->Splat(0.0f);
  Term frame_lengths[] = {twice_moment, twice_moment};
  for (int32_t axis = 0; axis < 2; ++axis) {
    // Each side is the first, in a plane turned by quarters. Places on it count from its middle.
    const Term middle_x = halves[axis] * cos;
    const Term minus_middle_y = -(halves[axis] * sin);
    const Term high = halves[1 - axis];
    const Term low = -high;
    for (int32_t side = axis; side < 4; side += 2) {
      const Term enter_x = Clamp((middle_x - gaps[side]) / sin, low, high);
      const Term leave_x = Clamp((middle_x + gaps[(side + 2) % 4]) / sin, low, high);
      const Term enter_y = Clamp((minus_middle_y - gaps[(side + 3) % 4]) / cos, low, high);
      const Term leave_y = Clamp((minus_middle_y + gaps[(side + 1) % 4]) / cos, low, high);
      const Term from = Clamp(enter_x, enter_y, leave_y);
      const Term to = Clamp(leave_x, enter_y, leave_y);
      lengths[side] = to - from;
      twice_moment = twice_moment + lengths[side] * (from + to);
      // What is beside the frame is clamped onto the frame's side, and there adds up to its length.
      frame_lengths[axis] = frame_lengths[axis] + cos * ((from - enter_y) - (leave_y - to));
      const Term before = Clamp(enter_y, enter_x, leave_x) - enter_x;
      const Term after = leave_x - Clamp(leave_y, enter_x, leave_x);
      frame_lengths[1 - axis] = frame_lengths[1 - axis] + sin * (after - before);
    }
  }
  const Term along = lengths[0] - lengths[2];
  const Term across = lengths[1] - lengths[3];
  const Term per_x = along * cos - across * sin;
  const Term per_y = along * sin + across * cos;
  const Term per_dx = (lengths[0] + lengths[2]) * 0.5f;
  const Term per_dy = (lengths[1] + lengths[3]) * 0.5f;
  // Scaling every length scales the area by the square, so the slopes give the area too.
  const Term by_frame = (p.frame_half_dx * frame_lengths[0] + p.x * per_x) +
                        (p.frame_half_dy * frame_lengths[1] + y * per_y);
  const Term area = p.half_dx * per_dx + p.half_dy * per_dy + by_frame * 0.5f;
  return {area,   per_x,  per_y * mirror,          twice_moment * mirror * -0.5f,
          per_dx, per_dy, frame_lengths[0] * 0.5f, frame_lengths[1] * 0.5f};
}

__aicore__ constexpr OverlapSlopes SlopesOf(const RelativePose& p) {
  const OverlapSlopes crossed = SlopesOfCrossed(p);
  const SharedRange x = RangeOf(p.x, p.frame_half_dx, p.half_dx);
  const SharedRange y = RangeOf(p.y, p.frame_half_dy, p.half_dy);
  const Term per_x = y.length * x.per_offset;
  const Term per_y = x.length * y.per_offset;
  const Term per_dx = y.length * x.per_second;
  const Term per_dy = x.length * y.per_second;
  const Term per_yaw = (TwiceMiddle(p.x, p.frame_half_dx, p.half_dx) * per_y -
                        TwiceMiddle(p.y, p.frame_half_dy, p.half_dy) * per_x) *
                       0.5f;
  const Condition parallel = p.sin == 0.0f;
  return {Where(parallel, x.length * y.length, crossed.area),
          Where(parallel, per_x, crossed.x),
          Where(parallel, per_y, crossed.y),
          Where(parallel, per_yaw, crossed.yaw),
          Where(parallel, per_dx, crossed.dx),
          Where(parallel, per_dy, crossed.dy),
          Where(parallel, y.length - per_dx, crossed.frame_dx),
          Where(parallel, x.length - per_dy, crossed.frame_dy)};
}

// Lengths are in the overlap's units, and heights in a power of two near the greater one.
__aicore__ constexpr Formula<520> GradientFormula(bool with_heights) {
  Recorder planes;
  const Footprints boxes[] = {Footprints(planes, 0), Footprints(planes, kSecondBox)};
  const Frame frame = FrameOf(boxes[0], boxes[1]);
  const RelativePose p = PoseOf(boxes[0], boxes[1], frame.is_first, frame.scale);
  Condition overlap = Intersect(p) & (Lesser(boxes[0].dx, boxes[1].dx) > 0.0f);
  const OverlapSlopes slopes = SlopesOf(p);

  Term areas[2] = {};
  for (int32_t box = 0; box < 2; ++box) {
    areas[box] = (boxes[box].dx * frame.scale) * (boxes[box].dy * frame.scale);
  }
  Term shared = slopes.area;
  Term volumes[] = {areas[0], areas[1]};
  Term heights[2] = {};
  Term height_scale = {};
  SharedRange height = {};
  if (with_heights) {
    height_scale = 1.0f / PowerOfTwoBelow(Greater(planes[kFieldDz], planes[kSecondBox + kFieldDz]));
    for (int32_t box = 0; box < 2; ++box) {
      heights[box] = planes[box * kSecondBox + kFieldDz] * height_scale;
      volumes[box] = areas[box] * heights[box];
    }
    const Term halves[] = {heights[0] * 0.5f, heights[1] * 0.5f};
    const Term rise = planes[kRise] * height_scale;
    height = RangeOf(rise, halves[0], halves[1]);
    overlap = overlap & (Magnitude(rise) < halves[0] + halves[1]);
    shared = shared * height.length;
  }
  const Term united = volumes[0] + volumes[1] - shared;
  overlap = overlap & (united > 0.0f) & (united <= kLargestFloat);
  const Term iou = shared / united;
  const Term weight = planes[kIncoming] / united;
  const Term per_shared = weight * (iou + 1.0f);
  const Term per_volume = weight * iou;
  const Term per_area = with_heights ? per_shared * height.length : per_shared;

  // The pose holds the way from the first box to the second, whichever is the frame. Moving or
  // turning both together changes nothing.
  const Term cos = Where(frame.is_first, boxes[0].cos, boxes[1].cos);
  const Term sin = Where(frame.is_first, boxes[0].sin, boxes[1].sin);
  const Term x = per_area * (slopes.x * cos - slopes.y * sin) * frame.scale;
  const Term y = per_area * (slopes.x * sin + slopes.y * cos) * frame.scale;
  const Term frame_yaw = p.y * slopes.x - p.x * slopes.y - slopes.yaw;
  const Term per_height = with_heights ? per_shared * slopes.area : Term{};
  const Term z = with_heights ? per_height * height.per_offset * height_scale : Term{};
  for (int32_t box = 0; box < 2; ++box) {
    const Term per_own_area = with_heights ? per_volume * heights[box] : per_volume;
    const Term dx = frame.Own(box, slopes.frame_dx, slopes.dx);
    const Term dy = frame.Own(box, slopes.frame_dy, slopes.dy);
    Term columns[kBoxItems] = {};
    int32_t count = 0;
    columns[count++] = box == 0 ? -x : x;
    columns[count++] = box == 0 ? -y : y;
    if (with_heights) columns[count++] = box == 0 ? -z : z;
    columns[count++] = (per_area * dx - per_own_area * (boxes[box].dy * frame.scale)) * frame.scale;
    columns[count++] = (per_area * dy - per_own_area * (boxes[box].dx * frame.scale)) * frame.scale;
    if (with_heights) {
      const Term dz = box == 0 ? -height.per_second + 1.0f : height.per_second;
      columns[count++] = (per_height * dz - per_volume * areas[box]) * height_scale;
    }
    columns[count++] = per_area * frame.Own(box, frame_yaw, slopes.yaw);
    for (int32_t column = 0; column < count; ++column) {
      planes.Keep(box * kSecondBox + column, Where(overlap, columns[column], 0.0f));
    }
  }
  return planes.Finish<520>();
}

}  // namespace ms_ops
