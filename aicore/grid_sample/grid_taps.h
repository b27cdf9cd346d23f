// The taps of a tile of grid points: what grid_sample and its gradient share.
//
// A tap is one choice of a filter tap on each axis. Its weights are vectors over the tile's points.
// Its values, which grid_fetch.h reads, are `lanes` floats to a point.
#pragma once

#include "../common/matrix.h"
#include "grid_filter.h"

namespace ms_ops {

// A coordinate or its gradient for each point, read or written as one vector for each axis.
template <typename Tiling>
__aicore__ inline Matrices GridMatrices(const Tiling& t, GM_ADDR grid) {
  return Matrices(grid, t.grid_type, t.batch, {t.axes, t.axes}, {t.points, t.points_tile}, true);
}

class GridTaps {
 public:
  static constexpr int32_t kNoAxis = -1;

  // `scratch` has `kMaxTileValues` floats, which `Locate` overwrites.
  template <typename Tiling>
  __aicore__ inline GridTaps(Dma& dma, const Tiling& t, GM_ADDR grid, bool with_slopes,
                             const LocalTensor<float>& scratch)
      : axes_(t.axes),
        sizes_{t.width, t.height, t.depth},
        lanes_(t.lanes),
        length_(PadTo(t.points_tile, kLanes)),
        filter_(t, length_, with_slopes),
        grid_reader_(dma, GridMatrices(t, grid), length_, scratch),
        scratch_(scratch),
        coordinates_(Allocate<float>(axes_ * length_)),
        product_(Allocate<float>(length_)),
        spread_(Allocate<float>(length_ * kFloatsInBlock)) {
    const int64_t elements = filter_.Taps() * length_;
    for (int32_t axis = 0; axis < axes_; ++axis) {
      taps_[axis] = {Allocate<int32_t>(elements), Allocate<float>(elements),
                     Allocate<float>(with_slopes ? elements : 0)};
      inside_[axis] = Allocate<int32_t>(elements);
      count_ *= filter_.Taps();
    }
  }

  __aicore__ inline int32_t Axes() const { return axes_; }
  __aicore__ inline int32_t Size(int32_t axis) const { return sizes_[axis]; }
  __aicore__ inline int32_t PerAxis() const { return filter_.Taps(); }
  __aicore__ inline int32_t Count() const { return count_; }
  __aicore__ inline int32_t Points() const { return points_; }
  // The elements of a vector over the points.
  __aicore__ inline int32_t Length() const { return length_; }

  __aicore__ inline void Locate(int64_t sample, const Range& points) {
    sample_ = sample;
    points_ = points.Size();
    grid_reader_.Read(coordinates_, sample, {0, axes_}, points);
    for (int32_t axis = 0; axis < axes_; ++axis) {
      filter_.Apply(taps_[axis], coordinates_[axis * length_], sizes_[axis]);
      MarkInside(inside_[axis], taps_[axis].pixel, sizes_[axis]);
    }
    Sync<HardEvent::V_S>();
  }

  __aicore__ inline void Choose(int32_t tap) {
    for (int32_t axis = 0; axis < axes_; ++axis, tap /= filter_.Taps()) {
      chosen_[axis] = tap % filter_.Taps() * length_;
      chosen_pixels_[axis] = taps_[axis].pixel[chosen_[axis]];
    }
  }

  // An axis's pixels, one vector for each of its taps, and where the chosen tap's vector starts.
  __aicore__ inline const LocalTensor<int32_t>& Pixels(int32_t axis) const {
    return taps_[axis].pixel;
  }
  __aicore__ inline int32_t Chosen(int32_t axis) const { return chosen_[axis]; }

  // A point's pixel, counted through the whole batch, or -1 outside the image.
  __aicore__ inline int64_t Pixel(int32_t point) const { return PixelAt(chosen_pixels_, point); }
  __aicore__ inline int64_t PixelAt(const LocalTensor<int32_t> (&places)[3], int32_t point) const {
    int64_t pixel = sample_;
    for (int32_t axis = axes_ - 1; axis >= 0; --axis) {
      const int32_t at = places[axis].GetValue(point);
      if (at < 0 || at >= sizes_[axis]) return -1;
      pixel = pixel * sizes_[axis] + at;
    }
    return pixel;
  }

