// roiaware_pool3d: each voxel's largest or mean features. tiles.h has the work split, and pooling.h
// the layout.
#include "pooling.h"

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d(GM_ADDR rois, GM_ADDR pts,
                                                             GM_ADDR pts_feature, GM_ADDR members,
                                                             GM_ADDR box_counts, GM_ADDR pooled,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm output(pooled, t.rois * t.voxels * t.channels, t.feature_type);
  Dma dma;
  Pooling pooling(dma, t, {rois, pts, pts_feature, members, box_counts, workspace});
  const float pick_cycles = t.average ? Pooling::kMeanCycles : Pooling::kMaxCycles;
  VoxelTiles tiles(t, pooling.picks, pooling.box_counts, {t.channels, output.Block(), pick_cycles});
  for (VoxelTile tile; tiles.Next(tile);) {
    t.average ? pooling.PoolMean(tile) : pooling.PoolMax(tile);
    pooling.Store(output, tile, pooling.values);
  }
}
