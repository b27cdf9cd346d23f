// The first stage of nms3d and of nms_rotated. sort.h has the algorithm and the work split.
#include "sort.h"

extern "C" __global__ __aicore__ void ms_ops_nms3d_sort(GM_ADDR boxes, GM_ADDR scores,
                                                        GM_ADDR labels, GM_ADDR sorted,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  SortBoxes(t, boxes, kBoxItems, t.use_yaw ? SortedRows::kAsGiven : SortedRows::kZero, scores,
            labels, sorted, workspace);
}

extern "C" __global__ __aicore__ void ms_ops_nms_rotated_sort(GM_ADDR dets, GM_ADDR scores,
                                                              GM_ADDR labels, GM_ADDR sorted,
                                                              GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  SortBoxes(t, dets, kFlatItems, t.clockwise ? SortedRows::kAsGiven : SortedRows::kNegated, scores,
            labels, sorted, workspace);
}
