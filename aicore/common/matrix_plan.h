// The host's half of matrix.h.
#pragma once

#include "tiling.h"

namespace ms_ops {

// The longest tile up to `limit` that loads the cores evenly and that `MatrixWriter` can store: in
// whole blocks if that is even enough, and on 310P long enough to lend one to a short last tile.
inline int64_t WrittenTile(const Chip& chip, int64_t size, int64_t limit, int64_t copies,
                           int64_t item_bytes) {
  const int64_t block = kBlockBytes / item_bytes;
  const int64_t least = chip.exact_dma ? 1 : 2 * block;
  if (limit >= 16) limit = RoundDown(limit, 16);
  const int64_t blocks = Most(chip.EvenTile(size, limit, block, copies), least);
  if (size == 0 || copies == 0) return blocks;
  const bool even = blocks <= limit && chip.Imbalance(size, blocks, copies) <= kEvenEnough;
  return even ? blocks : Most(chip.EvenTile(size, limit, 1, copies), least);
}

// Where the cost of an item depends on the data, a core needs several tiles from all over for its
// work to average out. This is the limit for such tiles: from `least` to `most` of the `items`.
inline int64_t InTurns(const Chip& chip, int64_t items, int64_t least, int64_t most) {
  constexpr int64_t kTilesPerCore = 8;
  return Least(Most(items / chip.cores / kTilesPerCore, least), most);
}

// For `CopyMatrices`: a batch of matrices of `type`. Tiles are square, unless an axis is short.
struct CopyTiling : Tiling {
  CopyTiling(const Arguments& call, const Chip& chip, int64_t rows, int64_t columns, int32_t type)
      : Tiling(call, chip), rows(rows), columns(columns), type(type) {}

  static constexpr int64_t kTileItems = 4096;
  static constexpr int64_t kFewRows = 32;

  int64_t batch = SizeOr("B", 1);
  int64_t rows;
  int64_t columns;
  int32_t type;
  const int64_t item_bytes = type & kItemBytesMask;
  const bool is_flat = rows <= kFewRows && columns > kLanes;
  int64_t columns_tile = is_flat ? FlatColumnsTile() : Chip::LongestTile(columns, kLanes, 16);
  const int64_t copies = batch * CeilDiv(columns, columns_tile);
  int64_t rows_tile = is_flat ? kFewRows : TallRowsTile();
  // Tiles that span whole lines are stored as one run, so only a whole matrix can be too short.
  const int64_t tiles = copies * CeilDiv(rows, rows_tile);
  const Launch launch = chip.Storing(rows * columns * item_bytes, tiles);

  int64_t FlatColumnsTile() const {
    return RoundUp(WrittenTile(chip, columns, kTileItems / Most(rows, 1), batch, item_bytes), 8);
  }
  int64_t TallRowsTile() const {
    const int64_t width = Least(columns_tile, RoundUp(Most(columns, 1), 8));
    return WrittenTile(chip, rows, kTileItems / width, copies, item_bytes);
  }
};

}  // namespace ms_ops
