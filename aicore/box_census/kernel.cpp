// The launches of the census (census.h), with which the operators that pool a box's points open.
#include "census.h"

extern "C" __global__ __aicore__ void ms_ops_box_members(GM_ADDR points, GM_ADDR boxes,
                                                         GM_ADDR members, GM_ADDR workspace,
                                                         GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::MarkMembers(t, points, boxes, members);
}

extern "C" __global__ __aicore__ void ms_ops_box_counts(GM_ADDR members, GM_ADDR box_counts,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::CountMembers(t, members, box_counts);
}

// Only stored graphs launch these two. The first has one scan, and the second a batch.
extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_census(GM_ADDR pts, GM_ADDR rois,
                                                                    GM_ADDR members,
                                                                    GM_ADDR box_counts,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, pts, rois, members, box_counts);
}

extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d_census(GM_ADDR points, GM_ADDR boxes3d,
                                                                    GM_ADDR members,
                                                                    GM_ADDR box_counts,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, points, boxes3d, members, box_counts);
}
