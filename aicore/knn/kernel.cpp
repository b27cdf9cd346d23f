// knn: the lists of nearest.h, stored as [batch, k, centres]. Spare slots hold 0.
#include "nearest.h"

extern "C" __global__ __aicore__ void ms_ops_knn(GM_ADDR xyz, GM_ADDR center_xyz, GM_ADDR indices,
                                                 GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  const LocalTensor<float> scratch = Allocate<float>(kMaxSearchStep);
  Candidates candidates(t.points_step);
  NearestLists lists(dma, t, indices, true, candidates, scratch);
  SearchNeighbours(dma, t, xyz, center_xyz, OneScan(t), candidates, lists, scratch);
}
