// The last launch of the gradients of group_points and three_interpolate: from the float32 sums to
// the features' layout and type. A unit of work is a tile of points and channels.
#include "../common/matrix.h"

extern "C" __global__ __aicore__ void ms_ops_group_points_grad(GM_ADDR features, GM_ADDR sums,
                                                               GM_ADDR grad_features,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_features, t.channels_last);
}
