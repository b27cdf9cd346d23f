// Finds the crowded points of a sample: those with so many picks that one core would be left adding
// them long after the others. They are the points that recur among a few evenly spaced picks. Every
// core looks at the same ones, so all agree. A point that is missed is only summed more slowly.
#pragma once

#include "../common/kernel.h"
#include "limits.h"

namespace ms_ops {

class Crowd {
 public:
  __aicore__ inline explicit Crowd(Dma& dma) : dma_(dma), record_(Allocate<int32_t>(kCrowdWords)) {}

  // `scratch` holds a window of sums, and nothing else may be using it.
  template <typename Tiling>
  __aicore__ inline void Find(const Tiling& t, const Gm& indices, int64_t sample,
                              const LocalTensor<float>& scratch) {
    PipeBarrier<PIPE_ALL>();
    count_ = 0;
    Duplicate(record_, 0, kCrowdWords);
    if (t.most_crowded > 0) MatchDraws(indices, sample * t.picks, t.picks, scratch);
    Sync<HardEvent::V_S>();
    const LocalTensor<uint64_t> equals = As<uint64_t>(scratch[kEquals]);
    for (int64_t draw = 0; draw < kCrowdDraws && count_ < t.most_crowded; ++draw) {
      const uint64_t same = equals.GetValue(draw);
      if (ScalarGetCountOfValue<1>(same) < t.crowded_draws) continue;
      const int32_t point = As<int32_t>(scratch[kDrawn]).GetValue(draw);
      if (ScalarGetSFFValue<1>(same) != draw || point < 0 || point >= t.points) continue;
      record_.SetValue(kCrowdPoints + count_++, point);
    }
    record_.SetValue(kCrowdCount, static_cast<int32_t>(count_));
    record_.SetValue(kCrowdParts, static_cast<int32_t>(t.parts));
    record_.SetValue(kCrowdSpareRows, static_cast<int32_t>(t.spare_rows / (t.batch * t.parts)));
  }

  __aicore__ inline void Store(const Gm& crowds, int64_t place) const {
    Sync<HardEvent::S_MTE3>();
    dma_.Store(crowds, Runs(place * kCrowdWords, kCrowdWords), record_);
  }

  __aicore__ inline void Load(const Gm& crowds, int64_t place) {
    dma_.Load(record_, crowds, Runs(place * kCrowdWords, kCrowdWords));
    Sync<HardEvent::MTE2_S>();
    count_ = Field(kCrowdCount);
  }

  __aicore__ inline int64_t Count() const { return count_; }
  __aicore__ inline int32_t Field(CrowdField field) const { return record_.GetValue(field); }
  __aicore__ inline int32_t Point(int64_t i) const { return record_.GetValue(kCrowdPoints + i); }

 private:
  // Places in the scratch buffer, after the differences of all pairs of draws.
  static constexpr int64_t kBlocks = kCrowdDraws * kCrowdDraws;
  static constexpr int64_t kDrawn = kBlocks + kCrowdDraws * kSumLanes;
  static constexpr int64_t kEquals = kDrawn + kCrowdDraws;

  // Leaves the drawn indices, and for each a word with the bits of those that equal it.
  __aicore__ inline void MatchDraws(const Gm& indices, int64_t first, int64_t picks,
                                    const LocalTensor<float>& scratch) {
    const LocalTensor<int32_t> pairs = As<int32_t>(scratch);
    const LocalTensor<int32_t> blocks = pairs[kBlocks], drawn = pairs[kDrawn];
    // An odd spacing visits every place in a group. Of an int64, the low word will do.
    const int64_t spacing = (picks / kCrowdDraws - 1) | 1;
    dma_.Load(blocks, indices, Runs(first, 1, kCrowdDraws, spacing, indices.Block()));
    StridedTable(pairs, pairs, kCrowdDraws, 0, kBlockBytes);
    Sync<HardEvent::MTE2_V>();
    GatherAll(drawn, blocks, pairs, kCrowdDraws);
    Brcb(As<uint32_t>(blocks), As<uint32_t>(drawn), kCrowdDraws / 8, BrcbRepeatParams(1, 8));
    Fence();
    Sub(pairs, drawn, blocks, static_cast<uint64_t>(kLanes), kCrowdDraws,
        BinaryRepeatParams(1, 1, 0, 8, 0, 1));
    Fence();
    IntToFloat(scratch, pairs, kBlocks);
    CompareScalar(As<uint8_t>(scratch[kEquals]), scratch, 0.0f, CMPMODE::EQ, kBlocks);
    Fence();
  }

  Dma& dma_;
  LocalTensor<int32_t> record_;
  int64_t count_ = 0;
};

}  // namespace ms_ops
