// Cuts a sample's pixels into `regions` boxes that cost about the same to sum.
//
// The image is cut in two, each side gets regions in proportion to its cost, and so on down. The
// cost comes from a few runs of the grid's points, the probes. All cores read the same ones, so
// they agree on every cut, and each follows only the cuts around its own region. Misleading
// probes only cost cycles.
//
// A pixel that costs more than a region should is cut out and shared by several, each of which sums
// a slice of the points. That takes spare rows (grid_spare.h).
#pragma once

#include "grid_scan.h"

namespace ms_ops {

struct Region {
  PixelBox box;  // May be empty.
  int32_t slice;
  int32_t slices;
};

template <typename Tiling>
class RegionFinder {
 public:
  __aicore__ inline RegionFinder(const Tiling& t, GridScan<Tiling>& scan) : t_(t), scan_(scan) {}

  __aicore__ inline Region Find(int64_t sample, int32_t region) {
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
      PixelBox high = box;
      low.on[axis].end = high.on[axis].begin = cut;
      const int64_t low_hits = Hits(low);
      // Within twice its standard error, a count says nothing against an even spread.
      const int64_t expected = hits * (cut - range.begin) / range.Size();
      const bool chance = (low_hits - expected) * (low_hits - expected) <= t_.probe_points * hits;
      // Points at the cut reach both sides, and a crowd may be all there.
      const int64_t high_hits = chance ? Most(hits - low_hits, 0) : Hits(high);
      const int64_t low_cost = Cost(low, chance ? expected : low_hits);
      const int64_t high_cost = Cost(high, chance ? hits - expected : high_hits);
      const int64_t cost = low_cost + high_cost;
      const int32_t low_regions =
          Least(Most((low_cost * regions + cost / 2) / cost, 1), regions - 1);
      const int64_t dearest = Most(low_cost / low_regions, high_cost / (regions - low_regions));
      // A cut must give each side a quarter of a region's work. Unless it is the last that the axis
      // offers, it must also leave the dearest region within a quarter of the mean.
      const bool fair = 4 * Least(low_cost, high_cost) * regions >= cost &&
                        (range.Size() == 2 || 4 * dearest * regions <= 5 * cost);
      const bool goes_low = fair ? region < low_regions : low_cost * regions > cost * (regions / 2);
      (goes_low ? busy.on[axis].end : busy.on[axis].begin) = cut;
      if (!fair) continue;
      box = goes_low ? low : high;
      hits = goes_low ? low_hits : high_hits;
      regions = goes_low ? low_regions : regions - low_regions;
      if (!goes_low) region -= low_regions;
    }
    return AroundPixel(box, busy, region, regions);
  }

 private:
  // Shares out a box whose cost is mostly one pixel's. Each side of the pixel takes a region, and
  // the others are its slices. If that leaves too few, the first region takes the whole box.
  __aicore__ inline Region AroundPixel(PixelBox box, const PixelBox& pixel, int32_t region,
                                       int32_t regions) const {
    int32_t slices = regions;
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      slices -= box.on[axis].begin < pixel.on[axis].begin;
      slices -= box.on[axis].end > pixel.on[axis].end;
    }
    if (!t_.sliced || slices < 2) return {region == 0 ? box : PixelBox{}, 0, 1};
    if (region < slices) return {pixel, region, slices};
    int32_t side = slices;
    for (int32_t axis = t_.axes - 1;; --axis) {
      const Range whole = box.on[axis];
      box.on[axis] = {whole.begin, pixel.on[axis].begin};
      if (box.on[axis].Size() > 0 && side++ == region) return {box, 0, 1};
      box.on[axis] = {pixel.on[axis].end, whole.end};
      if (box.on[axis].Size() > 0 && side++ == region) return {box, 0, 1};
      box.on[axis] = pixel.on[axis];
    }
  }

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
    return t_.probe_runs > 0 ? scan_.Find(box) : 0;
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
