// Makes matrices with a row for each voxel of each RoI: roiaware_pool3d's results, its indices, and
// what its gradient needs to know of each voxel.
//
// A core has a run of the rows (common/box_share.h), and makes them a tile at a time in UB, so
// neither the voxels nor the channels have a limit. A tile's picks are the members in its voxels,
// up to each voxel's quota. Their features arrive by DMA, with the channels in the lanes.
#pragma once

#include "../common/box_share.h"
#include "list.h"

namespace ms_ops {

// What a row holds. A kernel names all that it can make, and has code for only those.
enum RowKind : uint32_t {
  kMaxima = 1,
  kMeans = 2,
  kWinners = 4,    // For each channel the first point that has the maximum, or -1.
  kNoWinners = 8,  // All -1.
  kLists = 16,     // The number of picks, their points, and then zeros.
  kTallies = 32,   // See `TallyItem`.
};

struct VoxelMatrix {
  RowKind kind;
  Gm gm;
  int64_t width;
};

template <uint32_t kKinds>
class Pooling {
 public:
  template <typename Tiling>
  __aicore__ inline Pooling(Dma& dma, const Tiling& t, const PoolingInputs& in)
      : dma_(dma),
        grid_(t),
        voxels_(t.voxels),
        quota_(t.slots - 1),
        features_(in.pts_feature, t.points * t.channels, t.feature_type),
        reader_(dma, MemberScan::kReadBytes),
        writer_(dma, kTileItems * sizeof(float)),
        values_(Allocate<float>(2 * (kTileItems + kStagedItems) + 3 * kLanes)),
        points_(As<int32_t>(values_[kTileItems + kLanes])),
        staged_(As<float>(points_[kTileItems])),
        bits_(Allocate<uint8_t>(kTileItems / 8)),
        packing_(Allocate<int32_t>(kTileItems)),
        ranks_(Allocate<int32_t>(kMostRows)),
        crowded_(Allocate<int32_t>(kMostRows)),
        picks_(Allocate<uint64_t>(kStagedItems / kSumLanes)),
        counts_(dma, in.box_counts, t.rois),
        rois_(reader_, Gm(in.rois, t.rois * kBoxItems, t.roi_type), t.z_center),
        list_(dma, reader_, writer_, values_, t, in) {}

  // This core's rows of some matrices. With `frames`, it also stores those of its RoIs there.
  __aicore__ inline void Make(const VoxelMatrix* matrices, int64_t count,
                              const Gm* frames = nullptr) {
    int64_t width = 0;
    for (int64_t index = 0; index < count; ++index) width += matrices[index].width;
    const float row_cycles = AsFloat(RoundUp(Most(width, 1), kSumLanes)) * kItemCycles;
    const float pick_cycles = kPickCycles + AsFloat(matrices[0].width) * kItemCycles;
    const BoxShare share(counts_,
                         {kRoiCycles + AsFloat(voxels_) * row_cycles, pick_cycles, kLargestFloat});
    for (int64_t roi = share.Boxes().begin; roi < share.Boxes().end; ++roi) {
      const Frame frame(rois_.At(roi), grid_);
      list_.List(roi, frame, grid_);
      const Range part = PartOf(share, roi, pick_cycles / row_cycles);
      if (part.Size() == 0) continue;
      if (frames != nullptr && part.begin == 0) StoreFrame(*frames, roi, frame);
      for (int64_t index = 0; index < count; ++index) MakePart(matrices[index], roi, part);
    }
  }

 private:
  static constexpr int64_t kTileItems = 4096;
  static constexpr int64_t kWidest = 1024;
  static constexpr int64_t kMostRows = kTileItems / kSumLanes;
  // The features of a batch of picks.
  static constexpr int64_t kStagedItems = 2048;
  static_assert(VoxelList::kScratchItems <= 2 * (kTileItems + kStagedItems));
  static_assert(VoxelList::kChunk <= kStagedItems);

  static constexpr float kRoiCycles = 3000.0f;
  static constexpr float kPickCycles = 130.0f;
  static constexpr float kItemCycles = 0.25f;

