// Samples an image or a volume. For each block of samples the windows and weights are found once
// (grid_sample_windows.h), and then every channel is blended by one of the methods of
// grid_sample.h. Threads take blocks of samples or, with tiles, groups of channels.
#include "cpu/kernels/grid_sample.h"

#include <cmath>

namespace ms_ops {
namespace grid_sample {
namespace {

// Up to this many channels share the loads and checks of a vector's windows.
constexpr int kChannelsAtOnce = 4;

template <class S, bool kRuns, class T>
void BlendSamples(const Sampling& job, const SampleBlock<Wide<T>>& block, const T* planes,
                  int channels, Wide<T> (*rows)[Windows<Wide<T>>::kRow]) {
  using W = Wide<T>;
  const Windows<W>& windows = block.windows;
  const int64_t* next_corners = block.next_corners;
  const int64_t channel_step = job.image.channel_step;
  const Offsets<S> offsets(job, kRuns ? 1 : job.image.position_step);
  for (int i = 0, count = block.count; i < count; i += kLanes<W>) {
    const auto used = simd::Load<int32_t, kLanes<W>>(windows.used + i);
    const int64_t ahead = next_corners[i] * offsets.step;
    if (simd::All(used == 0)) {
      for (int c = 0; c < channels; ++c) simd::Store(rows[c] + i, Vec<W>{});
      continue;
    }
    const bool whole = simd::All(used == S::kAllUsed);
    const Corners<W> corners(windows, i, offsets.step);
    const auto weight = [&](int axis, int k) { return simd::Load(windows.weight[axis][k] + i); };
    const T* plane = planes;
#pragma GCC unroll 1
    for (int c = 0; c < channels; ++c, plane += channel_step) {
      const auto load = [&](int row, Vec<W>* values) MS_OPS_INLINE_LAMBDA {
        LoadRow<S, kRuns>(plane, offsets, corners, ahead, row, values);
        if (__builtin_expect(whole, 1)) return;
        MS_OPS_UNROLL
        for (int k = 0; k < S::kSide; ++k)
          values[k] = IfUsed<S, W>(used, row * S::kSide + k, values[k]);
      };
      simd::Store(rows[c] + i, Blend<S, Vec<W>>(load, weight));
    }
  }
}

// Blends sample i, with `read(offset)` giving some channels of the pixel at an element offset.
template <class S, class Value, class W, class Read>
MS_OPS_INLINE Value BlendSample(const Windows<W>& windows, int i, const Offsets<S>& offsets,
                                const Read& read) {
  const int used = windows.used[i];
  const int64_t corner = windows.corner[i] * offsets.step;
  const auto load = [&](int row, Value* values) MS_OPS_INLINE_LAMBDA {
    MS_OPS_UNROLL
    for (int k = 0; k < S::kSide; ++k) {
      const int slot = row * S::kSide + k;
      const bool is_used = used == S::kAllUsed || (used & S::Bits(slot)) == S::Bits(slot);
      values[k] = __builtin_expect(is_used, 1) ? read(corner + offsets.slots[slot]) : Value{};
    }
  };
  return Blend<S, Value>(load, [&](int axis, int k) { return windows.weight[axis][k][i]; });
}

// Needs a vector's worth of channels. The last vector steps back to fit.
template <class S, class T>
void BlendChannels(const Sampling& job, const SampleBlock<Wide<T>>& block, int begin, int end,
                   const T* image, T* result) {
  using W = Wide<T>;
  const int64_t channels = job.image.channels;
  const Offsets<S> offsets(job, channels);
  const Windows<W>& windows = block.windows;
  const int count = block.count, lead = SamplesAhead(channels);
  for (int i = begin; i < end; ++i, result += channels) {
    const int64_t ahead =
        (windows.corner[std::min(i + lead, count - 1)] - windows.corner[i]) * channels;
    for (int64_t next = 0; next < channels; next += kLanes<W>) {
      const int64_t c = std::min(next, channels - kLanes<W>);
      const auto read = [&](int64_t offset) {
        simd::Prefetch(image + offset + c, ahead);
        return simd::LoadWide(image + offset + c);
      };
      simd::StoreNarrow(result + c, BlendSample<S, Vec<W>>(windows, i, offsets, read));
    }
  }
}

template <class S, int kWidth, class W>
void BlendTile(const Sampling& job, const Windows<W>& windows, int count, const W* tile,
               W* result) {
  using Value = Channels<W, kWidth>;
  const Offsets<S> offsets(job, kWidth);
  const auto read = [&](int64_t offset) { return Value::Load(tile + offset); };
  for (int i = 0; i < count; ++i) {
    const int64_t ahead = windows.corner[std::min(i + SamplesAhead(kWidth), count - 1)] * kWidth;
    for (int slot = 0; slot < S::kSlots; ++slot) simd::Prefetch(tile + offsets.slots[slot], ahead);
    BlendSample<S, Value>(windows, i, offsets, read).Store(result + i * kWidth);
  }
}

template <class T>
void SampleAcrossSamples(const Sampling& job) {
  using W = Wide<T>;
  const Features &image = job.image, &sampled = job.sampled;
  decltype(&BlendSamples<Shape<2, 2>, true, T>) blend;
  job.WithShape([&](auto shape) {
    using S = decltype(shape);
    blend = RowsAreRuns(job) ? BlendSamples<S, true, T> : BlendSamples<S, false, T>;
  });
  ForEachBlock<W>(job, sampled.tensor, false, [&](const SampleBlock<W>& block) {
    alignas(simd::kLineBytes) W rows[kChannelsAtOnce][Windows<W>::kRow];
    for (int64_t first = 0; first < image.channels; first += kChannelsAtOnce) {
      const int channels = std::min<int64_t>(kChannelsAtOnce, image.channels - first);
      blend(job, block, image.tensor.as<T>() + image.Offset(block.item, first, 0), channels, rows);
      for (int c = 0; c < channels; ++c) {
        sampled.WriteRow(sampled.Offset(block.item, first + c, block.begin), block.count, rows[c],
                         block.writer);
      }
    }
  });
}

template <class T>
void SampleAcrossChannels(const Sampling& job) {
  constexpr int kStage = 8192 / sizeof(T);
  const int64_t channels = job.image.channels;
  void (*blend)(const Sampling&, const SampleBlock<Wide<T>>&, int, int, const T*, T*);
  job.WithShape([&](auto shape) { blend = BlendChannels<decltype(shape), T>; });
  ForEachBlock<Wide<T>>(job, job.sampled.tensor, false, [&](const SampleBlock<Wide<T>>& block) {
    const Writer& writer = block.writer;
    const T* image = job.image.tensor.as<T>() + job.image.Offset(block.item, 0, 0);
    T* result = job.sampled.tensor.as<T>() + job.sampled.Offset(block.item, 0, block.begin);
    if (!writer.streams() || channels > kStage) {
      return blend(job, block, 0, block.count, image, result);
    }
    alignas(simd::kLineBytes) T stage[kStage];
    for (int begin = 0, end; begin < block.count; begin = end) {
      end = std::min<int>(begin + kStage / channels, block.count);
      blend(job, block, begin, end, image, stage);
      writer.Copy(result + begin * channels, stage, (end - begin) * channels * sizeof(T));
    }
  });
}

template <int kWidth, class W>
void SampleAcrossTiles(const Sampling& job) {
  const auto body = [&](const Block& block, const W* tile, W* values, const Writer& writer) {
    Windows<W> windows;
    job.FindWindows(block, false, windows);
    job.WithShape([&](auto shape) {
      BlendTile<decltype(shape), kWidth>(job, windows, block.count, tile, values);
    });
    job.sampled.WriteTile(block.item, block.channel, kWidth, block.begin, block.count, values,
                          writer);
  };
  ForEachTile<W>(job.image, job.sampled, job.sampled.tensor, kWidth, body);
}

// Whether neighbouring samples mostly lie in different cache lines, judged by a few dozen pairs.
bool IsScattered(const Sampling& job) {
  constexpr int64_t kProbes = 32;
  constexpr double kNearPixels[] = {8, 1, 1};
  const int64_t pairs = job.sampled.batch * job.sampled.positions - 1;
  const int64_t probes = std::min(kProbes, pairs / kBlock);
  int apart = 0;
  for (int64_t probe = 0; probe < probes; ++probe) {
    // The second term keeps the probes from all falling on the ends of the grid's rows.
    const int64_t sample = pairs / probes * probe + probe;
    double buffer[2 * kMaxAxes];
    const double* pair = ReadValues(job.grid, sample * job.axes, 2 * job.axes, buffer);
    bool near = true;
    for (int axis = 0; axis < job.axes; ++axis) {
      near &=
          std::abs(pair[axis] - pair[job.axes + axis]) * job.size[axis] / 2 <= kNearPixels[axis];
    }
    apart += !near;
  }
  return 2 * apart > probes;
}

}  // namespace

Method ChooseMethod(const Sampling& job) {
  const Features& image = job.image;
  if (image.position_step != 1) {
    return image.channels >= kLanes<float> ? Method::kAcrossChannels : Method::kAcrossSamples;
  }
  // Making tiles reads the whole image, which pays only if the samples read at least as much.
  const bool repays = image.channels > 2 && job.sampled.positions * job.slots >= image.positions;
  // Full tiles that stay in the cache are a little faster on a smooth grid too.
  const bool cached = image.channels >= kWideTile && image.channels * image.positions <= 1 << 20;
  return repays && (cached || IsScattered(job)) ? Method::kAcrossTiles : Method::kAcrossSamples;
}

}  // namespace grid_sample

MS_OPS_KERNEL(grid_sample) {
  using namespace grid_sample;
  if (call.Input(0).size() == 0 || call.Output(0).size() == 0) return FillBytes(call.Output(0), 0);
  const Sampling job(call, call.Output(0));
  const Method method = ChooseMethod(job);
  WithFloatType(call.Input(0), [&](auto tag) {
    using T = decltype(tag);
    if (method == Method::kAcrossSamples) return SampleAcrossSamples<T>(job);
    if (method == Method::kAcrossChannels) return SampleAcrossChannels<T>(job);
    if (WantsWideTiles(job.image)) return SampleAcrossTiles<kWideTile, Wide<T>>(job);
    SampleAcrossTiles<kNarrowTile, Wide<T>>(job);
  });
}

}  // namespace ms_ops
