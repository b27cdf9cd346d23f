// Turns a tensor of any shape, by Gather.
//
// A unit of work is a tile in the output's five axes (axes.h). The matching tile of the input is
// loaded as runs padded to whole blocks, one Gather puts its words in the output's order, and the
// result is stored as runs again. A smaller tile at an edge keeps the layout of a whole one, so the
// Gather's offsets are built once. Words are 4 or 2 bytes where a pixel allows it; single bytes,
// which Gather does not take, pass through float16.
#pragma once

#include "../common/kernel.h"
#include "axes.h"

namespace ms_ops {

// Whether an axis of the output runs backwards through the input.
__aicore__ inline bool FlipsRows(int32_t turns) { return turns >= 2; }
__aicore__ inline bool FlipsColumns(int32_t turns) { return turns == 1 || turns == 2; }

// One side of the copy: where a tile lies in a tensor, and how it is laid out in UB. Arrays are
// indexed by the output's axes, and strides count words.
class TileLayout {
 public:
  __aicore__ inline TileLayout(const int64_t* sizes, const int64_t* tiles, bool transposed,
                               int64_t block) {
    int64_t stride = 1;
    for (int32_t place = kInner; place >= 0; --place) {
      int32_t axis = place;
      if (transposed && place == kRows) axis = kColumns;
      if (transposed && place == kColumns) axis = kRows;
      gm_stride[axis] = stride;
      ub_stride[axis] = words;
      stride *= sizes[axis];
      words *= tiles[axis];
      repeats_[axis] = cut_axis_ != kAxes;
      if (!repeats_[axis] && (tiles[axis] < sizes[axis] || place == 0)) {
        cut_axis_ = axis;
        words = RoundUp(words, block);
      }
      // One DMA takes the axis with the most runs, and a loop takes the others.
      if (repeats_[axis] && (row_axis_ == kAxes || tiles[axis] > tiles[row_axis_]))
        row_axis_ = axis;
    }
  }

  __aicore__ inline int64_t Copies(const int64_t* extents) const {
    int64_t copies = 1;
    for (int32_t axis = 0; axis < kAxes; ++axis) copies *= Steps(axis, extents);
    return copies;
  }

  // The runs of one of a tile's copies, and their place in UB.
  __aicore__ inline Runs Copy(int64_t index, const int64_t* corner, const int64_t* extents,
                              int64_t& ub_offset) const {
    int64_t offset = 0;
    ub_offset = 0;
    for (int32_t axis = 0; axis < kAxes; ++axis) {
      const int64_t steps = Steps(axis, extents);
      offset += (corner[axis] + index % steps) * gm_stride[axis];
      ub_offset += index % steps * ub_stride[axis];
      index /= steps;
    }
    const int64_t run = extents[cut_axis_] * gm_stride[cut_axis_];
    if (row_axis_ == kAxes) return Runs(offset, run);
    return Runs(offset, run, extents[row_axis_], gm_stride[row_axis_], ub_stride[row_axis_]);
  }

  int64_t gm_stride[kAxes];
  int64_t ub_stride[kAxes];
  int64_t words = 1;

 private:
  __aicore__ inline int64_t Steps(int32_t axis, const int64_t* extents) const {
    return repeats_[axis] && axis != row_axis_ ? extents[axis] : 1;
  }

  bool repeats_[kAxes];       // Whether a step along the axis starts another run.
  int32_t cut_axis_ = kAxes;  // The slowest axis within a run.
  int32_t row_axis_ = kAxes;
};

class GatheredTurn {
 public:
  template <typename Tiling>
  __aicore__ inline GatheredTurn(Dma& dma, const Tiling& t, GM_ADDR image, GM_ADDR rotated)
      : dma_(dma),
        sizes_{t.outer, t.rows, t.middle, t.columns, t.inner},
        tiles_{t.outer_tile, t.rows_tile, t.middle_tile, t.columns_tile, t.inner_tile},
        turns_(t.turns),
        image_(image, t.outer * t.rows * t.middle * t.columns * t.inner, t.word_bytes),
        rotated_(rotated, image_.size_bytes / t.word_bytes, t.word_bytes),
        from_(sizes_, tiles_, t.turns % 2 == 1, image_.Block()),
        to_(sizes_, tiles_, false, image_.Block()),
        reader_(dma_, t.tile_words * t.word_bytes),
        writer_(dma_, t.tile_words * t.word_bytes),
        offsets_(Allocate<int32_t>(t.tile_words)),
        shifted_(Allocate<int32_t>(t.tile_words)),
        rest_(Allocate<float>(kPiece)),
        digit_(Allocate<float>(kPiece)),
        wide_from_(Allocate<half>(t.word_bytes == 1 ? t.tile_words : 0)),
        wide_to_(Allocate<half>(t.word_bytes == 1 ? t.tile_words : 0)) {
    if (turns_ != 0 && t.units > 0) BuildOffsets();
  }

