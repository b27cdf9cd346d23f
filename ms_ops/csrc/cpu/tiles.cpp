#include "cpu/tiles.h"

#include <cstring>

namespace ms_ops {
namespace {

using simd::kLanes;
using simd::kSegmentLanes;
using simd::Vec;

// Calls `body(data)` with the tensor's data, whose storage type is computed in W.
template <class W, class Body>
void WithData(const Tensor& tensor, const Body& body) {
  WithFloatType(tensor, [&](auto tag) {
    using T = decltype(tag);
    if constexpr (std::is_same_v<Wide<T>, W>) body(tensor.as<T>());
  });
}

template <class T>
void Widen(const T* source, int64_t count, Wide<T>* target) {
  int64_t i = 0;
  for (; i + kLanes<Wide<T>> <= count; i += kLanes<Wide<T>>) {
    simd::Store(target + i, simd::LoadWide(source + i));
  }
  for (; i < count; ++i) target[i] = source[i];
}

template <class T>
void Narrow(const Wide<T>* source, int64_t count, T* target) {
  int64_t i = 0;
  for (; i + kLanes<Wide<T>> <= count; i += kLanes<Wide<T>>) {
    simd::StoreNarrow(target + i, simd::Load(source + i));
  }
  for (; i < count; ++i) target[i] = T(source[i]);
}

// Interleaves a segment's worth of channels. Those from `present` on are 0.
template <class T>
void Interleave(const T* rows, int64_t row_step, int64_t present, int64_t count, int64_t width,
                Wide<T>* tile) {
  using W = Wide<T>;
  int64_t i = 0;
  for (; i + kLanes<W> <= count; i += kLanes<W>) {
    Vec<W> columns[kSegmentLanes<W>];
    for (int k = 0; k < kSegmentLanes<W>; ++k) {
      // Too many rows take turns for the processor's own prefetcher to follow them.
      if (k < present) simd::PrefetchFar(rows, k * row_step + i + kBlock);
      columns[k] = k < present ? simd::LoadWide(rows + k * row_step + i) : Vec<W>{};
    }
    simd::StoreColumns<W>(columns, [&](int lane) { return tile + (i + lane) * width; });
  }
  for (; i < count; ++i) {
    for (int k = 0; k < kSegmentLanes<W>; ++k) {
      tile[i * width + k] = k < present ? W(rows[k * row_step + i]) : 0;
    }
  }
}

template <class W>
void Deinterleave(const W* tile, int64_t width, int count, W (*rows)[kBlock]) {
  int i = 0;
  for (; i + kLanes<W> <= count; i += kLanes<W>) {
    Vec<W> columns[kSegmentLanes<W>];
    simd::LoadColumns<W>(columns, [&](int lane) { return tile + (i + lane) * width; });
    for (int k = 0; k < kSegmentLanes<W>; ++k) simd::Store(rows[k] + i, columns[k]);
  }
  for (; i < count; ++i) {
    for (int k = 0; k < kSegmentLanes<W>; ++k) rows[k][i] = tile[i * width + k];
  }
}

// With channels last, a tile is a short run of each position's channels.
constexpr int kPositionsAhead = 24;

template <class T>
MS_OPS_INLINE void PrefetchEnds(const T* data, int64_t offset, int64_t count) {
  simd::Prefetch(data, offset);
  simd::Prefetch(data, offset + count - 1);
}

int BlockSize(int64_t begin, int64_t end) { return int(std::min<int64_t>(kBlock, end - begin)); }

// Each part repeats some of its task's work, so there are as few as keep every thread busy.
int64_t PartsPerTask(int64_t tasks, double task_ns) {
  const int64_t threads = NumThreads();
  if (tasks >= 4 * threads) return 1;
  // With few tasks, the last round of them must fill the threads too.
  int64_t parts = CeilDiv(threads, tasks);
  while (tasks * parts % threads != 0 && tasks * parts < 4 * threads) ++parts;
  return std::clamp<int64_t>(int64_t(task_ns) / GrainFor(1), 1, parts);
}

double TaskNs(const Features& a, const Features& b, int64_t width) {
  return (a.positions + b.positions) * (1 + 0.25 * width);
}

}  // namespace

template <class Real>
const Real* ReadValues(const Tensor& tensor, int64_t offset, int64_t count, Real* buffer) {
  const Real* values = buffer;
  WithFloatType(tensor, [&](auto tag) {
    using T = decltype(tag);
    const T* source = tensor.as<T>() + offset;
    if constexpr (std::is_same_v<T, Real>) {
      values = source;
    } else if constexpr (std::is_same_v<Wide<T>, Real>) {
      Widen(source, count, buffer);
    } else {
      std::copy_n(source, count, buffer);
    }
  });
  return values;
}

template <class Real>
void WriteValues(const Real* values, int64_t count, const Tensor& tensor, int64_t offset) {
  WithFloatType(tensor, [&](auto tag) {
    using T = decltype(tag);
    T* target = tensor.as<T>() + offset;
    if constexpr (std::is_same_v<Wide<T>, Real>) {
      Narrow(values, count, target);
    } else {
      for (int64_t i = 0; i < count; ++i) target[i] = T(values[i]);
    }
  });
}

Features::Features(const Tensor& tensor, bool channels_last)
    : tensor(tensor),
      batch(tensor.dim(0)),
      channels(tensor.dim(channels_last ? -1 : 1)),
      positions(channels_last ? tensor.size(1, tensor.rank - 1) : tensor.size(2, tensor.rank)),
      item_step(channels * positions),
      channel_step(channels_last ? 1 : positions),
      position_step(channels_last ? channels : 1) {}

template <class W>
void Features::ReadRow(int64_t offset, int count, W* values) const {
  WithData<W>(tensor, [&](const auto* data) {
    if (position_step == 1) {
      for (int i = 0; i < count; i += simd::kLineBytes / sizeof(*data))
        simd::PrefetchFar(data, offset + count + i);
      return Widen(data + offset, count, values);
    }
    for (int i = 0; i < count; ++i) values[i] = data[offset + i * position_step];
  });
}

template <class W>
void Features::WriteRow(int64_t offset, int count, const W* values, const Writer& writer) const {
  WithData<W>(tensor, [&](auto* data) {
    using T = std::decay_t<decltype(*data)>;
    T buffer[kBlock];
    const T* narrow = buffer;
    if constexpr (std::is_same_v<T, W>) {
      narrow = values;
    } else {
      Narrow(values, count, buffer);
    }
    if (position_step == 1) return writer.Copy(data + offset, narrow, count * sizeof(T));
    T* target = data + offset;
    for (int64_t i = 0, step = position_step; i < count; ++i) target[i * step] = narrow[i];
  });
}

template <class W>
void Features::ReadTile(int64_t item, int64_t channel, int64_t width, int64_t begin, int64_t count,
                        W* tile) const {
  const int64_t present = std::min(width, channels - channel);
  WithData<W>(tensor, [&](const auto* data) {
    data += Offset(item, channel, begin);
    if (width == position_step && width == present) return Widen(data, count * width, tile);
    if (position_step != 1) {
      if (present < width) std::fill_n(tile, count * width, W(0));
      for (int64_t i = 0; i < count; ++i) {
        PrefetchEnds(data, (i + kPositionsAhead) * channels, present);
        Widen(data + i * channels, present, tile + i * width);
      }
      return;
    }
    // As many positions at a time as stay in the L1 cache until their last channel is written.
    const int64_t step = std::max<int64_t>(kBlock * kWideTile / width / 16, 1) * 16;
    for (int64_t i = 0; i < count; i += step) {
      for (int64_t c = 0; c < width; c += kSegmentLanes<W>) {
        Interleave(data + std::min(c, present - 1) * channel_step + i, channel_step, present - c,
                   std::min(step, count - i), width, tile + i * width + c);
      }
    }
  });
}

template <class W>
void Features::WriteTile(int64_t item, int64_t channel, int64_t width, int64_t begin, int64_t count,
                         const W* tile, const Writer& writer) const {
  const int64_t present = std::min(width, channels - channel);
  if (position_step != 1) {
    return WithData<W>(tensor, [&](auto* data) {
      data += Offset(item, channel, begin);
      for (int64_t i = 0; i < count; ++i) {
        PrefetchEnds(data, (i + kPositionsAhead) * channels, present);
        Narrow(tile + i * width, present, data + i * channels);
      }
    });
  }
  alignas(simd::kLineBytes) W rows[kSegmentLanes<W>][kBlock];
  for (int64_t i = 0; i < count; i += kBlock) {
    const int size = BlockSize(i, count);
    for (int64_t c = 0; c < present; ++c) {
      const int row = c % kSegmentLanes<W>;
      if (width > 1 && row == 0) Deinterleave(tile + i * width + c, width, size, rows);
      const W* values = width > 1 ? rows[row] : tile + i;
      WriteRow(Offset(item, channel + c, begin + i), size, values, writer);
    }
  }
}

void ForEachPart(const Features& features, int64_t width, double task_ns, int64_t max_parts,
                 const PartBody& body) {
  const int64_t groups = CeilDiv(features.channels, width), tasks = features.batch * groups;
  if (tasks == 0 || features.positions == 0) return;
  const int64_t step =
      CeilDiv(features.positions, std::min(PartsPerTask(tasks, task_ns), max_parts));
  const int64_t parts = CeilDiv(features.positions, step);
  ParallelFor(tasks * parts, GrainFor(task_ns / parts), [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      const int64_t task = part / parts, begin = part % parts * step;
      body(task / groups, task % groups * width, begin, std::min(begin + step, features.positions));
    }
  });
}

