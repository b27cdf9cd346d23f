// One axis of grid_sample's filter: from a vector of coordinates to the pixels that each one reads
// on that axis, their weights, and the weights' slopes to the coordinate.
//
// A coordinate is made finite first, so that no weight or slope is ever NaN or infinite.
#pragma once

#include "../common/vector.h"
#include "grid_options.h"

namespace ms_ops {

// The results for an axis. Each holds `AxisFilter::Taps()` vectors, one after another.
struct AxisTaps {
  LocalTensor<int32_t> pixel;  // May be outside the axis. It is, for a NaN coordinate.
  LocalTensor<float> weight;
  LocalTensor<float> slope;
};

class AxisFilter {
 public:
  // Every vector has `count` elements, a multiple of `kLanes`.
  template <typename Tiling>
  __aicore__ inline AxisFilter(const Tiling& t, int32_t count, bool with_slopes)
      : mode_(t.mode),
        padding_(t.padding_mode),
        aligned_(t.align_corners),
        with_slopes_(with_slopes),
        n_(count),
        mask_(Allocate<uint8_t>(count / 8)),
        lost_(Allocate<int32_t>(count)),
        base_(Allocate<int32_t>(count)),
        pace_(Allocate<float>(count)),
        a_(Allocate<float>(count)),
        b_(Allocate<float>(count)) {}

  __aicore__ inline int32_t Taps() const {
    if (mode_ == kNearest) return 1;
    return mode_ == kBilinear ? 2 : 4;
  }

  // `x` is destroyed.
  __aicore__ inline void Apply(const AxisTaps& taps, const LocalTensor<float>& x, int32_t size) {
    DropNans(x);
    ToPosition(x, size);
    SplitPosition(x);
    if (mode_ != kBicubic && padding_ != kZeros) {
      // Past 2^24 pixels, the last one's position may have been rounded up, out of the image.
      Mins(base_, base_, size - 1, n_);
      Fence();
    }
    for (int32_t tap = 0; tap < Taps(); ++tap) {
      const LocalTensor<int32_t> pixel = taps.pixel[tap * n_];
      Adds(pixel, base_, mode_ == kBicubic ? tap - 1 : tap, n_);
      Fence();
      // Bicubic pads each tap, where the other modes have padded the position.
      if (mode_ == kBicubic && padding_ != kZeros) PadPixel(pixel, size);
      Or(As<uint16_t>(pixel), As<uint16_t>(pixel), As<uint16_t>(lost_), 2 * n_);
      Weigh(taps.weight[tap * n_], taps.slope[with_slopes_ ? tap * n_ : 0], x, tap);
    }
  }

 private:
  static constexpr float kTwoTo26 = 67108864.0f;
  static constexpr float kTwoTo60 = 1152921504606846976.0f;
  static constexpr int32_t kLastFloatInInt32 = 2147483520;
  static constexpr int32_t kStride = 4096;

