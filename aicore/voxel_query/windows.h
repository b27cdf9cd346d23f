// Finds the occupied cells of windows, in the order of the walk.
//
// Rows of the windows are copied into a buffer, a layer with each copy, until it is full. The
// vector unit then packs and compares all their cells, and the scalar unit visits only the occupied
// ones. Every copied row has the same width, so that one table packs them: at the grid's edge a
// copy is shifted inwards, and the cells outside the window are passed over.
#pragma once

#include "hits.h"

namespace ms_ops {

class WindowCells {
 public:
  template <typename Tiling>
  __aicore__ inline WindowCells(Dma& dma, const Tiling& t, GM_ADDR point_indices, HitLists& lists)
      : dma_(dma),
        lists_(lists),
        grid_(point_indices, t.grid[0] * t.grid[1] * t.grid[2] * t.grid[3], t.cell_type),
        grid_width_(t.grid[3]),
        width_(t.cells_step),
        pitch_(RoundUp(width_, grid_.Block())),
        room_(kWords * sizeof(int32_t) / (pitch_ * grid_.item_bytes)),
        reader_(dma, kWords * sizeof(int32_t)),
        table_(Allocate<int32_t>(kWords)),
        packed_(Allocate<int32_t>(kWords)),
        narrowed_(Allocate<int32_t>(kWords / 2)),
        floats_(Allocate<float>(kWords)),
        bits_(Allocate<uint8_t>(kWords / 8)) {
    StridedTable(table_, packed_, room_ * RowWords(), 0, sizeof(int32_t))
        .Every(RowWords(), pitch_ * grid_.item_bytes);
    // Narrowing and Compare run on past the last cell.
    ZeroBytes(packed_, kWords * sizeof(int32_t));
    ZeroBytes(floats_, kWords * sizeof(float));
  }

  // Adds the cells `xs` of some rows of the grid, which follow each other, to a centre's walk.
  __aicore__ inline void AddLayer(int64_t centre, const Range& rows, const Range& xs) {
    // To keep the walk's order, rows that take several copies go one at a time.
    const bool narrow = xs.Size() <= width_;
    for (int64_t row = rows.begin, x = xs.begin; row < rows.end && lists_.Wants(centre);) {
      if (copy_count_ == 0) buffer_ = reader_.Begin();
      const int64_t count = narrow ? Least(rows.end - row, room_ - used_) : 1;
      const int64_t start = Least(x, grid_width_ - width_);
      dma_.Load(buffer_[used_ * pitch_ * grid_.item_bytes], grid_,
                Runs(row * grid_width_ + start, width_, count, grid_width_, pitch_));
      used_ += count;
      copies_[copy_count_++] = {static_cast<int16_t>(centre), static_cast<int16_t>(used_),
                                static_cast<int16_t>(x - start),
                                static_cast<int16_t>(Least(xs.end - start, width_))};
      if (used_ == room_ || copy_count_ == kMostCopies) Flush();
      x += width_;
      if (x < xs.end) continue;
      row += count;
      x = xs.begin;
    }
  }

  // Offers the occupied cells in the buffer to the lists.
  __aicore__ inline void Flush() {
    if (copy_count_ == 0) return;
    const int64_t count = used_ * width_;
    Sync<HardEvent::S_V>();
    GatherAll(packed_, As<int32_t>(reader_.Finish()), table_, used_ * RowWords());
    reader_.Release();
    const LocalTensor<int32_t> cells =
        NarrowIndices(narrowed_, As<uint8_t>(packed_), grid_.type, As<int32_t>(floats_), count);
    IntToFloat(floats_, cells, count);
    CompareScalar(bits_, floats_, 0.0f, CMPMODE::GE, RoundUp(count, kLanes));
    Fence();
    Sync<HardEvent::V_S>();
    SetBits occupied(As<uint64_t>(bits_), {0, count});
    for (int64_t cell = 0, index = 0; occupied.Next(cell);) {
      while (cell >= copies_[index].rows_end * width_) ++index;
      const Copy& copy = copies_[index];
      const bool inside = cell % width_ >= copy.x_begin && cell % width_ < copy.x_end;
      if (inside && lists_.Wants(copy.centre)) lists_.Offer(copy.centre, cells.GetValue(cell));
    }
    used_ = copy_count_ = 0;
  }

 private:
  static constexpr int64_t kWords = 5120;
  static constexpr int64_t kMostCopies = 128;

  struct Copy {
    int16_t centre;
    int16_t rows_end;  // In the buffer.
    int16_t x_begin;   // The part of each row that is in the window.
    int16_t x_end;
  };

  __aicore__ inline int64_t RowWords() const { return width_ * grid_.item_bytes / sizeof(int32_t); }

  Dma& dma_;
  HitLists& lists_;
  Gm grid_;
  int64_t grid_width_;
  int64_t width_;
  int64_t pitch_;
  int64_t room_;  // The rows that the buffer holds.
  Reader reader_;
  LocalTensor<int32_t> table_;
  LocalTensor<int32_t> packed_;
  LocalTensor<int32_t> narrowed_;
  LocalTensor<float> floats_;
  LocalTensor<uint8_t> bits_;
  LocalTensor<uint8_t> buffer_;
  int64_t used_ = 0;
  int64_t copy_count_ = 0;
  Copy copies_[kMostCopies];
};

}  // namespace ms_ops
