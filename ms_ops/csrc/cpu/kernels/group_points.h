// Gathering features by index, and scattering their gradient back. group_points.cpp has the method.
#pragma once

#include "cpu/kernel.h"
#include "cpu/tiles.h"

namespace ms_ops {

struct Grouping {
  const int32_t* Picks(int64_t item, int64_t begin, int64_t count) const {
    return indices.Run(item * grouped.positions + begin, count);
  }

  Features features, grouped;
  const Indices& indices;
};

// Fills `job.grouped`. Neither it nor the features may be empty.
void Gather(const Grouping& job);

// Sums `grad` into `result` at `indices`, which has one for each of its positions.
// `read(block, range)` gives a block of it as a tile.
template <class Read>
void Scatter(const Features& grad, const int32_t* indices, const Features& result,
             const Read& read) {
  WithRealType({result.tensor}, [&](auto tag) {
    using W = decltype(tag);
    WithTileWidth(result, [&](auto width) {
      constexpr int kWidth = decltype(width)::value;
      const auto body = [&](const Block& block, const OutputRange<W>& range) {
        const int32_t* picks = indices + block.item * grad.positions + block.begin;
        int chosen[kBlock];
        const int count = ChooseWithin(picks, block.count, range.low, range.high, chosen);
        if (count == 0) return;
        const W* values = read(block, range);
        W* const sums = range.sums;
        const int64_t low = range.low;
        for (int n = 0; n < count; ++n) {
          const int i = chosen[n];
          Channels<W, kWidth>::Load(values + i * kWidth).AddTo(sums + (picks[i] - low) * kWidth);
        }
      };
      ScatterByRanges<W>(grad, result, kWidth, 0, body);
    });
  });
}

inline void Scatter(const Features& grad, const int32_t* indices, const Features& result) {
  Scatter(grad, indices, result,
          [](const Block& block, const auto& range) { return range.Read(block); });
}

}  // namespace ms_ops
