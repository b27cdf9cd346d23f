// The sums behind the gradient to grid_sample's input.
//
// A unit of work is a region of one sample's pixels (grid_regions.h), for a tile of channels. Its
// core clears the region, scans the whole grid for the points that reach it, and adds their shares
// of each patch (grid_adder.h), in the grid's order. No other core touches those bytes. Where
// many points have the same patch, their shares are first added up in UB.
#pragma once

#include "grid_adder.h"
#include "grid_hits.h"
#include "grid_regions.h"
#include "grid_spare.h"

namespace ms_ops {

template <typename Tiling>
class GridSums {
 public:
  __aicore__ inline GridSums(Dma& dma, const Tiling& t, GM_ADDR grid, GM_ADDR grad, GM_ADDR sums,
                             const SpareRows& spare)
      : t_(t),
        pixel_(RoundUp(t.channels, kSumLanes)),
        sums_(sums),
        spare_(spare),
        scratch_(Allocate<float>(t.held_points * t.summed_tile)),
        marks_(Allocate<int32_t>(t.held_points)),
        scan_(dma, t, grid),
        hits_(dma, t, grad, scratch_),
        patches_(t, t.held_points, false),
        writer_(dma, t.share_bytes),
        adder_(patches_, writer_, t.share_bytes) {}

  __aicore__ inline void Run() {
    const int64_t pixels = PixelBox::Whole(t_).Pixels();
    const bool any = t_.channels > 0 && pixels > 0;
    if (t_.units > 0 && GetBlockIdx() == 0) {
      const Range idle = {any ? Least(t_.batch * t_.regions, spare_.count) : 0, spare_.count};
      writer_.Fill(spare_.rows, {idle.begin * pixel_, idle.end * pixel_}, 0);
      spare_.Record(writer_, idle, -1);
    }
    // From the last core back, since the first ones have the most of the gradient to the grid.
    const int64_t units = any ? t_.units / t_.parts * t_.regions : 0;
    for (int64_t unit = GetBlockNum() - 1 - GetBlockIdx(); unit < units; unit += GetBlockNum()) {
      int64_t sample = unit / t_.regions;
      const Range channels = NextAxis(sample, t_.channels, t_.summed_tile);
      const Region region = RegionFinder<Tiling>(t_, scan_).Find(sample, unit % t_.regions);
      box_ = region.box;
      lanes_ = RoundUp(channels.Size(), kSumLanes);
      Aim(sample, sample * t_.regions + unit % t_.regions, channels.begin, region.slice > 0);
      if (box_.Pixels() == 0) continue;
      hits_.Begin(sample, channels);
      adder_.Clear(box_);
      Scan(sample, region);
    }
  }

 private:
  // The first slice of a pixel goes to `sums` like any region, and each other to its spare row.
  __aicore__ inline void Aim(int64_t sample, int64_t row, int64_t channel, bool spare) {
    const int64_t first = sample * PixelBox::Whole(t_).Pixels();
    const int64_t corner =
        (box_.on[2].begin * t_.height + box_.on[1].begin) * t_.width + box_.on[0].begin;
    const int64_t origin = (spare ? row - corner : first) * pixel_ + channel;
    adder_.Aim({spare ? spare_.address : sums_, origin, pixel_, lanes_, t_.width, t_.height});
    if (spare_.count == 0) return;
    const int64_t start = row * pixel_ + channel;
    if (!spare) writer_.Fill(spare_.rows, {start, start + lanes_}, 0);
    if (channel == 0) spare_.Record(writer_, {row, row + 1}, spare ? first + corner : -1);
  }

  // Slices take short stretches of the grid in turn, since a crowd may fill only part of it.
  __aicore__ inline void Scan(int64_t sample, const Region& region) {
    const int64_t first = sample * t_.points;
    const int64_t share = region.slices == 1 ? t_.points : CeilDiv(t_.points, 2 * region.slices);
    const int64_t length = Least(share, t_.scan_points);
    int64_t start = region.slice * length;
    if (start < t_.points) scan_.Request(first + start, Least(t_.points - start, length));
    for (; start < t_.points; start += region.slices * length) {
      const int64_t next = start + region.slices * length;
      const bool last = next >= t_.points;
      scan_.Take(Least(t_.points - start, length));
      if (!last) scan_.Request(first + next, Least(t_.points - next, length));
      const int32_t found = scan_.Find(box_);
      for (int32_t taken = 0; taken < found || (last && hits_.Count() > 0);) {
        const int32_t count = Least(found - taken, hits_.Room());
        if (count > 0) hits_.Add(scan_, start, {taken, taken + count});
        taken += count;
        if (hits_.Room() == 0 || (last && taken == found)) AddHits();
      }
    }
  }

  __aicore__ inline void AddHits() {
    const int32_t count = hits_.Count();
    hits_.Finish();
    patches_.Locate(hits_.Coordinates(), box_);
    Sync<HardEvent::V_S>();
    if (AddCrowds(count)) adder_.AddPoints(hits_.Gradients(), count);
  }

  // Adds the points of each patch that recurs among a few evenly spaced ones, and takes them out of
  // `patches_`. Returns whether any point is left.
  __aicore__ inline bool AddCrowds(int32_t count) {
    constexpr int32_t kLooks = 16;
    constexpr int32_t kCrowded = 3;
    if (count < 4 * kLooks) return true;
    int64_t corners[kLooks];
    for (int32_t look = 0; look < kLooks; ++look) {
      // Shifted by up to a stride, so as not to keep to one place in the groups.
      corners[look] = patches_.Corner(look * count / kLooks + look % (count / kLooks));
    }
    bool any = false;
    for (int32_t look = 0; look < kLooks; ++look) {
      const int64_t corner = corners[look];
      int32_t same = 1;
      for (int32_t other = look + 1; corner >= 0 && other < kLooks; ++other) {
        if (corners[other] != corner) continue;
        corners[other] = -1;
        ++same;
      }
      if (same < kCrowded) continue;
      patches_.TakeAt(marks_, corner);
      adder_.AddTogether(hits_.Gradients(), count, marks_, corner, scratch_);
      any = true;
    }
    return !any || patches_.AnyLeft();
  }

  const Tiling& t_;
  int64_t pixel_;  // The floats of one in `sums`.
  GM_ADDR sums_;
  SpareRows spare_;
  LocalTensor<float> scratch_;
  LocalTensor<int32_t> marks_;
  GridScan<Tiling> scan_;
  GridHits<Tiling> hits_;
  GridPatches patches_;
  Writer writer_;
  PatchAdder adder_;
  PixelBox box_ = {};
  int32_t lanes_ = 0;
};

}  // namespace ms_ops
