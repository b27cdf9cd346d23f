// Two groups of boxes in UB, a plane for each field, ready to be paired.
#pragma once

#include "angle.h"
#include "bits.h"
#include "box_fields.h"
#include "kernel.h"
#include "lanes.h"

namespace ms_ops {

static_assert(kPairColumns == kPlaneLanes);

class BoxTable {
 public:
  enum Group { kRows, kColumns };
  // What becomes of z and dz: nothing, a box's height, or 64 bits that are carried as they are.
  enum Heights { kIgnored, kMeasured, kCarried };

  // A record of `items` elements starts with a box, or is one of five columns, which has no
  // heights. Takes 81 KB of UB.
  __aicore__ inline BoxTable(Dma& dma, int64_t items, Heights heights, bool negate_yaw = false)
      : scratch(Allocate<float>(kScratchPlanes * kPlaneLanes)),
        pool(scratch, kPlaneLanes),
        reader_(dma, kPairColumns * kBlockBytes),
        fields_(Allocate<float>(2 * kFields * kPairColumns)),
        items_(items),
        heights_(heights),
        negate_yaw_(negate_yaw) {}

  // Chooses up to `kPairColumns` boxes for a group: `first`, `first + step` and so on.
  __aicore__ inline void Choose(Group group, const Gm& boxes, int64_t first, int64_t count,
                                int64_t step = 1) {
    chosen_[group] = {&boxes, first, count, step};
  }

  // Fills the groups that have been chosen since the last time.
  __aicore__ inline void Load() {
    constexpr auto kFlat = FieldFormula(2);
    constexpr auto kSolid = FieldFormula(3);
    Load(heights_ == kMeasured ? kSolid.All() : kFlat.All());
  }

  // The same by another `FieldFormula`.
  __aicore__ inline void Load(const Steps& fields) {
    for (int32_t group = kRows; group <= kColumns; ++group) {
      if (chosen_[group].count > 0) Fill(static_cast<Group>(group), chosen_[group], fields);
      chosen_[group].count = 0;
    }
  }

  __aicore__ inline LocalTensor<float> At(int64_t group, int64_t item) const {
    return fields_[(group * kFields + item) * kPairColumns];
  }

  // Free between calls, as is the pool, which lies in it.
  LocalTensor<float> scratch;
  Pool pool;

 private:
  struct Choice {
    const Gm* boxes;
    int64_t first;
    int64_t count;
    int64_t step;
  };

  __aicore__ inline void Split(Group group, const Choice& choice) {
    const Gm& boxes = *choice.boxes;
    const int64_t first = choice.first * items_;
    const Runs runs = choice.step == 1
                          ? Runs(first, choice.count * items_)
                          : Runs(first, items_, choice.count, choice.step * items_, boxes.Block());
    const Records records(pool, reader_.Read(boxes, runs), boxes.type, choice.count,
                          choice.step == 1 ? items_ * boxes.item_bytes : kBlockBytes);
    for (int64_t item = 0; item < kBoxItems; ++item) {
      if (heights_ != kIgnored || (item != kBoxZ && item != kBoxDz))
        records.CopyField(At(group, item), ColumnOf(item));
    }
    reader_.Release();
    if (!negate_yaw_) return;
    Muls(At(group, kBoxYaw), At(group, kBoxYaw), -1.0f, pool.Count());
    Fence();
  }

  // Five columns are the seven without z and dz.
  __aicore__ inline int64_t ColumnOf(int64_t item) const {
    return items_ == kFlatItems ? item - (item > kBoxZ) - (item > kBoxDz) : item;
  }

  // Those are rare, and left to the scalar unit.
  __aicore__ inline void TurnByLargeYaws(Group group) {
    const LocalTensor<float> yaw = At(group, kBoxYaw);
    const Mask large = Magnitude(Vec(pool, yaw)) > kSmallYaw;
    LocalTensor<float> cos = At(group, kGivenCos);
    LocalTensor<float> sin = At(group, kGivenSin);
    Sync<HardEvent::V_S>();
    SetBits lanes(As<uint64_t>(large.data), {0, pool.Count()});
    for (int64_t lane = 0; lanes.Next(lane);) {
      const Rotation rotation = RotationOf(yaw.GetValue(lane));
      cos.SetValue(lane, rotation.cos);
      sin.SetValue(lane, rotation.sin);
    }
    Sync<HardEvent::S_V>();
  }

  __aicore__ inline void Fill(Group group, const Choice& choice, const Steps& fields) {
    Split(group, choice);
    TurnByLargeYaws(group);
    Evaluate(fields, At(group, 0), scratch, pool.Count());
  }

  Reader reader_;
  LocalTensor<float> fields_;
  int64_t items_;
  Heights heights_;
  bool negate_yaw_;
  Choice chosen_[2] = {};
};

}  // namespace ms_ops
