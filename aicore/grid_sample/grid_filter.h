// One axis of grid_sample's filter: from a vector of coordinates to the run of pixels that each one
// reads on that axis, their weights, and the weights' slopes to the coordinate.
//
// Only the pixels in a given range count. A run is moved to lie within it, so that one copy can
// always fetch it or add to it, and the pixels that the point does not read are marked as unused.
// No weight or slope is ever NaN or infinite.
#pragma once

#include "grid_vectors.h"

namespace ms_ops {

// The results for an axis. All but `first` hold a vector for each pixel of the run.
struct AxisRuns {
  LocalTensor<int32_t> first;
  LocalTensor<int32_t> used;  // All ones, or 0. A NaN coordinate uses no pixel.
  LocalTensor<float> weight;
  LocalTensor<float> slope;
};

// What coordinates span an image: those from -1 to 1, or from 0 to 1. The latter is only for
// bilinear sampling with zero padding, and there a point that is a whole pixel before the first one
// uses none.
enum class Frame { kCentred, kUnit };

// position = (coordinate + 1) * scale - margin, in pixels.
struct AxisScale {
  __aicore__ inline AxisScale(int32_t size, bool aligned)
      : scale(0.5f * static_cast<float>(aligned ? size - 1 : size)),
        margin(aligned ? 0.0f : 0.5f) {}

  float scale;
  float margin;
};

// Takes the nearest multiple of a power of two off `x`, exactly, and counts it in `multiples`.
__aicore__ inline void TakeMultiples(const LocalTensor<float>& x,
                                     const LocalTensor<float>& multiples, int32_t period,
                                     int32_t count) {
  Muls(multiples, x, 1.0f / static_cast<float>(period), count);
  Fence();
  RoundFloats(multiples, multiples, count);
  Axpy(x, multiples, -static_cast<float>(period), count);
  Fence();
}

// Brings coordinates within 2 of the centre, since reflection has period 4. May work in place.
__aicore__ inline void DropPeriods(const LocalTensor<float>& target, const LocalTensor<float>& x,
                                   const LocalTensor<float>& scratch, int32_t count) {
  // Every float from here on is a multiple of 4.
  constexpr float kTwoTo26 = 67108864.0f;
  Clip(target, x, -kTwoTo26, +kTwoTo26, count);
  TakeMultiples(target, scratch, 4096, count);
  TakeMultiples(target, scratch, 4, count);
}

class AxisFilter {
 public:
  // Every vector has `count` elements, a multiple of `kLanes`.
  template <typename Tiling>
  __aicore__ inline AxisFilter(const Tiling& t, int32_t count, bool with_slopes)
      : mode_(t.mode),
        padding_(t.padding_mode),
        taps_(t.taps),
        aligned_(t.align_corners),
        with_slopes_(with_slopes),
        n_(count),
        mask_(Allocate<uint8_t>(count / 8)),
        numbers_(Allocate<uint8_t>(count / 8)),
        base_(Allocate<int32_t>(count)),
        pace_(Allocate<float>(count)),
        pixels_(Allocate<int32_t>(taps_ * count)),
        a_(Allocate<float>(taps_ * count)),
        b_(Allocate<float>((mode_ == kBicubic ? taps_ : 1) * count)) {
    if (mode_ != kBicubic) return;
    weights_ = Allocate<float>(taps_ * count);
    slopes_ = Allocate<float>(with_slopes ? taps_ * count : 0);
  }

  // `x` is destroyed. The runs have `span` pixels, which is not 0.
  template <Frame kFrame>
  __aicore__ inline void Apply(const AxisRuns& runs, const LocalTensor<float>& x, int32_t size,
                               const Range& within, int32_t span) {
    if constexpr (kFrame == Frame::kUnit) {
      UnitToPosition(x, size);
    } else {
      ToPosition(x, size);
    }
    SplitPosition(x);
    const bool cubic = kFrame == Frame::kCentred && mode_ == kBicubic;
    if (cubic) {
      CubicTaps(x, size);
    } else if (padding_ != kZeros) {
      // Past 2^24 pixels, the last one's position may have been rounded up, out of the image.
      Mins(base_, base_, size - 1, n_);
      Fence();
    }
    Clip(runs.first, base_, static_cast<int32_t>(within.begin),
         static_cast<int32_t>(within.end - span), n_);
    cubic ? MergeTaps(runs, span) : WeighRuns(runs, x, span);
  }

 private:
  static constexpr int32_t kLastFloatInInt32 = 2147483520;
  // From this far out, every tap is beyond the edge.
  static constexpr float kBeyond = 4.0f;
  // The position of a NaN coordinate, which no other has.
  static constexpr int32_t kLost = -8;

