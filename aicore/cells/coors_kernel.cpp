// cell_coors: each run's cell, and then rows of -1. The cores share the runs evenly.
#include "run_cells.h"

extern "C" __global__ __aicore__ void ms_ops_cell_coors(GM_ADDR coors, GM_ADDR firsts,
                                                        GM_ADDR count, GM_ADDR voxel_coors,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Writer writer(dma, RunCells::kBytes);
  RunCells cells(dma, writer);
  if (t.units == 0) return;

  const int64_t runs = IntAt(count, 0), items = t.rows * t.axes;
  const Gm target(voxel_coors, items, t.type);
  cells.Copy(target, Gm(coors, items, t.type), t.rows, t.axes, Gm(firsts, t.rows, kInt32),
             ShareOf(runs));
  writer.Fill(target, ShareOf({runs * t.axes, items}), -1);
}
