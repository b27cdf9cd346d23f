#include "cpu/kernels/grid_sample_windows.h"

#include <algorithm>
#include <limits>

namespace ms_ops::grid_sample {
namespace {

using simd::Broadcast;
using simd::Convert;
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

  Axis(const Sampling& job, int axis)
      : padding_(job.padding),
        last_(Broadcast(Real(job.size[axis] - 1))),
        last_start_(Broadcast(Real(std::max<int64_t>(job.size[axis] - kSide, 0)))),
        limit_(last_ + Real(0x1p60)),
        scale_(Real(job.size[axis] - job.align_corners) / 2),
        offset_(job.align_corners ? 0 : 0.5),
        fits_(job.size[axis] >= kSide) {}

  MS_OPS_INLINE Slots Find(V coordinate) const {
    // Infinity would turn into NaN below. NaN itself passes through, and is inside no image.
    V g = Min(limit_, Max(-limit_, coordinate));
    // Reflection repeats every 4 units of the grid, and taking off whole periods loses no digits.
    if (padding_ == Padding::kReflection) g -= 4 * simd::Round(g * Real(0.25));
    V x = (g + 1) * scale_ - offset_, slope = Broadcast(scale_);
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
  V last_, last_start_, limit_;
  Real scale_, offset_;
  bool fits_;
};

template <class Real, int kSide, bool kSlopes, class W>
void FindAlong(const Sampling& job, int axis, const Real* coordinates, int count, int32_t* starts,
               int32_t* used, const Real* upcoming, Windows<W>& windows) {
  const Axis<Real, kSide> along(job, axis);
  for (int i = 0; i < count; i += simd::kLanes<Real>) {
    simd::Prefetch(upcoming, (job.axes + axis) * kBlock + i);
    const auto slots = along.Find(simd::Load(coordinates + i));
    simd::Store(starts + i, Convert<int32_t>(slots.start));
    simd::Store(used + i, Convert<int32_t>(slots.used));
    for (int k = 0; k < kSide; ++k) {
      simd::Store(windows.weight[axis][k] + i, Convert<W>(slots.weight[k]));
      if (kSlopes) simd::Store(windows.slope[axis][k] + i, Convert<W>(slots.slope[k]));
    }
  }
}

template <class Real, class W>
auto ChooseFindAlong(int side, bool with_slopes) {
  if (side == 1) return FindAlong<Real, 1, false, W>;  // The nearest pixel has no slope.
  if (side == 2) return with_slopes ? FindAlong<Real, 2, true, W> : FindAlong<Real, 2, false, W>;
  return with_slopes ? FindAlong<Real, 4, true, W> : FindAlong<Real, 4, false, W>;
}

template <class Real, int kAxes, class W>
void Find(const Sampling& job, const Block& block, bool with_slopes, Windows<W>& windows) {
  alignas(simd::kLineBytes) Real buffer[kBlock * kAxes], coordinates[kAxes][kBlock];
  alignas(simd::kLineBytes) int32_t starts[kAxes][kBlock], used[kAxes][kBlock];
  const int count = block.count;
  const int64_t first = (block.item * job.sampled.positions + block.begin) * kAxes;
  const Real* __restrict grid = ReadValues(job.grid, first, count * kAxes, buffer);
  for (int i = 0; i < count; ++i) {
    for (int axis = 0; axis < kAxes; ++axis) coordinates[axis][i] = grid[i * kAxes + axis];
  }
  const int padded = CeilDiv(count, simd::kLanes<W>) * simd::kLanes<W>;
  const auto find = ChooseFindAlong<Real, W>(job.side, with_slopes);
  for (int axis = 0; axis < kAxes; ++axis) {
    std::fill(coordinates[axis] + count, coordinates[axis] + padded,
              std::numeric_limits<Real>::quiet_NaN());
    find(job, axis, coordinates[axis], padded, starts[axis], used[axis], grid, windows);
  }
  const uint32_t width = job.size[0], height = job.size[1];
  for (int i = 0; i < padded; ++i) {
    uint64_t row = uint32_t(starts[1][i]);
    int32_t bits = used[0][i] | used[1][i] << kMaxSide;
    int32_t fewest = std::min(used[0][i], used[1][i]);
    if constexpr (kAxes == 3) {
      row += uint64_t{uint32_t(starts[2][i])} * height;
      bits |= used[2][i] << 2 * kMaxSide;
      fewest = std::min(fewest, used[2][i]);
    }
    windows.corner[i] = row * width + uint32_t(starts[0][i]);
    windows.used[i] = fewest == 0 ? 0 : bits;
  }
}

template <class Real, class W>
auto ChooseFind(int axes) {
  return axes == 2 ? Find<Real, 2, W> : Find<Real, 3, W>;
}

}  // namespace

Sampling::Sampling(const Call& call, const Tensor& sampled)
    : image(call.Input(0), call.Int("channels_last")),
      sampled(sampled, call.Int("channels_last")),
      grid(call.Input(1)),
      axes(grid.dim(-1)),
      padding(static_cast<Padding>(call.Int("padding_mode"))),
      align_corners(call.Int("align_corners")) {
  constexpr int kSides[] = {2, 1, 4};  // Bilinear, nearest, bicubic.
  side = kSides[call.Int("mode")];
  slots = axes == 2 ? side * side : side * side * side;
  const int x_axis = call.Int("channels_last") ? -2 : -1;
  for (int axis = 0; axis < kMaxAxes; ++axis) {
    size[axis] = axis < axes ? image.tensor.dim(x_axis - axis) : 1;
  }
  for (int slot = 0; slot < slots; ++slot) {
    const auto along = [&](int axis, int k) { return std::min<int64_t>(k % side, size[axis] - 1); };
    const int64_t row = along(2, slot / side / side) * size[1] + along(1, slot / side);
    slot_offset[slot] = row * size[0] + along(0, slot);
  }
}

template <class W>
void Sampling::FindWindows(const Block& block, bool with_slopes, Windows<W>& windows) const {
  // From 2^23 on, a float cannot hold the edge between two pixels.
  const bool in_double =
      grid.dtype == DType::kFloat64 || *std::max_element(size, size + axes) >= 1 << 23;
  const auto find = in_double ? ChooseFind<double, W>(axes) : ChooseFind<W, W>(axes);
  find(*this, block, with_slopes, windows);
}

template void Sampling::FindWindows(const Block&, bool, Windows<float>&) const;
template void Sampling::FindWindows(const Block&, bool, Windows<double>&) const;

}  // namespace ms_ops::grid_sample
