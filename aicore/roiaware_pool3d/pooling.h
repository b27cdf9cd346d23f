// What the three kernels of roiaware_pool3d share. Their tensors are matrices with a row for each
// voxel of each RoI.
//
// A unit of work is a run of rows: whole RoIs, or part of one where there are fewer than cores. It
// is pooled a tile at a time in UB, so neither the voxels nor the channels have a limit, and
// nothing of the size of the index buffers exists unless it is the output. For each tile, the
// features of its picks (picks.h) arrive by one DMA each and are folded in with the channels in the
// lanes.
#pragma once

#include "picks.h"

namespace ms_ops {

// Part of a matrix with `width` columns. In UB its rows are `pitch` elements apart.
struct VoxelTile {
  __aicore__ inline int64_t Elements() const { return rows.Size() * pitch; }
  __aicore__ inline Runs InGm() const {
    if (pitch == width) return Runs(rows.begin * width, Elements());
    return Runs(rows.begin * width + columns.begin, columns.Size(), rows.Size(), width, pitch);
  }

  Range rows;
  Range columns;
  int64_t width;
  int64_t pitch;
};

constexpr int64_t kTileItems = 4096;

// This core's tiles of a matrix, an RoI after another.
class VoxelTiles {
 public:
  // `block` is the elements in a block of the narrowest type that the tiles are moved in.
  template <typename Tiling>
  __aicore__ inline VoxelTiles(const Tiling& t, int64_t width, int64_t block, bool stored = true)
      : voxels_(t.voxels),
        width_(width),
        pitch_(PadTo(Least(Most(width, 1), kWidest), block)),
        height_(Least(kTileItems / pitch_, VoxelPicks::kMost)),
        spans_rois_(stored && width <= kWidest) {
    const Range share = ShareOf(t.units);
    if (share.Size() == 0 || width == 0) return;
    rows_ = {RowsOf(t, share.begin).begin, RowsOf(t, share.end - 1).end};
    tile_ = {{rows_.begin, rows_.begin}, {0, width}, width, pitch_};
  }

  __aicore__ inline bool Next(VoxelTile& tile) {
    if (tile_.columns.end < width_ && rows_.Size() > 0) {
      ++column_tile_;
    } else if (tile_.rows.end < rows_.end) {
      column_tile_ = 0;
      tile_.rows = RowsFrom(tile_.rows.end);
    } else {
      return false;
    }
    tile_.columns = TileOf(column_tile_, width_, kWidest, kNarrowRow);
    tile = tile_;
    return true;
  }

 private:
  static constexpr int64_t kWidest = 1024;

  template <typename Tiling>
  __aicore__ inline static Range RowsOf(const Tiling& t, int64_t unit) {
    const Range voxels = NextAxis(unit, t.voxels, t.voxels_tile, t.fewest_rows);
    const Range rois =
        NextAxis(unit, t.rois, t.rois_tile, t.voxels < t.fewest_rows ? t.fewest_rows : 0);
    return {rois.begin * t.voxels + voxels.begin, (rois.end - 1) * t.voxels + voxels.end};
  }

  // Rows that are passed over more than once stay within an RoI, which is then searched only once.
  __aicore__ inline Range RowsFrom(int64_t first) const {
    const int64_t end = spans_rois_ ? rows_.end : Least(rows_.end, PadTo(first + 1, voxels_));
    return {first, first + TileOf(0, end - first, height_, kNarrowRow).end};
  }

