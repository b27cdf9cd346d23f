// The host's half of channels.h, for a matrix of N rows and C channels.
#pragma once

#include "channels_layout.h"
#include "tiling.h"

namespace ms_ops {

// All launches on one matrix cut its rows into the same parts, and so can hand on partial sums.
struct RowPartsTiling : Tiling {
  using Tiling::Tiling;

  int64_t rows = Size("N");
  int64_t channels = Size("C");
  // Without rows there are still sums to write, and without channels an absent input's gradient.
  int64_t lanes = Most(channels, 1);
  int64_t part_rows =
      Most(CeilDiv(rows, Least(chip.cores, kMostParts)), CeilDiv(kRowTileItems, lanes));
  int64_t parts = Most(CeilDiv(rows, part_rows), 1);

  // Whole rows if they are short enough, and else whole blocks of any type.
  int64_t Strip(int64_t limit) const {
    return lanes <= limit ? lanes : Chip::LongestTile(lanes, limit, 16);
  }
};

// A unit is a part of the rows and a strip of channels.
struct EachPartTiling : RowPartsTiling {
  using RowPartsTiling::RowPartsTiling;

  int64_t batch = parts;
  int64_t lanes_tile = Strip(1024);
  const Launch launch = Launch(batch * CeilDiv(lanes, lanes_tile));
};

// A unit is a strip of channels, so narrow that one tile holds its sums of all parts.
struct AllPartsTiling : RowPartsTiling {
  using RowPartsTiling::RowPartsTiling;

  int64_t lanes_tile = Strip(kRowTileItems / kMostParts);
  const Launch launch = Launch(CeilDiv(lanes, lanes_tile));
};

}  // namespace ms_ops
