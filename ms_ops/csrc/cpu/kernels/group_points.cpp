// Gathers features by index, and scatters their gradient back.
//
// With channels last a pick is one row to copy. With channels first, 16 bytes' worth of channels
// are interleaved first, so that one load fetches a pick for all of them; a vector of picks is then
// transposed into the output's rows. Only bits are moved. Threads take channel groups or picks.
//
// Stacked features [N, C] are interleaved already. Once their indices are made global they are a
// batch of one, whose result is transposed a group at a time.
#include "cpu/kernels/group_points.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/scans.h"
#include "cpu/simd.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

using simd::kLanes;
using simd::kSegmentLanes;
using simd::Vec;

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
      Bits* target =
          job.grouped.tensor.as<Bits>() + job.grouped.Offset(plane / planes, plane % planes, first);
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

// Transposes a vector of picks at a time: `rows[k][i]` becomes `channels_of(i)[k]`, for a segment's
// worth of channels.
template <class Bits, class ChannelsOf>
MS_OPS_INLINE void PicksToRows(const ChannelsOf& channels_of, int count, Bits* const* rows) {
  constexpr int K = kSegmentLanes<Bits>;
  int i = 0;
  for (; i + kLanes<Bits> <= count; i += kLanes<Bits>) {
    Vec<Bits> columns[K];
    simd::LoadColumns<Bits>(columns, [&](int lane) { return channels_of(i + lane); });
    for (int k = 0; k < K; ++k) simd::Store(rows[k] + i, columns[k]);
  }
  for (; i < count; ++i) {
    for (int k = 0; k < K; ++k) rows[k][i] = channels_of(i)[k];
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
      PicksToRows([&](int i) { return tile + int64_t{indices[i]} * K; }, size, rows);
      if (!writer.streams()) continue;
      for (int k = 0; k < present; ++k) writer.Copy(target(k), stage[k], size * sizeof(Bits));
    }
  };
  ForEachPart(grouped, K, 1.0 * (features.positions + grouped.positions),
              MaxTileCopies(features, grouped, K), part);
}

// The local indices [M, K] of a stacked call as rows of its features, or -1 for zeros.
template <class Index>
void MakeGlobal(const Tensor& indices, const Scans& points, const Scans& groups, int32_t* global) {
  const int64_t slots = indices.dim(1);
  for (int64_t scan = 0; scan < points.size(); ++scan) {
    const int64_t first = groups.Begin(scan) * slots, count = groups.Rows(scan) * slots;
    const int32_t rows = points.Rows(scan), first_row = points.Begin(scan);
    const Index* local = indices.as<Index>() + first;
    int32_t* target = global + first;
    const auto is_wrong = [rows](Index index) { return (index < -1) | (index >= rows); };
    ParallelFor(count, GrainFor(0.3), [&](int64_t begin, int64_t end) {
      if (rows == 0) return void(std::fill(target + begin, target + end, -1));
      int wrong = 0;
      for (int64_t i = begin; i < end; ++i) {
        wrong |= is_wrong(local[i]);
        target[i] = local[i] < 0 ? -1 : uint32_t(local[i]) + first_row;
      }
      if (!wrong) return;
      const int64_t at = std::find_if(local + begin, local + end, is_wrong) - local;
      Fail("indices[%" PRId64 ", %" PRId64 "] is %" PRId64
           ", out of range for the %d points of scan %" PRId64 " (-1 is padding)",
           (first + at) / slots, at % slots, int64_t{local[at]}, rows, scan);
    });
  }
}

BulkVector<int32_t> GlobalIndices(const Call& call) {
  const Tensor indices = call.Input(1);
  const auto convert = indices.dtype == DType::kInt32 ? MakeGlobal<int32_t> : MakeGlobal<int64_t>;
  BulkVector<int32_t> global(indices.size());
  convert(indices, Scans::Stacked(call.Input(2)), Scans::Stacked(call.Input(3)), global.data());
  return global;
}

// From features [N, C] to [M, C, K].
template <class Bits>
class StackedGather {
 public:
  StackedGather(const Tensor& features, const int32_t* indices, const Tensor& grouped)
      : grouped_(grouped),
        indices_(indices),
        channels_(grouped.dim(1)),
        slots_(grouped.dim(2)),
        width_(std::max<int64_t>(channels_, kSegment)),
        source_(features.as<Bits>()),
        zeros_(width_) {
    if (width_ == channels_) return;
    widened_.resize(features.dim(0) * width_);
    for (int64_t row = 0; row < features.dim(0); ++row) {
      CopyShort(&widened_[row * width_], source_ + row * channels_, channels_ * sizeof(Bits));
    }
    source_ = widened_.data();
  }

  void Run() const {
    const int64_t group_size = channels_ * slots_;
    const int64_t step = std::clamp<int64_t>(kStageSize / group_size, 1, CeilDiv(kRun, slots_));
    ParallelFor(grouped_.dim(0), GrainFor(slots_ + 0.3 * group_size),
                [&](int64_t begin, int64_t end) {
                  const Writer writer(grouped_);
                  alignas(simd::kLineBytes) Bits stage[kStageSize];
                  const bool staged = writer.streams() && group_size <= kStageSize;
                  for (; begin < end; begin += step) {
                    const int64_t groups = std::min(step, end - begin);
                    Bits* target = grouped_.as<Bits>() + begin * group_size;
                    for (int64_t pick = 0; pick < groups * slots_; pick += kRun) {
                      const int count = std::min<int64_t>(kRun, groups * slots_ - pick);
                      GatherRun(indices_ + begin * slots_, pick, count, staged ? stage : target);
                    }
                    if (staged) writer.Copy(target, stage, groups * group_size * sizeof(Bits));
                  }
                });
  }

