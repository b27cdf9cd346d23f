// A weighted sum of three gathered features, on tiles of interleaved channels (see tiles.h): the
// sum, and the features' gradient, for 16 channels at a time; the weights' gradient, a dot product
// over the channels, for all at once. Threads take batch items and channel groups, then targets.
// With their global indices, stacked scans are a batch of one whose channels are last.
#include "cpu/kernel.h"
#include "cpu/scans.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"

namespace ms_ops {
namespace {

Features FeaturesOf(const Tensor& tensor) {
  return tensor.rank == 2 ? StackedFeatures(tensor) : Features(tensor, false);
}

template <class W>
struct Interpolation {
  // `targets` is the result, or its gradient.
  Interpolation(const Call& call, const Tensor& targets)
      : features(FeaturesOf(call.Input(0))),
        targets(FeaturesOf(targets)),
        indices(call.Input(1), 0, features.positions),
        weights(call.Input(2)) {}

  // Where the block's indices and weights start.
  int64_t Start(const Block& block) const {
    return (block.item * targets.positions + block.begin) * 3;
  }

  Features features, targets;
  Indices indices;
  Reals<W> weights;
};

template <class W, int kWidth>
void Interpolate(const Interpolation<W>& job) {
  const auto body = [&](const Block& block, const W* tile, W* values, const Writer& writer) {
    const int32_t* index = job.indices.data() + job.Start(block);
    const W* weight = job.weights.data() + job.Start(block);
    const auto term = [&](int tap) {
      return Channels<W, kWidth>::Load(tile + int64_t{index[tap]} * kWidth) * weight[tap];
    };
    for (int i = 0, count = block.count; i < count; ++i) {
      (term(3 * i) + term(3 * i + 1) + term(3 * i + 2)).Store(values + i * kWidth);
    }
    job.targets.WriteTile(block.item, block.channel, kWidth, block.begin, block.count, values,
                          writer);
  };
  ForEachTile<W>(job.features, job.targets, job.targets.tensor, kWidth, body);
}

template <class W, int kWidth>
void FeatureGradient(const Interpolation<W>& job, const Tensor& result) {
  const auto body = [&](const Block& block, const OutputRange<W>& range) {
    const int32_t* index = job.indices.data() + job.Start(block);
    const W* weight = job.weights.data() + job.Start(block);
    int chosen[3 * kBlock];
    const int count = ChooseWithin(index, 3 * block.count, range.low, range.high, chosen);
    if (count == 0) return;
    const W* values = range.Read(block);
    W* const sums = range.sums;
    const int64_t low = range.low;
    for (int n = 0; n < count; ++n) {
      const unsigned tap = chosen[n];
      const auto term = Channels<W, kWidth>::Load(values + tap / 3 * kWidth) * weight[tap];
      term.AddTo(sums + (index[tap] - low) * kWidth);
    }
  };
  ScatterByRanges<W>(job.targets, FeaturesOf(result), kWidth, 0, body);
}

template <class W, int kLanes>
void WeightGradient(const Interpolation<W>& job, const Tensor& result) {
  const int64_t width = CeilDiv(job.features.channels, kLanes) * kLanes;
  const auto body = [&](const Block& block, const W* tile, W* values, const Writer&) {
    const int32_t* index = job.indices.data() + job.Start(block);
    job.targets.ReadTile(block.item, 0, width, block.begin, block.count, values);
    W dots[3 * kBlock];
    for (int i = 0; i < block.count; ++i) {
      simd::Vec<W, kLanes> sums[3] = {};
      for (int64_t c = 0; c < width; c += kLanes) {
        const auto grad = simd::Load<W, kLanes>(values + i * width + c);
        for (int k = 0; k < 3; ++k) {
          sums[k] += grad * simd::Load<W, kLanes>(tile + index[3 * i + k] * width + c);
        }
      }
      for (int k = 0; k < 3; ++k) dots[3 * i + k] = simd::ReduceSum(sums[k]);
    }
    WriteValues(dots, 3 * block.count, result, job.Start(block));
  };
  ForEachTile<W>(job.features, job.targets, result, width, body);
}

void Forward(const Call& call) {
  WithRealType({call.Input(0)}, [&](auto tag) {
    using W = decltype(tag);
    const Interpolation<W> job(call, call.Output(0));
    WithTileWidth(job.features, [&](auto width) { Interpolate<W, decltype(width)::value>(job); });
  });
}

void Backward(const Call& call) {
  WithRealType({call.Input(0)}, [&](auto tag) {
    using W = decltype(tag);
    const Interpolation<W> job(call, call.Input(3));
    const int64_t channels = job.features.channels;
    if (channels == 0) return FillBytes(call.Output(1), 0);
    WithTileWidth(job.features, [&](auto width) {
      FeatureGradient<W, decltype(width)::value>(job, call.Output(0));
    });
    if (!WantsWideTiles(job.features)) {
      return WeightGradient<W, simd::kSegmentLanes<W>>(job, call.Output(1));
    }
    WeightGradient<W, simd::kLanes<W>>(job, call.Output(1));
  });
}

}  // namespace

MS_OPS_KERNEL(three_interpolate) { Forward(call); }
MS_OPS_KERNEL(three_interpolate_grad) { Backward(call); }
MS_OPS_KERNEL(stack_three_interpolate) { Forward(call); }
MS_OPS_KERNEL(stack_three_interpolate_grad) { Backward(call); }

}  // namespace ms_ops
