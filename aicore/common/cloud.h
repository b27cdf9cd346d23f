// A batch of point clouds, walked a tile at a time, and squared distances from a point to a tile.
//
// The clouds are [batch, 3, points] in GM, so that a tile is one vector for each coordinate.
#pragma once

#include "kernel.h"

namespace ms_ops {

struct Point {
  // A number less itself is 0, and an infinity or a NaN less itself is NaN.
  __aicore__ inline bool IsFinite() const { return (x - x) + (y - y) + (z - z) == 0.0f; }

  float x;
  float y;
  float z;
};

// The points of a tile in UB, as a vector for each coordinate.
struct CloudTile {
  // Adds NaN to `target` where a point is not finite, and 0 elsewhere.
  __aicore__ inline void MarkNonFinite(const LocalTensor<float>& target) const {
    for (int32_t axis = 0; axis < 3; ++axis) {
      Axpy(target, xyz[axis * stride], 0.0f, count);
      Fence();
    }
  }

  // The first half of a squared distance, and the last use of `xyz`. `work` holds three vectors.
  __aicore__ inline void Subtract(const LocalTensor<float>& work, const Point& from) const {
    Adds(work, xyz, -from.x, count);
    Adds(work[stride], xyz[stride], -from.y, count);
    Adds(work[2 * stride], xyz[2 * stride], -from.z, count);
    Fence();
  }

  // The second: (dx * dx + dy * dy) + dz * dz with each step rounded, as every backend computes it.
  // `target` may be `work`.
  __aicore__ inline void SumSquares(const LocalTensor<float>& target,
                                    const LocalTensor<float>& work) const {
    Mul(work, work, work, 2 * stride + count);
    Fence();
    Add(target, work, work[stride], count);
    Fence();
    Add(target, target, work[2 * stride], count);
    Fence();
  }

  LocalTensor<float> xyz;
  int64_t stride;
  int64_t count;
};

// For a walk that may stop at any tile. The scalar unit waits for each tile's result, so the next
// tile's load has to be under way before that, or it would overlap with nothing.
class Cloud {
 public:
  // `step`, a multiple of `kLanes`, is the length of a tile.
  __aicore__ inline Cloud(Dma& dma, GM_ADDR address, int32_t type, int64_t batch, int64_t points,
                          int64_t step)
      : dma_(dma),
        points_(points),
        source_(address, batch * 3 * points, type),
        tile_{Allocate<float>(3 * step), step, 0},
        work_(Allocate<float>(3 * step)) {
    GetTPipePtr()->InitBuffer(queue_, 1, 3 * step * source_.item_bytes);
  }

  // Makes this the current tile, unless it is already. The distance to a point that is not finite
  // will be NaN, never infinite.
  __aicore__ inline void Load(int64_t sample, const Range& tile) {
    const int64_t offset = sample * 3 * points_ + tile.begin;
    if (offset == current_) return;
    if (offset != ahead_) {
      Stop();
      Request(offset, tile.Size());
    }
    tile_.count = tile.Size();
    LocalTensor<uint8_t> raw = queue_.DeQue<uint8_t>();
    Widen(tile_.xyz, raw, source_.type, 2 * tile_.stride + tile_.count);
    queue_.FreeTensor(raw);
    current_ = offset;
    ahead_ = kNothing;
    if (tile.end < points_) Request(offset + tile.Size(), Least(points_ - tile.end, tile_.stride));
    tile_.MarkNonFinite(tile_.xyz);
  }

  // Must end a walk that leaves off before the last tile.
  __aicore__ inline void Stop() {
    if (ahead_ == kNothing) return;
    LocalTensor<uint8_t> raw = queue_.DeQue<uint8_t>();
    queue_.FreeTensor(raw);
    ahead_ = kNothing;
  }

  __aicore__ inline void SquaredDistances(const LocalTensor<float>& target, const Point& from) {
    tile_.Subtract(work_, from);
    tile_.SumSquares(target, work_);
  }

 private:
  static constexpr int64_t kNothing = -1;

  __aicore__ inline void Request(int64_t offset, int64_t count) {
    const LocalTensor<uint8_t> raw = queue_.AllocTensor<uint8_t>();
    dma_.Load(raw, source_, Runs(offset, count, 3, points_, tile_.stride));
    queue_.EnQue(raw);
    ahead_ = offset;
  }

  Dma& dma_;
  int64_t points_;
  Gm source_;
  TQue<TPosition::VECIN, 1> queue_;
  CloudTile tile_;
  LocalTensor<float> work_;
  // The offsets of the tile in UB, and of the load that is under way.
  int64_t current_ = kNothing;
  int64_t ahead_ = kNothing;
};

}  // namespace ms_ops
