// bev_cells: from rows of h, w, d and batch to flat cells, or -1 off the grid. A unit of work is a
// tile of rows, whose columns are taken apart by Gather.
#include "../common/picks.h"

extern "C" __global__ __aicore__ void ms_ops_bev_cells(GM_ADDR coords, GM_ADDR indices,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm source(coords, 4 * t.rows, t.coords_type), target(indices, t.rows, kInt32);

  Dma dma;
  Reader reader(dma, 4 * t.rows_tile * source.item_bytes);
  Writer writer(dma, t.rows_tile * sizeof(int32_t));
  const LocalTensor<int32_t> narrow = Allocate<int32_t>(4 * t.rows_tile);
  const LocalTensor<int32_t> scratch = Allocate<int32_t>(4 * t.rows_tile);
  const LocalTensor<int32_t> every_fourth = Allocate<int32_t>(t.rows_tile);
  const LocalTensor<int32_t> cells = Allocate<int32_t>(t.rows_tile);
  const LocalTensor<int32_t> inside = Allocate<int32_t>(t.rows_tile);
  const LocalTensor<int32_t> column = scratch, room = scratch[t.rows_tile];
  StridedTable(every_fourth, scratch, t.rows_tile, 0, 4 * sizeof(int32_t));

  const int32_t column_of_axis[4] = {3, 2, 0, 1};
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range rows = TileOf(unit, t.rows, t.rows_tile, target.Block());
    const int64_t count = rows.Size();
    const LocalTensor<uint8_t> raw = reader.Read(source, Runs(4 * rows.begin, 4 * count));
    const LocalTensor<int32_t> places = NarrowIndices(narrow, raw, source.type, scratch, 4 * count);
    Duplicate(inside, 1, count);
    ZeroBytes(cells, count * sizeof(int32_t));
    // `inside` stays 1 while both coordinate + 1 and side - coordinate are positive.
    for (int32_t axis = 0; axis < 4; ++axis) {
      const int32_t side = t.sides[axis];
      GatherAll(column, places, every_fourth, count, column_of_axis[axis] * sizeof(int32_t));
      Muls(cells, cells, side, count);
      Clip(room, column, -1, 0, count);
      Add(cells, cells, column, count);
      Adds(room, room, 1, count);
      Fence();
      Min(inside, inside, room, count);
      Clip(column, column, 0, side, count);
      Muls(room, column, -1, count);
      Fence();
      Adds(room, room, side, count);
      Fence();
      Min(inside, inside, room, count);
      Fence();
    }
    reader.Release();
    Adds(cells, cells, 1, count);
    Fence();
    Mul(cells, cells, inside, count);
    Fence();
    Adds(As<int32_t>(writer.Begin()), cells, -1, count);
    Fence();
    writer.Write(target, Runs(rows.begin, count));
  }
}
