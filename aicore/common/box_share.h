// Shares boxes between the cores by the work that their points make, which tiling cannot know: in a
// real scan one box holds thousands of points and the next a handful.
//
// Every core reads the tallies, the counts of each box's points that an earlier launch made (see
// box_layout.h). It fills the cores in order up to a common load, and finds the least load at which
// all boxes fit. All come to the same cuts, so none waits for another.
#pragma once

#include "box_layout.h"
#include "kernel.h"

namespace ms_ops {

// Rough cycles for a scalar access to UB, a short vector call, a short DMA, and each further 32-bit
// element that is moved and worked on. Only their ratios matter, and only to the balance.
constexpr float kScalarCycles = 4.0f;
constexpr float kCallCycles = 16.0f;
constexpr float kCopyCycles = 64.0f;
constexpr float kItemCycles = 0.15f;

__aicore__ inline float AsFloat(int64_t count) {
  return static_cast<float>(static_cast<int32_t>(Least(count, INT32_MAX)));
}

// How many points a box holds, and how many windows of its row of bits hold any. They come through
// float32, so past 2^24 they are rounded.
struct Population {
  int64_t members;
  int64_t windows;
};

class Tallies {
 public:
  __aicore__ inline Tallies(Reader& reader, GM_ADDR tallies, int64_t boxes)
      : reader_(reader),
        tallies_(tallies, boxes * kTallyItems, kFloat32),
        boxes_(boxes),
        items_(Allocate<float>(kAtOnce * kTallyItems)) {}

  __aicore__ inline int64_t Boxes() const { return boxes_; }

  __aicore__ inline Population At(int64_t box) {
    if (box / kAtOnce != loaded_) {
      const Range boxes = TileOf(loaded_ = box / kAtOnce, boxes_, kAtOnce);
      reader_.Floats(items_, tallies_, Runs(boxes.begin, boxes.Size()).Scaled(kTallyItems));
      Sync<HardEvent::V_S>();
    }
    const LocalTensor<float> tally = items_[box % kAtOnce * kTallyItems];
    return {static_cast<int32_t>(tally.GetValue(kTallyMembers)),
            static_cast<int32_t>(tally.GetValue(kTallyWindows))};
  }

 private:
  static constexpr int64_t kAtOnce = 64;

  Reader& reader_;
  Gm tallies_;
  int64_t boxes_;
  LocalTensor<float> items_;
  int64_t loaded_ = -1;
};

// The cycles that a box takes, in three parts.
struct BoxCost {
  __aicore__ inline float MostOverhead() const { return each + 2.0f * cutting; }

  float each;     // For each core that has a part of it.
  float divided;  // Between those cores.
  float cutting;  // For a core to find an end of its share that lies within the box.
};

// A place in the work: so far through a box's divided cycles.
struct Cut {
  int64_t box;
  float fraction;
};

struct Share {
  Cut begin;
  Cut end;
};

// The share of `core` when cores are filled up to `load`, which is more than any box's overhead.
template <typename CostOf>
__aicore__ inline Share FillCores(Tallies& tallies, const CostOf& cost_of, float load,
                                  int64_t core) {
  const Cut all = {tallies.Boxes(), 0.0f};
  Share share = {core == 0 ? Cut{0, 0.0f} : all, all};
  int64_t filling = 0;
  float room = load;
  for (int64_t box = 0; box < tallies.Boxes(); ++box) {
    const BoxCost cost = cost_of(tallies.At(box));
    float done = 0.0f;
    room -= cost.each;
    for (; cost.divided - done > room; room = load - cost.each - cost.cutting) {
      if (room > cost.cutting) done += room - cost.cutting;
      const Cut cut = {box, done / cost.divided};
      if (filling++ == core) return {share.begin, cut};
      if (filling == core) share.begin = cut;
    }
    room -= cost.divided - done;
  }
  return share;
}

// This core's share. `cost_of` maps a `Population` to a `BoxCost` whose `divided` is positive.
template <typename CostOf>
__aicore__ inline Share ShareOfBoxes(Tallies& tallies, const CostOf& cost_of) {
  const int64_t last = GetBlockNum() - 1;
  float total = 0.0f;
  float overhead = 0.0f;
  for (int64_t box = 0; box < tallies.Boxes(); ++box) {
    const BoxCost cost = cost_of(tallies.At(box));
    total += cost.each + cost.divided;
    if (cost.MostOverhead() > overhead) overhead = cost.MostOverhead();
  }
  // A core loses at most one overhead at either end of its share.
  const float mean = total / AsFloat(last + 1);
  float low = mean > overhead ? mean : overhead;
  float high = mean * 1.001f + 2.0f * overhead;
  while (high - low > low / 64.0f) {
    const float load = (low + high) * 0.5f;
    const bool fits = FillCores(tallies, cost_of, load, last).end.box == tallies.Boxes();
    (fits ? high : low) = load;
  }
  Share share = FillCores(tallies, cost_of, high, GetBlockIdx());
  if (GetBlockIdx() == last) share.end = {tallies.Boxes(), 0.0f};
  return share;
}

// Moves a cut between `rows` rows on, so that no core's run is shorter than `fewest` unless all
// are. On 310P that keeps each run at least a block long.
__aicore__ inline int64_t RoundCut(int64_t row, int64_t rows, int64_t fewest) {
  return row > 0 && PadTo(row, fewest) + fewest > rows ? rows : PadTo(row, fewest);
}

}  // namespace ms_ops
