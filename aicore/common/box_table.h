// Two groups of boxes in UB, a plane for each field, ready to be paired.
#pragma once

#include "angle.h"
#include "bits.h"
#include "box_layout.h"
#include "box_overlap.h"
#include "kernel.h"

namespace ms_ops {

// Yaw as whole quarter turns, and the cosine and sine of the rest.
struct Heading {
  Mask even;  // The number of quarter turns; an odd one swaps a box's sides.
  Vec cos, sin;
};

// Thin boxes need both nearly to the last bit, which the vector Sin and Cos do not promise. So
// pi / 2 is taken off in pieces whose multiples are exact, and the rest is split into a coarse
// part, whose square is exact, and a fine one. That holds for `kSmallYaw` radians.
constexpr float kSmallYaw = 1024.0f;

__aicore__ inline Heading HeadingOfSmall(const Vec& yaw) {
  const Vec turns = Nearest(yaw * 0.636619772f);
  const Vec rest = yaw - turns * 1.5703125f - turns * 4.837512969970703125e-4f;
  const Vec coarse = Nearest(rest, 1.0f / 2048);
  const Vec fine = rest - coarse - turns * 7.54978995489188216e-8f;
  const Vec angle = coarse + fine;
  const Vec sq = angle * angle;
  const Vec sin_tail =
      (((sq * (1.0f / 362880) - 1.0f / 5040) * sq + 1.0f / 120) * sq - 1.0f / 6) * sq * angle;
  const Vec cos_tail =
      (((sq * (-1.0f / 3628800) + 1.0f / 40320) * sq - 1.0f / 720) * sq + 1.0f / 24) * sq * sq;
  const Vec cos_head = coarse * coarse * -0.5f + 1.0f;
  return {Nearest(turns, 2.0f) == turns, cos_head + (cos_tail - fine * (coarse + fine * 0.5f)),
          coarse + (fine + sin_tail)};
}

// For any finite yaw. Larger ones are rare, and left to the scalar unit.
__aicore__ inline Heading HeadingOf(const Vec& yaw, int64_t count) {
  const Mask large = Magnitude(yaw) > kSmallYaw;
  Heading heading = HeadingOfSmall(Where(Magnitude(yaw) <= kSmallYaw, yaw, 0.0f));
  Sync<HardEvent::V_S>();
  SetBits lanes(As<uint64_t>(large.data), {0, count});
  for (int64_t lane = 0; lanes.Next(lane);) {
    const Rotation rotation = RotationOf(yaw.data.GetValue(lane));
    heading.cos.data.SetValue(lane, rotation.cos);
    heading.sin.data.SetValue(lane, rotation.sin);
  }
  Sync<HardEvent::S_V>();
  return heading;
}

class BoxTable {
 public:
  enum Group { kRows, kColumns };
  enum Item { kX, kY, kDx, kDy, kCos, kSin, kZ, kDz, kLeft, kRight, kBottom, kTop, kItems };
  // What becomes of z and dz: nothing, a box's height, or 64 bits that are carried as they are.
  enum Heights { kIgnored, kMeasured, kCarried };

  // A record of `items` elements starts with a box. Takes 103 KB of UB.
  __aicore__ inline BoxTable(Dma& dma, int64_t items, Heights heights)
      : pool(Allocate<float>(kPlanes * kPairColumns), kPairColumns),
        reader_(dma, kPairColumns * kBlockBytes),
        fields_(Allocate<float>(2 * kItems * kPairColumns)),
        items_(items),
        heights_(heights) {}

  // Fills a group with up to `kPairColumns` boxes: `first`, `first + step` and so on.
  __aicore__ inline void Load(Group group, const Gm& boxes, int64_t first, int64_t count,
                              int64_t step = 1) {
    const Runs runs = step == 1 ? Runs(first * items_, count * items_)
                                : Runs(first * items_, items_, count, step * items_, boxes.Block());
    const Records records(pool, reader_.Read(boxes, runs), boxes.type, count,
                          step == 1 ? items_ * boxes.item_bytes : kBlockBytes);
    records.Field(kBoxX).CopyTo(At(group, kX));
    records.Field(kBoxY).CopyTo(At(group, kY));
    if (heights_ != kIgnored) {
      records.Field(kBoxZ).CopyTo(At(group, kZ));
      records.Field(kBoxDz).CopyTo(At(group, kDz));
    }
    const Vec dx = records.Field(kBoxDx);
    const Vec dy = records.Field(kBoxDy);
    const Vec yaw = records.Field(kBoxYaw);
    reader_.Release();

    const Heading heading = HeadingOf(yaw, count);
    Mask solid = IsFinite(yaw);
    KeepProper(solid, Field(group, kX), dx);
    KeepProper(solid, Field(group, kY), dy);
    if (heights_ == kMeasured) KeepProper(solid, Field(group, kZ), Field(group, kDz));
    Where(solid, Where(heading.even, dx, dy), 0.0f).CopyTo(At(group, kDx));
    Where(solid, Where(heading.even, dy, dx), 0.0f).CopyTo(At(group, kDy));
    heading.cos.CopyTo(At(group, kCos));
    heading.sin.CopyTo(At(group, kSin));
    SetBounds(group, solid);
  }

  __aicore__ inline LocalTensor<float> At(Group group, Item item) const {
    return fields_[(group * kItems + item) * kPairColumns];
  }
  __aicore__ inline Vec Field(Group group, Item item) { return Vec(pool, At(group, item)); }

  Pool pool;

 private:
  static constexpr int64_t kPlanes = 62;

  __aicore__ inline static void KeepProper(Mask& solid, const Vec& centre, const Vec& size) {
    solid &= IsFinite(centre);
    solid &= IsFinite(size);
    solid &= size > 0.0f;
  }

  // Upright bounds, a little wide so that rounding never loses a pair, and inside out for an empty
  // box.
  __aicore__ inline void SetBounds(Group group, const Mask& solid) {
    const Vec cos = Magnitude(Field(group, kCos)) * 0.5f + 1e-6f;
    const Vec sin = Magnitude(Field(group, kSin)) * 0.5f + 1e-6f;
    const Vec dx = Field(group, kDx);
    const Vec dy = Field(group, kDy);
    const Vec reach_x = Where(solid, dx * cos + dy * sin + 1e-37f, -kLargestFloat);
    const Vec reach_y = Where(solid, dx * sin + dy * cos + 1e-37f, -kLargestFloat);
    (Field(group, kX) - reach_x).CopyTo(At(group, kLeft));
    (Field(group, kX) + reach_x).CopyTo(At(group, kRight));
    (Field(group, kY) - reach_y).CopyTo(At(group, kBottom));
    (Field(group, kY) + reach_y).CopyTo(At(group, kTop));
  }

  Reader reader_;
  LocalTensor<float> fields_;
  int64_t items_;
  Heights heights_;
};

// The footprints of one side of some pairs. `pairs.Field(group, item)` gives a lane to each pair.
template <typename Pairs>
__aicore__ inline Footprints FootprintsOf(Pairs& pairs, BoxTable::Group group) {
  return {pairs.Field(group, BoxTable::kX),   pairs.Field(group, BoxTable::kY),
          pairs.Field(group, BoxTable::kDx),  pairs.Field(group, BoxTable::kDy),
          pairs.Field(group, BoxTable::kCos), pairs.Field(group, BoxTable::kSin)};
}

template <typename Pairs>
__aicore__ inline Overlap OverlapOf(Pairs& pairs) {
  return OverlapOf(FootprintsOf(pairs, BoxTable::kRows), FootprintsOf(pairs, BoxTable::kColumns));
}

}  // namespace ms_ops
