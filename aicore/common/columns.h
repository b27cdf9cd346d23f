// Gathers columns of a channel-first tensor [B, C, N], a block of channels and picks at a time.
//
// Where there are about as many picks as points, whole rows are loaded and the vector unit gathers
// from them. Else each pick is one strided DMA, and the vector unit puts the elements in order;
// that way N is unlimited. `PlanColumns` in columns_plan.h chooses.
#pragma once

#include "kernel.h"

namespace ms_ops {

// Reads indices of either type, in pieces so that little UB goes to staging them.
class IndexReader {
 public:
  __aicore__ inline explicit IndexReader(Dma& dma)
      : reader_(dma, kPiece * sizeof(int64_t)), scratch_(Allocate<int32_t>(kPiece)) {}

  // Every index outside [0, limit) becomes -1. `target` holds `count` rounded up to 32.
  __aicore__ inline void Read(const LocalTensor<int32_t>& target, const Gm& indices, int64_t offset,
                              int64_t count, int32_t limit) {
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t size = Least(count - done, kPiece);
      const LocalTensor<int32_t> piece = target[done];
      reader_.Ints(piece, indices, Runs(offset + done, size), scratch_);
      // Clipped, only `limit` itself is left to move, and max(index + 1 - limit, 0) marks it.
      Clip(piece, piece, -1, limit, size);
      Adds(scratch_, piece, 1 - limit, size);
      Fence();
      Maxs(scratch_, scratch_, 0, size);
      Fence();
      Muls(scratch_, scratch_, -1 - limit, size);
      Fence();
      Add(piece, piece, scratch_, size);
      Fence();
    }
  }

 private:
  static constexpr int64_t kPiece = 512;

  Reader reader_;
  LocalTensor<int32_t> scratch_;
};

// Loads `first`, moved on by `index_step` elements per unit of each index, into consecutive slots;
// index -1 gives a slot of zeros. The scalar unit must be able to read `indices`.
__aicore__ inline LocalTensor<uint8_t> ReadPicks(Dma& dma, Reader& reader, const Gm& source,
                                                 const Runs& first, int64_t index_step,
                                                 const LocalTensor<int32_t>& indices, int64_t count,
                                                 int64_t slot_bytes) {
  const LocalTensor<uint8_t> slots = reader.Begin();
  int64_t missing = 0;
  for (int64_t pick = 0; pick < count; ++pick) {
    const int32_t index = indices.GetValue(pick);
    Runs runs = first;
    runs.offset += index * index_step;
    if (index >= 0) dma.Load(slots[pick * slot_bytes], source, runs);
    missing += index < 0 ? 1 : 0;
  }
  const LocalTensor<uint8_t> loaded = reader.Finish();
  for (int64_t pick = 0; missing > 0; ++pick) {
    if (indices.GetValue(pick) >= 0) continue;
    Duplicate(As<int32_t>(loaded[pick * slot_bytes]), 0, slot_bytes / 4);
    --missing;
  }
  Fence();
  return loaded;
}

class ColumnGather {
 public:
  // A block is up to `channel_step` rows of up to `stride` picks. With whole rows, `stride` is a
  // multiple of 16. `scratch` holds a block of int32, and is free again afterwards.
  __aicore__ inline ColumnGather(Dma& dma, const Gm& source, int64_t points, int64_t channel_step,
                                 int64_t stride, bool whole_rows,
                                 const LocalTensor<int32_t>& scratch)
      : dma_(dma),
        source_(source),
        points_(points),
        stride_(stride),
        whole_rows_(whole_rows),
        slot_bytes_(whole_rows ? kBlockBytes + RoundUp(points * source.item_bytes, kBlockBytes)
                               : channel_step * kBlockBytes),
        reader_(dma, slot_bytes_ * (whole_rows ? channel_step : stride)) {
    if (whole_rows) return;
    order_ = Allocate<int32_t>(channel_step * stride);
    StridedTable(order_, scratch, channel_step * stride, 0, slot_bytes_).Every(stride, kBlockBytes);
  }

  // Sets the picks, each valid or -1, for the blocks that follow. It takes over `indices`.
  __aicore__ inline void Pick(const LocalTensor<int32_t>& indices, int64_t count) {
    indices_ = indices;
    count_ = count;
    if (!whole_rows_) return Sync<HardEvent::V_S>();
    // Each row comes after a block of zeros, which is where -1 then points.
    Muls(indices, indices, static_cast<int32_t>(source_.item_bytes), count);
    Fence();
    Adds(indices, indices, +kBlockBytes, count);
    Fence();
  }

  // The picks of `rows` rows from `first_row` on, where rows count through batch and channels.
  __aicore__ inline void Block(const LocalTensor<uint8_t>& target, int64_t first_row,
                               int64_t rows) {
    const int64_t item_bytes = source_.item_bytes;
    if (whole_rows_) {
      dma_.Load(reader_.Begin()[kBlockBytes], source_,
                Runs(first_row * points_, points_, rows, points_, slot_bytes_ / item_bytes));
      const LocalTensor<uint8_t> slots = reader_.Finish();
      for (int64_t row = 0; row < rows; ++row) {
        ZeroBytes(slots[row * slot_bytes_], kBlockBytes);
        GatherItems(target[row * stride_ * item_bytes], slots[row * slot_bytes_], item_bytes,
                    indices_, count_);
      }
    } else {
      const Runs column(first_row * points_, 1, rows, points_, source_.Block());
      GatherItems(target,
                  ReadPicks(dma_, reader_, source_, column, 1, indices_, count_, slot_bytes_),
                  item_bytes, order_, (rows - 1) * stride_ + count_);
    }
    reader_.Release();
  }

 private:
  Dma& dma_;
  Gm source_;
  int64_t points_;
  int64_t stride_;
  bool whole_rows_;
  int64_t slot_bytes_;  // Of a row with its zeros, or else of one pick's channels.
  Reader reader_;
  LocalTensor<int32_t> order_;
  LocalTensor<int32_t> indices_;
  int64_t count_ = 0;
};

}  // namespace ms_ops
