// The first launch of roiaware_pool3d's gradient: float32 sums [points, channels rounded up to 8].
//
// Nothing is saved from the forward call. One pass over a tile (pooling.h) finds its winners or its
// counts again, and a second adds a row for each pick to that point's sums. RoIs overlap, so the
// adding is atomic, into an output that the runtime has cleared. Empty tiles' `grad` is not read.
#include "pooling.h"

namespace ms_ops {

__aicore__ inline bool CountPicks(VoxelPicks& picks, const VoxelTile& tile) {
  picks.Start(tile.rows);
  bool any = false;
  while (picks.Next(VoxelPicks::kMost) > 0) any = true;
  return any;
}

// Gives each pick of the batch its voxel's row of `values`, padded with zeros.
__aicore__ inline void CopyRows(const LocalTensor<float>& rows, Pooling& pooling,
                                const VoxelTile& tile, int64_t count) {
  ZeroBytes(rows, count * tile.pitch * sizeof(float));
  for (int64_t pick = 0; pick < count; ++pick) {
    const LocalTensor<float> row = pooling.values[pooling.picks.At(pick).row * tile.pitch];
    Adds(As<int32_t>(rows[pick * tile.pitch]), As<int32_t>(row), 0, tile.columns.Size());
  }
  Fence();
}

// Zeroes the channels that a pick did not win.
__aicore__ inline void KeepWon(const LocalTensor<float>& rows, Pooling& pooling,
                               const VoxelTile& tile, int64_t count) {
  const int64_t elements = count * tile.pitch;
  const LocalTensor<int32_t> misses = As<int32_t>(pooling.Scratch(0));
  for (int64_t index = 0; index < count; ++index) {
    const VoxelPicks::Pick pick = pooling.picks.At(index);
    Adds(misses[index * tile.pitch], pooling.winners[pick.row * tile.pitch], -pick.point,
         tile.pitch);
  }
  Fence();
  IntToFloat(pooling.Scratch(1), misses, elements);
  const LocalTensor<uint8_t> won = As<uint8_t>(pooling.Scratch(2));
  CompareScalar(won, pooling.Scratch(1), 0.0f, CMPMODE::EQ, PadTo(elements, kLanes));
  Fence();
  Select(rows, won, rows, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, elements);
  Fence();
}

__aicore__ inline void AddToPoints(const GlobalTensor<float>& sums, Pooling& pooling,
                                   const VoxelTile& tile, bool average) {
  pooling.picks.Start(tile.rows);
  for (int64_t count = 0; (count = pooling.picks.Next(Pooling::BatchSize(tile))) > 0;) {
    const LocalTensor<float> rows = As<float>(pooling.writer.Begin());
    CopyRows(rows, pooling, tile, count);
    if (!average) KeepWon(rows, pooling, tile, count);
    pooling.writer.Finish();
    SetAtomicAdd<float>();
    for (int64_t pick = 0; pick < count; ++pick) {
      const int64_t row = pooling.picks.At(pick).point * PadTo(tile.width, kGradLanes);
      DataCopy(sums[row + tile.columns.begin], rows[pick * tile.pitch],
               PadTo(tile.columns.Size(), kGradLanes));
    }
    SetAtomicNone();
    pooling.writer.Release();
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_sums(GM_ADDR rois, GM_ADDR pts,
                                                                  GM_ADDR pts_feature, GM_ADDR grad,
                                                                  GM_ADDR sums, GM_ADDR workspace,
                                                                  GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm grads(grad, t.rois * t.voxels * t.channels, t.feature_type);
  GlobalTensor<float> output;
  output.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(sums),
                         t.points * PadTo(t.channels, kGradLanes));
  Dma dma;
  Pooling pooling(dma, t, rois, pts, pts_feature, workspace);
  VoxelTiles tiles(t, t.channels, grads.Block(), false);
  for (VoxelTile tile; tiles.Next(tile);) {
    if (!(t.average ? CountPicks(pooling.picks, tile) : pooling.FindMax(tile, true))) continue;
    pooling.reader.Floats(pooling.values, grads, tile.InGm());
    if (t.average) pooling.DivideByCounts(tile);
    AddToPoints(output, pooling, tile, t.average);
  }
}
