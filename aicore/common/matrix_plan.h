// The host's half of matrix.h.
#pragma once

#include "planes_plan.h"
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

// Which side of a `CopyMatrices` is transposed.
enum Transposed { kNeither, kSource, kTarget };

// For `CopyMatrices`: a batch of matrices of `type`. Unless it is transposed, the source is sums.
struct CopyTiling : Tiling {
  CopyTiling(const Arguments& call, const Chip& chip, int64_t rows, int64_t columns, int32_t type,
             Transposed transposed = kNeither)
      : Tiling(call, chip), transposed(transposed), rows(rows), columns(columns), type(type) {}

  static constexpr int64_t kTileItems = 5120;

  const Transposed transposed;
  int64_t batch = SizeOr("B", 1);
  int64_t rows;
  int64_t columns;
  int32_t type;
  const int64_t item_bytes = type & kItemBytesMask;
  const Cheapest<TileShape> gathered = GatheredTile();
  const Cheapest<TileShape> planes =
      transposed == kSource
          ? PlanPlanes({batch, rows, columns, item_bytes, item_bytes, true, true}, chip)
          : Cheapest<TileShape>({0, 0});
  int32_t by_planes = planes.cycles < gathered.cycles;
  int64_t rows_tile = (by_planes ? planes : gathered).choice.rows;
  int64_t columns_tile = (by_planes ? planes : gathered).choice.columns;
  // Tiles that span whole lines are stored as one run, so only a whole matrix can be too short.
  const Launch launch = chip.Storing(rows * columns * item_bytes, Units({rows_tile, columns_tile}));

  int64_t Units(const TileShape& tile) const {
    return batch * CeilDiv(rows, tile.rows) * CeilDiv(columns, tile.columns);
  }

  // On 310P a tile is two blocks long or more, to lend one to a short last tile.
  Cheapest<TileShape> GatheredTile() const {
    const int64_t step = kBlockBytes / item_bytes, least = chip.exact_dma ? step : 2 * step;
    Cheapest<TileShape> best({least, least});
    if (batch * rows * columns == 0) return best;
    for (int64_t tall = least; tall <= kTileItems; tall = NextTry(tall, step)) {
      for (int64_t wide = least; wide <= kTileItems; wide = NextTry(wide, step)) {
        const TileShape tile = {Most(Chip::LongestTile(rows, tall, step), least),
                                Most(Chip::LongestTile(columns, wide, step), least)};
        if (Items(tile) <= kTileItems) best.Offer(tile, Cycles(tile));
        if (wide >= columns) break;
      }
      if (tall >= rows) break;
    }
    return best;
  }

  int64_t SourceColumns() const {
    return transposed == kSource ? columns : RoundUp(columns, kSumLanes);
  }
  int64_t Items(const TileShape& tile) const {
    return Least(tile.rows, rows) * Least(tile.columns, SourceColumns());
  }

  double Cycles(const TileShape& tile) const {
    const int64_t tall = Least(tile.rows, rows), wide = Least(tile.columns, columns);
    StepCost cost;
    if (transposed == kSource) {
      AddCopy(cost, &StepCost::Load, wide, tall, rows, item_bytes);
    } else {
      AddCopy(cost, &StepCost::Load, tall, Least(tile.columns, SourceColumns()), SourceColumns(),
              sizeof(float));
    }
    if (transposed == kTarget) {
      AddCopy(cost, &StepCost::Store, wide, tall, rows, item_bytes);
    } else {
      AddCopy(cost, &StepCost::Store, tall, wide, columns, item_bytes);
    }
    const bool regroups = transposed != kNeither || SourceColumns() != columns;
    cost.Gather(regroups, tall * wide).Vector(2, Items(tile) * sizeof(float));
    return TableCycles(tall * wide, 2 * regroups) + LaunchCycles(chip, Units(tile), cost);
  }

  // A part of each of some lines, which is one run if it is all of them.
  template <typename Copy>
  static void AddCopy(StepCost& cost, Copy copy, int64_t lines, int64_t part, int64_t line,
                      int64_t bytes) {
    const int64_t runs = part == line ? 1 : lines;
    (cost.*copy)(runs, lines / runs * part * bytes, line * bytes % kBlockBytes != 0, 1);
  }
};

}  // namespace ms_ops
