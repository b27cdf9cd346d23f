// roiaware_pool3d: each voxel's largest or mean features, and the points that those come from.
// pooling.h has the algorithm and the work split.
#include "pooling.h"

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d(GM_ADDR rois, GM_ADDR pts,
                                                             GM_ADDR pts_feature, GM_ADDR members,
                                                             GM_ADDR box_counts, GM_ADDR pooled,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const VoxelMatrix matrix = {t.average ? kMeans : kMaxima,
                              Gm(pooled, t.rois * t.voxels * t.channels, t.feature_type),
                              t.channels};
  Dma dma;
  Pooling<kMaxima | kMeans> pooling(dma, t,
                                    {rois, pts, pts_feature, members, box_counts, workspace});
  if (t.units > 0) pooling.Make(&matrix, 1);
}

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_indices(
    GM_ADDR rois, GM_ADDR pts, GM_ADDR pts_feature, GM_ADDR members, GM_ADDR box_counts,
    GM_ADDR argmax, GM_ADDR pts_idx_of_voxels, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const int64_t rows = t.rois * t.voxels;
  const VoxelMatrix matrices[] = {
      {t.average ? kNoWinners : kWinners, Gm(argmax, rows * t.channels, kInt32), t.channels},
      {kLists, Gm(pts_idx_of_voxels, rows * t.slots, kInt32), t.slots}};
  Dma dma;
  Pooling<kWinners | kNoWinners | kLists> pooling(
      dma, t, {rois, pts, pts_feature, members, box_counts, workspace});
  if (t.units > 0) pooling.Make(matrices, 2);
}
