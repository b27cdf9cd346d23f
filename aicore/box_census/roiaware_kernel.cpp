// The census of roiaware_pool3d, which has one scan. See census.h.
#include "census.h"

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_census(GM_ADDR pts, GM_ADDR rois,
                                                                    GM_ADDR members,
                                                                    GM_ADDR tallies,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, pts, rois, members, tallies);
}
