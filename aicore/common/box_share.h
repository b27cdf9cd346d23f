// Shares boxes between the cores by the work that their points make, which tiling cannot know: in a
// real scan one box holds thousands of points and the next a handful.
//
// Every core reads the census's counts (box_layout.h), lays the boxes' costs end to end, and cuts
// that line into equal parts. All come to the same cuts, so none waits for another.
#pragma once

#include "box_layout.h"
#include "kernel.h"
#include "lanes.h"

namespace ms_ops {

class BoxCounts {
 public:
  __aicore__ inline BoxCounts(Dma& dma, GM_ADDR box_counts, int64_t boxes)
      : boxes(boxes),
        dma_(dma),
        box_counts_(box_counts, boxes * kCountItems, kFloat32),
        items_(Allocate<float>(kAtOnce * kCountItems)) {}

  // A box's block, for the scalar unit to read until the next call.
  __aicore__ inline LocalTensor<float> At(int64_t box) {
    if (box / kAtOnce != loaded_) {
      const Range part = TileOf(loaded_ = box / kAtOnce, boxes, kAtOnce);
      dma_.Load(items_, box_counts_, Runs(part.begin, part.Size()).Scaled(kCountItems));
      Sync<HardEvent::MTE2_S>();
    }
    return items_[box % kAtOnce * kCountItems];
  }

  __aicore__ inline int64_t Members(int64_t box) {
    const LocalTensor<float> counts = At(box);
    return static_cast<int32_t>(counts.GetValue(kCountOfMembers)) +
           static_cast<int32_t>(counts.GetValue(kCountRemainder));
  }

  const int64_t boxes;

 private:
  static constexpr int64_t kAtOnce = 128;

  Dma& dma_;
  Gm box_counts_;
  LocalTensor<float> items_;
  int64_t loaded_ = -1;
};

// Rough cycles for a box. Only their ratios matter, and only to the balance.
struct BoxCost {
  float fixed;         // More than 0.
  float per_member;    // Beside finding it.
  float most_members;  // Those after so many are not even looked for.
};

// This core's boxes. It may share the first and the last with other cores.
class BoxShare {
 public:
  __aicore__ inline BoxShare(BoxCounts& counts, const BoxCost& cost)
      : cuts_{{0, 0.0f}, {counts.boxes, 0.0f}} {
    const int64_t core = GetBlockIdx();
    const int64_t cores = GetBlockNum();
    // The first pass finds the total, and the second the cuts. The outermost two are known.
    float per_core = 0.0f;
    int64_t side = core == 0 ? 1 : 0;
    const int64_t sides = core == cores - 1 ? 1 : 2;
    for (int64_t pass = 0; pass < 2; ++pass) {
      float sum = 0.0f;
      for (int64_t box = 0; box < counts.boxes && side < sides; ++box) {
        const float before = sum;
        sum += CostOf(counts.At(box), cost);
        for (; pass == 1 && side < sides && per_core * AsFloat(core + side) < sum; ++side) {
          cuts_[side] = {box, (per_core * AsFloat(core + side) - before) / (sum - before)};
        }
      }
      per_core = sum / AsFloat(cores);
    }
  }

  __aicore__ inline Range Boxes() const {
    return {cuts_[0].box, cuts_[1].box + (cuts_[1].fraction > 0.0f ? 1 : 0)};
  }

  // Where this core's part of one of those begins (side 0) or ends (side 1), from 0 to 1.
  __aicore__ inline float CutOf(int64_t box, int64_t side) const {
    return box == cuts_[side].box ? cuts_[side].fraction : AsFloat(side);
  }

 private:
  // So far through a box's cost.
  struct Cut {
    int64_t box;
    float fraction;
  };

  // Finding the members costs a copy for each word that holds one.
  __aicore__ inline static float CostOf(const LocalTensor<float>& counts, const BoxCost& cost) {
    constexpr float kPerWord = 80.0f;
    constexpr float kWordsOfAWindow = 3.0f;
    const float all = counts.GetValue(kCountOfMembers);
    const float members = all < cost.most_members ? all : cost.most_members;
    const float words = counts.GetValue(kCountOfWindows) * kWordsOfAWindow;
    return cost.fixed + members * cost.per_member + (words < members ? words : members) * kPerWord;
  }

  Cut cuts_[2];
};

}  // namespace ms_ops
