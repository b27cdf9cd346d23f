// The points that count towards some voxels. A voxel's row is its place in [RoIs, X, Y, Z].
//
// An RoI's members are listed once with their voxels, in the core's slab of the workspace, or only
// in UB when they are one chunk. However many tiles its output takes, each then reads just that.
#pragma once

#include "../common/box_members.h"
#include "../common/box_points.h"
#include "sizes.h"

namespace ms_ops {

// The tensors that all three kernels open with, and their workspace.
struct PoolingInputs {
  GM_ADDR rois;
  GM_ADDR pts;
  GM_ADDR pts_feature;
  GM_ADDR members;
  GM_ADDR tallies;
  GM_ADDR workspace;
};

class VoxelPicks {
 public:
  // The most rows of a pass, and the most picks of a batch.
  static constexpr int64_t kMost = 512;

  struct Pick {
    int32_t point;
    int32_t row;   // From the pass's first.
    int32_t rank;  // Among its voxel's points.
  };

  // The pool, whose buffer is `work`, the reader and the writer are free between calls.
  template <typename Tiling>
  __aicore__ inline VoxelPicks(Dma& dma, Reader& reader, Writer& writer, Pool& pool,
                               const LocalTensor<float>& work, const Tiling& t,
                               const PoolingInputs& in)
      : reader_(reader),
        writer_(writer),
        pool_(pool),
        sides_{static_cast<int32_t>(t.out_x), static_cast<int32_t>(t.out_y),
               static_cast<int32_t>(t.out_z)},
        voxels_(t.voxels),
        quota_(t.slots - 1),
        rois_(reader, Gm(in.rois, t.rois * kBoxItems, t.roi_type), t.z_center),
        scan_(dma, reader, work, Gm(in.pts, t.points * kPointItems, t.point_type), t.points,
              in.members, t.rois),
        wanted_(Allocate<float>(kChunk / 32)),
        counts_(Allocate<int32_t>(kMost)),
        picks_(Allocate<int32_t>(3 * kMost)) {
    const int64_t items = PadTo(t.points, kChunk) * kListItems;
    list_ = Gm(in.workspace + GetBlockIdx() * items * sizeof(int32_t), items, kInt32);
  }

  // Begins a pass over some rows. Within a voxel, its picks come in index order.
  __aicore__ inline void Start(const Range& rows) {
    Rewind(rows);
    Sync<HardEvent::S_V>();
    ZeroBytes(counts_, rows.Size() * sizeof(int32_t));
    Sync<HardEvent::V_S>();
  }

  // Moves on to the next batch, and returns how many picks it has.
  __aicore__ inline int64_t Next(int64_t limit) {
    int64_t count = 0;
    for (int64_t member = 0; count < limit;) {
      if (!pending_.Next(member)) {
        if (NextChunk()) continue;
        break;
      }
      const int32_t row = roi_ * voxels_ + Voxels().GetValue(member) - rows_.begin;
      const int32_t rank = counts_.GetValue(row);
      if (rank == quota_) continue;
      counts_.SetValue(row, rank + 1);
      picks_.SetValue(3 * count, scan_.Indices().GetValue(member));
      picks_.SetValue(3 * count + 1, row);
      picks_.SetValue(3 * count++ + 2, rank);
    }
    return count;
  }

  __aicore__ inline Pick At(int64_t pick) const {
    return {picks_.GetValue(3 * pick), picks_.GetValue(3 * pick + 1),
            picks_.GetValue(3 * pick + 2)};
  }

  // How many of an RoI's points lie in its first `voxels` voxels. This ends a pass.
  __aicore__ inline int64_t MembersWithin(int64_t roi, int64_t voxels) {
    Rewind({roi * voxels_, roi * voxels_ + voxels});
    int64_t count = 0;
    while (NextChunk()) count += CountBits(As<uint64_t>(wanted_), ChunkLanes());
    return count;
  }

  // What it costs to list an RoI's members, and to go through that list once.
  __aicore__ inline float ListingCycles(const Population& roi) const {
    const float chunks = AsFloat(CeilDiv(roi.members, kChunk));
    return scan_.Cycles(roi) + chunks * 50 * kCallCycles + AsFloat(roi.members);
  }
  __aicore__ inline float PassCycles(const Population& roi) const {
    const float chunks = AsFloat(CeilDiv(roi.members, kChunk));
    const float load = chunks > 1.0f ? kCopyCycles + kChunk * kListItems * kItemCycles : 0.0f;
    return chunks * (load + 8 * kCallCycles) + AsFloat(roi.members) * kItemCycles;
  }

 private:
  static constexpr int64_t kChunk = MemberScan::kChunk;

  __aicore__ inline void Rewind(const Range& rows) {
    rows_ = rows;
    roi_ = rows.begin / voxels_;
    chunk_ = -1;
    pending_ = SetBits();
  }

  __aicore__ inline Range ChunkLanes() const {
    return {0, Least(members_ - chunk_ * kChunk, kChunk)};
  }