  int64_t voxels_;
  int64_t width_;
  int64_t pitch_;
  int64_t height_;
  bool spans_rois_;
  Range rows_ = {0, 0};
  VoxelTile tile_ = {};
  int64_t column_tile_ = 0;
};

class Pooling {
 public:
  template <typename Tiling>
  __aicore__ inline Pooling(Dma& dma, const Tiling& t, GM_ADDR rois, GM_ADDR pts,
                            GM_ADDR pts_feature, GM_ADDR workspace)
      : features(pts_feature, t.points * t.channels, t.feature_type),
        reader(dma, kTileItems * sizeof(float)),
        writer(dma, kTileItems * sizeof(float)),
        values(Allocate<float>(kTileItems + kLanes)),
        winners(Allocate<int32_t>(kTileItems)),
        work(Allocate<float>(kPointPoolItems)),
        pool(work, kPointTile),
        picks(dma, reader, writer, pool, t, rois, pts, workspace),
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
    for (int64_t count = ReadBatch(tile); count > 0; count = ReadBatch(tile)) {
      for (int64_t pick = 0; pick < count; ++pick) FoldMax(tile, pick, with_winners);
      any = true;
    }
    return any;
  }

  __aicore__ inline void PoolMax(const VoxelTile& tile) {
    if (!FindMax(tile, false)) return ZeroBytes(values, tile.Elements() * sizeof(float));
    const LocalTensor<uint8_t> found = As<uint8_t>(Scratch(0));
    Compare(found, values, values, CMPMODE::EQ, PadTo(tile.Elements(), kLanes));
    Fence();
    Select(values, found, values, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, tile.Elements());
    Fence();
  }

  // Leaves the means in `values`.
  __aicore__ inline void PoolMean(const VoxelTile& tile) {
    ZeroBytes(values, tile.Elements() * sizeof(float));
    picks.Start(tile.rows);
    for (int64_t count = ReadBatch(tile); count > 0; count = ReadBatch(tile)) {
      for (int64_t pick = 0; pick < count; ++pick) {
        const LocalTensor<float> sums = values[picks.At(pick).row * tile.pitch];
        Add(sums, sums, Scratch(0)[pick * tile.pitch], tile.columns.Size());
        Fence();
      }
    }
    DivideByCounts(tile);
  }

  // Divides each row of `values` by the picks that the last pass gave it, where it gave any.
  __aicore__ inline void DivideByCounts(const VoxelTile& tile) {
    Duplicate(Scratch(0), 1.0f, tile.Elements());
    Fence();
    for (int64_t row = 0; row < tile.rows.Size(); ++row) {
      const int32_t count = picks.Count(row);
      if (count > 1) Duplicate(Scratch(0)[row * tile.pitch], static_cast<float>(count), tile.pitch);
    }
    Fence();
    Div(values, values, Scratch(0), tile.Elements());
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

  // The picks that fit a tile's worth of UB.
  __aicore__ inline static int64_t BatchSize(const VoxelTile& tile) {
    return Least(kTileItems / tile.pitch, VoxelPicks::kMost);
  }

  Gm features;
  Reader reader;
  Writer writer;
  LocalTensor<float> values;
  LocalTensor<int32_t> winners;
  LocalTensor<float> work;
  Pool pool;
  VoxelPicks picks;

 private:
  // Takes the next picks, and leaves a row of features for each in `Scratch(0)`.
  __aicore__ inline int64_t ReadBatch(const VoxelTile& tile) {
    const int64_t count = picks.Next(BatchSize(tile));
    if (count == 0) return 0;
    const LocalTensor<uint8_t> raw = reader.Begin();
    for (int64_t pick = 0; pick < count; ++pick) {
      dma_.Load(raw[pick * tile.pitch * features.item_bytes], features,
                Runs(picks.At(pick).point * tile.width + tile.columns.begin, tile.columns.Size()));
    }
    Widen(Scratch(0), reader.Finish(), features.type, count * tile.pitch);
    reader.Release();
    return count;
  }

  // Max would spread NaN. What is there stays if the newcomer is NaN, or no larger, which keeps the
  // lowest index on ties; nothing is "no larger" than the NaN that a row starts as.
  __aicore__ inline void FoldMax(const VoxelTile& tile, int64_t index, bool with_winners) {
    const VoxelPicks::Pick pick = picks.At(index);
    const int32_t count = tile.columns.Size();
    const int32_t lanes = PadTo(count, kLanes);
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
