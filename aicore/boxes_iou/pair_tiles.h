// Overlap or IoU of every pair of boxes, or of aligned pairs (common/box_overlap.h).
//
// A unit is a tile of the result. Tiles run down the rows first, so a core reads its columns' boxes
// once for many of them. A tile starts as zeros, and only its near pairs are measured and set.
#pragma once

#include "../common/box_pairs.h"

namespace ms_ops {

// Leaves the results in `tile`, whose rows are `pitch` apart. The last tile may still be being
// stored.
template <typename Tiling>
__aicore__ inline void MeasureTile(const Tiling& t, NearPairs& pairs, const Steps& measure,
                                   bool with_heights, LocalTensor<float> tile, int64_t rows,
                                   int64_t columns, int64_t pitch) {
  if (!t.aligned) pairs.Start(rows, columns);
  Sync<HardEvent::MTE3_V>();
  ZeroBytes(tile, rows * pitch * sizeof(float));
  for (int64_t count = 0; (count = t.aligned ? pairs.Align(rows) : pairs.Next()) > 0;) {
    pairs.Measure(measure, with_heights);
    const LocalTensor<float> values = pairs.PlaneAt(kShared);
    if (t.aligned) return CopyBytes(tile, values, count * sizeof(float));
    Sync<HardEvent::V_S>();
    for (int64_t pair = 0; pair < count; ++pair) {
      tile.SetValue(
          pairs.Place(BoxTable::kRows, pair) * pitch + pairs.Place(BoxTable::kColumns, pair),
          values.GetValue(pair));
    }
  }
}

// Boxes have `items` columns. `measure` follows `OverlapFormula`, and leaves its result in
// `kShared`.
template <typename Tiling>
__aicore__ inline void MeasurePairs(const Tiling& t, GM_ADDR boxes_a, GM_ADDR boxes_b,
                                    GM_ADDR overlap, int64_t items, const Steps& measure,
                                    bool with_heights, bool negate_yaw) {
  const Gm a(boxes_a, t.rows * items, t.a_type);
  const Gm b(boxes_b, (t.aligned ? t.rows : t.columns) * items, t.b_type);
  const Gm output(overlap, t.rows * t.columns, kFloat32);

  Dma dma;
  BoxTable table(dma, items, with_heights ? BoxTable::kMeasured : BoxTable::kIgnored, negate_yaw);
  NearPairs pairs(table);
  // One large tile: the steps of the overlap cost much the same for a few pairs as for a batch.
  const LocalTensor<float> tile = Allocate<float>(kPairRows * kPairColumns);

  const Range share = ShareOf(t.units);
  int64_t loaded = -1;
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t rest = unit;
    const Range rows =
        NextAxis(rest, t.rows, t.rows_tile, t.columns < output.Block() ? output.Block() : 0);
    const Range columns = NextAxis(rest, t.columns, t.columns_tile, output.Block());
    table.Choose(BoxTable::kRows, a, rows.begin, rows.Size());
    const Range& others = t.aligned ? rows : columns;
    if (loaded != others.begin) table.Choose(BoxTable::kColumns, b, others.begin, others.Size());
    loaded = others.begin;
    table.Load();

    const bool whole_rows = columns.Size() == t.columns;
    const int64_t pitch = whole_rows ? t.columns : t.columns_tile;
    MeasureTile(t, pairs, measure, with_heights, tile, rows.Size(), columns.Size(), pitch);
    Sync<HardEvent::V_MTE3>();
    Sync<HardEvent::S_MTE3>();
    const int64_t offset = rows.begin * t.columns + columns.begin;
    dma.Store(output,
              whole_rows ? Runs(offset, rows.Size() * pitch)
                         : Runs(offset, columns.Size(), rows.Size(), t.columns, pitch),
              tile);
  }
}

}  // namespace ms_ops
