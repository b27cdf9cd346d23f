// axis_to_end: moved[b, ..., c] = source[b, c, ...].
//
// Each sample is a matrix to transpose. A unit of work is one tile, regrouped by a Gather in UB.
#include "../common/matrix.h"

extern "C" __global__ __aicore__ void ms_ops_axis_to_end(GM_ADDR source, GM_ADDR moved,
                                                         GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Axis rows = {t.rows, t.rows_tile};
  const Axis columns = {t.columns, t.columns_tile};
  CopyMatrices(t, Matrices(source, t.type, t.batch, rows, columns, true),
               Matrices(moved, t.type, t.batch, rows, columns, false));
}
