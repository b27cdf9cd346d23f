// The lists that bev_points leaves for the other launches of bev_pool_v2. Each has an entry for
// each point, rounded up to a block:
//
//   pixels, cells   the point's pixel and its interval's cell, or both -1 if it adds nothing
//   depths, weight  its depth's index, or -1; and that depth
//   walked          -1, but see below
//
// A point in several intervals has several cells, which the lists cannot say. So in a tile where
// intervals overlap, `pixels` and `cells` are all -1 and `walked` has the pixels instead. Such
// points are found again by walking the intervals on the scalar unit, which is slow; BEVDet has
// none. `overlaps` has a block for each core, which starts with the first point and the end of such
// tiles.
#pragma once

#include "../common/kernel.h"
#include "limits.h"

namespace ms_ops {

struct IntervalTensors {
  GM_ADDR ranks_bev;
  GM_ADDR starts;
  GM_ADDR lengths;
};

// Intervals as the scalar unit sees them. What is out of range becomes empty, or the cell -1.
template <typename Tiling>
class Intervals {
 public:
  __aicore__ inline Intervals(const Tiling& t, const IntervalTensors& tensors)
      : t_(t),
        cells_(tensors.ranks_bev, t.cell_type),
        starts_(tensors.starts, t.start_type),
        lengths_(tensors.lengths, t.length_type) {}

  __aicore__ inline Range Checked(int64_t start, int64_t length) const {
    if (start < 0 || length < 0 || length > t_.ranks - start) return {0, 0};
    return {start, start + length};
  }
  __aicore__ inline Range Points(int64_t i) const { return Checked(starts_.At(i), lengths_.At(i)); }
  __aicore__ inline int64_t CellOf(int64_t point) const {
    const int64_t cell = cells_.At(point);
    return cell < 0 || cell >= t_.cells ? -1 : cell;
  }

 private:
  const Tiling& t_;
  GmIntegers cells_;
  GmIntegers starts_;
  GmIntegers lengths_;
};

// Goes through each pair of an interval and a point of it that is in `walked`.
template <typename Tiling>
class OverlapWalk {
 public:
  __aicore__ inline OverlapWalk(Dma& dma, const Tiling& t, const IntervalTensors& tensors,
                                GM_ADDR walked, GM_ADDR overlaps)
      : t_(t), intervals_(t, tensors), walked_(walked, kInt32) {
    constexpr int64_t kWords = kOverlapBlocks * kSumLanes;
    const LocalTensor<int32_t> records = Allocate<int32_t>(kWords);
    if (t.units == 0) return;
    dma.Load(records, Gm(overlaps, kWords, kInt32), Runs(0, kWords));
    Sync<HardEvent::MTE2_S>();
    for (int64_t word = 0; word < kWords; word += kSumLanes) {
      const int64_t end = records.GetValue(word + 1);
      if (end > 0) hull_ = {Least(hull_.begin, records.GetValue(word)), Most(hull_.end, end)};
    }
  }

  // Starts again, and keeps to these points.
  __aicore__ inline void Start(const Range& points) {
    within_ = {Most(points.begin, hull_.begin), Least(points.end, hull_.end)};
    next_interval_ = within_.Size() > 0 ? 0 : t_.intervals;
    point = end_ = 0;
  }

  __aicore__ inline bool Next() {
    for (;;) {
      while (++point < end_) {
        pixel = walked_.At(point);
        if (pixel >= 0) return true;
      }
      if (next_interval_ == t_.intervals) return false;
      const Range points = intervals_.Points(next_interval_++);
      point = Most(points.begin, within_.begin) - 1;
      end_ = Least(points.end, within_.end);
      if (point + 1 < end_) cell = intervals_.CellOf(points.begin);
      if (cell < 0) end_ = 0;
    }
  }

  int64_t point = 0;
  int64_t pixel = 0;
  int64_t cell = 0;

 private:
  const Tiling& t_;
  Intervals<Tiling> intervals_;
  GmIntegers walked_;
  Range hull_ = {INT32_MAX, 0};  // Of all that is in `walked`.
  Range within_ = {0, 0};
  int64_t next_interval_ = 0;
  int64_t end_ = 0;
};

}  // namespace ms_ops