  // Clears a vector over the points where the chosen tap is outside the image. It works on the
  // bits, since a weight of 0 would turn garbage or an infinity into NaN.
  __aicore__ inline void ClearOutside(const LocalTensor<float>& vector) {
    const LocalTensor<uint16_t> bits = As<uint16_t>(vector);
    for (int32_t axis = 0; axis < axes_; ++axis) {
      And(bits, bits, As<uint16_t>(inside_[axis][chosen_[axis]]), 2 * length_);
      Fence();
    }
  }

  // The same for the tap's values.
  __aicore__ inline void ClearOutside(const LocalTensor<float>& values, int32_t channels) {
    Duplicate(As<int32_t>(product_), -1, length_);
    Fence();
    ClearOutside(product_);
    const LocalTensor<uint16_t> bits = As<uint16_t>(values);
    And(bits, bits, As<uint16_t>(Spread(product_)), static_cast<uint64_t>(2 * channels), points_,
        ByPoint());
    Fence();
  }

  // The chosen tap's weights, or their slopes along `slope_axis`. They last until the next call.
  __aicore__ inline LocalTensor<float> Weights(int32_t slope_axis = kNoAxis) {
    LocalTensor<float> product = Factor(0, slope_axis);
    for (int32_t axis = 1; axis < axes_; ++axis, product = product_) {
      Mul(product_, product, Factor(axis, slope_axis), length_);
      Fence();
    }
    return product_;
  }

  // target[point, channel] = source[point, channel] * the chosen tap's weight for the point.
  __aicore__ inline void Weigh(const LocalTensor<float>& target, const LocalTensor<float>& source,
                               int32_t channels) {
    Mul(target, source, Spread(Weights()), static_cast<uint64_t>(channels), points_, ByPoint());
    Fence();
  }

  // A block of copies of each point's element. It lasts until the next call.
  __aicore__ inline LocalTensor<float> Spread(const LocalTensor<float>& vector) {
    Brcb(spread_, vector, CeilDiv(points_, kFloatsInBlock), BrcbRepeatParams(1, kFloatsInBlock));
    Fence();
    return spread_;
  }

 private:
  static constexpr int32_t kFloatsInBlock = kBlockBytes / sizeof(float);

  // All ones where 0 <= pixel < size, else 0. That is where pixel - size and ~pixel are negative.
  __aicore__ inline void MarkInside(const LocalTensor<int32_t>& inside,
                                    const LocalTensor<int32_t>& pixel, int32_t size) {
    const int32_t count = filter_.Taps() * length_;
    const LocalTensor<int32_t> below = As<int32_t>(scratch_);
    Adds(inside, pixel, -size, count);
    Not(As<uint16_t>(below), As<uint16_t>(pixel), 2 * count);
    Fence();
    Max(inside, inside, below, count);
    Fence();
    Clip(inside, inside, -1, 0, count);
  }

  __aicore__ inline LocalTensor<float> Factor(int32_t axis, int32_t slope_axis) const {
    return (axis == slope_axis ? taps_[axis].slope : taps_[axis].weight)[chosen_[axis]];
  }

  // One repeat for each point, whose second operand is the point's block of `Spread`.
  __aicore__ inline BinaryRepeatParams ByPoint() const {
    const uint8_t blocks = lanes_ / kFloatsInBlock;
    return BinaryRepeatParams(1, 1, 0, blocks, blocks, 1);
  }

  int32_t axes_;
  int32_t sizes_[3];  // In the grid's order: x, y, z.
  int32_t lanes_;
  int32_t length_;
  AxisFilter filter_;
  MatrixReader grid_reader_;
  LocalTensor<float> scratch_;
  LocalTensor<float> coordinates_;
  LocalTensor<float> product_;
  LocalTensor<float> spread_;
  AxisTaps taps_[3];
  LocalTensor<int32_t> inside_[3];
  int32_t count_ = 1;
  int64_t sample_ = 0;
  int32_t points_ = 0;
  int32_t chosen_[3] = {};
  LocalTensor<int32_t> chosen_pixels_[3];
};

}  // namespace ms_ops
