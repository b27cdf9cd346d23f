// axis_to_end: moved[b, ..., c] = source[b, c, ...].
//
// Each sample is a matrix to transpose. A unit of work is one tile, which TransDataTo5HD turns in
// UB, or a Gather where an axis is short.
#include "../common/matrix.h"
#include "../common/planes.h"

extern "C" __global__ __aicore__ void ms_ops_axis_to_end(GM_ADDR source, GM_ADDR moved,
                                                         GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  if (t.by_planes) {
    Dma dma;
    const Planes planes = {
        t.batch, t.rows, 1,    t.columns, 1, t.rows_tile, t.columns_tile, t.type & kItemBytesMask,
        true,    false,  false};
    PlaneMover(dma, planes, source, moved).Run(t.units);
    return;
  }
  const Axis rows = {t.rows, t.rows_tile};
  const Axis columns = {t.columns, t.columns_tile};
  CopyMatrices(t, Matrices(source, t.type, t.batch, rows, columns, true),
               Matrices(moved, t.type, t.batch, rows, columns, false));
}
