// Sums rows of channels into indexed points: the gradient of a gather, in either layout.
//
// 910B has no Scatter, so each row is added by an atomic DMA. A unit of work is a tile of one
// sample's rows and channels, so `grad` is read once however the indices crowd together. The sums
// are float32 [batch, points, channels rounded up to 8], which the runtime clears before the
// launch. The order of the additions, and so their last bit, may vary.
#pragma once

#include "columns.h"
#include "matrix.h"

namespace ms_ops {

// The tiling comes from `TileScatter`. Each row has `taps` indices.
template <typename Tiling>
class ScatterSum {
 public:
  __aicore__ inline ScatterSum(Dma& dma, const Tiling& t, GM_ADDR indices, int64_t taps,
                               GM_ADDR grad, bool channels_last, GM_ADDR sums)
      : t_(t),
        taps_(taps),
        sum_lanes_(RoundUp(t.channels, kSumLanes)),
        indices_(indices, t.batch * t.rows * taps, t.index_type),
        index_reader_(dma),
        grad_reader_(dma,
                     Matrices(grad, t.grad_type, t.batch, {t.rows, t.rows_tile},
                              {t.channels, t.channels_tile}, !channels_last),
                     t.lanes, Allocate<float>(t.rows_tile * t.lanes)),
        writer_(dma, t.rows_tile * t.lanes * sizeof(float)),
        picked_(Allocate<int32_t>(RoundUp(t.rows_tile * taps, kLanes))),
        grad_(Allocate<float>(t.rows_tile * t.lanes)) {
    sums_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(sums), t.batch * t.points * sum_lanes_);
  }

  // Reads a unit's indices and rows. Returns the place of those indices among all samples'.
  __aicore__ inline Runs Read(int64_t unit) {
    const Range rows = NextAxis(unit, t_.rows, t_.rows_tile);
    channels_ = NextAxis(unit, t_.channels, t_.channels_tile);
    sample_ = unit;
    count_ = rows.Size();
    const Runs picks = Runs(sample_ * t_.rows + rows.begin, count_).Scaled(taps_);
    index_reader_.Read(picked_, indices_, picks.offset, picks.count, t_.points);
    Sync<HardEvent::V_S>();
    grad_reader_.Read(grad_, sample_, rows, channels_);
    return picks;
  }

  // Adds each row to its one point.
  __aicore__ inline void Add() {
    const uint8_t blocks = t_.lanes / kSumLanes;
    Adds(Shares(), grad_, 0.0f, static_cast<uint64_t>(channels_.Size()), count_,
         UnaryRepeatParams(1, 1, blocks, blocks));
    AddShares(0);
  }

  // Adds each row to each of its points, times a weight that the scalar unit can read.
  __aicore__ inline void Add(const LocalTensor<float>& weights) {
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const LocalTensor<float> shares = Shares();
      for (int64_t row = 0; row < count_; ++row) {
        Muls(shares[row * t_.lanes], grad_[row * t_.lanes], weights.GetValue(row * taps_ + tap),
             channels_.Size());
      }
      AddShares(tap);
    }
  }

 private:
  // A buffer for the rows to be added, with zeros past their channels.
  __aicore__ inline LocalTensor<float> Shares() {
    const LocalTensor<float> shares = As<float>(writer_.Begin());
    if (channels_.Size() % kSumLanes != 0) ZeroBytes(shares, count_ * t_.lanes * sizeof(float));
    return shares;
  }

  __aicore__ inline void AddShares(int64_t tap) {
    Fence();
    const LocalTensor<float> shares = As<float>(writer_.Finish());
    SetAtomicAdd<float>();
    for (int64_t row = 0; row < count_; ++row) {
      const int32_t point = picked_.GetValue(row * taps_ + tap);
      if (point < 0) continue;
      DataCopy(sums_[(sample_ * t_.points + point) * sum_lanes_ + channels_.begin],
               shares[row * t_.lanes], RoundUp(channels_.Size(), kSumLanes));
    }
    SetAtomicNone();
    writer_.Release();
  }

  const Tiling& t_;
  int64_t taps_;
  int64_t sum_lanes_;
  Gm indices_;
  GlobalTensor<float> sums_;
  IndexReader index_reader_;
  MatrixReader grad_reader_;
  Writer writer_;
  LocalTensor<int32_t> picked_;
  LocalTensor<float> grad_;
  int64_t sample_ = 0;
  int64_t count_ = 0;
  Range channels_ = {0, 0};
};

}  // namespace ms_ops
