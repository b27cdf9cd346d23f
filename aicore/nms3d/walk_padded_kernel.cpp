// The last stage of nms3d_padded, with `max_output` int32 entries. See walk.h.
#include "walk.h"

extern "C" __global__ __aicore__ void ms_ops_nms3d_walk_padded(GM_ADDR sorted, GM_ADDR bits,
                                                               GM_ADDR keep, GM_ADDR count,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::WalkScenes(t, sorted, bits, keep, t.max_output, ms_ops::kInt32, count, workspace);
}
