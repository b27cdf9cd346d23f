// The last launch of grid_sample's gradient: from the float32 sums, whose channels are last and
// rounded up, to the input's layout and type. A unit of work is a tile of pixels and channels.
#include "../common/matrix.h"
#include "grid_options.h"

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad_input(GM_ADDR input, GM_ADDR sums,
                                                                    GM_ADDR grad_input,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Axis pixels = {t.rows, t.rows_tile};
  const Axis channels = {t.columns, t.columns_tile};
  const Axis lanes = {PadTo(t.columns, kSumLanes), t.columns_tile};
  CopyMatrices(t, Matrices(sums, kFloat32, t.batch, pixels, lanes, false),
               Matrices(grad_input, t.type, t.batch, pixels, channels, !t.channels_last));
}
