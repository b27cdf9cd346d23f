// furthest_point_sample: sampler.h over squared distances.
#include "squared_distance.h"

extern "C" __global__ __aicore__ void ms_ops_furthest_point_sample(GM_ADDR points_xyz,
                                                                   GM_ADDR indices,
                                                                   GM_ADDR workspace,
                                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  FurthestSampler<decltype(t), SquaredDistance>(dma, t, points_xyz, indices, workspace).Process();
}
