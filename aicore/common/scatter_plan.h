// The host's half of scatter.h.
#pragma once

#include "matrix_plan.h"

namespace ms_ops {

// Tiles a `ScatterSum` of `rows` rows for each sample. `t` has the batch and the channels already.
template <typename Tiling>
Launch TileScatter(int64_t rows, const Chip& chip, Tiling& t) {
  // A row is one repeat of an instruction, which has 255 at most.
  constexpr int64_t kMaxRows = 240;
  constexpr int64_t kMaxValues = 4096;
  const int64_t width = Chip::LongestTile(t.get_channels(), kLanes, 16);
  const int64_t lanes = Min(width, RoundUp(Max(t.get_channels(), 1), kSumLanes));
  const int64_t copies = t.get_batch() * CeilDiv(t.get_channels(), width);
  const int64_t limit =
      InTurns(chip, rows * copies, kLanes, Min(RoundDown(kMaxValues / lanes, 16), kMaxRows));
  t.set_channels_tile(width);
  t.set_lanes(lanes);
  t.set_rows(rows);
  t.set_rows_tile(chip.EvenTile(rows, limit, 1, copies));
  return Launch(copies * CeilDiv(rows, t.get_rows_tile()));
}

}  // namespace ms_ops
