// Gathers columns of a channel-first tensor [B, C, N] for one tile of picks, a block of channels at
// a time.
//
// Either the channels' lines pass through UB (lines.h), or each pick is one strided copy (picks.h)
// and a Gather puts the elements in order. `PlanColumns` in columns_plan.h chooses.
#pragma once

#include "lines.h"
#include "picks.h"

namespace ms_ops {

class ColumnGather {
 public:
  // A block is up to `channel_step` rows of up to `stride` picks. `segment` is the length in which
  // lines are loaded, and `stride` then a multiple of 16; or 0, for a copy for each pick. `scratch`
  // holds a block of int32, and is free again afterwards.
  __aicore__ inline ColumnGather(Dma& dma, const Gm& source, int64_t points, int64_t channel_step,
                                 int64_t stride, int64_t segment,
                                 const LocalTensor<int32_t>& scratch)
      : dma_(dma),
        source_(source),
        points_(points),
        stride_(stride),
        segment_(segment),
        slot_bytes_(channel_step * kBlockBytes),
        reader_(dma, segment > 0 ? LineSegments::Bytes(channel_step, segment, source.item_bytes)
                                 : slot_bytes_ * stride),
        offsets_(Allocate<int32_t>(segment > 0 ? stride : channel_step * stride)),
        partial_(Allocate<uint8_t>(IsCut() ? channel_step * stride * source.item_bytes : 0)) {
    if (segment > 0) return;
    StridedTable(offsets_, scratch, channel_step * stride, 0, slot_bytes_)
        .Every(stride, kBlockBytes);
  }

  // Sets the picks, each valid or -1, for the blocks that follow.
  __aicore__ inline void Pick(const LocalTensor<int32_t>& indices, int64_t count) {
    indices_ = indices;
    count_ = count;
    if (segment_ == 0) return Sync<HardEvent::V_S>();
    if (!IsCut()) LineSegments(source_, points_, {0, points_}).Offsets(offsets_, indices, count);
  }

  // The picks of `rows` rows from `first_row` on, where rows count through batch and channels.
  __aicore__ inline void Block(const LocalTensor<uint8_t>& target, int64_t first_row,
                               int64_t rows) {
    const int64_t extent = (rows - 1) * stride_ + count_;
    if (segment_ == 0) {
      const Runs column(first_row * points_, 1, rows, points_, source_.Block());
      GatherItems(target,
                  ReadPicks(dma_, reader_, source_, column, 1, indices_, count_, slot_bytes_),
                  source_.item_bytes, offsets_, extent);
      return reader_.Release();
    }
    for (int64_t begin = 0; begin < points_; begin += segment_) {
      const LineSegments lines(source_, points_, {begin, Least(begin + segment_, points_)});
      lines.Load(dma_, reader_.Begin(), first_row, rows);
      if (IsCut()) lines.Offsets(offsets_, indices_, count_);
      const LocalTensor<uint8_t> loaded = reader_.Finish();
      lines.PutZeros(loaded, rows);
      lines.Gather(begin == 0 ? target : partial_, stride_, loaded, rows, offsets_, count_);
      reader_.Release();
      if (begin > 0) MergeBits(target, partial_, extent * source_.item_bytes);
    }
  }

 private:
  __aicore__ inline bool IsCut() const { return segment_ > 0 && segment_ < points_; }

  Dma& dma_;
  Gm source_;
  int64_t points_;
  int64_t stride_;
  int64_t segment_;
  int64_t slot_bytes_;  // Of one pick's channels.
  Reader reader_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<uint8_t> partial_;
  LocalTensor<int32_t> indices_;
  int64_t count_ = 0;
};

}  // namespace ms_ops