  struct Tile {
    __aicore__ inline bool Is(uint32_t kinds) const { return (kKinds & kinds & kind) != 0; }
    __aicore__ inline int64_t Elements() const { return rows.Size() * pitch; }

    RowKind kind;
    Range rows;  // Within the RoI.
    Range columns;
    int64_t width;
    int64_t pitch;  // From one row to the next in UB.
  };

  // This core's voxels of the listed RoI: none, all, or at least `kFewestRows`. Most voxels have no
  // point, so cuts go by where a sample of the members lies. Each weighs as much as `pick_rows`.
  __aicore__ inline Range PartOf(const BoxShare& share, int64_t roi, float pick_rows) {
    if (share.CutOf(roi, 0) == 0.0f && share.CutOf(roi, 1) == 1.0f) return {0, voxels_};
    const int64_t samples = list_.Sample(staged_);
    const float weight = pick_rows * AsFloat(list_.Length()) / AsFloat(Most(samples, 1));
    const float all = weight * AsFloat(samples) + AsFloat(voxels_);
    int64_t ends[2];
    const int64_t steps = Most(voxels_ / kFewestRows, 1);
    for (int64_t side = 0; side < 2; ++side) {
      const float cut = share.CutOf(roi, side);
      // The first step that has so much of the work before it.
      Range step = {-1, steps};
      if (cut == 0.0f) step.end = 0;
      while (cut < 1.0f && step.Size() > 1) {
        const int64_t middle = step.begin + step.Size() / 2;
        const int64_t before =
            samples > 0 ? samples - list_.SampledFrom(middle * kFewestRows, staged_) : 0;
        (weight * AsFloat(before) + AsFloat(middle * kFewestRows) < cut * all ? step.begin
                                                                              : step.end) = middle;
      }
      ends[side] = step.end == steps ? voxels_ : step.end * kFewestRows;
    }
    return {ends[0], ends[1]};
  }

  __aicore__ inline void StoreFrame(const Gm& frames, int64_t roi, const Frame& frame) {
    LocalTensor<float> items = As<float>(writer_.Begin());
    Sync<HardEvent::V_S>();
    for (int64_t item = 0; item < kFrameItems; ++item) items.SetValue(item, frame[item]);
    Sync<HardEvent::S_MTE3>();
    writer_.Write(frames, Runs(roi * kFrameItems, kFrameItems));
  }

  __aicore__ inline void MakePart(const VoxelMatrix& matrix, int64_t roi, const Range& part) {
    if (matrix.width == 0) return;
    const int64_t block = matrix.kind >= kLists ? kSumLanes : features_.Block();
    const int64_t pitch = RoundUp(Least(matrix.width, kWidest), block);
    const int64_t height = kTileItems / pitch;
    for (int64_t down = 0; down * height < part.Size(); ++down) {
      const Range rows = TileOf(down, part.Size(), height, kFewestRows);
      for (int64_t across = 0; across * kWidest < matrix.width; ++across) {
        const Tile tile = {matrix.kind,
                           {part.begin + rows.begin, part.begin + rows.end},
                           TileOf(across, matrix.width, kWidest, kFewestRows),
                           matrix.width,
                           pitch};
        Store(matrix.gm, roi, tile, !tile.Is(kNoWinners) && PoolTile(tile));
      }
    }
  }

  // Leaves the tile's floats in `values_`, or its integers in `points_`. False if it has no member.
  __aicore__ inline bool PoolTile(const Tile& tile) {
    bool any = false;
    crowded_rows_ = 0;
    for (int64_t chunk = 0; chunk < list_.Chunks(); ++chunk) {
      SetBits members = list_.Within(chunk, tile.rows, staged_);
      int64_t entry = 0;
      for (bool more = members.Next(entry); more; any = true) {
        if (!any) Begin(tile);
        more = TakeBatch(tile, members, entry);
      }
    }
    if (any) Finish(tile);
    return any;
  }

  __aicore__ inline void Begin(const Tile& tile) {
    Duplicate(ranks_, 0, tile.rows.Size());
    // A maximum is NaN while it has no value.
    Duplicate(tile.Is(kLists | kTallies) ? points_ : As<int32_t>(values_),
              tile.Is(kMaxima | kWinners) ? kNanBits : 0, tile.Elements());
    Fence();
    Sync<HardEvent::V_S>();
  }

