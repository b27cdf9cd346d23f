// Which points lie in a box: one box on the scalar unit, against a point in each lane.
#pragma once

#include "angle.h"
#include "bits.h"
#include "box_layout.h"
#include "kernel.h"
#include "lanes.h"

namespace ms_ops {

struct Box3d {
  float centre[kPointItems];  // Its z may be the floor's.
  float size[kPointItems];
  float lift;  // From the floor to the centre's z.
  float yaw;
  bool empty;
};

// Hands out boxes by index, loading many at a time.
class Box3dReader {
 public:
  __aicore__ inline Box3dReader(Reader& reader, const Gm& boxes, bool z_center)
      : reader_(reader),
        boxes_(boxes),
        z_center_(z_center),
        items_(Allocate<float>(kAtOnce * kBoxItems)) {}

  __aicore__ inline Box3d At(int64_t index) {
    if (index / kAtOnce != loaded_) {
      loaded_ = index / kAtOnce;
      const Range items =
          TileOf(loaded_, boxes_.size_bytes / boxes_.item_bytes, kAtOnce * kBoxItems);
      reader_.Floats(items_, boxes_, Runs(items.begin, items.Size()));
      Sync<HardEvent::V_S>();
    }
    float box[kBoxItems];
    bool proper = true;
    for (int32_t item = 0; item < kBoxItems; ++item) {
      box[item] = items_.GetValue(index % kAtOnce * kBoxItems + item);
      proper = proper && box[item] >= -kLargestFloat && box[item] <= kLargestFloat;
    }
    proper = proper && box[kBoxDx] > 0 && box[kBoxDy] > 0 && box[kBoxDz] > 0;
    return {{box[kBoxX], box[kBoxY], box[kBoxZ]},
            {box[kBoxDx], box[kBoxDy], box[kBoxDz]},
            z_center_ ? box[kBoxDz] * 0.5f : 0.0f,
            box[kBoxYaw],
            !proper};
  }

 private:
  static constexpr int64_t kAtOnce = kBoxTile;

  Reader& reader_;
  Gm boxes_;
  bool z_center_;
  LocalTensor<float> items_;
  int64_t loaded_ = -1;
};

// The size of a reader for a `PointTile`, in bytes.
constexpr int64_t kPointReadBytes = kPointTile * kPointItems * sizeof(float);

// Up to `kPointTile` points, which stay in the lanes while boxes go by.
class PointTile {
 public:
  __aicore__ inline PointTile(Reader& reader, const Gm& points)
      : pool(Allocate<float>(kPlanes * kPointTile), kPointTile),
        reader_(reader),
        points_(points),
        axes_(Allocate<float>(kPointItems * kPointTile)),
        bounds_(Allocate<float>(2 * kSumLanes)) {}

  // `boxes` is how many will be tested. Sets the pool's count.
  __aicore__ inline void Read(const Range& rows, int64_t boxes) {
    const Records records(pool,
                          reader_.Read(points_, Runs(rows.begin, rows.Size()).Scaled(kPointItems)),
                          points_.type, rows.Size(), kPointItems * points_.item_bytes);
    for (int64_t axis = 0; axis < kPointItems; ++axis) records.CopyField(Axis(axis).data, axis);
    reader_.Release();
    if (rows.Size() % kLanes != 0) {
      // No box holds the spare lanes.
      constexpr int32_t kInfinityBits = 0x7f800000;
      uint64_t spare[2] = {~0ULL << rows.Size() % kLanes, 0};
      Duplicate(Axis(kBoxZ).Ints()[pool.Count() - kLanes], +kInfinityBits, spare, 1, 1, 8);
      Fence();
    }
    bounded_ = boxes >= kWorthBounding;
    if (bounded_) FindBounds();
  }

  // False only if the box holds none of the points.
  __aicore__ inline bool MayMeet(const Box3d& box) const {
    if (box.empty || !bounded_) return !box.empty;
    // At any yaw, and a little more for rounding.
    const float reach = (box.size[kBoxX] + box.size[kBoxY]) * 0.501f + 1e-37f;
    for (int64_t axis = kBoxX; axis <= kBoxY; ++axis) {
      if (low_[axis] - box.centre[axis] > reach || box.centre[axis] - high_[axis] > reach) {
        return false;
      }
    }
    return true;
  }

  // The sides are outside, and the floor and the lid inside. A point that is not finite fails.
  // Each step is rounded as on every backend.
  __aicore__ inline Mask Inside(const Box3d& box) {
    const Rotation rotation = RotationOf(box.yaw);
    Vec up = Axis(kBoxZ) - box.centre[kBoxZ];
    if (box.lift != 0.0f) up += box.lift;
    Mask inside = up >= 0.0f;
    inside &= up <= box.size[kBoxZ];
    const Vec offset[] = {Axis(kBoxX) - box.centre[kBoxX], Axis(kBoxY) - box.centre[kBoxY]};
    for (int64_t axis = kBoxX; axis <= kBoxY; ++axis) {
      Vec along = offset[axis] * rotation.cos;
      along += offset[1 - axis] * (axis == kBoxX ? rotation.sin : -rotation.sin);
      inside &= Magnitude(along) < box.size[axis] * 0.5f;
    }
    return inside;
  }

  Pool pool;

 private:
  static constexpr int64_t kPlanes = 8;
  // A scanner gives neighbours one after another, so most boxes miss a tile's bounds. Finding those
  // costs about as much as testing one box.
  static constexpr int64_t kWorthBounding = 4;

  __aicore__ inline Vec Axis(int64_t axis) { return Vec(pool, axes_[axis * kPointTile]); }

  // A bound that a NaN has reached rules nothing out.
  __aicore__ inline void FindBounds() {
    for (int64_t axis = kBoxX; axis <= kBoxY; ++axis) {
      const Vec work(pool);
      ReduceMin(bounds_, Axis(axis).data, work.data, pool.Count());
      Fence();
      ReduceMax(bounds_[kSumLanes], Axis(axis).data, work.data, pool.Count());
      Fence();
      Sync<HardEvent::V_S>();
      low_[axis] = bounds_.GetValue(0);
      high_[axis] = bounds_.GetValue(kSumLanes);
    }
  }

  Reader& reader_;
  Gm points_;
  LocalTensor<float> axes_;
  LocalTensor<float> bounds_;
  bool bounded_ = false;
  float low_[2] = {};
  float high_[2] = {};
};

}  // namespace ms_ops
