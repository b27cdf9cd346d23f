// The last stage of nms3d, with an int64 entry for each box. See walk.h.
#include "walk.h"

extern "C" __global__ __aicore__ void ms_ops_nms3d_walk(GM_ADDR sorted, GM_ADDR bits, GM_ADDR keep,
                                                        GM_ADDR count, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::WalkScenes(t, sorted, bits, keep, t.boxes, ms_ops::kInt64, count, workspace);
}
