// Gathers features by index, and scatters their gradient back.
//
// With channels last a pick is one row to copy. With channels first, 16 bytes' worth of channels
// are interleaved first, so that one load fetches a pick for all of them; a vector of picks is then
// transposed into the output's rows. Only bits are moved. Threads take channel groups or picks.
#include <algorithm>
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

using simd::kLanes;
using simd::kSegmentLanes;
using simd::Vec;

struct Grouping {
  // `grouped` is the result, or its gradient.
  Grouping(const Call& call, const Tensor& features, const Tensor& grouped, bool check_in_runs)
      : features(features, call.Int("channels_last")),
        grouped(grouped, call.Int("channels_last")),
        indices(call.Input(1), -1, this->features.positions, check_in_runs) {}

  const int32_t* Picks(int64_t item, int64_t begin, int64_t count) const {
    return indices.Run(item * grouped.positions + begin, count);
  }

  Features features, grouped;
  Indices indices;
};

constexpr int kRunBytes = 4096, kRowsAhead = 4;

template <class Bits>
void GatherValues(const Bits* source, const int32_t* indices, int64_t count, Bits* target) {
  int32_t signs = 0;
  for (int64_t i = 0; i < count; ++i) signs |= indices[i];
  int64_t i = 0;
  if (signs >= 0) {
    // Whole segments are stored, since a store takes longer than a load.
    constexpr int K = kSegmentLanes<Bits>;
#pragma GCC unroll 2
    for (; i + K <= count; i += K) {
      Vec<Bits, K> segment{};
      for (int k = 0; k < K; ++k) segment[k] = source[indices[i + k]];
      simd::Store(target + i, segment);
    }
  }
  // Padding comes at random, so it is masked: a branch would be mispredicted.
  for (; i < count; ++i) {
    const int64_t keep = ~(indices[i] >> 31);  // All ones, or 0 for an index of -1.
    target[i] = source[indices[i] & keep] & keep;
  }
}

// Copies rows of `width` values, which are a point's channels or else one value of one channel.
template <class Bits>
void GatherRows(const Grouping& job) {
  const int64_t width = job.features.position_step, planes = job.features.channels / width;
  const int64_t picks = job.grouped.positions, row_bytes = width * sizeof(Bits);
  const int64_t run = std::clamp<int64_t>(kRunBytes / row_bytes, 1, picks);
  const int64_t runs = CeilDiv(picks, run), count = job.features.batch * planes * runs;
  ParallelFor(count, GrainFor(run * (1 + 0.1 * row_bytes)), [&](int64_t begin, int64_t end) {
    const Writer writer(job.grouped.tensor);
    alignas(simd::kLineBytes) Bits stage[kRunBytes / sizeof(Bits)];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t plane = task / runs, first = task % runs * run;
      const int64_t size = std::min(run, picks - first), step = width;
      const int32_t* indices = job.Picks(plane / planes, first, size);
      const Bits* source = job.features.tensor.as<Bits>() + plane * job.features.positions * step;
      Bits* target = job.grouped.tensor.as<Bits>() + (plane * picks + first) * step;
      const int64_t fetched = std::min<int64_t>(step, 512 / sizeof(Bits));
      Bits* rows = writer.streams() && row_bytes <= kRunBytes ? stage : target;
      if (step == 1) {
        GatherValues(source, indices, size, rows);
      } else {
        for (int64_t i = 0; i < size; ++i) {
          const int32_t ahead = indices[std::min(i + kRowsAhead, picks - first - 1)];
          for (int64_t k = 0; k < fetched; k += simd::kLineBytes / sizeof(Bits))
            simd::Prefetch(source, ahead * step + k);
          if (indices[i] < 0) {
            std::memset(rows + i * step, 0, row_bytes);
          } else {
            CopyShort(rows + i * step, source + indices[i] * step, row_bytes);
          }
        }
      }
      if (rows == stage) writer.Copy(target, stage, size * row_bytes);
    }
  });
}

// `tile[point][k]` becomes `rows[k][point]`. The last of the `present` rows stands in for the rest.
template <class Bits>
void InterleaveRows(const Bits* rows, int64_t present, int64_t points, Bits* tile) {
  constexpr int K = kSegmentLanes<Bits>;
  for (int64_t next = 0; next < points; next += kLanes<Bits>) {
    const int64_t point = std::min(next, points - kLanes<Bits>);
    Vec<Bits> columns[K];
    for (int k = 0; k < K; ++k) {
      columns[k] = simd::Load(rows + std::min<int64_t>(k, present - 1) * points + point);
    }
    simd::StoreColumns<Bits>(columns, [&](int lane) { return tile + (point + lane) * K; });
  }
}

