// The voxel of a point that lies in an RoI. Voxels are numbered by their place in [X, Y, Z].
#pragma once

#include "../common/box_points.h"
#include "sizes.h"

namespace ms_ops {

struct Grid {
  template <typename Tiling>
  __aicore__ inline explicit Grid(const Tiling& t) : sides{t.out_x, t.out_y, t.out_z} {}

  int32_t sides[kPointItems];
};

// The frame of one RoI, on the scalar unit.
struct Frame {
  __aicore__ inline Frame(const Box3d& roi, const Grid& grid) {
    for (int64_t axis = 0; axis < kPointItems; ++axis) {
      items[kFrameCentre + axis] = roi.centre[axis];
      items[kFrameShift + axis] = axis == kBoxZ ? roi.lift : roi.size[axis] * 0.5f;
      items[kFrameCell + axis] = roi.size[axis] / static_cast<float>(grid.sides[axis]);
    }
    const Rotation rotation = RotationOf(roi.yaw);
    items[kFrameCos] = rotation.cos;
    items[kFrameSin + kBoxX] = rotation.sin;
    items[kFrameSin + kBoxY] = -rotation.sin;
  }

  __aicore__ inline float operator[](int64_t item) const { return items[item]; }

  float items[kFrameItems] = {};
};

// As int32. `points` has a plane of `pitch` for each axis, and is destroyed. `frame[item]` is a
// float, or a `Vec` where each lane has an RoI of its own; both round alike, and as on every
// backend.
template <typename Frames>
__aicore__ inline Vec VoxelsOf(Pool& pool, const LocalTensor<float>& points, int64_t pitch,
                               const Frames& frame, const Grid& grid) {
  for (int64_t axis = 0; axis < kPointItems; ++axis) {
    const Vec place(pool, points[axis * pitch]);
    (place - frame[kFrameCentre + axis]).CopyTo(place.data);
  }
  Vec voxels = Splat<int32_t>(pool, 0);
  for (int64_t axis = 0; axis < kPointItems; ++axis) {
    const Vec offset(pool, points[axis * pitch]);
    Vec distance = axis == kBoxZ ? Vec(pool, offset.data) : offset * frame[kFrameCos];
    if (axis != kBoxZ) distance += Vec(pool, points[(1 - axis) * pitch]) * frame[kFrameSin + axis];
    distance += frame[kFrameShift + axis];
    // The last cell is closed, and 0 / 0 is 0.
    const Vec ratio = distance / frame[kFrameCell + axis];
    const int32_t side = grid.sides[axis];
    const Vec place = Lesser(Where(ratio > 0.0f, ratio, 0.0f), static_cast<float>(side - 1));
    const Vec cell = FloorToInt(place);
    Muls(voxels.Ints(), voxels.Ints(), side, pool.Count());
    Fence();
    Add(voxels.Ints(), voxels.Ints(), cell.Ints(), pool.Count());
    Fence();
  }
  return voxels;
}

}  // namespace ms_ops