  // Takes `entry` and further members. Returns whether one is left, which is then in `entry`.
  __aicore__ inline bool TakeBatch(const Tile& tile, SetBits& members, int64_t& entry) {
    RowLoader loader(dma_, reader_.Begin(), features_, tile.width, tile.columns, tile.pitch);
    int64_t count = 0;
    bool more = true;
    for (; more && (count + 1) * tile.pitch <= kStagedItems; more = members.Next(entry)) {
      const int32_t row = list_.Voxel(entry) - tile.rows.begin;
      const int32_t rank = ranks_.GetValue(row);
      if (rank == quota_) continue;
      ranks_.SetValue(row, rank + 1);
      const int32_t point = list_.Point(entry);
      if (tile.Is(kLists | kTallies)) {
        Note(tile, row, rank, point);
        continue;
      }
      if (tile.Is(kMeans) && rank == 1) crowded_.SetValue(crowded_rows_++, row);
      picks_.SetValue(count++, static_cast<uint64_t>(point) << 32 | row << 1 | (rank == 0));
      loader.Add(point);
    }
    loader.Flush();
    const LocalTensor<uint8_t> loaded = reader_.Finish();
    if (count > 0) Widen(staged_, loaded, features_.type, count * tile.pitch);
    reader_.Release();
    if (count > 0) Fold(tile, count);
    return more;
  }

  __aicore__ inline void Note(const Tile& tile, int32_t row, int32_t rank, int32_t point) {
    const int64_t slot = tile.Is(kTallies) ? kTallyLast : rank + 1 - tile.columns.begin;
    if (slot >= 0 && slot < tile.columns.Size()) points_.SetValue(row * tile.pitch + slot, point);
    if (tile.columns.begin == 0) points_.SetValue(row * tile.pitch, rank + 1);
  }

  // Max would spread NaN, so maxima are compared and selected. What is there stays if the newcomer
  // is no larger, which keeps the lowest index on ties. For that a NaN newcomer counts as
  // -infinity, and nothing is "no larger" than a NaN that is there.
  __aicore__ inline void Fold(const Tile& tile, int64_t count) {
    const LocalTensor<float> ordered = staged_[kStagedItems + kLanes];
    if (!tile.Is(kMeans))
      ReplaceNan(ordered, staged_, staged_, kMinusInfinityBits, count * tile.pitch);
    const int32_t length = tile.columns.Size();
    for (int64_t index = 0; index < count; ++index) {
      const uint64_t pick = picks_.GetValue(index);
      const int32_t point = pick >> 32;
      const int64_t row = static_cast<uint32_t>(pick) >> 1;
      const LocalTensor<float> feature = staged_[index * tile.pitch];
      const LocalTensor<float> pooled = values_[row * tile.pitch];
      const LocalTensor<float> winner = As<float>(points_[row * tile.pitch]);
      if (tile.Is(kMeans)) {
        Add(pooled, pooled, feature, length);
      } else if (pick & 1) {
        if (tile.Is(kWinners)) Duplicate(As<int32_t>(winner), point, length);
        CopyBytes(pooled, feature, length * sizeof(float));
      } else {
        Compare(bits_, ordered[index * tile.pitch], pooled, CMPMODE::LE, RoundUp(length, kLanes));
        Fence();
        Select(pooled, bits_, pooled, feature, SELMODE::VSEL_TENSOR_TENSOR_MODE, length);
        if (tile.Is(kWinners)) {
          Select(winner, bits_, winner, WithBits(point), SELMODE::VSEL_TENSOR_SCALAR_MODE, length);
        }
      }
      Fence();
    }
  }