  // A chunk's voxels take the place of its x, so that they follow its indices in UB.
  __aicore__ inline LocalTensor<int32_t> Voxels() const { return As<int32_t>(scan_.Axis(kBoxX)); }
  __aicore__ inline Runs Listed(int64_t chunk) const {
    return Runs(chunk, 1).Scaled(kChunk * kListItems);
  }

  // Which of `side` equal cells a distance falls in. The last cell is closed, and 0 / 0 is 0.
  __aicore__ inline Vec CellOf(const Vec& distance, float length, int32_t side) {
    const float cells = static_cast<float>(side);
    const Vec ratio = distance / Splat(pool_, length / cells);
    const Vec place = Lesser(Where(ratio > 0.0f, ratio, 0.0f), cells - 1.0f);
    const Vec nearest = Nearest(place);
    Vec cell = Where(nearest <= place, nearest, nearest - 1.0f);
    RoundToInt(cell.Ints(), cell.data, pool_.Count());
    return cell;
  }

  __aicore__ inline void AddAxis(const Vec& distance, float length, int32_t side) {
    const Vec cell = CellOf(distance, length, side);
    Muls(Voxels(), Voxels(), side, pool_.Count());
    Fence();
    Add(Voxels(), Voxels(), cell.Ints(), pool_.Count());
    Fence();
  }

  __aicore__ inline void FindVoxels(const Solid& roi, int64_t count) {
    pool_.Use(count);
    const Coordinates local =
        roi.Local({Vec(pool_, scan_.Axis(kBoxX)), Vec(pool_, scan_.Axis(kBoxY)),
                   Vec(pool_, scan_.Axis(kBoxZ))});
    ZeroBytes(Voxels(), pool_.Count() * sizeof(int32_t));
    AddAxis(local.x + roi.dx * 0.5f, roi.dx, sides_[kBoxX]);
    AddAxis(local.y + roi.dy * 0.5f, roi.dy, sides_[kBoxY]);
    AddAxis(local.z, roi.dz, sides_[kBoxZ]);
  }

  __aicore__ inline void ListMembers() {
    const Solid roi = rois_.At(roi_);
    listed_roi_ = roi_;
    members_ = 0;
    scan_.Start(roi_, 0);
    PipeBarrier<PIPE_MTE3>();  // The last RoI's list may still be on its way.
    for (int64_t count = scan_.Next(); count > 0; count = scan_.Next()) {
      FindVoxels(roi, count);
      loaded_chunk_ = members_ / kChunk;
      members_ += count;
      if (members_ >= kChunk) writer_.Items(list_, Listed(loaded_chunk_), scan_.Indices());
    }
    if (members_ >= kChunk) Sync<HardEvent::MTE3_MTE2>();
  }

  // How far each member's row lies past `row`. Only the sign is exact.
  __aicore__ inline Vec VoxelsFrom(int64_t row) {
    const int32_t voxel = Most(Least(row - roi_ * voxels_, voxels_), 0);
    Vec distance(pool_);
    Adds(distance.Ints(), Voxels(), -voxel, pool_.Count());
    Fence();
    IntToFloat(distance.data, distance.Ints(), pool_.Count());
    return distance;
  }

  // Marks the members of the next chunk that fall in the pass's rows. False when there is none.
  __aicore__ inline bool NextChunk() {
    for (++chunk_;; ++roi_, chunk_ = 0) {
      if (roi_ * voxels_ >= rows_.end) return false;
      if (listed_roi_ != roi_) ListMembers();
      if (chunk_ * kChunk < members_) break;
    }
    if (loaded_chunk_ != chunk_) {
      const Runs runs = Listed(loaded_chunk_ = chunk_);
      CopyBytes(scan_.Indices(), reader_.Read(list_, runs), runs.count * sizeof(int32_t));
      reader_.Release();
    }
    pool_.Use(ChunkLanes().Size());
    Mask wanted = VoxelsFrom(rows_.begin) >= 0.0f;
    wanted &= VoxelsFrom(rows_.end) < 0.0f;
    CopyBytes(wanted_, wanted.data, pool_.Count() / 8);
    Sync<HardEvent::V_S>();
    pending_ = SetBits(As<uint64_t>(wanted_), ChunkLanes());
    return true;
  }

  Reader& reader_;
  Writer& writer_;
  Pool& pool_;
  int32_t sides_[kPointItems];
  int64_t voxels_;
  int64_t quota_;
  SolidReader rois_;
  MemberScan scan_;
  LocalTensor<float> wanted_;
  LocalTensor<int32_t> counts_;
  LocalTensor<int32_t> picks_;
  Gm list_;
  int64_t listed_roi_ = -1;
  int64_t members_ = 0;
  int64_t loaded_chunk_ = 0;
  Range rows_ = {0, 0};
  int64_t roi_ = 0;
  int64_t chunk_ = 0;
  SetBits pending_;
};

}  // namespace ms_ops
