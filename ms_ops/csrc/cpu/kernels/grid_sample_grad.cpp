// The two gradients of grid_sample, in a pass each.
//
// The input's is a scatter into tiles of interleaved channels, with threads owning channel groups
// and ranges of pixels (see tiles.h). The grid's is a gather like the forward pass: each slot of a
// window gets the dot product, over the channels, of its pixel with the sample's gradient, and the
// products are then blended with one axis's weights replaced by their slopes.
#include <algorithm>
#include <limits>

#include "cpu/kernels/grid_sample.h"

namespace ms_ops {
namespace grid_sample {
namespace {

// Whether the block's least and greatest outermost coordinates show that no tap is in the range.
// Those are far cheaper to find than the windows, which each range would else find for every block.
template <class S, class W>
bool MissesRange(const Sampling& job, const Block& block, const OutputRange<W>& range) {
  constexpr int kAxes = S::kAxes, kStep = kAxes * kLanes<W>;
  if (range.high - range.low == job.image.positions) return false;
  if (job.padding == Padding::kReflection || block.count < kBlock) return false;
  alignas(simd::kLineBytes) W buffer[kBlock * kAxes];
  const int64_t first = (block.item * job.sampled.positions + block.begin) * kAxes;
  const W* grid = ReadValues(job.grid, first, kBlock * kAxes, buffer);
  // A NaN coordinate has no taps, and Min and Max pass over it.
  const Vec<W> infinity = simd::Broadcast(std::numeric_limits<W>::infinity());
  Vec<W> least = infinity, most = -infinity;
  for (int part = 0; part < kStep; part += kLanes<W>) {
    Vec<W> lows = infinity, highs = -infinity;
    for (int i = part; i < kBlock * kAxes; i += kStep) {
      simd::Prefetch(grid, kBlock * kAxes + i);
      lows = simd::Min(simd::Load(grid + i), lows);
      highs = simd::Max(simd::Load(grid + i), highs);
    }
    const auto outermost = (simd::Iota<simd::Lane<simd::Mask<W>>>() + part) % kAxes == kAxes - 1;
    least = simd::Min(simd::Select(outermost, lows, infinity), least);
    most = simd::Max(simd::Select(outermost, highs, -infinity), most);
  }
  const double size = job.size[kAxes - 1], step = job.image.positions / job.size[kAxes - 1];
  const auto pixel = [&](double g) { return (std::clamp(g, -1.0, 1.0) + 1) / 2 * size; };
  // Covers the widest window, either way to align corners, and rounding.
  const double slack = kMaxSide + 1e-6 * size;
  return (pixel(simd::ReduceMax(most)) + slack) * step < range.low ||
         (pixel(simd::ReduceMin(least)) - slack) * step > range.high;
}

template <class S, int kWidth, class W>
void ScatterBlock(const Sampling& job, const Block& block, const OutputRange<W>& range) {
  if (MissesRange<S>(job, block, range)) return;
  Windows<W> windows;
  job.FindWindows(block, false, windows);
  int chosen[kBlock];
  const int64_t low = range.low, reach = job.slot_offset[S::kSlots - 1];
  const int count = ChooseWithin(windows.corner, block.count, low - reach, range.high, chosen);
  if (count == 0) return;
  const W* values = range.Read(block);
  W* const sums = range.sums;
  const Offsets<S> offsets(job, kWidth);
  for (int n = 0; n < count; ++n) {
    const int i = chosen[n], used = windows.used[i];
    if (used == 0) continue;
    const int64_t ahead =
        windows.corner[chosen[std::min(n + 2 * SamplesAhead(kWidth), count - 1)]] - low;
    for (int row = 0; row < S::kSlots; row += S::kSide)
      simd::Prefetch(sums, ahead * kWidth + offsets.slots[row]);
    const auto grad = Channels<W, kWidth>::Load(values + i * kWidth);
    W* corner = sums + (windows.corner[i] - low) * kWidth;
    W along_x[S::kSide];
    for (int k = 0; k < S::kSide; ++k) along_x[k] = windows.weight[0][k][i];
    const auto scatter = [&](bool whole) MS_OPS_INLINE_LAMBDA {
      MS_OPS_UNROLL
      for (int row = 0; row < S::kSlots; row += S::kSide) {
        W weight = windows.weight[1][S::Along(1, row)][i];
        if (S::kAxes == 3) weight *= windows.weight[2][S::Along(2, row)][i];
        const auto share = grad * weight;
        MS_OPS_UNROLL
        for (int slot = row; slot < row + S::kSide; ++slot) {
          if (!whole && (used & S::Bits(slot)) != S::Bits(slot)) continue;
          (share * along_x[slot - row]).AddTo(corner + offsets.slots[slot]);
        }
      }
    };
    used == S::kAllUsed ? scatter(true) : scatter(false);
  }
}

template <class W>
void InputGradient(const Sampling& job, const Features& result) {
  WithTileWidth(result, [&](auto width) {
    void (*scatter)(const Sampling&, const Block&, const OutputRange<W>&);
    job.WithShape(
        [&](auto shape) { scatter = ScatterBlock<decltype(shape), decltype(width)::value, W>; });
    ScatterByRanges<W>(job.sampled, result, width, job.slot_offset[job.slots - 1],
                       [&](auto& block, auto& range) { scatter(job, block, range); });
  });
}

// The dot products of a block's samples, slot by slot. Those of unused slots may hold anything.
template <class S, class W>
struct alignas(simd::kLineBytes) Dots {
  W slots[S::kSlots][Windows<W>::kRow] = {};
};

template <class S, bool kRuns, class T>
void AddChannel(const Sampling& job, const SampleBlock<Wide<T>>& block, const T* plane,
                const Wide<T>* grad, Dots<S, Wide<T>>& dots) {
  using W = Wide<T>;
  const Windows<W>& windows = block.windows;
  const Offsets<S> offsets(job, kRuns ? 1 : job.image.position_step);
  for (int i = 0, count = block.count; i < count; i += kLanes<W>) {
    if (simd::All(simd::Load<int32_t, kLanes<W>>(windows.used + i) == 0)) continue;
    const Vec<W> factor = simd::Load(grad + i);
    const Corners<W> corners(windows, i, offsets.step);
    const int64_t ahead = block.next_corners[i] * offsets.step;
    for (int row = 0; row < S::kRows; ++row) {
      Vec<W> values[S::kSide];
      LoadRow<S, kRuns>(plane, offsets, corners, ahead, row, values);
      for (int k = 0; k < S::kSide; ++k) {
        W* dot = dots.slots[row * S::kSide + k] + i;
        simd::Store(dot, simd::Load(dot) + factor * values[k]);
      }
    }
  }
}

// `image` and `grad` have `channels` last, at least a vector's worth.
template <class S, class T>
void DotChannels(const Sampling& job, const Windows<Wide<T>>& windows, int count, const T* image,
                 const T* grad, int64_t channels, Dots<S, Wide<T>>& dots) {
  using W = Wide<T>;
  const Offsets<S> offsets(job, channels);
  const int lead = SamplesAhead(channels);
  // The last vector steps back to fit, and leaves out the lanes that were counted before.
  const int64_t last = channels - kLanes<W>;
  const int64_t overlap = -channels & (kLanes<W> - 1);  // How far it steps back.
  const auto fresh = simd::Iota<W>() >= W(overlap);
  for (int i = 0; i < count; ++i, grad += channels) {
    if (windows.used[i] == 0) continue;
    const T* corner = image + windows.corner[i] * channels;
    const int64_t ahead =
        (windows.corner[std::min(i + lead, count - 1)] - windows.corner[i]) * channels;
    for (int first = 0; first < S::kSlots; first += 4) {
      Vec<W> sums[4];
      const auto product = [&](int k, int64_t c) {
        const T* pixel = corner + offsets.slots[first + k] + c;
        simd::Prefetch(pixel, ahead);
        return simd::LoadWide(grad + c) * simd::LoadWide(pixel);
      };
      for (int k = 0; k < 4; ++k) sums[k] = simd::KeepIf(fresh, product(k, last));
      for (int64_t c = 0; c < last; c += kLanes<W>) {
        for (int k = 0; k < 4; ++k) sums[k] += product(k, c);
      }
      for (int k = 0; k < 4; ++k) dots.slots[first + k][i] = simd::ReduceSum(sums[k]);
    }
  }
}

template <class S, class W>
void WriteGridGradient(const Sampling& job, const Block& block, const Windows<W>& windows,
                       const Dots<S, W>& dots, const Tensor& result) {
  alignas(simd::kLineBytes) W by_axis[S::kAxes][kBlock], interleaved[kBlock * S::kAxes];
  for (int along = 0; along < S::kAxes; ++along) {
    for (int i = 0; i < block.count; i += kLanes<W>) {
      const auto used = simd::Load<int32_t, kLanes<W>>(windows.used + i);
      const auto load = [&](int row, Vec<W>* values) {
        for (int k = 0, slot = row * S::kSide; k < S::kSide; ++k, ++slot) {
          values[k] = IfUsed<S, W>(used, slot, simd::Load(dots.slots[slot] + i));
        }
      };
      const auto weight = [&](int axis, int k) {
        return simd::Load((axis == along ? windows.slope : windows.weight)[axis][k] + i);
      };
      simd::Store(by_axis[along] + i, Blend<S, Vec<W>>(load, weight));
    }
  }
  for (int i = 0; i < block.count; ++i) {
    for (int axis = 0; axis < S::kAxes; ++axis) interleaved[i * S::kAxes + axis] = by_axis[axis][i];
  }
  const int64_t first = block.item * job.sampled.positions + block.begin;
  WriteValues(interleaved, block.count * S::kAxes, result, first * S::kAxes);
}

template <class S, class T>
void GridGradient(const Sampling& job, Method method, const Tensor& result) {
  using W = Wide<T>;
  const Features &image = job.image, &grad = job.sampled;
  ForEachBlock<W>(job, result, true, [&](const SampleBlock<W>& block) {
    const Windows<W>& windows = block.windows;
    Dots<S, W> dots;
    const T* pixels = image.tensor.as<T>() + image.Offset(block.item, 0, 0);
    if (method == Method::kAcrossChannels) {
      const T* rows = grad.tensor.as<T>() + grad.Offset(block.item, 0, block.begin);
      DotChannels(job, windows, block.count, pixels, rows, image.channels, dots);
    } else {
      const auto add = RowsAreRuns(job) ? AddChannel<S, true, T> : AddChannel<S, false, T>;
      alignas(simd::kLineBytes) W row[kBlock] = {};
      for (int64_t c = 0; c < image.channels; ++c) {
        grad.ReadRow(grad.Offset(block.item, c, block.begin), block.count, row);
        add(job, block, pixels + c * image.channel_step, row, dots);
      }
    }
    WriteGridGradient(job, block, windows, dots, result);
  });
}

template <class S, class W>
void GridGradientAcrossTiles(const Sampling& job, int64_t width, const Tensor& result) {
  const auto body = [&](const Block& block, const W* tile, W* grad, const Writer&) {
    Windows<W> windows;
    Dots<S, W> dots;
    job.FindWindows(block, true, windows);
    job.sampled.ReadTile(block.item, 0, width, block.begin, block.count, grad);
    DotChannels<S, W>(job, windows, block.count, tile, grad, width, dots);
    WriteGridGradient(job, block, windows, dots, result);
  };
  ForEachTile<W>(job.image, job.sampled, result, width, body);
}

}  // namespace
}  // namespace grid_sample

MS_OPS_KERNEL(grid_sample_grad) {
  using namespace grid_sample;
  const Tensor grad_input = call.Output(0), grad_grid = call.Output(1);
  if (grad_input.size() == 0 || grad_grid.size() == 0) {
    FillBytes(grad_input, 0);
    return FillBytes(grad_grid, 0);
  }
  const Sampling job(call, call.Input(2));
  const Method method = ChooseMethod(job);
  WithFloatType(grad_input, [&](auto tag) {
    using T = decltype(tag);
    InputGradient<Wide<T>>(job, Features(grad_input, call.Int("channels_last")));
    const int64_t width = CeilDiv(job.image.channels, kLanes<Wide<T>>) * kLanes<Wide<T>>;
    // The call holds the image and its gradient, so this tile may be twice as large as others.
    const bool tiled = method == Method::kAcrossTiles && TileIsModest(job.image, width / 2);
    job.WithShape([&](auto shape) {
      using S = decltype(shape);
      if constexpr (S::kSide == 1) {
        FillBytes(grad_grid, 0);
      } else if (tiled) {
        GridGradientAcrossTiles<S, Wide<T>>(job, width, grad_grid);
      } else {
        GridGradient<S, T>(job, method, grad_grid);
      }
    });
  });
}

}  // namespace ms_ops
