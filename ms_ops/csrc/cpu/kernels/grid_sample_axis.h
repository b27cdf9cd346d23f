// A sample's taps along one axis, as the slots of its window (grid_sample_windows.h).
#pragma once

#include "cpu/kernels/grid_sample_windows.h"

namespace ms_ops::grid_sample {

using simd::KeepIf;
using simd::Max;
using simd::Min;
using simd::Vec;

// One axis of the image, for a vector of coordinates. Pixels stay floats until they are in range.
template <class Real, int kSide>
class Axis {
 public:
  using V = Vec<Real>;

  struct Slots {
    V start, weight[kSide], slope[kSide];
    simd::Mask<Real> used;
  };

  // Each lane may have an image of its own.
  MS_OPS_INLINE Axis(V size, Padding padding, bool align_corners)
      : padding_(padding),
        last_(size - 1),
        last_start_(Max(size - kSide, V{})),
        limit_(last_ + Real(0x1p60)),
        scale_((size - Real(align_corners)) / 2),
        offset_(align_corners ? 0 : 0.5),
        fits_(simd::All(size >= kSide)) {}

  MS_OPS_INLINE Slots Find(V coordinate) const {
    // Infinity would turn into NaN below. NaN itself passes through, and is inside no image.
    V g = Min(limit_, Max(-limit_, coordinate));
    // Reflection repeats every 4 units of the grid, and taking off whole periods loses no digits.
    if (padding_ == Padding::kReflection) g -= 4 * simd::Round(g * Real(0.25));
    V x = (g + 1) * scale_ - offset_, slope = scale_;
    if (kSide < 4 && padding_ != Padding::kZeros) {
      if (padding_ == Padding::kReflection) {
        const V reflected = Reflect(x);
        slope = reflected == x ? slope : -slope;
        x = reflected;
      }
      slope = KeepIf((x > 0) & (x < last_), slope);
      x = Clamp(x);
    }
    Slots taps = Filter(x, slope);
    if (!fits_ || !simd::All((taps.start >= 0) & (taps.start <= last_start_))) {
      return MoveInside(taps);
    }
    // MoveInside adds each tap to +0, which turns -0 into +0. Doing so here too keeps a sample's
    // bits from depending on which others share its vector, and so on the thread count.
    for (int k = 0; k < kSide; ++k) {
      taps.weight[k] += Real(0);
      taps.slope[k] += Real(0);
    }
    return taps;
  }

  // The same with zero padding, from a position in pixels and its derivative to the coordinate. It
  // has no shortcut for windows that are all inside, which suits scattered samples of small images.
  MS_OPS_INLINE Slots At(V x, V slope) const { return MoveInside(Filter(x, slope)); }

 private:
  MS_OPS_INLINE V Clamp(V x) const { return Min(last_, Max(V{}, x)); }

  MS_OPS_INLINE V Reflect(V x) const {
    x = Max(-2 * offset_ - x, x);
    return Min(2 * (last_ + offset_) - x, x);
  }

  // The taps as they would be on an image without edges.
  MS_OPS_INLINE static Slots Filter(V x, V slope) {
    const auto all = simd::Mask<Real>{} + ((1 << kSide) - 1);
    if constexpr (kSide == 1) {
      return {simd::Round(x), {V{} + 1}, {V{}}, all};
    } else if constexpr (kSide == 2) {
      const V start = simd::Floor(x), t = x - start;
      return {start, {1 - t, t}, {-slope, slope}, all};
    } else {
      // Keys's cubic with a = -0.75, for a pixel at distance d (near) or 1 + d (far).
      const auto near = [](V d) { return (Real(1.25) * d - Real(2.25)) * d * d + 1; };
      const auto far = [](V d) { return Real(-0.75) * d * (1 - d) * (1 - d); };
      const auto near_slope = [](V d) { return (Real(3.75) * d - Real(4.5)) * d; };
      const auto far_slope = [](V d) { return (Real(2.25) * d - Real(0.75)) * (1 - d); };
      const V floor = simd::Floor(x), t = x - floor, u = 1 - t;
      return {floor - 1,
              {far(t), near(t), near(u), far(u)},
              {far_slope(t) * slope, near_slope(t) * slope, near_slope(u) * -slope,
               far_slope(u) * -slope},
              all};
    }
  }

  // Shifts the window into the image, and puts each tap's weight on the slot of its pixel.
  MS_OPS_INLINE Slots MoveInside(const Slots& taps) const {
    V pixels[kSide], lowest = last_start_;
    for (int k = 0; k < kSide; ++k) {
      V pixel = taps.start + Real(k);
      // Bicubic pads each tap. On an image of two pixels, one can be two reflections away.
      if (kSide == 4 && padding_ == Padding::kReflection) pixel = Reflect(Reflect(pixel));
      if (kSide == 4 && padding_ != Padding::kZeros) pixel = Clamp(pixel);
      lowest = Min(pixel, lowest);
      pixels[k] = pixel <= last_ ? pixel : V{} - 1;
    }
    Slots slots{};
    slots.start = Max(lowest, V{});
    for (int slot = 0; slot < kSide; ++slot) {
      for (int k = 0; k < kSide; ++k) {
        const auto here = pixels[k] == slots.start + Real(slot);
        slots.weight[slot] += KeepIf(here, taps.weight[k]);
        slots.slope[slot] += KeepIf(here, taps.slope[k]);
        slots.used |= here & 1 << slot;
      }
    }
    return slots;
  }

  Padding padding_;
  V last_, last_start_, limit_, scale_;
  Real offset_;
  bool fits_;
};

}  // namespace ms_ops::grid_sample
