// The tensors of roiaware_pool3d as matrices with a row for each voxel of each RoI, and a core's
// tiles of them. A core's rows are one run (common/box_share.h). Where that begins or ends within
// an RoI, the cut goes by where the RoI's points lie, since most voxels have none.
#pragma once

#include "picks.h"

namespace ms_ops {

constexpr int64_t kTileItems = 4096;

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

// One sweep over a matrix.
struct Sweep {
  int64_t width;
  int64_t block;      // The elements in a block of the narrowest type that tiles are moved in.
  float pick_cycles;  // For a pick of a few channels; 0 where the sweep looks at no point.
  bool only_reads = false;  // It passes over each tile twice, and stores none.
};

class VoxelTiles {
 public:
  template <typename Tiling>
  __aicore__ inline VoxelTiles(const Tiling& t, VoxelPicks& picks, Tallies& tallies,
                               const Sweep& sweep)
      : picks_(picks),
        tallies_(tallies),
        sweep_(sweep),
        voxels_(t.voxels),
        quota_(t.slots - 1),
        fewest_rows_(t.fewest_rows),
        pitch_(PadTo(Least(Most(sweep.width, 1), kWidest), sweep.block)),
        height_(Least(kTileItems / pitch_, VoxelPicks::kMost)) {
    if (t.units == 0 || sweep.width == 0) return;
    const Share share = ShareOfBoxes(tallies, *this);
    const int64_t first = RowOf(share.begin);
    tile_ = {{first, first}, {0, sweep.width}, sweep.width, pitch_};
    // Finding the last cut lists the last RoI, so it waits until that RoI's turn.
    last_cut_ = share.end;
    end_ = Most(first, RowOf({share.end.box, 0.0f}));
  }

  __aicore__ inline bool Next(VoxelTile& tile) {
    if (tile_.columns.end < tile_.width) {
      ++column_tile_;
    } else {
      if (tile_.rows.end == end_ && last_cut_.fraction > 0.0f) {
        end_ = RowOf(last_cut_);
        last_cut_.fraction = 0.0f;
      }
      if (tile_.rows.end == end_) return false;
      column_tile_ = 0;
      tile_.rows = RowsFrom(tile_.rows.end);
    }
    tile_.columns = TileOf(column_tile_, tile_.width, kWidest, kNarrowRow);
    tile = tile_;
    return true;
  }

  __aicore__ inline BoxCost operator()(const Population& roi) const {
    if (sweep_.pick_cycles == 0.0f) return {0.0f, RowCycles(roi), 0.0f};
    const int64_t halvings = kWordBits - ScalarCountLeadingZero(voxels_ - 1);
    return {picks_.ListingCycles(roi), PickCycles(roi) + RowCycles(roi),
            AsFloat(halvings) * picks_.PassCycles(roi)};
  }

 private:
  static constexpr int64_t kWidest = 1024;

  __aicore__ inline float ColumnTiles() const { return AsFloat(CeilDiv(sweep_.width, kWidest)); }

  __aicore__ inline float PickCycles(const Population& roi) const {
    if (sweep_.pick_cycles == 0.0f) return 0.0f;
    return AsFloat(Least(roi.members, voxels_ * quota_)) *
           (sweep_.pick_cycles * ColumnTiles() + AsFloat(sweep_.width) * kItemCycles);
  }

  __aicore__ inline float RowCycles(const Population& roi) const {
    const float pass = sweep_.pick_cycles > 0.0f ? picks_.PassCycles(roi) : 0.0f;
    const float items = AsFloat(height_ * pitch_) * kItemCycles;
    // Narrow rows are packed by a Gather, which is slow.
    const float stored = sweep_.width < Least(pitch_, kNarrowRow) ? 2.5f * items : items;
    const float tile = sweep_.only_reads ? 2.0f * pass + items / 8.0f : pass + stored + kCopyCycles;
    return AsFloat(voxels_) * ColumnTiles() * (tile + 4 * kCallCycles) / AsFloat(height_);
  }

  // The first row that has the cut's part of its RoI's cycles before it.
  __aicore__ inline int64_t RowOf(const Cut& cut) {
    Range voxel = {0, 0};
    if (cut.fraction > 0.0f) {
      const Population roi = tallies_.At(cut.box);
      const float per_member = PickCycles(roi) / AsFloat(Most(roi.members, 1));
      const float per_voxel = RowCycles(roi) / AsFloat(voxels_);
      const float wanted = cut.fraction * (PickCycles(roi) + RowCycles(roi));
      for (voxel.end = voxels_; voxel.Size() > 1;) {
        const int64_t middle = voxel.begin + voxel.Size() / 2;
        const int64_t members = per_member > 0.0f ? picks_.MembersWithin(cut.box, middle) : 0;
        const float before = AsFloat(members) * per_member + AsFloat(middle) * per_voxel;
        (before < wanted ? voxel.begin : voxel.end) = middle;
      }
    }
    return RoundCut(cut.box * voxels_ + voxel.end, tallies_.Boxes() * voxels_, fewest_rows_);
  }

  // Rows that are passed over more than once stay within an RoI, which is then listed only once.
  __aicore__ inline Range RowsFrom(int64_t first) const {
    const bool once = !sweep_.only_reads && sweep_.width <= kWidest;
    const int64_t end = once ? end_ : Least(end_, PadTo(first + 1, voxels_));
    return {first, first + TileOf(0, end - first, height_, kNarrowRow).end};
  }

  VoxelPicks& picks_;
  Tallies& tallies_;
  Sweep sweep_;
  int64_t voxels_;
  int64_t quota_;
  int64_t fewest_rows_;
  int64_t pitch_;
  int64_t height_;
  Cut last_cut_ = {0, 0.0f};
  int64_t end_ = 0;
  VoxelTile tile_ = {};
  int64_t column_tile_ = 0;
};

}  // namespace ms_ops