template <class W>
void ForEachTile(const Features& source, const Features& result, const Tensor& output,
                 int64_t width, const GatherBody<W>& body) {
  const auto gather = [&](int64_t item, int64_t channel, int64_t begin, int64_t end,
                          const W* tile) {
    const Tile<W> values(BlockSize(begin, end) * width);
    const Writer writer(output);
    for (; begin < end; begin += kBlock) {
      body({item, channel, begin, BlockSize(begin, end)}, tile, values.data(), writer);
    }
  };
  const int64_t tile_bytes = source.TileBytes(width);
  if (tile_bytes > kSmallTileBytes && tile_bytes * NumThreads() > source.Bytes() + result.Bytes()) {
    const Tile<W> shared(source.positions * width);
    const int64_t grain = CeilDiv(GrainFor(1 + 0.25 * width), kBlock) * kBlock;
    for (int64_t item = 0; item < result.batch; ++item) {
      for (int64_t channel = 0; channel < result.channels; channel += width) {
        ParallelFor(source.positions, grain, [&](int64_t begin, int64_t end) {
          source.ReadTile(item, channel, width, begin, end - begin, shared.data() + begin * width);
        });
        ParallelFor(result.positions, grain, [&](int64_t begin, int64_t end) {
          gather(item, channel, begin, end, shared.data());
        });
      }
    }
    return;
  }
  const auto part = [&](int64_t item, int64_t channel, int64_t begin, int64_t end) {
    const Tile<W> tile(source.positions * width);
    source.ReadTile(item, channel, width, 0, source.positions, tile.data());
    gather(item, channel, begin, end, tile.data());
  };
  ForEachPart(result, width, TaskNs(source, result, width), MaxTileCopies(source, result, width),
              part);
}

