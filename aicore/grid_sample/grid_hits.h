// Collects the points that a scan has listed, with their gradients, until there are enough for long
// vector calls. Each point has a row of `summed_tile` floats, whichever layout `grad` has.
#pragma once

#include "grid_scan.h"

namespace ms_ops {

template <typename Tiling>
class GridHits {
 public:
  // `scratch` holds the rows of `held_points`, and is free between calls.
  __aicore__ inline GridHits(Dma& dma, const Tiling& t, GM_ADDR grad,
                             const LocalTensor<float>& scratch)
      : t_(t),
        dma_(dma),
        grad_(grad, t.batch * t.points * t.channels, t.grad_type),
        lanes_(t.summed_tile),
        table_(As<int32_t>(scratch)),
        coordinates_(Allocate<float>(t.axes * t.held_points)),
        rows_(Allocate<float>(t.held_points * lanes_)),
        offsets_(Allocate<int32_t>(t.held_points)),
        order_(Allocate<int32_t>(t.held_points)),
        lane_bytes_(Allocate<int32_t>(lanes_)) {
    GetTPipePtr()->InitBuffer(queue_, 1, t.grad_bytes);
    if (grad_.type != kFloat32) picked_ = Allocate<uint8_t>(t.held_points * lanes_ * 2);
    Iota(order_, 0, t.held_points);
  }

  __aicore__ inline void Begin(int64_t sample, const Range& channels) {
    sample_ = sample;
    channels_ = channels;
    const int32_t channel_bytes = (t_.channels_last ? 1 : t_.scan_points) * grad_.item_bytes;
    Mins(lane_bytes_, order_, static_cast<int32_t>(channels.Size() - 1), lanes_);
    Fence();
    Muls(lane_bytes_, lane_bytes_, channel_bytes, lanes_);
    Fence();
  }

  __aicore__ inline int32_t Count() const { return count_; }
  __aicore__ inline int32_t Room() const { return t_.held_points - count_; }

  // Takes some of a scan's hits, the first of which starts a group. Points that reach no pixel fill
  // their last group. The scan began at `start` in the sample.
  __aicore__ inline void Add(const GridScan<Tiling>& scan, int64_t start, const Range& which) {
    const int32_t count = which.Size();
    const int32_t padded = RoundUp(count, kGroupPoints);
    const LocalTensor<int32_t> hits = scan.Hits()[which.begin];
    const Range span = {hits.GetValue(0), hits.GetValue(count - 1) + 1};
    LocalTensor<uint8_t> raw = queue_.AllocTensor<uint8_t>();
    const Layout layout = Load(raw, start, hits, count, span);
    queue_.EnQue(raw);

    FillTail(hits, count, padded, span.begin);
    Muls(offsets_, hits, static_cast<int32_t>(sizeof(float)), padded);
    Fence();
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      GatherAll(coordinates_[axis * t_.held_points + count_], scan.Axis(axis), offsets_, padded);
    }
    FillTail(coordinates_, count_ + count, count_ + padded, kNanBits);

    const int32_t first = span.begin;
    Adds(offsets_, layout.packed ? order_ : hits, layout.packed ? 0 : -first, padded);
    Fence();
    Muls(offsets_, offsets_, static_cast<int32_t>(layout.point_step * grad_.item_bytes), padded);
    Fence();
    const LocalTensor<float> rows = rows_[count_ * lanes_];
    Spread(rows, As<float>(offsets_), padded);
    JoinRows<Join::kAddInts>(Rows(As<float>(table_), lanes_), Rows(As<float>(lane_bytes_), 0), rows,
                             lanes_, padded);
    raw = queue_.DeQue<uint8_t>();
    const bool narrow = grad_.type != kFloat32;
    GatherItems(narrow ? picked_ : As<uint8_t>(rows), raw, grad_.item_bytes, table_,
                padded * lanes_);
    queue_.FreeTensor(raw);
    if (narrow) Widen(rows, picked_, grad_.type, padded * lanes_);
    count_ += padded;
  }

  // Ends the collection, with zeros past the channels in a row's last block. The vectors and the
  // rows last until the next `Add`.
  __aicore__ inline void Finish() {
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      FillTail(coordinates_[axis * t_.held_points], count_, t_.held_points, kNanBits);
    }
    ClearPastChannels(Gradients(), channels_.Size(), count_);
    count_ = 0;
  }

  __aicore__ inline const LocalTensor<float>& Coordinates() const { return coordinates_; }
  __aicore__ inline Rows Gradients() const { return Rows(rows_, lanes_); }

 private:
  // How loaded gradients lie: only the hits' if `packed`, or else those of all points between.
  struct Layout {
    bool packed;
    int64_t point_step;
  };

  __aicore__ inline Layout Load(const LocalTensor<uint8_t>& raw, int64_t start,
                                const LocalTensor<int32_t>& hits, int32_t count,
                                const Range& span) {
    const int64_t width = channels_.Size();
    const int64_t row = RoundUp(width, grad_.Block());
    const int64_t origin = (sample_ * t_.points + start) * t_.channels + channels_.begin;
    Runs runs(origin + span.begin * t_.channels, width, span.Size(), t_.channels, row);
    Layout layout = {false, row};
    if (!t_.channels_last) {
      runs = Runs((sample_ * t_.channels + channels_.begin) * t_.points + start + span.begin,
                  span.Size(), width, t_.points, t_.scan_points);
      layout.point_step = 1;
    } else if (width == t_.channels) {
      runs = Runs(runs.offset, span.Size() * width);
      layout.point_step = width;
    }
    if (t_.channels_last) {
      // A copy costs about as much as three more rows, or as this many bytes.
      constexpr int64_t kCopyBytes = 600;
      const int64_t bytes =
          RoundUp(span.Size(), kGroupPoints) * layout.point_step * grad_.item_bytes;
      const bool cheap = runs.rows == 1 ? bytes <= count * (kCopyBytes + row * grad_.item_bytes)
                                        : runs.rows <= 3 * count;
      if (!cheap || bytes > t_.grad_bytes) layout = {true, row};
    }
    for (int32_t hit = 0; hit < (layout.packed ? count : 1); ++hit) {
      if (layout.packed) runs = Runs(origin + hits.GetValue(hit) * t_.channels, width);
      dma_.Load(raw[hit * row * grad_.item_bytes], grad_, runs);
    }
    return layout;
  }

  const Tiling& t_;
  Dma& dma_;
  Gm grad_;
  int32_t lanes_;
  TQue<TPosition::VECIN, 1> queue_;
  LocalTensor<int32_t> table_;
  LocalTensor<float> coordinates_;
  LocalTensor<float> rows_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> order_;
  LocalTensor<int32_t> lane_bytes_;
  LocalTensor<uint8_t> picked_;
  int64_t sample_ = 0;
  Range channels_ = {0, 0};
  int32_t count_ = 0;
};

}  // namespace ms_ops
