// Samples an image or a volume. For each block of samples the windows and weights are found once
// (grid_sample_windows.h), and then every channel is blended by one of the methods of
// grid_sample.h. Threads take blocks of samples or, with tiles, groups of channels.
#include "cpu/kernels/grid_sample.h"

namespace ms_ops {
namespace grid_sample {
namespace {

#define MS_OPS_INLINE_LAMBDA __attribute__((always_inline))

template <class S, bool kRuns, class T>
void BlendSamples(const Sampling& job, const Windows<Wide<T>>& windows, int count, const T* plane,
                  Wide<T>* result) {
  using W = Wide<T>;
  const Offsets<S> offsets(job, job.image.position_step);
  for (int i = 0; i < count; i += kLanes<W>) {
    const auto used = simd::Load<int32_t, kLanes<W>>(windows.used + i);
    const bool whole = simd::All(used == S::kAllUsed);
    if (!whole && simd::All(used == 0)) {
      simd::Store(result + i, Vec<W>{});
      continue;
    }
    const auto load = [&](int row, Vec<W>* values) MS_OPS_INLINE_LAMBDA {
      LoadRow<S, kRuns>(plane, offsets, windows.corner + i, row, values);
      if (whole) return;
      MS_OPS_UNROLL
      for (int k = 0; k < S::kSide; ++k)
        values[k] = IfUsed<S, W>(used, row * S::kSide + k, values[k]);
    };
    const auto weight = [&](int axis, int k) { return simd::Load(windows.weight[axis][k] + i); };
    simd::Store(result + i, Blend<S, Vec<W>>(load, weight));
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
void BlendChannels(const Sampling& job, const Windows<Wide<T>>& windows, int begin, int end,
                   const T* image, T* result) {
  using W = Wide<T>;
  const int64_t channels = job.image.channels;
  const Offsets<S> offsets(job, channels);
  for (int i = begin; i < end; ++i, result += channels) {
    for (int64_t next = 0; next < channels; next += kLanes<W>) {
      const int64_t c = std::min(next, channels - kLanes<W>);
      const auto read = [&](int64_t offset) { return simd::LoadWide(image + offset + c); };
      simd::StoreNarrow(result + c, BlendSample<S, Vec<W>>(windows, i, offsets, read));
    }
  }
}

template <class S, class W>
void BlendTile(const Sampling& job, const Windows<W>& windows, int count, const W* tile,
               W* result) {
  using Value = Channels<W, kWideTile>;
  const Offsets<S> offsets(job, kWideTile);
  const auto read = [&](int64_t offset) { return Value::Load(tile + offset); };
  for (int i = 0; i < count; ++i) {
    BlendSample<S, Value>(windows, i, offsets, read).Store(result + i * kWideTile);
  }
}

template <class T>
void SampleAcrossSamples(const Sampling& job) {
  using W = Wide<T>;
  const Features &image = job.image, &sampled = job.sampled;
  void (*blend)(const Sampling&, const Windows<W>&, int, const T*, W*);
  job.WithShape([&](auto shape) {
    using S = decltype(shape);
    blend = RowsAreRuns(job) ? BlendSamples<S, true, T> : BlendSamples<S, false, T>;
  });
  ForEachBlock(job, sampled.tensor, [&](const Block& block, const Writer& writer) {
    Windows<W> windows;
    alignas(simd::kLineBytes) W row[kBlock];
    job.FindWindows(block, false, windows);
    for (int64_t c = 0; c < image.channels; ++c) {
      blend(job, windows, block.count, image.tensor.as<T>() + image.Offset(block.item, c, 0), row);
      sampled.WriteRow(sampled.Offset(block.item, c, block.begin), block.count, row, writer);
    }
  });
}

template <class T>
void SampleAcrossChannels(const Sampling& job) {
  constexpr int kStage = 8192 / sizeof(T);
  const int64_t channels = job.image.channels;
  void (*blend)(const Sampling&, const Windows<Wide<T>>&, int, int, const T*, T*);
  job.WithShape([&](auto shape) { blend = BlendChannels<decltype(shape), T>; });
  ForEachBlock(job, job.sampled.tensor, [&](const Block& block, const Writer& writer) {
    Windows<Wide<T>> windows;
    job.FindWindows(block, false, windows);
    const T* image = job.image.tensor.as<T>() + job.image.Offset(block.item, 0, 0);
    T* result = job.sampled.tensor.as<T>() + job.sampled.Offset(block.item, 0, block.begin);
    if (!writer.streams() || channels > kStage) {
      return blend(job, windows, 0, block.count, image, result);
    }
    alignas(simd::kLineBytes) T stage[kStage];
    for (int begin = 0, end; begin < block.count; begin = end) {
      end = std::min<int>(begin + kStage / channels, block.count);
      blend(job, windows, begin, end, image, stage);
      writer.Copy(result + begin * channels, stage, (end - begin) * channels * sizeof(T));
    }
  });
}

template <class W>
void SampleAcrossTiles(const Sampling& job) {
  const auto body = [&](const Block& block, const W* tile, W* values, const Writer& writer) {
    Windows<W> windows;
    job.FindWindows(block, false, windows);
    job.WithShape(
        [&](auto shape) { BlendTile<decltype(shape)>(job, windows, block.count, tile, values); });
    job.sampled.WriteTile(block.item, block.channel, kWideTile, block.begin, block.count, values,
                          writer);
  };
  ForEachTile<W>(job.image, job.sampled, job.sampled.tensor, kWideTile, body);
}

}  // namespace

Method ChooseMethod(const Sampling& job) {
  const Features& image = job.image;
  if (image.position_step != 1) {
    return image.channels >= kLanes<float> ? Method::kAcrossChannels : Method::kAcrossSamples;
  }
  const bool repays = image.channels >= 8 && job.sampled.positions * job.slots >= image.positions;
  return repays ? Method::kAcrossTiles : Method::kAcrossSamples;
}

void ForEachBlock(const Sampling& job, const Tensor& output,
                  const std::function<void(const Block&, const Writer&)>& body) {
  const int64_t samples = job.sampled.positions;
  const double sample_ns = 1 + 0.15 * job.slots * job.image.channels;
  // Few samples of many channels are worth threads too.
  const int64_t size = samples * job.image.batch >= 8 * kBlock ? kBlock : kBlock / 8;
  const int64_t blocks = CeilDiv(samples, size);
  const int64_t grain = GrainFor(std::min(size, samples) * sample_ns);
  ParallelFor(job.image.batch * blocks, grain, [&](int64_t first, int64_t last) {
    const Writer writer(output);
    for (int64_t index = first; index < last; ++index) {
      const int64_t begin = index % blocks * size;
      body({index / blocks, 0, begin, int(std::min(size, samples - begin))}, writer);
    }
  });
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
    SampleAcrossTiles<Wide<T>>(job);
  });
}

}  // namespace ms_ops
