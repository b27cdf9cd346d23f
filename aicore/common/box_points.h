// Which points lie in a box: one box on the scalar unit, against a point in each lane.
#pragma once

#include "angle.h"
#include "bits.h"
#include "box_layout.h"
#include "kernel.h"
#include "lanes.h"

namespace ms_ops {

// The size of the pool that the test needs, in floats, and of a reader for its points, in bytes.
constexpr int64_t kPointPoolItems = 12 * kPointTile;
constexpr int64_t kPointReadBytes = kPointTile * kPointItems * sizeof(float);

struct Coordinates {
  Vec x, y, z;
};

// Sets the pool's count.
__aicore__ inline Coordinates ReadPoints(Pool& pool, Reader& reader, const Gm& points,
                                         const Range& rows) {
  const Runs runs = Runs(rows.begin, rows.Size()).Scaled(kPointItems);
  const Records records(pool, reader.Read(points, runs), points.type, rows.Size(),
                        kPointItems * points.item_bytes);
  Coordinates split = {records.Field(kBoxX), records.Field(kBoxY), records.Field(kBoxZ)};
  reader.Release();
  return split;
}

// A box, ready to have points tested against it.
struct Box3d {
  // From the middle of the box's floor and along its sides, rounded as on every backend.
  __aicore__ inline Coordinates Local(const Coordinates& points) const {
    const Vec east = points.x - x;
    const Vec north = points.y - y;
    return {Turned(east, north, rotation.sin), Turned(north, east, -rotation.sin),
            z_center ? points.z - z + dz * 0.5f : points.z - z};
  }

  // The sides are outside, and the floor and the lid inside. A point that is not finite fails.
  __aicore__ inline Mask Holds(const Coordinates& points) const {
    const Coordinates local = Local(points);
    Mask inside = Magnitude(local.x) < dx * 0.5f;
    inside &= Magnitude(local.y) < dy * 0.5f;
    inside &= local.z >= 0.0f;
    inside &= local.z <= dz;
    return inside;
  }

  // The same, into whole words of `bits`. The box may be empty.
  __aicore__ inline void Mark(const LocalTensor<uint8_t>& bits, const Coordinates& points) const {
    const int64_t bytes = points.x.pool.Count() / 8;
    empty ? ZeroBytes(bits, bytes) : CopyBytes(bits, Holds(points).data, bytes);
  }

  __aicore__ inline Vec Turned(const Vec& along, const Vec& across, float sin) const {
    Vec sum = along * rotation.cos;
    sum += across * sin;
    return sum;
  }

  float x, y, z, dx, dy, dz;
  Rotation rotation;
  bool z_center;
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
    return {box[kBoxX],
            box[kBoxY],
            box[kBoxZ],
            box[kBoxDx],
            box[kBoxDy],
            box[kBoxDz],
            RotationOf(box[kBoxYaw]),
            z_center_,
            !proper};
  }

 private:
  static constexpr int64_t kAtOnce = 64;

  Reader& reader_;
  Gm boxes_;
  bool z_center_;
  LocalTensor<float> items_;
  int64_t loaded_ = -1;
};

}  // namespace ms_ops