  __aicore__ inline void Finish(const Tile& tile) {
    Sync<HardEvent::S_V>();
    if (tile.Is(kMaxima | kWinners)) {
      const LocalTensor<float> result = tile.Is(kWinners) ? As<float>(points_) : values_;
      ReplaceNan(result, values_, result, tile.Is(kWinners) ? -1 : 0, tile.Elements());
    }
    for (int64_t index = 0; tile.Is(kMeans) && index < crowded_rows_; ++index) {
      const int32_t row = crowded_.GetValue(index);
      const LocalTensor<float> sums = values_[row * tile.pitch];
      Duplicate(staged_, AsFloat(ranks_.GetValue(row)), tile.columns.Size());
      Fence();
      Div(sums, sums, staged_, tile.columns.Size());
      Fence();
    }
  }

  static constexpr int32_t kMinusInfinityBits = -0x800000;

  __aicore__ inline static float WithBits(int32_t bits) {
    union {
      int32_t bits;
      float real;
    } word = {bits};
    return word.real;
  }

  // `source`, with the word `bits` wherever `tested` is NaN.
  __aicore__ inline void ReplaceNan(const LocalTensor<float>& target,
                                    const LocalTensor<float>& tested,
                                    const LocalTensor<float>& source, int32_t bits, int64_t count) {
    Compare(bits_, tested, tested, CMPMODE::EQ, RoundUp(count, kLanes));
    Fence();
    Select(target, bits_, source, WithBits(bits), SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    Fence();
  }

  // Whole rows are stored as one run, for which they are packed unless they fill their blocks.
  __aicore__ inline void Store(const Gm& target, int64_t roi, const Tile& tile, bool any) {
    const int64_t offset = (roi * voxels_ + tile.rows.begin) * tile.width + tile.columns.begin;
    const bool whole = tile.width <= kWidest;
    const Runs runs =
        whole ? Runs(offset, tile.rows.Size() * tile.width)
              : Runs(offset, tile.columns.Size(), tile.rows.Size(), tile.width, tile.pitch);
    LocalTensor<float> rows = tile.Is(kMaxima | kMeans) ? values_ : As<float>(points_);
    if (any && whole && tile.width != tile.pitch) {
      if (packed_kind_ != tile.kind) FindPacking(tile);
      Gather(staged_, rows, As<uint32_t>(packing_), 0, runs.count);
      Fence();
      rows = staged_;
    }
    const LocalTensor<uint8_t> buffer = writer_.Begin();
    if (any) {
      Narrow(buffer, target.type == kInt32 ? kFloat32 : target.type, rows, runs.Extent());
    } else {
      Duplicate(As<int32_t>(buffer), tile.Is(kWinners | kNoWinners) ? -1 : 0,
                CeilDiv(runs.Extent() * target.item_bytes, sizeof(int32_t)));
    }
    writer_.Write(target, runs);
  }

  // Element e of the packed rows lies a row's padding further on for each of the e / width before.
  __aicore__ inline void FindPacking(const Tile& tile) {
    const int64_t count = Least(kTileItems / tile.pitch, voxels_) * tile.width;
    const LocalTensor<float> places = As<float>(packing_);
    Iota(places, 0.0f, count);
    Quotient(staged_, places, AsFloat(tile.width), count);
    Axpy(places, staged_, AsFloat(tile.pitch - tile.width), count);
    Fence();
    Muls(places, places, 4.0f, count);
    Fence();
    RoundToInt(packing_, places, count);
    packed_kind_ = tile.kind;
  }

  Dma& dma_;
  Grid grid_;
  int64_t voxels_;
  int64_t quota_;
  Gm features_;
  Reader reader_;
  Writer writer_;
  // These three are one buffer, which the list borrows.
  LocalTensor<float> values_;
  LocalTensor<int32_t> points_;
  LocalTensor<float> staged_;
  LocalTensor<uint8_t> bits_;
  LocalTensor<int32_t> packing_;  // The Gather offsets for the matrix of `packed_kind_`.
  LocalTensor<int32_t> ranks_;    // How many picks each row has had.
  LocalTensor<int32_t> crowded_;  // The rows that have had several.
  LocalTensor<uint64_t> picks_;   // Each one's point, its row, and a bit for a row's first.
  BoxCounts counts_;
  Box3dReader rois_;
  VoxelList list_;
  uint32_t packed_kind_ = 0;
  int64_t crowded_rows_ = 0;
};

}  // namespace ms_ops
