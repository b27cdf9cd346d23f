// Picks out the grid points that may reach a box of pixels, by comparing their coordinates with the
// box's. It errs towards picking: grid_filter.h has the last word.
#pragma once

#include "../common/compact.h"
#include "grid_patches.h"
#include "grid_reader.h"

namespace ms_ops {

template <typename Tiling>
class GridScan {
 public:
  __aicore__ inline GridScan(Dma& dma, const Tiling& t, GM_ADDR grid)
      : t_(t),
        reader_(dma, t, grid, t.scan_points),
        compactor_(RoundUp(t.scan_points, 8 * kLanes)),
        order_(Allocate<int32_t>(t.scan_points)),
        hits_(Allocate<int32_t>(t.scan_points)) {
    if (t.padding_mode == kReflection) folded_ = Allocate<float>(t.axes * t.scan_points);
    Iota(order_, 0, t.scan_points);
  }

  // As `GridReader`'s, for `scan_points` at most.
  __aicore__ inline void Request(int64_t first, int32_t count) { reader_.Request(first, count); }
  __aicore__ inline void Take(int32_t count) {
    count_ = count;
    reader_.Take();
    for (int32_t axis = 0; t_.padding_mode == kReflection && axis < t_.axes; ++axis) {
      const LocalTensor<float> x = folded_[axis * t_.scan_points];
      const LocalTensor<float> wall = As<float>(hits_);
      DropPeriods(x, reader_.Axis(axis), wall, count);
      Clip(wall, x, -1.0f, 1.0f, count);
      Sub(x, wall, x, count);
      Fence();
      Add(x, wall, x, count);
      Fence();
    }
  }

  // Lists the points that may reach the box, and counts them.
  __aicore__ inline int32_t Find(const PixelBox& box) {
    // More than all rounding on the way from a coordinate to its position.
    constexpr float kSlack = 1e-5f;
    const float reach = 0.5f * static_cast<float>(t_.taps);
    const PixelBox whole = PixelBox::Whole(t_);
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      const AxisScale map(whole.on[axis].end, t_.align_corners);
      const int32_t first = box.on[axis].begin;
      const int32_t last = box.on[axis].end - 1;
      // Padding brings points from any distance to the pixels at an edge.
      const bool open = t_.padding_mode != kZeros || map.scale == 0.0f;
      float low = -kInfinity;
      float high = kInfinity;
      if (!open || first > 0) {
        low = (static_cast<float>(first) - reach + map.margin) / map.scale - 1.0f - kSlack;
      }
      if (!open || last + 1 < whole.on[axis].end) {
        high = (static_cast<float>(last) + reach + map.margin) / map.scale - 1.0f + kSlack;
      }
      const LocalTensor<float> x =
          t_.padding_mode == kReflection ? folded_[axis * t_.scan_points] : reader_.Axis(axis);
      axis == 0 ? compactor_.Where(x, CMPMODE::GE, low, count_)
                : compactor_.AndWhere(x, CMPMODE::GE, low);
      compactor_.AndWhere(x, CMPMODE::LE, high);
    }
    return compactor_.Keep(hits_, order_);
  }

  // The listed points' places among those taken, in rising order.
  __aicore__ inline const LocalTensor<int32_t>& Hits() const { return hits_; }
  __aicore__ inline LocalTensor<float> Axis(int32_t axis) const { return reader_.Axis(axis); }

 private:
  const Tiling& t_;
  GridReader reader_;
  Compactor compactor_;
  LocalTensor<int32_t> order_;
  LocalTensor<int32_t> hits_;
  LocalTensor<float> folded_;  // The coordinates, reflected into the image.
  int32_t count_ = 0;
};

}  // namespace ms_ops