template <class W>
void ScatterByRanges(const Features& grad, const Features& result, int64_t width, int64_t margin,
                     const std::function<void(const Block&, const OutputRange<W>&)>& body) {
  const auto part = [&](int64_t item, int64_t channel, int64_t low, int64_t high) {
    const int64_t below = std::min(margin, low), above = std::min(margin, result.positions - high);
    const int64_t size = (below + high - low + above) * width;
    const Tile<W> sums(size), values(kBlock * width);
    std::fill_n(sums.data(), size, W(0));
    const OutputRange<W> range{grad, width, low, high, values.data(), sums.data() + below * width};
    for (int64_t begin = 0; begin < grad.positions; begin += kBlock) {
      body({item, channel, begin, BlockSize(begin, grad.positions)}, range);
    }
    result.WriteTile(item, channel, width, low, high - low, range.sums, Writer(result.tensor));
  };
  // Ranges thinner than their margins would only repeat each other's work.
  const int64_t max_ranges = 1 + result.positions / (1 + margin);
  ForEachPart(result, width, TaskNs(grad, result, width), max_ranges, part);
}

#define MS_OPS_INSTANTIATE(W)                                                              \
  template const W* ReadValues(const Tensor&, int64_t, int64_t, W*);                       \
  template void WriteValues(const W*, int64_t, const Tensor&, int64_t);                    \
  template void Features::ReadRow(int64_t, int, W*) const;                                 \
  template void Features::WriteRow(int64_t, int, const W*, const Writer&) const;           \
  template void Features::ReadTile(int64_t, int64_t, int64_t, int64_t, int64_t, W*) const; \
  template void Features::WriteTile(int64_t, int64_t, int64_t, int64_t, int64_t, const W*, \
                                    const Writer&) const;                                  \
  template void ForEachTile(const Features&, const Features&, const Tensor&, int64_t,      \
                            const GatherBody<W>&);                                         \
  template void ScatterByRanges(const Features&, const Features&, int64_t, int64_t,        \
                                const std::function<void(const Block&, const OutputRange<W>&)>&);
MS_OPS_INSTANTIATE(float)
MS_OPS_INSTANTIATE(double)

}  // namespace ms_ops