  // Sets `lost_` to all ones where `x` is NaN, and `x` to 0 there.
  __aicore__ inline void DropNans(const LocalTensor<float>& x) {
    Compare(mask_, x, x, CMPMODE::EQ, n_);
    Duplicate(a_, 0.0f, n_);
    Fence();
    Select(x, mask_, x, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Select(a_, mask_, a_, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Fence();
    RoundToInt(lost_, a_, n_);
  }

  // Turns a coordinate into a position in pixels, and sets `pace_` to the slope of that map.
  __aicore__ inline void ToPosition(const LocalTensor<float>& x, int32_t size) {
    const float last = static_cast<int32_t>(Least(size - 1, kLastFloatInInt32));
    const float margin = aligned_ ? 0.0f : 0.5f;
    const float scale = 0.5f * static_cast<float>(aligned_ ? size - 1 : size);
    if (padding_ == kReflection) {
      // Reflection has period 4, which every float from 2^26 on is a multiple of.
      Clip(x, x, -kTwoTo26, +kTwoTo26, n_);
      TakeMultiples(x, kStride);
      TakeMultiples(x, 4);
    } else {
      Clip(x, x, -kTwoTo60, +kTwoTo60, n_);
    }
    Affine(x, x, 1.0f, 1.0f);
    Affine(x, x, scale, -margin);
    Duplicate(pace_, scale, n_);
    Fence();
    if (padding_ == kReflection) {
      Clip(a_, x, -margin, last + margin, n_);
      Compare(mask_, a_, x, CMPMODE::EQ, n_);
      Sub(b_, a_, x, n_);
      Fence();
      Add(x, a_, b_, n_);
      KeepPace(-scale);
    }
    if (padding_ == kZeros || mode_ == kBicubic) {
      // Further out, every tap is beyond the edge already.
      return Clip(x, x, -4.0f, last + 4.0f, n_);
    }
    CompareScalar(mask_, x, 0.0f, CMPMODE::GT, n_);
    KeepPace(0.0f);
    CompareScalar(mask_, x, last, CMPMODE::LT, n_);
    KeepPace(0.0f);
    Clip(x, x, 0.0f, last, n_);
  }

  // Leaves in `base_` the pixel below `x`, or the nearest one, and in `x` the way on from there.
  __aicore__ inline void SplitPosition(const LocalTensor<float>& x) {
    // In two digits, because `RoundToInt` stops at 2^22. An even stride keeps halves going to even.
    TakeMultiples(x, kStride);
    RoundToInt(base_, a_, n_);
    Muls(base_, base_, +kStride, n_);
    Round(a_, x);
    if (mode_ != kNearest) {
      Compare(mask_, a_, x, CMPMODE::LE, n_);
      Adds(b_, a_, -1.0f, n_);
      Fence();
      Select(a_, mask_, a_, b_, SELMODE::VSEL_TENSOR_TENSOR_MODE, n_);
      Fence();
    }
    Sub(x, x, a_, n_);
    RoundToInt(As<int32_t>(b_), a_, n_);
    Add(base_, base_, As<int32_t>(b_), n_);
    Fence();
  }

  __aicore__ inline void PadPixel(const LocalTensor<int32_t>& pixel, int32_t size) {
    const LocalTensor<int32_t> edge = As<int32_t>(a_);
    const LocalTensor<int32_t> beyond = As<int32_t>(b_);
    // On an axis of two pixels, a tap can be mirrored at both ends.
    for (int32_t bounce = 0; padding_ == kReflection && bounce < 2; ++bounce) {
      Clip(edge, pixel, 0, size - 1, n_);
      Sub(beyond, pixel, edge, n_);
      Fence();
      Sub(pixel, edge, beyond, n_);
      Fence();
      if (aligned_) continue;
      // The mirror stands half a pixel further out.
      Clip(beyond, beyond, -1, 1, n_);
      Add(pixel, pixel, beyond, n_);
      Fence();
    }
    Clip(pixel, pixel, 0, size - 1, n_);
  }

  __aicore__ inline void Weigh(const LocalTensor<float>& weight, const LocalTensor<float>& slope,
                               const LocalTensor<float>& part, int32_t tap) {
    if (mode_ == kNearest) return Affine(weight, part, 0.0f, 1.0f);
    // The taps past the position mirror those before it.
    const bool past = tap >= Taps() / 2;
    const float toward = past ? -1.0f : 1.0f;
    Affine(a_, part, toward, past ? 1.0f : 0.0f);
    if (mode_ == kBilinear) {
      Affine(weight, a_, -1.0f, 1.0f);
      if (with_slopes_) Affine(slope, pace_, -toward, 0.0f);
    } else if (tap == 1 || tap == 2) {
      Cubic(weight, slope, toward, 1.25f, -2.25f, 0.0f, 1.0f);
    } else {
      Cubic(weight, slope, toward, -0.75f, 1.5f, -0.75f, 0.0f);
    }
  }

  // A piece of Keys's filter with a = -0.75, as a polynomial in `a_`, highest power first.
  __aicore__ inline void Cubic(const LocalTensor<float>& weight, const LocalTensor<float>& slope,
                               float toward, float c3, float c2, float c1, float c0) {
    Affine(weight, a_, c3, c2);
    Horner(weight, c1);
    Horner(weight, c0);
    if (!with_slopes_) return;
    Affine(slope, a_, 3 * toward * c3, 2 * toward * c2);
    Horner(slope, toward * c1);
    Mul(slope, slope, pace_, n_);
    Fence();
  }

  __aicore__ inline void Horner(const LocalTensor<float>& sum, float coefficient) {
    Mul(sum, sum, a_, n_);
    Fence();
    Affine(sum, sum, 1.0f, coefficient);
  }

  __aicore__ inline void Affine(const LocalTensor<float>& target, const LocalTensor<float>& source,
                                float scale, float offset) {
    if (scale != 1.0f) {
      Muls(target, source, scale, n_);
      Fence();
    }
    Adds(target, scale != 1.0f ? target : source, offset, n_);
    Fence();
  }

  // To nearest even, for magnitudes below 2^22.
  __aicore__ inline void Round(const LocalTensor<float>& target, const LocalTensor<float>& source) {
    Affine(target, source, 1.0f, 12582912.0f);
    Affine(target, target, 1.0f, -12582912.0f);
  }

  // Takes the nearest multiple of a power of two off `x`, exactly, and counts it in `a_`.
  __aicore__ inline void TakeMultiples(const LocalTensor<float>& x, int32_t period) {
    Muls(a_, x, 1.0f / static_cast<float>(period), n_);
    Fence();
    Round(a_, a_);
    Axpy(x, a_, -static_cast<float>(period), n_);
    Fence();
  }

  // Replaces `pace_` where `mask_`, which need not be fenced yet, is clear.
  __aicore__ inline void KeepPace(float otherwise) {
    Fence();
    Select(pace_, mask_, pace_, otherwise, SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Fence();
  }

  int32_t mode_;
  int32_t padding_;
  bool aligned_;
  bool with_slopes_;
  int32_t n_;
  LocalTensor<uint8_t> mask_;
  LocalTensor<int32_t> lost_;
  LocalTensor<int32_t> base_;
  LocalTensor<float> pace_;
  LocalTensor<float> a_;
  LocalTensor<float> b_;
};

}  // namespace ms_ops
