// Overlap or IoU of every pair of boxes, or of aligned pairs (common/box_overlap.h).
//
// A unit is a tile of the result. Tiles run down the rows first, so a core reads its columns' boxes
// once for many of them. A tile starts as zeros, and only its near pairs are measured and set.
#include "../common/box_pairs.h"

namespace ms_ops {

enum Measure { kOverlapBev, kIouBev, kIou3d };

// Turns areas into volumes, in a unit of their own.
__aicore__ inline void AddHeights(Overlap& overlap, NearPairs& pairs, bool z_center) {
  Vec z[2], dz[2];
  for (int64_t box = 0; box < 2; ++box) {
    z[box] = pairs.Field(box, BoxTable::kZ);
    dz[box] = pairs.Field(box, BoxTable::kDz);
  }
  const Vec scale = Splat(*z[0].pool, 1.0f) / PowerOfTwoBelow(Greater(dz[0], dz[1]));
  for (int64_t box = 0; box < 2; ++box) {
    dz[box] = dz[box] * scale;
    overlap.own[box] = overlap.own[box] * dz[box];
  }
  // From the first box's bottom to the second's: differences keep their precision far from 0.
  Vec rise = (z[1] - z[0]) * scale;
  if (z_center) rise += (dz[0] - dz[1]) * 0.5f;
  overlap.shared =
      overlap.shared * Greater(Lesser(dz[0], rise + dz[1]) - Greater(rise, 0.0f), 0.0f);
}

template <typename Tiling>
__aicore__ inline Vec MeasureOf(const Tiling& t, NearPairs& pairs) {
  Overlap overlap = pairs.Measure();
  if (t.measure == kOverlapBev) return overlap.shared * overlap.unit * overlap.unit;
  if (t.measure == kIou3d) AddHeights(overlap, pairs, t.z_center);
  return IouOf(overlap);
}

// Leaves the results in `tile`, whose rows are `pitch` apart. The last tile may still be being
// stored.
template <typename Tiling>
__aicore__ inline void MeasureTile(const Tiling& t, NearPairs& pairs, LocalTensor<float> tile,
                                   int64_t rows, int64_t columns, int64_t pitch) {
  if (!t.aligned) pairs.Start(rows, columns);
  Sync<HardEvent::MTE3_V>();
  ZeroBytes(tile, rows * pitch * sizeof(float));
  for (int64_t count = 0; (count = t.aligned ? pairs.Align(rows) : pairs.Next()) > 0;) {
    const Vec values = MeasureOf(t, pairs);
    if (t.aligned) return values.CopyTo(tile);
    Sync<HardEvent::V_S>();
    for (int64_t pair = 0; pair < count; ++pair) {
      tile.SetValue(
          pairs.Place(BoxTable::kRows, pair) * pitch + pairs.Place(BoxTable::kColumns, pair),
          values.data.GetValue(pair));
    }
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_boxes_iou(GM_ADDR boxes_a, GM_ADDR boxes_b,
                                                       GM_ADDR overlap, GM_ADDR workspace,
                                                       GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm a(boxes_a, t.rows * kBoxItems, t.a_type);
  const Gm b(boxes_b, (t.aligned ? t.rows : t.columns) * kBoxItems, t.b_type);
  const Gm output(overlap, t.rows * t.columns, kFloat32);

  Dma dma;
  BoxTable table(dma, kBoxItems, t.measure == kIou3d ? BoxTable::kMeasured : BoxTable::kIgnored);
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
    MeasureTile(t, pairs, tile, rows.Size(), columns.Size(), pitch);
    Sync<HardEvent::V_MTE3>();
    Sync<HardEvent::S_MTE3>();
    const int64_t offset = rows.begin * t.columns + columns.begin;
    dma.Store(output,
              whole_rows ? Runs(offset, rows.Size() * pitch)
                         : Runs(offset, columns.Size(), rows.Size(), t.columns, pitch),
              tile);
  }
}
