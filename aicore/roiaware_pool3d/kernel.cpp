// roiaware_pool3d: each voxel's largest or mean features. pooling.h has the work split and layout.
#include "pooling.h"

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d(GM_ADDR rois, GM_ADDR pts,
                                                             GM_ADDR pts_feature, GM_ADDR pooled,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm output(pooled, t.rois * t.voxels * t.channels, t.feature_type);
  Dma dma;
  Pooling pooling(dma, t, rois, pts, pts_feature, workspace);
  VoxelTiles tiles(t, t.channels, output.Block());
  for (VoxelTile tile; tiles.Next(tile);) {
    t.average ? pooling.PoolMean(tile) : pooling.PoolMax(tile);
    pooling.Store(output, tile, pooling.values);
  }
}
