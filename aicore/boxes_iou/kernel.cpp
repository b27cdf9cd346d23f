// Overlap or IoU of every pair of boxes, or of aligned pairs (common/box_overlap.h).
//
// A unit is a tile of the result. Tiles run down the rows first, so a core reads its columns' boxes
// once for many of them. A tile starts as zeros, and only its near pairs are measured and set.
#include "../common/box_pairs.h"

namespace ms_ops {

enum Measure { kOverlapBev, kIouBev, kIou3d };

// These follow `OverlapFormula`, as `IouFormula` does.
__aicore__ constexpr Formula<3> AreaFormula() {
  Recorder planes;
  planes.Keep(kShared, planes[kShared] * planes[kUnit] * planes[kUnit]);
  return planes.Finish<3>();
}

__aicore__ constexpr Formula<32> VolumeIouFormula(bool z_center) {
  Recorder planes;
  const Term dz_a = planes[kFieldDz];
  const Term dz_b = planes[kSecondBox + kFieldDz];
  const Term scale = 1.0f / PowerOfTwoBelow(Greater(dz_a, dz_b));
  const Term first = dz_a * scale;
  const Term second = dz_b * scale;
  // From the first box's bottom to the second's: differences keep their precision far from 0.
  Term rise = (planes[kSecondBox + kFieldZ] - planes[kFieldZ]) * scale;
  if (z_center) rise = rise + (first - second) * 0.5f;
  const Term shared = Greater(Lesser(first, rise + second) - Greater(rise, 0.0f), 0.0f);
  planes.Keep(kShared, IouOf(planes[kShared] * shared, planes[kFirstArea] * first,
                             planes[kSecondArea] * second));
  return planes.Finish<32>();
}

template <typename Tiling>
__aicore__ inline LocalTensor<float> MeasureOf(const Tiling& t, NearPairs& pairs) {
  constexpr auto kArea = AreaFormula();
  constexpr auto kIou = IouFormula();
  constexpr Formula<32> kVolumeIou[] = {VolumeIouFormula(false), VolumeIouFormula(true)};
  const Steps measures[] = {kArea.All(), kIou.All(), kVolumeIou[t.z_center].All()};
  pairs.Measure(measures[t.measure], t.measure == kIou3d);
  return pairs.PlaneAt(kShared);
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
    const LocalTensor<float> values = MeasureOf(t, pairs);
    if (t.aligned) return CopyBytes(tile, values, count * sizeof(float));
    Sync<HardEvent::V_S>();
    for (int64_t pair = 0; pair < count; ++pair) {
      tile.SetValue(
          pairs.Place(BoxTable::kRows, pair) * pitch + pairs.Place(BoxTable::kColumns, pair),
          values.GetValue(pair));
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
