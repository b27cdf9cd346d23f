// Cuts a sample's pixels into `regions` boxes that cost about the same to sum.
//
// The image is cut in two, each side gets regions in proportion to its cost, and so on down. The
// cost comes from a few runs of the grid's points, the probes. All cores read the same ones, so
// they agree on every cut, and each follows only the cuts around its own region. The probes decide
// who sums a pixel, and never what its sum is.
#pragma once

#include "grid_scan.h"

namespace ms_ops {

template <typename Tiling>
class RegionFinder {
 public:
  __aicore__ inline RegionFinder(const Tiling& t, GridScan<Tiling>& scan) : t_(t), scan_(scan) {}

  // A region may be empty.
  __aicore__ inline PixelBox Find(int64_t sample, int32_t region) {
    PixelBox box = PixelBox::Whole(t_);
    if (t_.probe_runs > 0) ReadProbes(sample);
    // Cuts go through `busy`, which leaves out any side that was too cheap for a region of its own.
    PixelBox busy = box;
    int32_t regions = t_.regions;
    int64_t hits = Hits(box);
    while (regions > 1 && busy.Pixels() > 1) {
      const int32_t axis = AxisToCut(busy, regions);
      const Range range = busy.on[axis];
      const int64_t even = (range.Size() * (regions / 2) + regions / 2) / regions;
      const int64_t cut = range.begin + Most(even, 1);
      PixelBox low = box;
      low.on[axis].end = cut;
      const int64_t low_hits = Hits(low);
      // Within twice its standard error, a count says nothing against an even spread.
      const int64_t expected = hits * (cut - range.begin) / range.Size();
      const bool chance = (low_hits - expected) * (low_hits - expected) <= t_.probe_points * hits;
      const int64_t cost = Cost(box, hits);
      const int64_t low_cost = Cost(low, chance ? expected : low_hits);
      const int32_t low_regions =
          Least(Most((low_cost * regions + cost / 2) / cost, 1), regions - 1);
      const int64_t dearest =
          Most(low_cost / low_regions, (cost - low_cost) / (regions - low_regions));
      // A cut must leave the dearest region within a quarter of the mean. The last one that an axis
      // offers need only give each side a quarter of a region's work.
      const bool fair = range.Size() > 2 ? 4 * dearest * regions <= 5 * cost
                                         : 4 * Least(low_cost, cost - low_cost) * regions >= cost;
      const bool goes_low = fair ? region < low_regions : low_cost * regions > cost * (regions / 2);
      (goes_low ? busy.on[axis].end : busy.on[axis].begin) = cut;
      if (!fair) continue;
      (goes_low ? box.on[axis].end : box.on[axis].begin) = cut;
      hits = goes_low ? low_hits : Most(hits - low_hits, 0);
      regions = goes_low ? low_regions : regions - low_regions;
      if (!goes_low) region -= low_regions;
    }
    if (region > 0) box.on[0].end = box.on[0].begin;
    return box;
  }

 private:
  // One run from each of as many equal stretches of the grid. Steps of the golden ratio place the
  // runs within those, so that they line up with no column of the grid.
  __aicore__ inline void ReadProbes(int64_t sample) {
    constexpr int64_t kGolden = 40503;
    constexpr int64_t kOne = 65536;
    const int64_t stretch = t_.points / t_.probe_runs;
    for (int64_t run = 0; run < t_.probe_runs; ++run) {
      const int64_t shift = run * kGolden % kOne * (stretch - t_.probe_points) / kOne;
      scan_.Request(sample * t_.points + run * stretch + shift, t_.probe_points);
    }
    scan_.Take(t_.probe_runs * t_.probe_points);
  }

  __aicore__ inline int64_t Hits(const PixelBox& box) {
    return t_.probe_runs > 0 ? scan_.Find(box, 0.5f) : 0;
  }

  __aicore__ inline int64_t Cost(const PixelBox& box, int64_t hits) const {
    return box.Pixels() * t_.pixel_cost + hits * t_.probe_cost;
  }

  // Slabs suit a smooth grid, whose points then reach few regions at a time. But a patch across a
  // cut is worked on twice, so slabs may not get thin.
  __aicore__ inline int32_t AxisToCut(const PixelBox& box, int32_t regions) const {
    int32_t longest = 2;
    for (int32_t axis = 2; axis >= 0; --axis) {
      if (box.on[axis].Size() >= 2 * t_.taps * regions) return axis;
      if (box.on[axis].Size() > box.on[longest].Size()) longest = axis;
    }
    return longest;
  }

  const Tiling& t_;
  GridScan<Tiling>& scan_;
};

}  // namespace ms_ops
