// The patches of a tile of grid points: what sampling and both gradients share.
//
// A point's patch is the box of pixels that has its run (grid_filter.h) on each axis. A tap is one
// place in every patch, counted with x fastest. Its weights are vectors over the tile's points.
#pragma once

#include "grid_filter.h"

namespace ms_ops {

// Pixels of one sample. Axes have the grid's order: x, y, z. An image is one pixel deep.
struct PixelBox {
  template <typename Tiling>
  __aicore__ inline static PixelBox Whole(const Tiling& t) {
    return {{{0, t.width}, {0, t.height}, {0, t.depth}}};
  }
  __aicore__ inline int64_t Pixels() const { return on[0].Size() * on[1].Size() * on[2].Size(); }

  Range on[3];
};

class GridPatches {
 public:
  static constexpr int32_t kNoAxis = -1;

  // Each vector has `length` elements, a multiple of `kLanes`.
  template <typename Tiling>
  __aicore__ inline GridPatches(const Tiling& t, int32_t length, bool with_slopes)
      : axes_(t.axes),
        taps_(t.taps),
        sizes_{t.width, t.height, t.depth},
        numbered_(PixelBox::Whole(t).Pixels() <= INT32_MAX ? axes_ : 1),
        length_(length),
        filter_(t, length, with_slopes),
        starts_(Allocate<int32_t>(length)),
        product_(Allocate<float>(length)) {
    const int32_t run = taps_ * length;
    for (int32_t axis = 0; axis < axes_; ++axis) {
      const LocalTensor<float> all = Allocate<float>(length + (with_slopes ? 3 : 2) * run);
      runs_[axis] = {As<int32_t>(all), As<int32_t>(all[length]), all[length + run],
                     all[with_slopes ? length + 2 * run : 0]};
    }
  }

  // Turns to an image of other sides, and of fewer than 2^31 pixels, as the first must have had.
  __aicore__ inline void Resize(int32_t width, int32_t height) {
    sizes_[0] = width;
    sizes_[1] = height;
  }

  // Finds the patches within a box that is not empty. `coordinates` has a vector for each axis,
  // and is destroyed.
  template <Frame kFrame = Frame::kCentred>
  __aicore__ inline void Locate(const LocalTensor<float>& coordinates, const PixelBox& box) {
    const LocalTensor<int32_t> any = As<int32_t>(product_);
    Duplicate(starts_, -1, length_);
    for (int32_t axis = 0; axis < axes_; ++axis) {
      spans_[axis] = Least(taps_, box.on[axis].Size());
      filter_.Apply<kFrame>(runs_[axis], coordinates[axis * length_], sizes_[axis], box.on[axis],
                            spans_[axis]);
      LocalTensor<int32_t> used = runs_[axis].used;
      for (int32_t pixel = 1; pixel < spans_[axis]; ++pixel, used = any) {
        OrWords(any, used, runs_[axis].used[pixel * length_], length_);
      }
      AndWords(starts_, starts_, used, length_);
    }
    Not(As<uint16_t>(starts_), As<uint16_t>(starts_), 2 * length_);
    Fence();
    LocalTensor<int32_t> number = runs_[numbered_ - 1].first;
    for (int32_t axis = numbered_ - 2; axis >= 0; --axis, number = any) {
      Muls(any, number, sizes_[axis], length_);
      Fence();
      Add(any, any, runs_[axis].first, length_);
      Fence();
    }
    OrWords(starts_, starts_, number, length_);
  }

  __aicore__ inline int32_t Length() const { return length_; }
  __aicore__ inline int32_t Span(int32_t axis) const { return spans_[axis]; }
  __aicore__ inline int32_t Taps() const { return spans_[0] * spans_[1] * spans_[2]; }
  __aicore__ inline const LocalTensor<int32_t>& Firsts(int32_t axis) const {
    return runs_[axis].first;
  }

  // The first pixel of a point's patch within its sample, or -1 if the point uses none. The scalar
  // unit must have waited for `Locate`.
  __aicore__ inline int64_t Corner(int32_t point) const {
    const int32_t start = starts_.GetValue(point);
    if (start < 0 || numbered_ == axes_) return start;
    const int64_t z = axes_ == 3 ? runs_[2].first.GetValue(point) : 0;
    return (z * sizes_[1] + runs_[1].first.GetValue(point)) * sizes_[0] + start;
  }

