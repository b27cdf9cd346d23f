// An RoI's members with their voxels, in index order. They are listed once, in the core's part of
// the workspace. However many tiles the RoI's output takes, each then reads just that.
#pragma once

#include "../common/box_members.h"
#include "frame.h"

namespace ms_ops {

// The tensors that the kernels open with, and their workspace.
struct PoolingInputs {
  GM_ADDR rois;
  GM_ADDR pts;
  GM_ADDR pts_feature;
  GM_ADDR members;
  GM_ADDR box_counts;
  GM_ADDR workspace;
};

class VoxelList {
  static constexpr int64_t kPlanes = 8;
  static constexpr int64_t kBatch = MemberScan::kMost;

 public:
  // The entries that are in UB together.
  static constexpr int64_t kChunk = 2048;
  static constexpr int64_t kScratchItems = kPlanes * kBatch + MemberScan::kBatchItems;
  static_assert(MemberScan::kScratchItems <= kPlanes * kBatch);

  // The reader, the writer and `scratch` are free between calls.
  template <typename Tiling>
  __aicore__ inline VoxelList(Dma& dma, Reader& reader, Writer& writer,
                              const LocalTensor<float>& scratch, const Tiling& t,
                              const PoolingInputs& in)
      : dma_(dma),
        writer_(writer),
        batch_(scratch[kPlanes * kBatch]),
        pool_(scratch, kBatch),
        scan_(dma, reader, scratch, Gm(in.pts, t.points * kPointItems, t.point_type), t.points,
              in.members, t.rois),
        capacity_(RoundUp(t.points, kWordPoints)),
        list_(in.workspace + GetBlockIdx() * kListItems * capacity_ * sizeof(int32_t),
              kListItems * capacity_, kInt32),
        chunk_(Allocate<int32_t>(kListItems * kChunk)),
        wanted_(Allocate<uint8_t>(2 * kChunk / 8)) {}

  __aicore__ inline void List(int64_t roi, const Frame& frame, const Grid& grid) {
    length_ = 0;
    loaded_ = -1;
    scan_.Start(roi, 0);
    PipeBarrier<PIPE_MTE3>();  // The last RoI's list may still be on its way.
    for (int64_t count = 0; (count = FillBatch()) > 0; length_ += count) {
      pool_.Use(count);
      const Vec voxels = VoxelsOf(pool_, batch_, kBatch, frame, grid);
      // An index of -1 makes the voxel -1 too.
      const LocalTensor<int32_t> entries = As<int32_t>(writer_.Begin());
      Mins(entries[count], Indices(), 0, count);
      CopyBytes(entries, Indices(), count * sizeof(int32_t));
      Or(As<uint16_t>(entries[count]), As<uint16_t>(entries[count]), As<uint16_t>(voxels.data),
         2 * count);
      writer_.Write(list_, Runs(length_, count, kListItems, capacity_, count));
    }
    if (length_ > 0) Sync<HardEvent::MTE3_MTE2>();
  }

  __aicore__ inline int64_t Chunks() const { return CeilDiv(length_, kChunk); }

  // The entries of a chunk that lie in a tile of voxels. `work` holds a chunk.
  __aicore__ inline SetBits Within(int64_t chunk, const Range& voxels,
                                   const LocalTensor<float>& work) {
    const int64_t count = Least(length_ - chunk * kChunk, kChunk);
    if (loaded_ != chunk) {
      dma_.Load(chunk_, list_,
                Runs((loaded_ = chunk) * kChunk, count, kListItems, capacity_, kChunk));
      Sync<HardEvent::MTE2_V>();
    }
    const int32_t lanes = RoundUp(count, kLanes);
    const LocalTensor<uint16_t> from_first = As<uint16_t>(wanted_);
    const LocalTensor<uint16_t> before_end = from_first[kChunk / 16];
    Duplicate(As<int32_t>(work[lanes - kLanes]), -1, kLanes);
    Fence();
    Adds(As<int32_t>(work), chunk_[kChunk], static_cast<int32_t>(-voxels.begin), count);
    Fence();
    IntToFloat(work, As<int32_t>(work), lanes);
    CompareScalar(As<uint8_t>(from_first), work, 0.0f, CMPMODE::GE, lanes);
    CompareScalar(As<uint8_t>(before_end), work, AsFloat(voxels.Size()), CMPMODE::LT, lanes);
    Fence();
    And(from_first, from_first, before_end, lanes / 16);
    Fence();
    Sync<HardEvent::V_S>();
    return SetBits(As<uint64_t>(wanted_), {0, count});
  }

  // Leaves the voxels of some entries from all over the list in `work`, as floats, and returns how
  // many. Those of padding are -1, as are the lanes after them.
  __aicore__ inline int64_t Sample(const LocalTensor<float>& work) {
    if (length_ == 0) return 0;
    const int64_t block = list_.Block();
    const int64_t step = RoundUp(CeilDiv(length_, kSamples / block), block);
    const Runs runs(capacity_, block, CeilDiv(length_, step), step, block);
    loaded_ = -1;
    dma_.Load(chunk_, list_, runs);
    Duplicate(work, -1.0f, kSamples);
    Fence();
    Sync<HardEvent::MTE2_V>();
    IntToFloat(work, chunk_, runs.Extent());
    return runs.Extent();
  }

  // How many of those lie in a voxel from `first` on.
  __aicore__ inline int64_t SampledFrom(int64_t first, const LocalTensor<float>& work) {
    CompareScalar(wanted_, work, AsFloat(first), CMPMODE::GE, kSamples);
    Fence();
    Sync<HardEvent::V_S>();
    return CountBits(As<uint64_t>(wanted_), {0, kSamples});
  }

  __aicore__ inline int64_t Length() const { return length_; }

  // Of an entry of the chunk that `Within` searched.
  __aicore__ inline int32_t Point(int64_t entry) const { return chunk_.GetValue(entry); }
  __aicore__ inline int32_t Voxel(int64_t entry) const { return chunk_.GetValue(kChunk + entry); }

 private:
  static constexpr int64_t kSamples = 256;

  __aicore__ inline LocalTensor<int32_t> Indices() const {
    return As<int32_t>(batch_[MemberScan::kIndexPlane * kBatch]);
  }

  // Joins the scan's batches, each padded to whole blocks with an index of -1. One that needs
  // padding has ended with a word of the census, so the list never outgrows those words' points.
  __aicore__ inline int64_t FillBatch() {
    Duplicate(Indices(), -1, kBatch);
    Fence();
    int64_t filled = 0;
    for (int64_t count = 1; count > 0 && filled < kBatch; filled += RoundUp(count, list_.Block())) {
      count = scan_.Next(batch_[filled], kBatch - filled);
    }
    return filled;
  }

  Dma& dma_;
  Writer& writer_;
  LocalTensor<float> batch_;
  Pool pool_;
  MemberScan scan_;
  int64_t capacity_;
  Gm list_;
  LocalTensor<int32_t> chunk_;
  LocalTensor<uint8_t> wanted_;
  int64_t length_ = 0;
  int64_t loaded_ = -1;
};

}  // namespace ms_ops
