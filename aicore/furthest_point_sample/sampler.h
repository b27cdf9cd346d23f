// Furthest-point sampling: a point's gap is its least distance to the picks so far, and the next
// pick is the point with the largest gap. A point that may not be picked has a gap of -infinity.
//
// Each pick depends on the last, so a unit of work is a whole cloud: sharing one would take a
// barrier across cores for every pick. A pick is one sweep over the cloud's tiles. A cloud of one
// tile stays in UB; a larger one keeps its gaps in this core's part of the workspace.
#pragma once

#include "../common/cloud.h"

namespace ms_ops {

// `Metric` is made from the `Dma`, the tiling data and `source`, which says where its inputs are.
// It has
//
//   void MarkUnusable(target, sample, tile)   NaN for the points that may not be picked
//   void MeasureFrom(sample, pick)
//   void Distances(target, sample, tile)      from that pick
template <typename Tiling, typename Metric>
class FurthestSampler {
 public:
  template <typename Source>
  __aicore__ inline FurthestSampler(const Tiling& t, Source source, GM_ADDR indices,
                                    GM_ADDR workspace)
      : t_(t),
        metric_(dma_, t, source),
        indices_(indices, t.batch * t.picks, kInt32),
        stored_gaps_(workspace, GetBlockNum() * t.gap_stride, kFloat32),
        gap_stream_(dma_, stored_gaps_, t.gap_stride > 0 ? t.points_step : 0),
        writer_(dma_, Most(t.points_step, kPicksAtOnce) * sizeof(float)),
        gaps_(Allocate<float>(t.points_step)),
        distances_(Allocate<float>(t.points_step)),
        mask_(Allocate<uint8_t>(t.points_step / 8)),
        picks_(Allocate<int32_t>(kPicksAtOnce)) {}

  __aicore__ inline void Process() {
    const Range share = ShareOf(t_.units);
    for (int64_t sample = share.begin; sample < share.end; ++sample) {
      const int32_t first = Sweep(sample, true, 0);
      int32_t pick = first;
      for (int64_t part = 0; part * kPicksAtOnce < t_.picks; ++part) {
        const Range slots = TileOf(part, t_.picks, kPicksAtOnce, indices_.Block());
        for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
          if (slot > 0) {
            metric_.MeasureFrom(sample, pick);
            pick = Sweep(sample, false, first);
          }
          picks_.SetValue(slot - slots.begin, pick);
        }
        Sync<HardEvent::S_V>();
        writer_.Items(indices_, Runs(sample * t_.picks + slots.begin, slots.Size()), picks_);
      }
    }
  }

 private:
  static constexpr int64_t kPicksAtOnce = 256;

  // Starts or narrows the gaps. Returns the furthest point, or `fallback` if all are at -infinity.
  __aicore__ inline int32_t Sweep(int64_t sample, bool starting, int32_t fallback) {
    const bool stored = t_.gap_stride > 0;
    if (stored) Sync<HardEvent::MTE3_MTE2>();
    Extreme furthest = {-kInfinity, fallback};
    for (int64_t begin = 0; begin < t_.points; begin += t_.points_step) {
      const Range tile = {begin, Least(begin + t_.points_step, t_.points)};
      const int64_t count = PadTo(tile.Size(), kLanes);
      const Runs runs(GetBlockIdx() * t_.gap_stride + begin, count);
      if (starting) {
        metric_.MarkUnusable(distances_, sample, tile);
        StartGaps(count);
      } else {
        if (stored) {
          gap_stream_.Read(gaps_, runs, Least(t_.gap_stride - begin - count, t_.points_step));
        }
        metric_.Distances(distances_, sample, tile);
        NarrowGaps(count);
      }
      if (stored) writer_.Items(stored_gaps_, runs, gaps_);
      const Extreme here = finder_.Largest(gaps_, tile.Size());
      // Strict > keeps the lowest index on ties.
      if (here.value > furthest.value) {
        furthest = {here.value, static_cast<int32_t>(begin + here.index)};
      }
    }
    return furthest.index;
  }

  __aicore__ inline void StartGaps(int64_t count) {
    Compare(mask_, distances_, distances_, CMPMODE::EQ, count);
    Duplicate(gaps_, +kInfinity, count);
    Fence();
    Select(gaps_, mask_, gaps_, -kInfinity, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    Fence();
  }

  // Not Min, because a distance that is NaN must leave the gap as it is.
  __aicore__ inline void NarrowGaps(int64_t count) {
    Compare(mask_, distances_, gaps_, CMPMODE::LT, count);
    Fence();
    Select(gaps_, mask_, distances_, gaps_, SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
    Fence();
  }

  const Tiling& t_;
  Dma dma_;
  Metric metric_;
  Gm indices_;
  Gm stored_gaps_;
  TileStream gap_stream_;
  Writer writer_;
  ExtremeFinder finder_;
  LocalTensor<float> gaps_;
  LocalTensor<float> distances_;
  LocalTensor<uint8_t> mask_;
  LocalTensor<int32_t> picks_;
};

}  // namespace ms_ops
