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
    return item * channels * positions + channel * channel_step + position * position_step;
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

  Tensor tensor;
  int64_t batch, channels, positions, channel_step, position_step;
};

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

// Calls `body(width)` with the tile width for this many channels, as a compile-time constant.
template <class Body>
void WithTileWidth(int64_t channels, const Body& body) {
  if (channels == 1) return body(std::integral_constant<int, 1>());
  if (channels <= kNarrowTile) return body(std::integral_constant<int, kNarrowTile>());
  body(std::integral_constant<int, kWideTile>());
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
// copies together take about four times the memory of the result.
inline int64_t MaxTileCopies(const Features& source, const Features& result) {
  return 1 + 4 * result.positions / (1 + source.positions);
}

// One block of the positions of a gather's result, or of a scatter's input.
struct Block {
  int64_t item, channel, begin;
  int count;
};

template <class W>
using GatherBody = std::function<void(const Block&, const W* tile, W* values, const Writer&)>;

// Calls `body` on every block of `result` for every `width` channels, with the tile of all of
// `source`'s positions and room for `values[kBlock][width]`. `writer` is for `output`.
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