 private:
  static constexpr int kSegment = kSegmentLanes<Bits>, kRun = 64;
  static constexpr int64_t kStageSize = 16384 / sizeof(Bits);

  // Picks `first` to `first + count` of the groups that begin at `indices` and at `groups`.
  void GatherRun(const int32_t* indices, int64_t first, int count, Bits* groups) const {
    const int padded = CeilDiv(count, kLanes<Bits>) * kLanes<Bits>;
    const Bits* picks[kRun];
    for (int i = 0; i < padded; ++i) {
      const int32_t index = i < count ? indices[first + i] : -1;
      picks[i] = index < 0 ? zeros_.data() : source_ + index * width_;
    }
    // Whole vectors go straight to a group. Others pass through `spare`, for several groups at
    // once.
    const bool direct = slots_ % kLanes<Bits> == 0 && width_ == channels_;
    alignas(simd::kLineBytes) Bits spare[kSegment][kRun];
    const int64_t first_group = first / slots_, first_slot = first % slots_;
    const int present = std::min<int64_t>(kSegment, channels_);
    for (int64_t next = 0; next < channels_; next += kSegment) {
      const int64_t channel = std::min(next, width_ - kSegment);
      Bits* rows[kSegment];
      const auto transpose = [&](int from, int size) {
        PicksToRows([&](int i) { return picks[from + i] + channel; }, size, rows);
      };
      if (!direct) {
        for (int k = 0; k < kSegment; ++k) rows[k] = spare[k];
        transpose(0, padded);
      }
      Bits* corner = groups + (first_group * channels_ + channel) * slots_;
      for (int64_t done = 0, slot = first_slot; done < count; slot = 0) {
        const int size = std::min(slots_ - slot, count - done);
        for (int k = 0; k < present; ++k) {
          rows[k] = corner + k * slots_ + slot;
          if (!direct) CopyShort(rows[k], spare[k] + done, size * sizeof(Bits));
        }
        if (direct) transpose(done, size);
        done += size;
        corner += done < count ? channels_ * slots_ : 0;
      }
    }
  }

  const Tensor grouped_;
  const int32_t* const indices_;
  const int64_t channels_, slots_;
  const int64_t width_;  // Of a row of `source_`, which is widened to a segment if it is shorter.
  const Bits* source_;
  std::vector<Bits> zeros_, widened_;
};

// Calls `body(Bits{})` with an integer as wide as the tensor's elements.
template <class Body>
void WithBits(const Tensor& tensor, const Body& body) {
  if (tensor.item_bytes == 2) return body(uint16_t{});
  if (tensor.item_bytes == 4) return body(uint32_t{});
  body(uint64_t{});
}

}  // namespace

void Gather(const Grouping& job) {
  const Features& features = job.features;
  WithBits(features.tensor, [&](auto bits) {
    using Bits = decltype(bits);
    const bool interleave = features.position_step == 1 && features.channels > 1 &&
                            features.positions >= kLanes<Bits> &&
                            2 * job.grouped.positions >= features.positions;
    interleave ? GatherInterleaved<Bits>(job) : GatherRows<Bits>(job);
  });
}

MS_OPS_KERNEL(group_points) {
  const Tensor input = call.Input(0), output = call.Output(0);
  const Features features(input, call.Int("channels_last"));
  const bool empty = input.size() == 0 || output.size() == 0;
  // With few channels each index is read only once, so it is checked on the way.
  const bool few = features.channels * input.item_bytes <= 16;
  const Indices indices(call.Input(1), -1, features.positions, few && !empty);
  if (empty) return FillBytes(output, 0);
  Gather({features, Features(output, call.Int("channels_last")), indices});
}

MS_OPS_KERNEL(group_points_grad) {
  const Features result(call.Output(0), call.Int("channels_last"));
  const Indices indices(call.Input(1), -1, result.positions);
  Scatter(Features(call.Input(2), call.Int("channels_last")), indices.data(), result);
}

MS_OPS_KERNEL(stack_group_points) {
  const Tensor input = call.Input(0), output = call.Output(0);
  const BulkVector<int32_t> indices = GlobalIndices(call);
  if (output.size() == 0) return;
  WithBits(input,
           [&](auto bits) { StackedGather<decltype(bits)>(input, indices.data(), output).Run(); });
}

MS_OPS_KERNEL(stack_group_points_grad) {
  const BulkVector<int32_t> indices = GlobalIndices(call);
  const Features groups(call.Input(4), false);
  // Only its sizes are used: they cut the picks of all groups into blocks.
  Features picks = groups;
  picks.batch = 1;
  picks.positions = indices.size();
  const auto read = [&](const Block& block, const auto& range) {
    int64_t group = block.begin / groups.positions, slot = block.begin % groups.positions;
    for (int64_t done = 0; done < block.count; ++group, slot = 0) {
      const int64_t size = std::min(groups.positions - slot, block.count - done);
      groups.ReadTile(group, block.channel, range.width, slot, size,
                      range.values + done * range.width);
      done += size;
    }
    return range.values;
  };
  Scatter(picks, indices.data(), StackedFeatures(call.Output(0)), read);
}

}  // namespace ms_ops
