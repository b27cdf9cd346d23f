// The host's half of matrix.h.
#pragma once

#include "split.h"

namespace ms_ops {

// The longest tile up to `limit` that loads the cores evenly and that `MatrixWriter` can store. On
// 310P it is long enough to lend a block to a short last tile.
inline int64_t WrittenTile(const Chip& chip, int64_t size, int64_t limit, int64_t copies) {
  return chip.EvenTile(size, RoundDown(limit, 16), chip.exact_dma ? 1 : 32, copies);
}

// Tiles that span whole lines are stored as one run, so only a whole matrix can be too short.
inline Launch MatrixLaunch(const Chip& chip, int64_t units, int64_t matrix_bytes) {
  Launch launch(units);
  if (!chip.CanShare(matrix_bytes)) launch.max_cores = 1;
  return launch;
}

// For `CopyMatrices`. Tiles are square, unless an axis is short.
template <typename Tiling>
Launch TileCopy(const Chip& chip, int64_t batch, int64_t rows, int64_t columns, int32_t type,
                Tiling& t) {
  const int64_t area = 4096;
  t.set_batch(batch);
  t.set_rows(rows);
  t.set_columns(columns);
  t.set_type(type);
  if (rows <= 32 && columns > kLanes) {
    t.set_rows_tile(32);
    t.set_columns_tile(RoundUp(WrittenTile(chip, columns, area / Max(rows, 1), batch), 8));
  } else {
    t.set_columns_tile(Chip::LongestTile(columns, kLanes, 16));
    t.set_rows_tile(WrittenTile(chip, rows,
                                area / Min(t.get_columns_tile(), RoundUp(Max(columns, 1), 8)),
                                batch * CeilDiv(columns, t.get_columns_tile())));
  }
  const int64_t units =
      batch * CeilDiv(rows, t.get_rows_tile()) * CeilDiv(columns, t.get_columns_tile());
  return MatrixLaunch(chip, units, rows * columns * (type & kItemBytesMask));
}

}  // namespace ms_ops
