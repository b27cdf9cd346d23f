// Operators that gather or scatter do the same for every channel. A tile holds a few channels of
// one batch item side by side, `tile[position][channel]`, in the type that sums run in, so that one
// vector load or store serves them all. Conversion to and from tiles hides a tensor's layout and
// storage type from the operator.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/writer.h"

namespace ms_ops {

// Positions go through the L1 cache in blocks of this many.
inline constexpr int kBlock = 256;

inline int64_t CeilDiv(int64_t count, int64_t step) { return (count + step - 1) / step; }

// `count` values of a floating-point tensor of any type, in `buffer` if they need converting.
template <class Real>
const Real* ReadValues(const Tensor& tensor, int64_t offset, int64_t count, Real* buffer);
template <class Real>
void WriteValues(const Real* values, int64_t count, const Tensor& tensor, int64_t offset);

// A floating-point tensor seen as [batch, channels, positions], or with its channels last.
struct Features {
  Features(const Tensor& tensor, bool channels_last);

  int64_t Offset(int64_t item, int64_t channel, int64_t position) const {
    return item * item_step + channel * channel_step + position * position_step;
  }

  // Between `values` and at most kBlock positions of one channel, from element `offset`.
  template <class W>
  void ReadRow(int64_t offset, int count, W* values) const;
  template <class W>
  void WriteRow(int64_t offset, int count, const W* values, const Writer& writer) const;

  // Between `tile[count][width]` and the channels from `channel`; those past the last read as 0.
  // `width` is 1 or fills whole 16-byte segments.
  template <class W>
  void ReadTile(int64_t item, int64_t channel, int64_t width, int64_t begin, int64_t count,
                W* tile) const;
  template <class W>
  void WriteTile(int64_t item, int64_t channel, int64_t width, int64_t begin, int64_t count,
                 const W* tile, const Writer& writer) const;

  // Of a tensor with its channels first, `count` of them from `first`.
  Features SomeChannels(int64_t first, int64_t count) const {
    Features some = *this;
    some.tensor.data = tensor.as<char>() + Offset(0, first, 0) * tensor.item_bytes;
    some.channels = count;
    return some;
  }

  int64_t Bytes() const { return batch * channels * positions * tensor.item_bytes; }
  // Of a tile of all positions.
  int64_t TileBytes(int64_t width) const {
    return positions * width * std::max<int64_t>(tensor.item_bytes, sizeof(float));
  }

  Tensor tensor;
  int64_t batch, channels, positions, item_step, channel_step, position_step;
};

// Each thread may hold a tile of this size. Larger ones stay within twice the call's tensors, at
// any thread count.
inline constexpr int64_t kSmallTileBytes = 2 << 20;

// Scratch that starts on a cache line, so that no position of a tile straddles two.
template <class W>
class Tile {
 public:
  explicit Tile(int64_t count) : lines_(Scratch<Line>(CeilDiv(count * sizeof(W), sizeof(Line)))) {}
  W* data() const { return reinterpret_cast<W*>(lines_.get()); }

 private:
  struct alignas(simd::kLineBytes) Line {
    W values[simd::kLineBytes / sizeof(W)];
  };
  std::unique_ptr<Line[]> lines_;
};

inline constexpr int kNarrowTile = 4, kWideTile = 16;

// Whether a tile of this width is small, or at most twice as large as a batch item.
inline bool TileIsModest(const Features& features, int64_t width) {
  const int64_t item_bytes = features.channels * features.positions * features.tensor.item_bytes;
  return features.TileBytes(width) <= std::max(kSmallTileBytes, 2 * item_bytes);
}

inline bool WantsWideTiles(const Features& features) {
  return features.channels > kNarrowTile && TileIsModest(features, kWideTile);
}

// Calls `body(width)` with the width for tiles of `features`, as a compile-time constant.
template <class Body>
void WithTileWidth(const Features& features, const Body& body) {
  if (WantsWideTiles(features)) return body(std::integral_constant<int, kWideTile>());
  if (features.channels > 1) return body(std::integral_constant<int, kNarrowTile>());
  body(std::integral_constant<int, 1>());
}

// The channels of one position of a tile, held in registers.
template <class W, int kWidth>
struct Channels {
  static constexpr int kStep = std::min(kWidth, simd::kLanes<W>);
  using Part = std::conditional_t<kStep == 1, W, simd::Vec<W, std::max(kStep, 2)>>;

