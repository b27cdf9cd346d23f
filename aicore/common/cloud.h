// A batch of point clouds, walked a tile at a time, and squared distances from a point to a tile.
//
// The clouds are [batch, 3, points] in GM, so that a tile is one vector for each coordinate.
#pragma once

#include "kernel.h"

namespace ms_ops {

constexpr float kInfinity = __builtin_huge_valf();

struct Point {
  // A number less itself is 0, and an infinity or a NaN less itself is NaN.
  __aicore__ inline bool IsFinite() const { return (x - x) + (y - y) + (z - z) == 0.0f; }

  float x;
  float y;
  float z;
};

// Reads tile after tile along an axis. The scalar unit waits for each tile's result, so the next
// tile's load has to be under way before that, or it would overlap with nothing.
class TileStream {
 public:
  __aicore__ inline TileStream(Dma& dma, const Gm& source, int64_t elements)
      : dma_(dma), source_(source), reader_(dma, elements * source.item_bytes) {}

  // `following` is the length of the tile that comes after `runs`, or 0.
  __aicore__ inline void Read(const LocalTensor<float>& target, const Runs& runs,
                              int64_t following = 0) {
    if (ahead_ != runs.offset) {
      Stop();
      dma_.Load(reader_.Begin(), source_, runs);
    }
    Widen(target, reader_.Finish(), source_.type, runs.Extent());
    reader_.Release();
    ahead_ = following > 0 ? runs.offset + runs.count : kNothing;
    if (following == 0) return;
    dma_.Load(reader_.Begin(), source_,
              Runs(ahead_, following, runs.rows, runs.gm_stride, runs.ub_stride));
  }

  // Must end a walk that leaves off before the last tile.
  __aicore__ inline void Stop() {
    if (ahead_ == kNothing) return;
    reader_.Finish();
    reader_.Release();
    ahead_ = kNothing;
  }

 private:
  static constexpr int64_t kNothing = -1;

  Dma& dma_;
  Gm source_;
  Reader reader_;
  int64_t ahead_ = kNothing;  // The offset of the load that is under way.
};

class Cloud {
 public:
  // `step`, a multiple of `kLanes`, is the length of a tile. `scratch` holds as many floats.
  __aicore__ inline Cloud(Dma& dma, GM_ADDR address, int32_t type, int64_t batch, int64_t points,
                          int64_t step, const LocalTensor<float>& scratch)
      : points_(points),
        step_(step),
        stream_(dma, Gm(address, batch * 3 * points, type), 3 * step),
        xyz_(Allocate<float>(3 * step)),
        single_(Allocate<float>(3 * kSingleStride)),
        scratch_(scratch) {}

  // Makes `tile` the current one. Returns false if it was already.
  __aicore__ inline bool Load(int64_t sample, const Range& tile) {
    if (sample == sample_ && tile.begin == tile_.begin) return false;
    stream_.Read(xyz_, Runs(sample * 3 * points_ + tile.begin, tile.Size(), 3, points_, step_),
                 Least(points_ - tile.end, step_));
    sample_ = sample;
    tile_ = tile;
    return true;
  }

  __aicore__ inline void Stop() { stream_.Stop(); }

  __aicore__ inline Point At(int64_t sample, int64_t index) {
    const bool loaded = sample == sample_ && index >= tile_.begin && index < tile_.end;
    if (!loaded) {
      stream_.Stop();
      stream_.Read(single_, Runs(sample * 3 * points_ + index, 1, 3, points_, kSingleStride));
    }
    Sync<HardEvent::V_S>();
    const LocalTensor<float>& xyz = loaded ? xyz_ : single_;
    const int64_t at = loaded ? index - tile_.begin : 0;
    const int64_t stride = loaded ? step_ : kSingleStride;
    return {xyz.GetValue(at), xyz.GetValue(at + stride), xyz.GetValue(at + 2 * stride)};
  }

  // Adds NaN to `target` where a point of the tile is not finite, and 0 elsewhere.
  __aicore__ inline void MarkNonFinite(const LocalTensor<float>& target) {
    for (int32_t axis = 0; axis < 3; ++axis) {
      Axpy(target, xyz_[axis * step_], 0.0f, tile_.Size());
      Fence();
    }
  }

  // Makes the distances to such points NaN, where some would have been infinite.
  __aicore__ inline void HideNonFinite() { MarkNonFinite(xyz_); }

  // (dx * dx + dy * dy) + dz * dz with each step rounded, as every backend computes it.
  __aicore__ inline void SquaredDistances(const LocalTensor<float>& target, const Point& from) {
    Square(target, 0, from.x);
    Square(scratch_, 1, from.y);
    Add(target, target, scratch_, tile_.Size());
    Fence();
    Square(scratch_, 2, from.z);
    Add(target, target, scratch_, tile_.Size());
    Fence();
  }

 private:
  static constexpr int64_t kSingleStride = 16;  // A block of the narrowest type.

  __aicore__ inline void Square(const LocalTensor<float>& target, int32_t axis, float from) {
    Adds(target, xyz_[axis * step_], -from, tile_.Size());
    Fence();
    Mul(target, target, target, tile_.Size());
    Fence();
  }

  int64_t points_;
  int64_t step_;
  TileStream stream_;
  LocalTensor<float> xyz_;
  LocalTensor<float> single_;
  LocalTensor<float> scratch_;
  int64_t sample_ = -1;
  Range tile_ = {0, 0};
};

struct Extreme {
  float value;
  int32_t index;  // The lowest, on ties.
};

// Finds the largest or the least of up to 4,096 floats, none of them NaN.
class ExtremeFinder {
 public:
  __aicore__ inline ExtremeFinder() : result_(Allocate<float>(2)), work_(Allocate<float>(256)) {}

  __aicore__ inline Extreme Largest(const LocalTensor<float>& values, int32_t count) {
    ReduceMax(result_, values, work_, count, true);
    return Result();
  }

  __aicore__ inline Extreme Least(const LocalTensor<float>& values, int32_t count) {
    ReduceMin(result_, values, work_, count, true);
    return Result();
  }

 private:
  __aicore__ inline Extreme Result() {
    Fence();
    Sync<HardEvent::V_S>();
    return {result_.GetValue(0), As<int32_t>(result_).GetValue(1)};
  }

  LocalTensor<float> result_;
  LocalTensor<float> work_;
};

}  // namespace ms_ops
