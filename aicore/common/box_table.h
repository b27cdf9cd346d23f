// Two groups of boxes in UB, a plane for each field, ready to be paired.
#pragma once

#include "angle.h"
#include "bits.h"
#include "box_layout.h"
#include "kernel.h"
#include "lanes.h"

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
  // The series after their first terms: the cosine's from angle^4, and the sine's from angle^3.
  const float terms[2][4] = {{-1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24},
                             {1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6}};
  Vec tails[2];
  for (int32_t series = 0; series < 2; ++series) {
    Vec sum = sq * terms[series][0];
    for (int32_t term = 1; term < 4; ++term) sum = (sum + terms[series][term]) * sq;
    tails[series] = sum * (series == 0 ? sq : angle);
  }
  const Vec cos_head = coarse * coarse * -0.5f + 1.0f;
  return {Nearest(turns, 2.0f) == turns, cos_head + (tails[0] - fine * (coarse + fine * 0.5f)),
          coarse + (fine + tails[1])};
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
  // The first seven are a box's, with the cosine in the place of its yaw.
  enum Item { kX, kY, kZ, kDx, kDy, kDz, kCos, kSin, kLeft, kBottom, kRight, kTop, kItems };
  // What becomes of z and dz: nothing, a box's height, or 64 bits that are carried as they are.
  enum Heights { kIgnored, kMeasured, kCarried };

  // A record of `items` elements starts with a box. Takes 97 KB of UB.
  __aicore__ inline BoxTable(Dma& dma, int64_t items, Heights heights)
      : pool(Allocate<float>(kPlanes * kPairColumns), kPairColumns),
        reader_(dma, kPairColumns * kBlockBytes),
        fields_(Allocate<float>(2 * kItems * kPairColumns)),
        items_(items),
        heights_(heights) {}

  // Chooses up to `kPairColumns` boxes for a group: `first`, `first + step` and so on.
  __aicore__ inline void Choose(Group group, const Gm& boxes, int64_t first, int64_t count,
                                int64_t step = 1) {
    chosen_[group] = {&boxes, first, count, step};
  }

  // Fills the groups that have been chosen since the last time.
  __aicore__ inline void Load() {
    for (int32_t group = kRows; group <= kColumns; ++group) {
      if (chosen_[group].count > 0) Fill(static_cast<Group>(group), chosen_[group]);
      chosen_[group].count = 0;
    }
  }

  __aicore__ inline LocalTensor<float> At(int64_t group, int64_t item) const {
    return fields_[(group * kItems + item) * kPairColumns];
  }

  Pool pool;

 private:
  static constexpr int64_t kPlanes = 56;

  struct Choice {
    const Gm* boxes;
    int64_t first;
    int64_t count;
    int64_t step;
  };

  __aicore__ inline Vec Field(Group group, int64_t item) { return Vec(pool, At(group, item)); }

  __aicore__ inline void Split(Group group, const Choice& choice) {
    const Gm& boxes = *choice.boxes;
    const int64_t first = choice.first * items_;
    const Runs runs = choice.step == 1
                          ? Runs(first, choice.count * items_)
                          : Runs(first, items_, choice.count, choice.step * items_, boxes.Block());
    const Records records(pool, reader_.Read(boxes, runs), boxes.type, choice.count,
                          choice.step == 1 ? items_ * boxes.item_bytes : kBlockBytes);
    for (int64_t item = 0; item < kBoxItems; ++item) {
      if (heights_ != kIgnored || (item != kZ && item != kDz))
        records.CopyField(At(group, item), item);
    }
    reader_.Release();
  }

  __aicore__ inline void Fill(Group group, const Choice& choice) {
    Split(group, choice);
    const Vec yaw = Field(group, kBoxYaw);
    Mask solid = IsFinite(yaw);
    for (int64_t axis = 0; axis < (heights_ == kMeasured ? 3 : 2); ++axis) {
      solid &= IsFinite(Field(group, kX + axis));
      solid &= Field(group, kDx + axis) <= kLargestFloat;
      solid &= Field(group, kDx + axis) > 0.0f;
    }
    const Heading heading = HeadingOf(yaw, choice.count);
    Vec size[2], spread[2];
    for (int64_t axis = 0; axis < 2; ++axis) {
      const Vec& turn = axis == 0 ? heading.cos : heading.sin;
      turn.CopyTo(At(group, kCos + axis));
      spread[axis] = Magnitude(turn) * 0.5f + 1e-6f;
      size[axis] = Where(
          solid, Where(heading.even, Field(group, kDx + axis), Field(group, kDy - axis)), 0.0f);
    }
    // Upright bounds, a little wide so that rounding never loses a pair, and inside out for an
    // empty box.
    for (int64_t axis = 0; axis < 2; ++axis) {
      size[axis].CopyTo(At(group, kDx + axis));
      const Vec reach = Where(solid, size[0] * spread[axis] + size[1] * spread[1 - axis] + 1e-37f,
                              -kLargestFloat);
      Sub(At(group, kLeft + axis), At(group, kX + axis), reach.data, pool.Count());
      Add(At(group, kRight + axis), At(group, kX + axis), reach.data, pool.Count());
      Fence();
    }
  }

  Reader reader_;
  LocalTensor<float> fields_;
  int64_t items_;
  Heights heights_;
  Choice chosen_[2] = {};
};

}  // namespace ms_ops