  // Turns a coordinate into a position in pixels, and sets `pace_` to the slope of that map.
  __aicore__ inline void ToPosition(const LocalTensor<float>& x, int32_t size) {
    const float last = static_cast<int32_t>(Least(size - 1, kLastFloatInInt32));
    const AxisScale map(size, aligned_);
    Compare(numbers_, x, x, CMPMODE::EQ, n_);
    if (with_slopes_) Duplicate(pace_, map.scale, n_);
    Fence();
    if (padding_ == kReflection) DropPeriods(x, x, a_, n_);
    // An infinite coordinate times 0 would be NaN.
    if (map.scale == 0.0f) ZeroBytes(x, n_ * sizeof(float));
    Affine(x, x, 1.0f, 1.0f);
    Affine(x, x, map.scale, -map.margin);
    if (padding_ == kReflection) {
      Clip(a_, x, -map.margin, last + map.margin, n_);
      if (with_slopes_) Compare(mask_, a_, x, CMPMODE::EQ, n_);
      Sub(b_, a_, x, n_);
      Fence();
      Add(x, a_, b_, n_);
      KeepPace(-map.scale);
    }
    const bool clamps = padding_ != kZeros && mode_ != kBicubic;
    if (clamps && with_slopes_) {
      CompareScalar(mask_, x, 0.0f, CMPMODE::GT, n_);
      KeepPace(0.0f);
      CompareScalar(mask_, x, last, CMPMODE::LT, n_);
      KeepPace(0.0f);
    }
    Clip(x, x, clamps ? 0.0f : -kBeyond, clamps ? last : last + kBeyond, n_);
    Select(x, numbers_, x, static_cast<float>(kLost), SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Fence();
  }

  __aicore__ inline void UnitToPosition(const LocalTensor<float>& x, int32_t size) {
    const float last = static_cast<int32_t>(Least(size - 1, kLastFloatInInt32));
    if (with_slopes_) Duplicate(pace_, static_cast<float>(size), n_);
    Affine(x, x, static_cast<float>(size), -0.5f);
    CompareScalar(numbers_, x, -1.0f, CMPMODE::GT, n_);
    Fence();
    Select(x, numbers_, x, static_cast<float>(kLost), SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Fence();
    Mins(x, x, last + kBeyond, n_);
    Fence();
  }

  // Leaves in `base_` the pixel below `x`, or the nearest one, and in `x` the way on from there.
  __aicore__ inline void SplitPosition(const LocalTensor<float>& x) {
#if __CCE_AICORE__ == 200
    // In two digits, because `RoundToInt` stops at 2^22. An even stride keeps halves going to even.
    constexpr int32_t kStride = 4096;
    TakeMultiples(x, a_, kStride, n_);
    RoundToInt(base_, a_, n_);
    Muls(base_, base_, +kStride, n_);
    RoundFloats(a_, x, n_);
    if (mode_ != kNearest) {
      Compare(mask_, a_, x, CMPMODE::LE, n_);
      Adds(b_, a_, -1.0f, n_);
      Fence();
      Select(a_, mask_, a_, b_, SELMODE::VSEL_TENSOR_TENSOR_MODE, n_);
      Fence();
    }
    RoundToInt(As<int32_t>(b_), a_, n_);
    Add(base_, base_, As<int32_t>(b_), n_);
#else
    Cast(base_, x, mode_ == kNearest ? RoundMode::CAST_RINT : RoundMode::CAST_FLOOR, n_);
    Fence();
    IntToFloat(a_, base_, n_);
#endif
    Sub(x, x, a_, n_);
    Fence();
  }

  // For nearest and bilinear, whose taps are the pixels from `base_` on.
  __aicore__ inline void WeighRuns(const AxisRuns& runs, const LocalTensor<float>& part,
                                   int32_t span) {
    const int32_t count = span * n_;
    const LocalTensor<int32_t>& tap = pixels_;
    Sub(tap, runs.first, base_, n_);
    Fence();
    if (span > 1) Adds(tap[n_], tap, 1, n_);
    Fence();
    // 0 <= tap < taps_ where both tap - taps_ and ~tap are negative.
    Adds(runs.used, tap, -taps_, count);
    Not(As<uint16_t>(a_), As<uint16_t>(tap), 2 * count);
    Fence();
    Max(runs.used, runs.used, As<int32_t>(a_), count);
    Fence();
    Clip(runs.used, runs.used, -1, 0, count);
    if (mode_ == kNearest) {
      Duplicate(runs.weight, 1.0f, n_);
      return Fence();
    }
    // Tap 0 weighs 1 - part, and tap 1 weighs part.
    const LocalTensor<float>& sign = a_;
    AndWords(tap, tap, runs.used, count);
    IntToFloat(sign, tap, count);
    Affine(runs.weight, sign, -1.0f, 1.0f, span);
    Sub(sign, sign, runs.weight, count);
    Fence();
    for (int32_t at = 0; at < count; at += n_) {
      MulAddDst(runs.weight[at], sign[at], part, n_);
      if (with_slopes_) Mul(runs.slope[at], sign[at], pace_, n_);
    }
    Fence();
  }

  // Sets the taps' pixels, weights and slopes, and `base_` to the lowest of the pixels. Bicubic
  // pads each tap, where the other modes have padded the position.
  __aicore__ inline void CubicTaps(const LocalTensor<float>& part, int32_t size) {
    for (int32_t tap = 0; tap < taps_; ++tap) {
      Adds(pixels_[tap * n_], base_, tap - 1, n_);
      // The taps past the position mirror those before it.
      const float toward = tap < 2 ? 1.0f : -1.0f;
      Affine(a_, part, toward, tap < 2 ? 0.0f : 1.0f);
      const bool inner = tap == 1 || tap == 2;
      // Keys's filter with a = -0.75, as a polynomial in `a_`.
      Cubic(tap, toward, inner ? 1.25f : -0.75f, inner ? -2.25f : 1.5f, inner ? 0.0f : -0.75f,
            inner ? 1.0f : 0.0f);
    }
    if (padding_ != kZeros) {
      PadPixels(size);
      Adds(base_, base_, -kLost, n_);
      Fence();
      MarkZeros(base_, n_);
      for (int32_t at = 0; at < taps_ * n_; at += n_) OrWords(pixels_[at], pixels_[at], base_, n_);
    }
    Min(As<int32_t>(a_), pixels_, pixels_[2 * n_], 2 * n_);
    Fence();
    Min(base_, As<int32_t>(a_), As<int32_t>(a_)[n_], n_);
    Fence();
  }

  __aicore__ inline void PadPixels(int32_t size) {
    const int32_t count = taps_ * n_;
    const LocalTensor<int32_t> edge = As<int32_t>(a_);
    const LocalTensor<int32_t> beyond = As<int32_t>(b_);
    // On an axis of two pixels, a tap can be mirrored at both ends.
    for (int32_t bounce = 0; padding_ == kReflection && bounce < 2; ++bounce) {
      Clip(edge, pixels_, 0, size - 1, count);
      Sub(beyond, pixels_, edge, count);
      Fence();
      Sub(pixels_, edge, beyond, count);
      Fence();
      if (aligned_) continue;
      // The mirror stands half a pixel further out.
      Clip(beyond, beyond, -1, 1, count);
      Add(pixels_, pixels_, beyond, count);
      Fence();
    }
    Clip(pixels_, pixels_, 0, size - 1, count);
  }

  // Gives each pixel of the runs the sum of the taps that fall on it. Padding never moves taps
  // further apart, so a run holds all that count.
  __aicore__ inline void MergeTaps(const AxisRuns& runs, int32_t span) {
    const LocalTensor<int32_t> falls = As<int32_t>(b_);
    for (int32_t at = 0; at < taps_ * n_; at += n_) Sub(pixels_[at], pixels_[at], runs.first, n_);
    Fence();
    for (int32_t pixel = 0; pixel < span; ++pixel) {
      Adds(falls, pixels_, -pixel, taps_ * n_);
      Fence();
      MarkZeros(falls, taps_ * n_);
      AddMarked(runs.weight[pixel * n_], weights_, falls);
      if (with_slopes_) AddMarked(runs.slope[pixel * n_], slopes_, falls);
      OrWords(falls, falls, falls[2 * n_], 2 * n_);
      OrWords(runs.used[pixel * n_], falls, falls[n_], n_);
    }
  }

  __aicore__ inline void AddMarked(const LocalTensor<float>& sum, const LocalTensor<float>& terms,
                                   const LocalTensor<int32_t>& marks) {
    AndWords(As<int32_t>(a_), As<int32_t>(terms), marks, taps_ * n_);
    Add(a_, a_, a_[2 * n_], 2 * n_);
    Fence();
    Add(sum, a_, a_[n_], n_);
    Fence();
  }

  // The coefficients come highest power first.
  __aicore__ inline void Cubic(int32_t tap, float toward, float c3, float c2, float c1, float c0) {
    const LocalTensor<float> weight = weights_[tap * n_];
    Affine(weight, a_, c3, c2);
    Horner(weight, c1);
    Horner(weight, c0);
    if (!with_slopes_) return;
    const LocalTensor<float> slope = slopes_[tap * n_];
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
                                float scale, float offset, int32_t vectors = 1) {
    if (scale != 1.0f) {
      Muls(target, source, scale, vectors * n_);
      Fence();
    }
    Adds(target, scale != 1.0f ? target : source, offset, vectors * n_);
    Fence();
  }

  // Replaces `pace_` where `mask_`, which need not be fenced yet, is clear.
  __aicore__ inline void KeepPace(float otherwise) {
    Fence();
    if (!with_slopes_) return;
    Select(pace_, mask_, pace_, otherwise, SELMODE::VSEL_TENSOR_SCALAR_MODE, n_);
    Fence();
  }

  int32_t mode_;
  int32_t padding_;
  int32_t taps_;
  bool aligned_;
  bool with_slopes_;
  int32_t n_;
  LocalTensor<uint8_t> mask_;
  LocalTensor<uint8_t> numbers_;  // The coordinates that are not NaN.
  LocalTensor<int32_t> base_;
  LocalTensor<float> pace_;
  LocalTensor<int32_t> pixels_;
  LocalTensor<float> a_;
  LocalTensor<float> b_;
  LocalTensor<float> weights_;
  LocalTensor<float> slopes_;
};

}  // namespace ms_ops
