// Overlap or IoU of every pair of boxes, or of aligned pairs (common/box_overlap.h).
//
// A unit is a tile of the result. Tiles run down the rows first, so a core reads its columns' boxes
// once for many of them. A tile starts as zeros, and only its near pairs are measured and set.
#include "../common/box_pairs.h"

namespace ms_ops {

enum Measure { kOverlapBev, kIouBev, kIou3d };

template <typename Pairs>
__aicore__ inline Vec VolumeIou(const Overlap& area, Pairs& pairs, bool z_center) {
  const Vec dz_a = pairs.Field(BoxTable::kRows, BoxTable::kDz);
  const Vec dz_b = pairs.Field(BoxTable::kColumns, BoxTable::kDz);
  const Vec scale = Splat(dz_a.pool, 1.0f) / PowerOfTwoBelow(Greater(dz_a, dz_b));
  const Vec first = dz_a * scale;
  const Vec second = dz_b * scale;
  // From the first box's bottom to the second's: differences keep their precision far from 0.
  Vec rise =
      (pairs.Field(BoxTable::kColumns, BoxTable::kZ) - pairs.Field(BoxTable::kRows, BoxTable::kZ)) *
      scale;
  if (z_center) rise += (first - second) * 0.5f;
  const Vec shared = Greater(Lesser(first, rise + second) - Greater(rise, 0.0f), 0.0f);
  return IouOf(area.shared * shared, area.first * first, area.second * second);
}

template <typename Tiling, typename Pairs>
__aicore__ inline Vec MeasureOf(const Tiling& t, Pairs& pairs) {
  const Overlap area = OverlapOf(pairs);
  if (t.measure == kIouBev) return IouOf(area.shared, area.first, area.second);
  if (t.measure == kIou3d) return VolumeIou(area, pairs, t.z_center);
  return area.shared * area.unit * area.unit;
}

template <typename Tiling>
__aicore__ inline void SetNearPairs(const Tiling& t, NearPairs& pairs, LocalTensor<float> tile,
                                    int64_t pitch) {
  for (int64_t count = pairs.Next(); count > 0; count = pairs.Next()) {
    const Vec values = MeasureOf(t, pairs);
    Sync<HardEvent::V_S>();
    for (int64_t pair = 0; pair < count; ++pair) {
      tile.SetValue(
          pairs.Place(BoxTable::kRows, pair) * pitch + pairs.Place(BoxTable::kColumns, pair),
          values.data.GetValue(pair));
    }
  }
  Sync<HardEvent::S_MTE3>();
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
  Writer writer(dma, kIouTileItems * sizeof(float));

  const Range share = ShareOf(t.units);
  int64_t loaded = -1;
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t rest = unit;
    const Range rows =
        NextAxis(rest, t.rows, t.rows_tile, t.columns < output.Block() ? output.Block() : 0);
    const Range columns = NextAxis(rest, t.columns, t.columns_tile, output.Block());
    table.Load(BoxTable::kRows, a, rows.begin, rows.Size());
    if (t.aligned) {
      table.Load(BoxTable::kColumns, b, rows.begin, rows.Size());
      writer.Items(output, Runs(rows.begin, rows.Size()), MeasureOf(t, table).data);
      continue;
    }
    if (loaded != columns.begin) table.Load(BoxTable::kColumns, b, columns.begin, columns.Size());
    loaded = columns.begin;

    const bool whole_rows = columns.Size() == t.columns;
    const int64_t pitch = whole_rows ? t.columns : t.columns_tile;
    const LocalTensor<float> tile = As<float>(writer.Begin());
    ZeroBytes(tile, rows.Size() * pitch * sizeof(float));
    pairs.Start(rows.Size(), columns.Size());
    SetNearPairs(t, pairs, tile, pitch);
    const int64_t offset = rows.begin * t.columns + columns.begin;
    writer.Write(output, whole_rows ? Runs(offset, rows.Size() * pitch)
                                    : Runs(offset, columns.Size(), rows.Size(), t.columns, pitch));
  }
}
