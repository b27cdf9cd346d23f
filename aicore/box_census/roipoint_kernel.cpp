// The census of roipoint_pool3d, which has a batch of scans. See census.h.
#include "census.h"

extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d_census(GM_ADDR points, GM_ADDR boxes3d,
                                                                    GM_ADDR members,
                                                                    GM_ADDR tallies,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, points, boxes3d, members, tallies);
}
