// The last launch of grid_sample's gradient: from the float32 sums, whose channels are last and
// rounded up, to the input's layout and type. A unit of work is a tile of pixels and channels.
#include "../common/matrix.h"

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad_input(GM_ADDR input, GM_ADDR sums,
                                                                    GM_ADDR grad_input,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_input, t.channels_last);
}