  __aicore__ inline void Process(int64_t unit) {
    int64_t corner[kAxes];
    int64_t source[kAxes];
    int32_t shift = 0;
    for (int32_t axis = kInner; axis >= 0; --axis) {
      const int64_t shortest = CeilDiv(rotated_.Block(), to_.gm_stride[axis]);
      const Range range = NextAxis(unit, sizes_[axis], tiles_[axis], shortest);
      corner[axis] = range.begin;
      source[axis] = Flips(axis) ? sizes_[axis] - range.end : range.begin;
      if (Flips(axis)) shift += (tiles_[axis] - range.Size()) * from_.ub_stride[axis];
      extents_[axis] = range.Size();
    }
    CopyIn(source);
    Compute(shift == 0 ? offsets_ : Shifted(shift));
    CopyOut(corner);
  }

 private:
  static constexpr int64_t kPiece = 1024;

  __aicore__ inline bool Flips(int32_t axis) const {
    return (axis == kRows && FlipsRows(turns_)) || (axis == kColumns && FlipsColumns(turns_));
  }

  __aicore__ inline void CopyIn(const int64_t* corner) {
    const LocalTensor<uint8_t> tile = reader_.Begin();
    for (int64_t index = 0, at = 0; index < from_.Copies(extents_); ++index) {
      const Runs runs = from_.Copy(index, corner, extents_, at);
      dma_.Load(tile[at * image_.item_bytes], image_, runs);
    }
  }

  // A flipped axis is read from its end, which in a smaller tile comes `shift` words earlier.
  __aicore__ inline LocalTensor<int32_t> Shifted(int32_t shift) {
    Adds(shifted_, offsets_, -shift * GatherBytes(), to_.words);
    Fence();
    Maxs(shifted_, shifted_, 0, to_.words);
    Fence();
    return shifted_;
  }

  __aicore__ inline int32_t GatherBytes() const { return Most(image_.item_bytes, sizeof(half)); }

  __aicore__ inline void Compute(const LocalTensor<int32_t>& offsets) {
    const LocalTensor<uint8_t> from = reader_.Finish();
    const LocalTensor<uint8_t> to = writer_.Begin();
    if (turns_ == 0) {
      DataCopy(to, from, to_.words * image_.item_bytes);
    } else if (image_.item_bytes > 1) {
      GatherItems(to, from, image_.item_bytes, offsets, to_.words);
    } else {
      Cast(wide_from_, from, RoundMode::CAST_NONE, from_.words);
      Fence();
      GatherAll(wide_to_, wide_from_, offsets, to_.words);
      Cast(to, wide_to_, RoundMode::CAST_TRUNC, to_.words);
      Fence();
    }
    reader_.Release();
  }

  __aicore__ inline void CopyOut(const int64_t* corner) {
    const LocalTensor<uint8_t> tile = writer_.Finish();
    for (int64_t index = 0, at = 0; index < to_.Copies(extents_); ++index) {
      const Runs runs = to_.Copy(index, corner, extents_, at);
      dma_.Store(rotated_, runs, tile[at * image_.item_bytes]);
    }
    writer_.Release();
  }

  // Splits each output position into a digit per axis, and sums the digits' steps in the input.
  // All of it is exact in float32, which unlike int32 can be divided.
  __aicore__ inline void BuildOffsets() {
    int32_t first = 0;
    for (int32_t axis = 0; axis < kAxes; ++axis) {
      if (Flips(axis)) first += (tiles_[axis] - 1) * from_.ub_stride[axis];
    }
    for (int64_t done = 0; done < to_.words; done += kPiece) {
      const int64_t count = Least(to_.words - done, kPiece);
      const LocalTensor<float> sum = As<float>(offsets_[done]);
      Duplicate(sum, static_cast<float>(first), count);
      Iota(rest_, static_cast<float>(static_cast<int32_t>(done)), count);
      for (int32_t axis = 0; axis < kAxes; ++axis) {
        if (tiles_[axis] == 1) continue;
        const float period = static_cast<int32_t>(to_.ub_stride[axis]);
        const float step = static_cast<int32_t>(from_.ub_stride[axis]);
        Quotient(digit_, rest_, period, count);
        Axpy(rest_, digit_, -period, count);
        Axpy(sum, digit_, Flips(axis) ? -step : step, count);
        Fence();
      }
      // The padding after a run is never stored, but its offsets too must stay in the buffer.
      Clip(sum, sum, 0.0f, static_cast<float>(static_cast<int32_t>(from_.words - 1)), count);
      Muls(sum, sum, static_cast<float>(GatherBytes()), count);
      Fence();
      RoundToInt(offsets_[done], sum, count);
    }
  }

  Dma& dma_;
  int64_t sizes_[kAxes];
  int64_t tiles_[kAxes];
  int64_t extents_[kAxes] = {};
  int32_t turns_;
  Gm image_;
  Gm rotated_;
  TileLayout from_;
  TileLayout to_;
  Reader reader_;
  Writer writer_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> shifted_;
  LocalTensor<float> rest_;
  LocalTensor<float> digit_;
  LocalTensor<half> wide_from_;
  LocalTensor<half> wide_to_;
};

}  // namespace ms_ops
