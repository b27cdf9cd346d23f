// The middle launch of roiaware_pool3d's gradient: float32 sums [points, channels rounded up to 8].
//
// Nothing is saved from the forward call. One pass over a tile (tiles.h) finds its winners or its
// counts again, and a second adds a row for each pick to that point's sums. RoIs overlap, so the
// adding is atomic, into an output that the runtime has cleared. Empty voxels' `grad` is not read.
#include "pooling.h"

namespace ms_ops {

// Leaves each row's number of picks in `winners`, and returns whether the tile has any.
__aicore__ inline bool CountPicks(Pooling& pooling, const VoxelTile& tile) {
  pooling.picks.Start(tile.rows);
  bool any = false;
  for (int64_t count = 0; (count = pooling.picks.Next(VoxelPicks::kMost)) > 0; any = true) {
    for (int64_t index = 0; index < count; ++index) {
      const VoxelPicks::Pick pick = pooling.picks.At(index);
      pooling.winners.SetValue(pick.row, pick.rank + 1);
    }
  }
  return any;
}

// Each of these takes the picks' rows of `grad` from `Scratch(0)`, and pads its own with zeros.
__aicore__ inline void ShareEqually(const LocalTensor<float>& rows, Pooling& pooling,
                                    const VoxelTile& tile, int64_t count) {
  ZeroBytes(rows, count * tile.pitch * sizeof(float));
  for (int64_t pick = 0; pick < count; ++pick) {
    const float picks = AsFloat(pooling.winners.GetValue(pooling.picks.At(pick).row));
    Muls(rows[pick * tile.pitch], pooling.Scratch(0)[pick * tile.pitch], 1.0f / picks,
         tile.columns.Size());
  }
  Fence();
}

__aicore__ inline void GiveToWinners(const LocalTensor<float>& rows, Pooling& pooling,
                                     const VoxelTile& tile, int64_t count) {
  const int64_t elements = count * tile.pitch;
  const LocalTensor<int32_t> misses = As<int32_t>(pooling.Scratch(1));
  for (int64_t index = 0; index < count; ++index) {
    const VoxelPicks::Pick pick = pooling.picks.At(index);
    Adds(misses[index * tile.pitch], pooling.winners[pick.row * tile.pitch], -pick.point,
         tile.pitch);
  }
  Fence();
  IntToFloat(pooling.Scratch(1), misses, elements);
  const LocalTensor<uint8_t> won = As<uint8_t>(pooling.Scratch(2));
  CompareScalar(won, pooling.Scratch(1), 0.0f, CMPMODE::EQ, RoundUp(elements, kLanes));
  Fence();
  Select(rows, won, pooling.Scratch(0), 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, elements);
  Fence();
}

__aicore__ inline void AddToPoints(const GlobalTensor<float>& sums, const Gm& grads,
                                   Pooling& pooling, const VoxelTile& tile, bool average) {
  pooling.picks.Start(tile.rows);
  for (int64_t count = 0; (count = pooling.ReadBatch(tile, grads, true)) > 0;) {
    const LocalTensor<float> rows = As<float>(pooling.writer.Begin());
    average ? ShareEqually(rows, pooling, tile, count) : GiveToWinners(rows, pooling, tile, count);
    pooling.writer.Finish();
    SetAtomicAdd<float>();
    for (int64_t pick = 0; pick < count; ++pick) {
      const int64_t row = pooling.picks.At(pick).point * RoundUp(tile.width, kSumLanes);
      DataCopy(sums[row + tile.columns.begin], rows[pick * tile.pitch],
               RoundUp(tile.columns.Size(), kSumLanes));
    }
    SetAtomicNone();
    pooling.writer.Release();
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_sums(
    GM_ADDR rois, GM_ADDR pts, GM_ADDR pts_feature, GM_ADDR members, GM_ADDR box_counts,
    GM_ADDR grad, GM_ADDR sums, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm grads(grad, t.rois * t.voxels * t.channels, t.feature_type);
  GlobalTensor<float> output;
  output.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(sums),
                         t.points * RoundUp(t.channels, kSumLanes));
  Dma dma;
  Pooling pooling(dma, t, {rois, pts, pts_feature, members, box_counts, workspace});
  const float pick_cycles = Pooling::kMeanCycles + kCopyCycles +
                            (t.average ? Pooling::kPickCycles : Pooling::kWinnerCycles);
  VoxelTiles tiles(t, pooling.picks, pooling.box_counts,
                   {t.channels, grads.Block(), pick_cycles, true});
  for (VoxelTile tile; tiles.Next(tile);) {
    const bool any = t.average ? CountPicks(pooling, tile) : pooling.FindMax(tile, true);
    if (any) AddToPoints(output, grads, pooling, tile, t.average);
  }
}
