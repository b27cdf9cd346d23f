// The gradients of the locations and the weights both follow from each tap's dot product with the
// gradient that arrives, and threads share the rows as for the result. For the gradient of the
// value they take a map, or a range of its pixels, and each pixel's terms come in the order of the
// rows whatever the ranges are.
#include "cpu/kernels/multi_scale_deformable_attn.h"

namespace ms_ops {
namespace attention {
namespace {

template <class W>
using Segment = Vec<W, simd::kSegmentLanes<W>>;

// A segment whose lanes add up to the same as the vector's.
template <class V>
MS_OPS_INLINE auto Fold(V values) {
  using W = simd::Lane<V>;
  if constexpr (simd::kSize<V> == 1) {
    return Segment<W>{values[0]};
  } else if constexpr (sizeof(V) == sizeof(Segment<W>)) {
    return values;
  } else {
    Vec<W, simd::kSize<V> / 2> halves[2];
    std::memcpy(halves, &values, sizeof values);
    return Fold(halves[0] + halves[1]);
  }
}

// Adds a strip's part of each tap's dot product. `dots` has a segment for each tap of each sample,
// since adding up lanes is cheaper later, for a vector of samples at a time.
template <class S, class W, class Map>
__attribute__((noinline)) void AddDots(const Attention& job, const Taps<W>& taps, const Map map,
                                       int64_t rows, int64_t channel, const W* grad,
                                       Segment<W>* dots) {
  const int32_t* const pixels = taps.pixels(0);
  const int64_t length = taps.length(), samples = job.samples, channels = job.channels;
  for (int64_t sample = 0; sample < rows * samples; grad += channels) {
    typename S::V arriving[S::kCount];
    MS_OPS_UNROLL
    for (int k = 0; k < S::kCount; ++k) arriving[k] = S::Load(grad, k);
    for (const int64_t end = sample + samples; sample < end; ++sample) {
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const auto* strip = simd::Opaque(map.Channels(pixels[tap * length + sample], channel));
        typename S::V sum = S::Load(strip, 0) * arriving[0];
        MS_OPS_UNROLL
        for (int k = 1; k < S::kCount; ++k) sum = S::MulAdd(S::Load(strip, k), arriving[k], sum);
        Segment<W>& dot = dots[sample * kTaps + tap];
        dot = channel == 0 ? Fold(sum) : dot + Fold(sum);
      }
    }
  }
}

template <class W>
void WeighDots(const Taps<W>& taps, const Segment<W>* dots, int64_t count, W* to_locations,
               W* to_weights) {
  constexpr int N = kLanes<W>;
  for (int64_t i = 0; i < count; i += N) {
    Vec<W> blend{}, x{}, y{};
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      Vec<W> parts[simd::kSegmentLanes<W>];
      simd::LoadColumns<W>(parts, [&](int lane) { return dots + (i + lane) * kTaps + tap; });
      for (int k = 1; k < simd::kSegmentLanes<W>; ++k) parts[0] += parts[k];
      // An unused tap's zeros, times an infinite gradient, are NaN.
      const auto used = simd::Load<int32_t, N>(taps.pixels(tap) + i) != kUnused;
      const Vec<W> dot = simd::KeepIf(simd::Convert<simd::Lane<simd::Mask<W>>>(used), parts[0]);
      blend += dot * simd::Load(taps.shares(tap) + i);
      x += dot * simd::Load(taps.slopes(0, tap) + i);
      y += dot * simd::Load(taps.slopes(1, tap) + i);
    }
    x *= simd::Load(taps.weights() + i);
    y *= simd::Load(taps.weights() + i);
    simd::Store(to_weights + i, blend);
    simd::Store(to_locations + 2 * i, simd::Shuffle(x, y, [](int k) { return k / 2 + k % 2 * N; }));
    simd::Store(to_locations + 2 * i + N,
                simd::Shuffle(x, y, [](int k) { return (N + k) / 2 + k % 2 * N; }));
  }
}

template <class W>
void SampleGradients(const Attention& job, const Tensor& grad, const Tensor& to_locations,
                     const Tensor& to_weights) {
  const int64_t channels = job.channels, samples = job.samples;
  struct Buffers {
    std::vector<Segment<W>> dots;
    Tile<W> arriving, locations, weights;
  };
  const auto make_buffers = [&](const Taps<W>& taps) {
    return Buffers{std::vector<Segment<W>>(kTaps * taps.length()),
                   Tile<W>(taps.block_rows() * channels), Tile<W>(2 * taps.length()),
                   Tile<W>(taps.length())};
  };
  const auto body = [&](const Taps<W>& taps, auto map, const Rows& rows, Buffers& own) {
    ReadRows(grad, rows, channels, own.arriving.data());
    ForEachStrip<W>(channels, [&](auto strip, int64_t channel) {
      AddDots<decltype(strip)>(job, taps, map, rows.count, channel, own.arriving.data() + channel,
                               own.dots.data());
    });
    WeighDots(taps, own.dots.data(), rows.count * samples, own.locations.data(),
              own.weights.data());
    WriteRows(own.locations.data(), rows, 2 * samples, to_locations);
    WriteRows(own.weights.data(), rows, samples, to_weights);
  };
  ForEachBlock<W>(job, true, make_buffers, body);
}

// The sums of `count` pixels of one head, from `low` on.
template <class W>
struct PixelRange {
  uint32_t low, count;
  W* sums;
};

template <class S, class W>
__attribute__((noinline)) void SpreadStrips(const Attention& job, const Taps<W>& taps,
                                            const PixelRange<W> range, int64_t rows,
                                            int64_t channel, const W* grad) {
  const int32_t* const pixels = taps.pixels(0);
  const W* const shares = taps.shares(0);
  const W* const weights = taps.weights();
  const int64_t length = taps.length(), samples = job.samples, channels = job.channels;
  for (int64_t sample = 0; sample < rows * samples; grad += channels) {
    typename S::V arriving[S::kCount];
    MS_OPS_UNROLL
    for (int k = 0; k < S::kCount; ++k) arriving[k] = S::Load(grad, k);
    for (const int64_t end = sample + samples; sample < end; ++sample) {
      const W weight = weights[sample];
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const uint32_t pixel = pixels[tap * length + sample] - range.low;
        if (pixel >= range.count) continue;  // kUnused is outside every range.
        W* sums = simd::Opaque(range.sums + channel + pixel * channels);
        const auto share = simd::Broadcast<W, S::kWidth>(shares[tap * length + sample] * weight);
        MS_OPS_UNROLL
        for (int k = 0; k < S::kCount; ++k) {
          simd::Store(sums + k * S::kWidth, S::MulAdd(arriving[k], share, S::Load(sums, k)));
        }
      }
    }
  }
}