  MS_OPS_INLINE static Channels Load(const W* position) {
    Channels result;
    for (int i = 0; i < kWidth / kStep; ++i) {
      std::memcpy(&result.parts[i], position + i * kStep, sizeof(Part));
    }
    return result;
  }
  MS_OPS_INLINE void Store(W* position) const {
    for (int i = 0; i < kWidth / kStep; ++i) {
      std::memcpy(position + i * kStep, &parts[i], sizeof(Part));
    }
  }
  MS_OPS_INLINE void AddTo(W* position) const { (Load(position) + *this).Store(position); }
  MS_OPS_INLINE Channels operator+(Channels other) const {
    for (int i = 0; i < kWidth / kStep; ++i) other.parts[i] = parts[i] + other.parts[i];
    return other;
  }
  MS_OPS_INLINE Channels operator*(W factor) const {
    Channels result;
    for (int i = 0; i < kWidth / kStep; ++i) result.parts[i] = parts[i] * factor;
    return result;
  }

  Part parts[kWidth / kStep];
};

using PartBody = std::function<void(int64_t item, int64_t channel, int64_t begin, int64_t end)>;

// Runs a task of about `task_ns` for every `width` channels of every batch item, in parallel. Where
// there are too few for the threads, each is cut into up to `max_parts` ranges of positions.
void ForEachPart(const Features& features, int64_t width, double task_ns, int64_t max_parts,
                 const PartBody& body);

// Each part of a gather makes its own copy of the source's tile. With at most this many parts, the
// copies take about four times as long as the gather, and large ones twice the memory of its
// tensors.
inline int64_t MaxTileCopies(const Features& source, const Features& result, int64_t width) {
  const int64_t by_time = 1 + 4 * result.positions / (1 + source.positions);
  const int64_t tile_bytes = source.positions * width * source.tensor.item_bytes;
  if (tile_bytes <= kSmallTileBytes) return by_time;
  const int64_t tiles = source.batch * CeilDiv(source.channels, width);
  return std::clamp<int64_t>(2 * (source.Bytes() + result.Bytes()) / tiles / tile_bytes, 1,
                             by_time);
}

// One block of the positions of a gather's result, or of a scatter's input.
struct Block {
  int64_t item, channel, begin;
  int count;
};

template <class W>
using GatherBody = std::function<void(const Block&, const W* tile, W* values, const Writer&)>;

// Calls `body` on every block of `result` for every `width` channels, with the tile of all of
// `source`'s positions, which threads share if it is large, and room for `values[kBlock][width]`.
// `writer` is for `output`.
template <class W>
void ForEachTile(const Features& source, const Features& result, const Tensor& output,
                 int64_t width, const GatherBody<W>& body);

// The part of a scatter's result that one thread owns: the positions [low, high) of `width`
// channels. No other thread adds to it, so the sums need no atomics.
template <class W>
struct OutputRange {
  // The block's values, as a tile.
  const W* Read(const Block& block) const {
    grad.ReadTile(block.item, block.channel, width, block.begin, block.count, values);
    return values;
  }

  const Features& grad;
  int64_t width, low, high;
  W* values;
  W* sums;  // At position `low`. Writes up to `margin` positions outside the range are dropped.
};

// Lists the i with `positions[i]` in [low, high), without a branch, and returns how many there are.
template <class Position>
int ChooseWithin(const Position* positions, int count, int64_t low, int64_t high, int* chosen) {
  int found = 0;
  for (int i = 0; i < count; ++i) {
    chosen[found] = i;
    found += uint64_t(positions[i] - low) < uint64_t(high - low);
  }
  return found;
}

// Fills `result` with sums that start at 0, by calling `body` on every block of `grad` for every
// range. A position's terms come in the order of the blocks whatever the ranges are, so the sums do
// not depend on the thread count.
template <class W>
void ScatterByRanges(const Features& grad, const Features& result, int64_t width, int64_t margin,
                     const std::function<void(const Block&, const OutputRange<W>&)>& body);

}  // namespace ms_ops