  // Marks the points whose patch starts at `corner`, and takes them out: after `AnyLeft`, `Corner`
  // gives -1 for them.
  __aicore__ inline void TakeAt(const LocalTensor<int32_t>& marks, int64_t corner) {
    const LocalTensor<int32_t> off = As<int32_t>(product_);
    const int32_t start = numbered_ == axes_ ? corner : corner % sizes_[0];
    Adds(marks, starts_, -start, length_);
    Fence();
    for (int32_t axis = numbered_; axis < axes_; ++axis) {
      corner /= sizes_[axis - 1];
      Adds(off, runs_[axis].first, -static_cast<int32_t>(corner % sizes_[axis]), length_);
      Fence();
      OrWords(marks, marks, off, length_);
    }
    MarkZeros(marks, length_);
    OrWords(starts_, starts_, marks, length_);
  }

  // Whether `Corner` gives a pixel for any point.
  __aicore__ inline bool AnyLeft() {
    IntToFloat(product_, starts_, length_);
    ReduceMax(product_, product_, product_, length_);
    Fence();
    Sync<HardEvent::V_S>();
    return product_.GetValue(0) >= 0.0f;
  }

  // Multiplies each point's weights, though not their slopes, by its element of `factors`.
  __aicore__ inline void Scale(const LocalTensor<float>& factors) {
    for (int32_t at = 0; at < spans_[0] * length_; at += length_) {
      Mul(runs_[0].weight[at], runs_[0].weight[at], factors, length_);
    }
    Fence();
  }

  // Zeroes a vector for the points that use no pixel.
  __aicore__ inline void ClearUnused(const LocalTensor<float>& vector) {
    const LocalTensor<int32_t> keep = As<int32_t>(product_);
    Not(As<uint16_t>(keep), As<uint16_t>(starts_), 2 * length_);
    Fence();
    Clip(keep, keep, -1, 0, length_);
    AndWords(As<int32_t>(vector), As<int32_t>(vector), keep, length_);
  }

  // Chooses a tap of `count` points from `first` on, for the calls below. What they return lasts
  // until the next of them.
  __aicore__ inline void Choose(int32_t tap, int32_t first, int32_t count) {
    count_ = count;
    for (int32_t axis = 0; axis < axes_; tap /= spans_[axis], ++axis) {
      chosen_[axis] = tap % spans_[axis] * length_ + first;
    }
  }

  // All ones for each point that uses the tap, else 0.
  __aicore__ inline LocalTensor<float> Used() {
    const LocalTensor<int32_t> all = As<int32_t>(product_);
    for (int32_t axis = 1; axis < axes_; ++axis) {
      AndWords(all, axis == 1 ? runs_[0].used[chosen_[0]] : all, runs_[axis].used[chosen_[axis]],
               count_);
    }
    return product_;
  }

  // The tap's weights, or their slopes along `slope_axis`. They mean nothing where it is unused.
  __aicore__ inline LocalTensor<float> Weights(int32_t slope_axis = kNoAxis) {
    for (int32_t axis = 1; axis < axes_; ++axis) {
      Mul(product_, axis == 1 ? Factor(0, slope_axis) : product_, Factor(axis, slope_axis), count_);
      Fence();
    }
    return product_;
  }

 private:
  __aicore__ inline LocalTensor<float> Factor(int32_t axis, int32_t slope_axis) const {
    return (axis == slope_axis ? runs_[axis].slope : runs_[axis].weight)[chosen_[axis]];
  }

  int32_t axes_;
  int32_t taps_;
  int32_t sizes_[3];
  int32_t numbered_;  // The axes that `starts_` counts over: all if that fits, or else x alone.
  int32_t length_;
  AxisFilter filter_;
  LocalTensor<int32_t> starts_;  // A patch's first pixel, or -1.
  LocalTensor<float> product_;
  AxisRuns runs_[3];
  int32_t spans_[3] = {1, 1, 1};
  int32_t chosen_[3] = {};
  int32_t count_ = 0;
};

}  // namespace ms_ops
