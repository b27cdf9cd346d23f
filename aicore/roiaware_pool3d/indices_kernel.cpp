// The points that roiaware_pool3d uses: each channel's winner, and each voxel's list, which opens
// with its count. tiles.h has the work split, and pooling.h the layout.
#include "pooling.h"

namespace ms_ops {

// Leaves a tile of the lists in `winners`.
__aicore__ inline void ListPoints(Pooling& pooling, const VoxelTile& tile) {
  VoxelPicks& picks = pooling.picks;
  ZeroBytes(pooling.winners, tile.Elements() * sizeof(int32_t));
  picks.Start(tile.rows);
  for (int64_t count = 0; (count = picks.Next(VoxelPicks::kMost)) > 0;) {
    for (int64_t index = 0; index < count; ++index) {
      const VoxelPicks::Pick pick = picks.At(index);
      const int64_t row = pick.row * tile.pitch;
      const int64_t slot = pick.rank + 1 - tile.columns.begin;
      if (slot >= 0 && slot < tile.columns.Size()) pooling.winners.SetValue(row + slot, pick.point);
      if (tile.columns.begin == 0) pooling.winners.SetValue(row, pick.rank + 1);
    }
  }
  Sync<HardEvent::S_V>();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_indices(
    GM_ADDR rois, GM_ADDR pts, GM_ADDR pts_feature, GM_ADDR members, GM_ADDR box_counts,
    GM_ADDR argmax, GM_ADDR pts_idx_of_voxels, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm winners(argmax, t.rois * t.voxels * t.channels, kInt32);
  const Gm lists(pts_idx_of_voxels, t.rois * t.voxels * t.slots, kInt32);
  Dma dma;
  Pooling pooling(dma, t, {rois, pts, pts_feature, members, box_counts, workspace});

  const float pick_cycles = t.average ? 0.0f : Pooling::kWinnerCycles;
  VoxelTiles winner_tiles(t, pooling.picks, pooling.box_counts,
                          {t.channels, pooling.features.Block(), pick_cycles});
  for (VoxelTile tile; winner_tiles.Next(tile);) {
    if (t.average) {
      Duplicate(pooling.winners, -1, tile.Elements());
      Fence();
    } else {
      pooling.FindMax(tile, true);
    }
    pooling.Store(winners, tile, pooling.winners);
  }

  VoxelTiles list_tiles(t, pooling.picks, pooling.box_counts,
                        {t.slots, lists.Block(), Pooling::kPickCycles});
  for (VoxelTile tile; list_tiles.Next(tile);) {
    ListPoints(pooling, tile);
    pooling.Store(lists, tile, pooling.winners);
  }
}
