// The last launch of roiaware_pool3d's gradient: from the float32 sums, whose channels are rounded
// up, to the features' shape and type. A unit of work is a tile of points and channels.
#include "../common/matrix.h"

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_grad(GM_ADDR pts_feature, GM_ADDR sums,
                                                                  GM_ADDR grad_pts_feature,
                                                                  GM_ADDR workspace,
                                                                  GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_pts_feature, true);
}
