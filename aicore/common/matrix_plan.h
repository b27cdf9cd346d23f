// The host's half of matrix.h.
#pragma once

#include "call.h"
#include "split.h"

namespace ms_ops {

// The longest tile up to `limit` that loads the cores evenly and that `MatrixWriter` can store: in
// whole blocks if that is even enough, and on 310P long enough to lend one to a short last tile.
inline int64_t WrittenTile(const Chip& chip, int64_t size, int64_t limit, int64_t copies,
                           int64_t item_bytes) {
  const int64_t block = kBlockBytes / item_bytes;
  const int64_t least = chip.exact_dma ? 1 : 2 * block;
  if (limit >= 16) limit = RoundDown(limit, 16);
  const int64_t blocks = Max(chip.EvenTile(size, limit, block, copies), least);
  if (size == 0 || copies == 0) return blocks;
  const bool even = blocks <= limit && chip.Imbalance(size, blocks, copies) <= 1.06;
  return even ? blocks : Max(chip.EvenTile(size, limit, 1, copies), least);
}

// Where the cost of an item depends on the data, a core needs several tiles from all over for its
// work to average out. This is the limit for such tiles: from `least` to `most` of the `items`.
inline int64_t InTurns(const Chip& chip, int64_t items, int64_t least, int64_t most) {
  return Min(Max(items / chip.cores / 8, least), most);
}

// Tiles that span whole lines are stored as one run, so only a whole matrix can be too short.
inline Launch MatrixLaunch(const Chip& chip, int64_t units, int64_t matrix_bytes) {
  Launch launch(units);
  if (!chip.CanShare(matrix_bytes)) launch.max_cores = 1;
  return launch;
}

// The float32 sums of a gradient that has this shape with its channels last.
inline Shape SumsFor(Shape shape) {
  if (shape.back() != kAny) shape.back() = RoundUp(shape.back(), kSumLanes);
  return shape;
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
  const int64_t item_bytes = type & kItemBytesMask;
  if (rows <= 32 && columns > kLanes) {
    t.set_rows_tile(32);
    t.set_columns_tile(
        RoundUp(WrittenTile(chip, columns, area / Max(rows, 1), batch, item_bytes), 8));
  } else {
    t.set_columns_tile(Chip::LongestTile(columns, kLanes, 16));
    const int64_t width = Min(t.get_columns_tile(), RoundUp(Max(columns, 1), 8));
    t.set_rows_tile(WrittenTile(chip, rows, area / width,
                                batch * CeilDiv(columns, t.get_columns_tile()), item_bytes));
  }
  const int64_t units =
      batch * CeilDiv(rows, t.get_rows_tile()) * CeilDiv(columns, t.get_columns_tile());
  return MatrixLaunch(chip, units, rows * columns * item_bytes);
}

}  // namespace ms_ops