// Needs a vector's worth of points.
template <class Bits>
void GatherInterleaved(const Grouping& job) {
  constexpr int K = kSegmentLanes<Bits>, kRun = kRunBytes / 2 / sizeof(Bits);
  const Features &features = job.features, &grouped = job.grouped;
  const auto part = [&](int64_t item, int64_t channel, int64_t begin, int64_t end) {
    const int64_t present = std::min<int64_t>(K, features.channels - channel);
    const Tile<Bits> padded((1 + features.positions) * K);
    Bits* tile = std::fill_n(padded.data(), K, 0);  // Index -1 reads these zeros.
    InterleaveRows(features.tensor.as<Bits>() + features.Offset(item, channel, 0), present,
                   features.positions, tile);
    const Writer writer(grouped.tensor);
    alignas(simd::kLineBytes) Bits stage[K][kRun + kLanes<Bits>];
    for (; begin < end; begin += kRun) {
      const int size = std::min<int64_t>(kRun, end - begin);
      const int32_t* indices = job.Picks(item, begin, size);
      const auto target = [&](int k) {
        return grouped.tensor.as<Bits>() + grouped.Offset(item, channel + k, begin);
      };
      // A result that stays in the cache is written directly. One that is streamed goes through
      // `stage`, which also takes the rows past the last channel.
      Bits* rows[K];
      for (int k = 0; k < K; ++k) rows[k] = k < present && !writer.streams() ? target(k) : stage[k];
      int i = 0;
      for (; i + kLanes<Bits> <= size; i += kLanes<Bits>) {
        Vec<Bits> columns[K];
        simd::LoadColumns<Bits>(columns,
                                [&](int lane) { return tile + int64_t{indices[i + lane]} * K; });
        for (int k = 0; k < K; ++k) simd::Store(rows[k] + i, columns[k]);
      }
      for (; i < size; ++i) {
        for (int k = 0; k < K; ++k) rows[k][i] = tile[int64_t{indices[i]} * K + k];
      }
      if (!writer.streams()) continue;
      for (int k = 0; k < present; ++k) writer.Copy(target(k), stage[k], size * sizeof(Bits));
    }
  };
  ForEachPart(grouped, K, 1.0 * (features.positions + grouped.positions),
              MaxTileCopies(features, grouped), part);
}

template <class Bits>
void Gather(const Grouping& job) {
  const Features& features = job.features;
  const bool interleave = features.position_step == 1 && features.channels > 1 &&
                          features.positions >= kLanes<Bits> &&
                          2 * job.grouped.positions >= features.positions;
  interleave ? GatherInterleaved<Bits>(job) : GatherRows<Bits>(job);
}

template <class W, int kWidth>
void ScatterBlock(const Grouping& job, const Block& block, const OutputRange<W>& range) {
  const int32_t* indices = job.Picks(block.item, block.begin, block.count);
  int chosen[kBlock];
  const int count = ChooseWithin(indices, block.count, range.low, range.high, chosen);
  if (count == 0) return;
  const W* values = range.Read(block);
  W* const sums = range.sums;
  const int64_t low = range.low;
  for (int n = 0; n < count; ++n) {
    const int i = chosen[n];
    Channels<W, kWidth>::Load(values + i * kWidth).AddTo(sums + (indices[i] - low) * kWidth);
  }
}

}  // namespace

MS_OPS_KERNEL(group_points) {
  const Tensor input = call.Input(0), output = call.Output(0);
  const int item_bytes = input.item_bytes;
  const bool empty = input.size() == 0 || output.size() == 0;
  // With few channels each index is read only once, so it is checked on the way.
  const bool few = Features(input, call.Int("channels_last")).channels * item_bytes <= 16;
  const Grouping job(call, input, output, few && !empty);
  if (empty) return FillBytes(output, 0);
  if (item_bytes == 2) return Gather<uint16_t>(job);
  if (item_bytes == 4) return Gather<uint32_t>(job);
  Gather<uint64_t>(job);
}

MS_OPS_KERNEL(group_points_grad) {
  const Grouping job(call, call.Output(0), call.Input(2), false);
  WithRealType({call.Input(0)}, [&](auto tag) {
    using W = decltype(tag);
    WithTileWidth(job.features.channels, [&](auto width) {
      ScatterByRanges<W>(job.grouped, job.features, width, 0, [&](auto& block, auto& range) {
        ScatterBlock<W, decltype(width)::value>(job, block, range);
      });
    });
  });
}

}  // namespace ms_ops