template <class W>
void ValueGradient(const Attention& job, const Tensor& grad, const Tensor& output) {
  const int64_t channels = job.channels, maps = job.batch * job.heads;
  const int64_t ranges = std::min(CeilDiv(NumThreads(), maps), job.pixels);
  const double task_ns = job.queries * job.RowNs() + 0.3 * job.pixels * channels / ranges;
  ShareTasks(maps * ranges, task_ns, [&](const auto& take) {
    Taps<W> taps(job, false);
    const Tile<W> tile(CeilDiv(job.pixels, ranges) * channels);
    const Tile<W> arriving(taps.block_rows() * channels);
    for (int64_t task; take(task);) {
      const int64_t map = task / ranges, part = task % ranges;
      const int64_t low = job.pixels * part / ranges, high = job.pixels * (part + 1) / ranges;
      const PixelRange<W> range{uint32_t(low), uint32_t(high - low), tile.data()};
      std::fill_n(range.sums, range.count * channels, 0);
      taps.ForEachBlock(map, 0, job.queries, [&](const Rows& rows) {
        ReadRows(grad, rows, channels, arriving.data());
        ForEachStrip<W>(channels, [&](auto strip, int64_t channel) {
          SpreadStrips<decltype(strip)>(job, taps, range, rows.count, channel,
                                        arriving.data() + channel);
        });
      });
      for (int64_t pixel = low; pixel < high; pixel += kPixelsAtOnce) {
        const Rows rows = PixelsOf(job, map, pixel, high);
        WriteRows(range.sums + (pixel - low) * channels, rows, channels, output);
      }
    }
  });
}

}  // namespace
}  // namespace attention

MS_OPS_KERNEL(multi_scale_deformable_attn_grad) {
  using namespace attention;
  const Attention job(call);
  if (job.value.size() == 0 || job.weights.size() == 0) {
    for (int output = 0; output < 3; ++output) FillBytes(call.Output(output), 0);
    return;
  }
  WithRealType({job.value, job.locations, job.weights}, [&](auto tag) {
    using W = decltype(tag);
    ValueGradient<W>(job, call.Input(5), call.Output(0));
    SampleGradients<W>(job, call.Input(5), call.Output(1), call.Output(2));
  });
}

}  // namespace ms_ops
