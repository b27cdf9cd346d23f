// Furthest-point sampling: a point's gap is its least distance to the picks so far, and the next
// pick is the point with the largest gap. A point that may not be picked has a gap of -infinity.
//
// Each pick depends on the last, so a unit of work is a whole cloud: sharing one would take a
// barrier across cores for every pick. A pick is one sweep over the cloud's tiles. The first
// `held_gaps` gaps stay in UB, and the rest in this core's part of the workspace.
#pragma once

#include "../common/cloud.h"
#include "tile_queue.h"

namespace ms_ops {

// The room in UB for a value that is loaded by itself: a block of any type.
constexpr int64_t kValueSlot = 16;

// `Metric` is made from the `Dma`, the tiling data and `source`, which says where its inputs are.
// It has
//
//   bool kIsSquared               whether no distance is negative, nor NaN to a usable point
//   void Start(cloud)             before a sweep of:
//   tensor Unusable(tile)         NaN for the points that may not be picked
//   void MeasureFrom(pick)        before a sweep of:
//   tensor Distances(tile)
//
// The tensors have room for a whole step, and may be overwritten.
template <typename Tiling, typename Metric>
class FurthestSampler {
 public:
  template <typename Source>
  __aicore__ inline FurthestSampler(Dma& dma, const Tiling& t, Source source, GM_ADDR indices,
                                    GM_ADDR workspace)
      : t_(t),
        dma_(dma),
        metric_(dma_, t, source),
        indices_(indices, t.all_picks, kInt32),
        stored_gaps_(workspace + GetBlockIdx() * t.stored_gaps * sizeof(float), t.stored_gaps,
                     kFloat32),
        gap_queue_(dma_, stored_gaps_, Least(t.stored_gaps, t.points_step)),
        writer_(dma_, Most(Least(t.stored_gaps, t.points_step), kPicksAtOnce) * sizeof(float)),
        held_gaps_(Allocate<float>(t.held_gaps)),
        mask_(Allocate<uint8_t>(t.points_step / 8)),
        maxima_(Allocate<float>(t.points_step / kBlock)),
        largest_(Allocate<float>(2)),
        work_(Allocate<float>(kLanes)),
        picks_(Allocate<int32_t>(kPicksAtOnce)) {}

  __aicore__ inline void Process() {
    const Range share = ShareOf(t_.units);
    for (int64_t sample = share.begin; sample < share.end; ++sample) {
      Sample(sample, t_.points, {sample * t_.picks, (sample + 1) * t_.picks}, 0);
    }
  }

  // Fills a range of the output from a cloud of so many `points`, the first of which has the index
  // `first_index`. `cloud` tells the metric which it is.
  template <typename Which>
  __aicore__ inline void Sample(const Which& cloud, int64_t points, const Range& output,
                                int32_t first_index) {
    int32_t first = 0;
    int32_t pick = 0;
    for (int64_t part = 0; part * kPicksAtOnce < output.Size(); ++part) {
      const Range slots = TileOf(part, output.Size(), kPicksAtOnce, indices_.Block());
      // The vector unit may still be reading the last picks, and only a sweep waits for it.
      if (points == 0) Sync<HardEvent::V_S>();
      for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
        if (points > 0) {
          slot == 0 ? metric_.Start(cloud) : metric_.MeasureFrom(pick);
          pick = Sweep(points, slot == 0, first);
        }
        if (slot == 0) first = pick;
        picks_.SetValue(slot - slots.begin, first_index + pick);
      }
      Sync<HardEvent::S_V>();
      writer_.Items(indices_, Runs(output.begin + slots.begin, slots.Size()), picks_);
    }
  }

 private:
  static constexpr int64_t kPicksAtOnce = 256;
  static constexpr int64_t kBlock = kBlockBytes / sizeof(float);

  struct Furthest {
    float gap;
    int32_t index;
  };

