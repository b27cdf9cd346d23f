// What the three kernels of roiaware_pool3d share.
//
// A core pools its rows a tile at a time in UB (tiles.h), so neither the voxels nor the channels
// have a limit, and nothing of the size of the index buffers exists unless it is the output. The
// features of a tile's picks (picks.h) arrive by one DMA each, with the channels in the lanes.
#pragma once

#include "tiles.h"

namespace ms_ops {

class Pooling {
 public:
  // What it costs to take a pick, to fold in its features, and to note the channels that it wins.
  static constexpr float kPickCycles = 10 * kScalarCycles;
  static constexpr float kMeanCycles = kPickCycles + kCopyCycles + 3 * kCallCycles;
  static constexpr float kMaxCycles = kPickCycles + kCopyCycles + 5 * kCallCycles;
  static constexpr float kWinnerCycles = kMaxCycles + 2 * kCallCycles;

  template <typename Tiling>
  __aicore__ inline Pooling(Dma& dma, const Tiling& t, const PoolingInputs& in)
      : features(in.pts_feature, t.points * t.channels, t.feature_type),
        reader(dma, kTileItems * sizeof(float)),
        writer(dma, kTileItems * sizeof(float)),
        values(Allocate<float>(kTileItems + kLanes)),
        winners(Allocate<int32_t>(kTileItems)),
        work(Allocate<float>(kPointPoolItems)),
        pool(work, kPointTile),
        picks(dma, reader, writer, pool, work, t, in),
        box_counts(reader, in.box_counts, t.rois),
        dma_(dma) {}

  // One of three tiles' worth of UB that is free while `picks` is not searching.
  __aicore__ inline LocalTensor<float> Scratch(int64_t index) const {
    return work[index * kTileItems];
  }

  // Leaves each channel's largest feature in `values`, or NaN where it has none, and if asked the
  // first point that has it in `winners`, or -1. Returns whether the tile has any point.
  __aicore__ inline bool FindMax(const VoxelTile& tile, bool with_winners) {
    constexpr int32_t kNanBits = 0x7fc00000;
    Duplicate(As<int32_t>(values), +kNanBits, tile.Elements());
    if (with_winners) Duplicate(winners, -1, tile.Elements());
    Fence();
    picks.Start(tile.rows);
    bool any = false;
    for (int64_t count = ReadFeatures(tile); count > 0; count = ReadFeatures(tile)) {
      for (int64_t pick = 0; pick < count; ++pick) FoldMax(tile, pick, with_winners);
      any = true;
    }
    return any;
  }

  __aicore__ inline void PoolMax(const VoxelTile& tile) {
    if (!FindMax(tile, false)) return ZeroBytes(values, tile.Elements() * sizeof(float));
    const LocalTensor<uint8_t> found = As<uint8_t>(Scratch(0));
    Compare(found, values, values, CMPMODE::EQ, RoundUp(tile.Elements(), kLanes));
    Fence();
    Select(values, found, values, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, tile.Elements());
    Fence();
  }

  // Leaves the means in `values`.
  __aicore__ inline void PoolMean(const VoxelTile& tile) {
    const LocalTensor<float> divisors = As<float>(winners);
    Duplicate(divisors, 1.0f, tile.Elements());
    ZeroBytes(values, tile.Elements() * sizeof(float));
    picks.Start(tile.rows);
    for (int64_t count = ReadFeatures(tile); count > 0; count = ReadFeatures(tile)) {
      for (int64_t index = 0; index < count; ++index) {
        const VoxelPicks::Pick pick = picks.At(index);
        const LocalTensor<float> sums = values[pick.row * tile.pitch];
        Add(sums, sums, Scratch(0)[index * tile.pitch], tile.columns.Size());
        Duplicate(divisors[pick.row * tile.pitch], AsFloat(pick.rank + 1), tile.columns.Size());
        Fence();
      }
    }
    Div(values, values, divisors, tile.Elements());
    Fence();
  }

  // A tile of float32 is rounded to the target's type, and one of int32 stored as it is.
  template <typename T>
  __aicore__ inline void Store(const Gm& target, const VoxelTile& tile,
                               const LocalTensor<T>& source) {
    Runs runs = tile.InGm();
    LocalTensor<float> rows = As<float>(source);
    if (runs.rows > 1 && tile.width < kNarrowRow) {
      runs = Runs(runs.offset, runs.rows * runs.count);
      const LocalTensor<int32_t> offsets = As<int32_t>(Scratch(1));
      StridedTable(offsets, As<int32_t>(Scratch(0)), runs.count, 0, sizeof(float))
          .Every(tile.width, tile.pitch * sizeof(float));
      GatherAll(Scratch(0), rows, offsets, runs.count);
      rows = Scratch(0);
    }
    target.type == kInt32 ? writer.Items(target, runs, rows) : writer.Floats(target, runs, rows);
  }

  // Takes the next picks, and returns how many. For each it leaves a row of `source` in
  // `Scratch(0)`: its voxel's, or else its point's.
  __aicore__ inline int64_t ReadBatch(const VoxelTile& tile, const Gm& source, bool by_voxel) {
    const int64_t count = picks.Next(Least(kTileItems / tile.pitch, VoxelPicks::kMost));
    if (count == 0) return 0;
    const LocalTensor<uint8_t> raw = reader.Begin();
    for (int64_t index = 0; index < count; ++index) {
      const VoxelPicks::Pick pick = picks.At(index);
      const int64_t row = by_voxel ? tile.rows.begin + pick.row : pick.point;
      dma_.Load(raw[index * tile.pitch * source.item_bytes], source,
                Runs(row * tile.width + tile.columns.begin, tile.columns.Size()));
    }
    Widen(Scratch(0), reader.Finish(), source.type, count * tile.pitch);
    reader.Release();
    return count;
  }

  Gm features;
  Reader reader;
  Writer writer;
  LocalTensor<float> values;
  LocalTensor<int32_t> winners;
  LocalTensor<float> work;
  Pool pool;
  VoxelPicks picks;
  BoxCounts box_counts;

 private:
  __aicore__ inline int64_t ReadFeatures(const VoxelTile& tile) {
    return ReadBatch(tile, features, false);
  }

  // Max would spread NaN. What is there stays if the newcomer is NaN, or no larger, which keeps the
  // lowest index on ties; nothing is "no larger" than the NaN that a row starts as.
  __aicore__ inline void FoldMax(const VoxelTile& tile, int64_t index, bool with_winners) {
    const VoxelPicks::Pick pick = picks.At(index);
    const int32_t count = tile.columns.Size();
    const int32_t lanes = RoundUp(count, kLanes);
    const LocalTensor<float> feature = Scratch(0)[index * tile.pitch];
    const LocalTensor<float> best = values[pick.row * tile.pitch];
    const LocalTensor<float> point = Scratch(2);
    const LocalTensor<uint16_t> stays = As<uint16_t>(Scratch(2)[kTileItems / 2]);
    const LocalTensor<uint16_t> is_nan = stays[kTileItems / 16];
    Compare(As<uint8_t>(stays), feature, best, CMPMODE::LE, lanes);
    Compare(As<uint8_t>(is_nan), feature, feature, CMPMODE::NE, lanes);
    if (with_winners) Duplicate(As<int32_t>(point), pick.point, count);
    Fence();
    Or(stays, stays, is_nan, lanes / 16);
    Fence();
    Select(best, stays, best, feature, SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
    if (with_winners) {
      const LocalTensor<float> winner = As<float>(winners[pick.row * tile.pitch]);
      Select(winner, stays, winner, point, SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
    }
    Fence();
  }

  Dma& dma_;
};

}  // namespace ms_ops
