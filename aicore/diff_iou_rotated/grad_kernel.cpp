// The gradient of diff_iou_rotated. A unit is a tile of pairs, one to a lane: their boxes are split
// into planes, one formula (slopes.h) turns those into the gradients' columns, and a gather puts
// the columns back into rows.
#include "../common/box_table.h"
#include "slopes.h"

extern "C" __global__ __aicore__ void ms_ops_diff_iou_rotated_grad(GM_ADDR input0, GM_ADDR input1,
                                                                   GM_ADDR grad, GM_ADDR output0,
                                                                   GM_ADDR output1,
                                                                   GM_ADDR workspace,
                                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr Formula<104> kOwnFields[] = {FieldFormula(2, false), FieldFormula(3, false)};
  constexpr Formula<520> kGradient[] = {GradientFormula(false), GradientFormula(true)};
  const int64_t items = t.with_heights ? int64_t{kBoxItems} : int64_t{kFlatItems};
  const Gm boxes[] = {Gm(input0, t.rows * items, t.a_type), Gm(input1, t.rows * items, t.b_type)};
  const Gm incoming(grad, t.rows, kFloat32);
  const Gm gradients[] = {Gm(output0, t.rows * items, t.a_type),
                          Gm(output1, t.rows * items, t.b_type)};

  Dma dma;
  BoxTable table(dma, items, t.with_heights ? BoxTable::kMeasured : BoxTable::kIgnored);
  Reader reader(dma, kPlaneLanes * sizeof(float));
  Writer writer(dma, kPlaneLanes * kBoxItems * sizeof(float));
  const LocalTensor<float> planes = Allocate<float>(kOwnPlanes * kPlaneLanes);
  const LocalTensor<int32_t> row_order = Allocate<int32_t>(kPlaneLanes * kBoxItems);

  const Range share = ShareOf(t.units);
  if (share.Size() == 0) return;
  StridedTable(row_order, As<int32_t>(table.scratch), t.rows_tile * items, 0,
               kPlaneLanes * sizeof(float))
      .Every(items, sizeof(float));
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range rows = TileOf(unit, t.rows, t.rows_tile, incoming.Block());
    table.Choose(BoxTable::kRows, boxes[0], rows.begin, rows.Size());
    table.Choose(BoxTable::kColumns, boxes[1], rows.begin, rows.Size());
    table.Load(kOwnFields[t.with_heights].All());
    const int32_t lanes = table.pool.Count();
    for (int64_t plane = 0; plane < kOwnPlanes; ++plane) {
      const int64_t field = plane % kSecondBox;
      if (!t.with_heights && (field == kFieldZ || field == kFieldDz)) continue;
      CopyBytes(planes[plane * kPlaneLanes], table.At(plane / kSecondBox, field),
                lanes * sizeof(float));
    }
    if (t.with_heights) {
      const LocalTensor<float> rise = planes[kRise * kPlaneLanes];
      Sub(rise, rise, planes[kFieldZ * kPlaneLanes], lanes);
      Fence();
    }
    Records(table.pool, reader.Read(incoming, Runs(rows.begin, rows.Size())), kFloat32, rows.Size(),
            sizeof(float))
        .CopyField(planes[kIncoming * kPlaneLanes], 0);
    reader.Release();

    Evaluate(kGradient[t.with_heights].All(), planes, table.scratch, lanes);
    for (int64_t box = 0; box < 2; ++box) {
      GatherAll(table.scratch, planes[box * kSecondBox * kPlaneLanes], row_order,
                rows.Size() * items);
      writer.Floats(gradients[box], Runs(rows.begin * items, rows.Size() * items), table.scratch);
    }
  }
}