  // Starts or narrows the gaps. Returns the furthest point, or `fallback` if all are at -infinity.
  __aicore__ inline int32_t Sweep(int64_t points, bool starting, int32_t fallback) {
    const int64_t stored = RoundUp(points, kLanes) - t_.held_gaps;
    if (stored > 0) {
      Sync<HardEvent::MTE3_MTE2>();
      starting ? PipeBarrier<PIPE_MTE3>() : gap_queue_.Start({0, stored});
    }
    Furthest furthest = {-kInfinity, fallback};
    for (int64_t begin = 0; begin < points; begin += t_.points_step) {
      const Range tile = {begin, Least(begin + t_.points_step, points)};
      const int64_t lanes = RoundUp(tile.Size(), kLanes);
      const bool held = begin < t_.held_gaps;
      const LocalTensor<float> gaps = held ? held_gaps_[begin] : As<float>(writer_.Begin());
      if (starting) {
        StartGaps(gaps, metric_.Unusable(tile), lanes);
      } else {
        const LocalTensor<float> distances = metric_.Distances(tile);
        NarrowGaps(gaps, held ? gaps : gap_queue_.Take(lanes), distances, lanes);
        if (!held) gap_queue_.Release();
      }
      if (!held) dma_.Store(stored_gaps_, Runs(begin - t_.held_gaps, lanes), writer_.Finish());
      Search(gaps, tile, furthest);
      if (!held) writer_.Release();
    }
    return furthest.index;
  }

  __aicore__ inline void StartGaps(const LocalTensor<float>& gaps, const LocalTensor<float>& marks,
                                   int64_t lanes) {
    Compare(mask_, marks, marks, CMPMODE::EQ, lanes);
    Duplicate(gaps, +kInfinity, lanes);
    Fence();
    Select(gaps, mask_, gaps, -kInfinity, SELMODE::VSEL_TENSOR_SCALAR_MODE, lanes);
    Fence();
  }

  // A distance that is NaN must leave the gap as it is, which Min of floats would not do. As int32,
  // floats that are not negative keep their order, and -infinity is below those and every NaN.
  __aicore__ inline void NarrowGaps(const LocalTensor<float>& gaps, const LocalTensor<float>& old,
                                    const LocalTensor<float>& distances, int64_t lanes) {
    if constexpr (Metric::kIsSquared) {
      Min(As<int32_t>(gaps), As<int32_t>(old), As<int32_t>(distances), lanes);
    } else {
      Compare(mask_, distances, old, CMPMODE::LT, lanes);
      Fence();
      Select(gaps, mask_, distances, old, SELMODE::VSEL_TENSOR_TENSOR_MODE, lanes);
    }
    Fence();
  }

  // A reduction that gives an index takes seven cycles a repeat, and one within blocks a single
  // cycle. So the first runs on the results of the second, and the scalar unit looks into one
  // block.
  __aicore__ inline void Search(const LocalTensor<float>& gaps, const Range& tile,
                                Furthest& furthest) {
    const int64_t repeats = tile.Size() / kLanes;
    const int64_t rest = tile.Size() % kLanes;
    if (repeats > 0) BlockReduceMax(maxima_, gaps, repeats, kLanes, 1, 1, 8);
    if (rest > 0)
      BlockReduceMax(maxima_[repeats * kBlock], gaps[repeats * kLanes], 1, rest, 1, 1, 8);
    Fence();
    ReduceMax(largest_, maxima_, work_, CeilDiv(tile.Size(), kBlock), true);
    Fence();
    Sync<HardEvent::V_S>();
    // Strict > keeps the lowest index on ties.
    const float gap = largest_.GetValue(0);
    if (!(gap > furthest.gap)) return;
    int64_t at = As<int32_t>(largest_).GetValue(1) * kBlock;
    const int64_t last = Least(at + kBlock, tile.Size()) - 1;
    while (at < last && gaps.GetValue(at) < gap) ++at;
    furthest = {gap, static_cast<int32_t>(tile.begin + at)};
  }

  const Tiling& t_;
  Dma& dma_;
  Metric metric_;
  Gm indices_;
  Gm stored_gaps_;
  TileQueue gap_queue_;
  Writer writer_;
  LocalTensor<float> held_gaps_;
  LocalTensor<uint8_t> mask_;
  LocalTensor<float> maxima_;  // Of each block of a tile's gaps.
  LocalTensor<float> largest_;
  LocalTensor<float> work_;
  LocalTensor<int32_t> picks_;
};

}  // namespace ms_ops
