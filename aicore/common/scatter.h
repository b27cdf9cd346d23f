// Sums rows of channels into indexed points: the gradient of a gather, in either layout.
//
// 910B has no Scatter, so sums are made by atomic DMA. A unit of work is a tile of the output's
// points and channels. Its core keeps that tile as float32 [points, lanes] in its own slab of the
// workspace: it clears the slab, adds every row that falls in it, and then writes it out in the
// output's type and layout. No core waits for another, and sums are made in the order of the picks.
#pragma once

#include "columns.h"

namespace ms_ops {

class ScatterSum {
 public:
  // The rows that are handled at a time.
  static constexpr int64_t kRows = 64;

  // The tiling comes from `TileScatter`.
  template <typename Tiling>
  __aicore__ inline ScatterSum(Dma& dma, const Tiling& t, const Gm& output, bool channels_last,
                               GM_ADDR workspace)
      : output_(output),
        channels_(t.channels),
        points_(t.points),
        channel_tile_(t.channels_tile),
        point_tile_(t.points_tile),
        lanes_(t.lanes),
        channels_last_(channels_last),
        packed_(channels_last && t.channels <= t.channels_tile),
        reader_(dma, kRows * lanes_ * sizeof(float)),
        writer_(dma, kRows * lanes_ * sizeof(float)),
        floats_(Allocate<float>(kRows * lanes_)),
        to_output_(Allocate<int32_t>(kRows * lanes_)) {
    const int64_t slab_size = point_tile_ * lanes_;
    GM_ADDR slab = workspace + GetBlockIdx() * slab_size * sizeof(float);
    slab_ = Gm(slab, slab_size, kFloat32);
    sums_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(slab), slab_size);

    const LocalTensor<int32_t> scratch = As<int32_t>(floats_);
    if (channels_last) {
      const int64_t width = packed_ ? Most(channels_, 1) : lanes_;
      StridedTable(to_output_, scratch, kRows * width, 0, 4).Every(width, lanes_ * 4);
    } else {
      StridedTable(to_output_, scratch, kRows * lanes_, 0, lanes_ * 4).Every(kRows, 4);
      to_rows_ = Allocate<int32_t>(kRows * lanes_);
      StridedTable(to_rows_, scratch, kRows * lanes_, 0, kRows * 4).Every(lanes_, 4);
    }
  }

  // Clears the sums of a unit, and returns its place in the batch.
  __aicore__ inline int64_t Start(int64_t unit) {
    own_points_ = NextAxis(unit, points_, point_tile_, output_.Block());
    own_channels_ = NextAxis(unit, channels_, channel_tile_, channels_last_ ? output_.Block() : 0);
    writer_.Fill(slab_, {0, own_points_.Size() * lanes_}, 0);
    PipeBarrier<PIPE_MTE3>();
    return sample_ = unit;
  }

  // Reads `count` rows of the unit's channels as float32 [count, lanes]. `source` is laid out like
  // the output, with `length` in place of the points.
  __aicore__ inline void ReadRows(const LocalTensor<float>& rows, const Gm& source, int64_t length,
                                  int64_t first, int64_t count) {
    if (channels_last_) return reader_.Floats(rows, source, Tile(length, first, count));
    reader_.Floats(floats_, source, Tile(length, first, count));
    GatherAll(rows, floats_, to_rows_, count * lanes_);
  }

  // A buffer for the vector unit to fill with the rows of the next `Add`.
  __aicore__ inline LocalTensor<float> Rows() { return As<float>(writer_.Begin()); }

  __aicore__ inline bool Owns(int32_t point) const {
    return point >= own_points_.begin && point < own_points_.end;
  }

  // Adds row r to the point `indices[first + r * step]`, if the unit owns it. The scalar unit must
  // be able to read `indices`.
  __aicore__ inline void Add(const LocalTensor<int32_t>& indices, int64_t count, int64_t first,
                             int64_t step = 1) {
    const LocalTensor<float> rows = As<float>(writer_.Finish());
    SetAtomicAdd<float>();
    for (int64_t row = 0; row < count; ++row) {
      const int32_t point = indices.GetValue(first + row * step);
      if (Owns(point))
        DataCopy(sums_[(point - own_points_.begin) * lanes_], rows[row * lanes_], lanes_);
    }
    SetAtomicNone();
    writer_.Release();
  }

  __aicore__ inline void Finish() {
    Sync<HardEvent::MTE3_MTE2>();
    for (int64_t index = 0; index * kRows < own_points_.Size(); ++index) {
      const Range part = TileOf(index, own_points_.Size(), kRows, output_.Block());
      Runs runs = Tile(points_, own_points_.begin + part.begin, part.Size());
      if (packed_) runs = Runs(runs.offset, runs.rows * runs.count);
      const Runs rows(part.begin * lanes_, part.Size() * lanes_);
      GatherAll(floats_, As<float>(reader_.Read(slab_, rows)), to_output_, runs.Extent());
      reader_.Release();
      writer_.Floats(output_, runs, floats_);
    }
  }

 private:
  // The unit's channels at `count` positions of a tensor with `length` of them.
  __aicore__ inline Runs Tile(int64_t length, int64_t first, int64_t count) const {
    const int64_t width = own_channels_.Size();
    if (channels_last_) {
      const int64_t offset = (sample_ * length + first) * channels_ + own_channels_.begin;
      return Runs(offset, width, count, channels_, lanes_);
    }
    const int64_t offset = (sample_ * channels_ + own_channels_.begin) * length + first;
    return Runs(offset, count, width, length, kRows);
  }

  Gm output_;
  int64_t channels_;
  int64_t points_;
  int64_t channel_tile_;
  int64_t point_tile_;
  int64_t lanes_;
  bool channels_last_;
  bool packed_;  // A tile holds whole rows of the output, which are stored as one run.
  Reader reader_;
  Writer writer_;
  LocalTensor<float> floats_;
  LocalTensor<int32_t> to_output_;
  LocalTensor<int32_t> to_rows_;
  Gm slab_;
  GlobalTensor<float> sums_;
  int64_t sample_ = 0;
  Range own_points_ = {0, 0};
  Range own_channels_ = {0, 0};
};

}  // namespace ms_ops
