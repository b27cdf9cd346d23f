// A strip of a row's channels is summed over all its taps in registers.
#include "cpu/kernels/multi_scale_deformable_attn.h"

namespace ms_ops {
namespace attention {
namespace {

// Not inlined, so that the loop has all the registers.
template <class S, class W, class Map>
__attribute__((noinline)) void SumStrips(const Attention& job, const Taps<W>& taps, const Map map,
                                         int64_t rows, int64_t channel, W* result) {
  const int32_t* const pixels = taps.pixels(0);
  const W* const shares = taps.shares(0);
  const W* const weights = taps.weights();
  const int64_t length = taps.length(), samples = job.samples, channels = job.channels;
  for (int64_t sample = 0; sample < rows * samples; result += channels) {
    typename S::V sums[S::kCount] = {};
    for (const int64_t end = sample + samples; sample < end; ++sample) {
      // The weight comes last. An infinite one on each tap would make NaN of opposite signs.
      typename S::V blend[S::kCount];
      MS_OPS_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const auto* strip = simd::Opaque(map.Channels(pixels[tap * length + sample], channel));
        const auto share = simd::Broadcast<W, S::kWidth>(shares[tap * length + sample]);
        MS_OPS_UNROLL
        for (int k = 0; k < S::kCount; ++k) {
          const auto values = S::Load(strip, k);
          blend[k] = tap == 0 ? values * share : S::MulAdd(values, share, blend[k]);
        }
      }
      const auto weight = simd::Broadcast<W, S::kWidth>(weights[sample]);
      MS_OPS_UNROLL
      for (int k = 0; k < S::kCount; ++k) sums[k] = S::MulAdd(blend[k], weight, sums[k]);
    }
    MS_OPS_UNROLL
    for (int k = 0; k < S::kCount; ++k) simd::Store(result + k * S::kWidth, sums[k]);
  }
}

template <class W>
void Attend(const Attention& job, const Tensor& output) {
  const auto make_sums = [&](const Taps<W>& taps) {
    return Tile<W>(taps.block_rows() * job.channels);
  };
  const auto body = [&](const Taps<W>& taps, auto map, const Rows& rows, const Tile<W>& sums) {
    ForEachStrip<W>(job.channels, [&](auto strip, int64_t channel) {
      SumStrips<decltype(strip)>(job, taps, map, rows.count, channel, sums.data() + channel);
    });
    WriteRows(sums.data(), rows, job.channels, output);
  };
  ForEachBlock<W>(job, false, make_sums, body);
}

}  // namespace
}  // namespace attention

MS_OPS_KERNEL(multi_scale_deformable_attn) {
  const attention::Attention job(call);
  if (job.value.size() == 0 || job.weights.size() == 0) return FillBytes(call.Output(0), 0);
  WithRealType({job.value, job.locations, job.weights},
               [&](auto tag) { attention::Attend<decltype(tag)>(job, call.Output(0)); });
}

}  // namespace ms_ops
