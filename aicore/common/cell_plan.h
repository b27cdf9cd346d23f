// The tiling of a launch that cuts rows into at most one tile for each core.
#pragma once

#include "cell_layout.h"
#include "tiling.h"

namespace ms_ops {

struct RowTilesTiling : Tiling {
  using Tiling::Tiling;

  int64_t rows = Size("N");
  // Without rows, there are still counts to write.
  int64_t places = Most(rows, 1);
  int64_t places_tile = Most(CeilDiv(places, Least(chip.cores, kMostRowTiles)), 2 * kLanes);
  const int64_t tiles = CeilDiv(places, places_tile);
};

// For cells/part_sort.h. Each core has two lists of words, and all share two copies of the records.
struct PartSortTiling : RowTilesTiling {
  using RowTilesTiling::RowTilesTiling;

  const Launch launch = Launch(tiles, 8 * rows * tiles + 16 * (rows + tiles));
};

}  // namespace ms_ops
