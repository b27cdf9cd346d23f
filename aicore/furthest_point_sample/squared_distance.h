// The metric of sampler.h for points, which are [samples, 3, points] in GM. Only finite points are
// picked. The first `held_points` stay in UB, and the rest pass through it for each pick.
#pragma once

#include "sampler.h"

namespace ms_ops {

class SquaredDistance {
 public:
  static constexpr bool kIsSquared = true;

  template <typename Tiling>
  __aicore__ inline SquaredDistance(Dma& dma, const Tiling& t, GM_ADDR points)
      : points_(t.points),
        step_(t.points_step),
        held_points_(t.held_points),
        queue_(dma, Gm(points, t.samples * 3 * t.points, t.type), step_, 3, points_),
        held_(Allocate<float>(3 * held_points_)),
        work_(Allocate<float>(3 * step_)) {}

  __aicore__ inline void Start(int64_t sample) {
    Start(Range{sample * 3 * points_, (sample * 3 + 1) * points_});
  }

  // From where in GM a cloud's x lie. Those of a stacked scan are its rows.
  __aicore__ inline void Start(const Range& cloud) {
    cloud_ = cloud;
    queue_.Start(cloud);
  }

  __aicore__ inline LocalTensor<float> Unusable(const Range& tile) {
    const CloudTile points = {queue_.Take(tile.Size()), step_, tile.Size()};
    ZeroBytes(work_, tile.Size() * sizeof(float));
    points.MarkNonFinite(work_);
    if (tile.begin < held_points_) {
      CopyBytes(held_[3 * tile.begin], points.xyz, (2 * step_ + tile.Size()) * sizeof(float));
    }
    queue_.Release();
    return work_;
  }

  __aicore__ inline void MeasureFrom(int64_t pick) {
    if (pick < held_points_) {
      from_ = PointAt(held_, pick / step_ * 3 * step_ + pick % step_, step_);
    } else {
      const LocalTensor<float> xyz =
          queue_.Fetch(Runs(cloud_.begin + pick, 1, 3, points_, kValueSlot));
      Sync<HardEvent::V_S>();
      from_ = PointAt(xyz, 0, kValueSlot);
      queue_.Release();
    }
    queue_.Start({cloud_.begin + held_points_, cloud_.end});
  }

  __aicore__ inline LocalTensor<float> Distances(const Range& tile) {
    const bool held = tile.begin < held_points_;
    const CloudTile points = {held ? held_[3 * tile.begin] : queue_.Take(tile.Size()), step_,
                              tile.Size()};
    points.Subtract(work_, from_);
    if (!held) queue_.Release();
    points.SumSquares(work_, work_);
    return work_;
  }

 private:
  __aicore__ inline static Point PointAt(const LocalTensor<float>& xyz, int64_t at,
                                         int64_t stride) {
    return {xyz.GetValue(at), xyz.GetValue(at + stride), xyz.GetValue(at + 2 * stride)};
  }

  int64_t points_;
  int64_t step_;
  int64_t held_points_;
  TileQueue queue_;
  LocalTensor<float> held_;  // [tiles, 3, step]
  LocalTensor<float> work_;
  Range cloud_ = {0, 0};
  Point from_;
};

}  // namespace ms_ops
