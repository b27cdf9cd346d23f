// Brings tile after tile of some rows into UB, with two loads under way.
//
// The scalar unit waits for each tile's result, and a load takes longer to arrive than a tile's
// work. So a buffer is given its next load as soon as it is released.
#pragma once

#include "../common/kernel.h"

namespace ms_ops {

class TileQueue {
 public:
  // The `rows` lie `row_stride` apart in GM, and `step` apart in UB. Takes 8 bytes of UB for each
  // element of a tile.
  __aicore__ inline TileQueue(Dma& dma, const Gm& source, int64_t step, int64_t rows = 1,
                              int64_t row_stride = 0)
      : dma_(dma), source_(source), step_(step), rows_(rows), row_stride_(row_stride) {
    GetTPipePtr()->InitBuffer(queue_, 2, Most(rows * step * source.item_bytes, kBlockBytes));
    if (source.type != kFloat32) widened_ = Allocate<float>(rows * step);
  }

  // Begins a walk over these elements of the first row. Each of its tiles must be taken.
  __aicore__ inline void Start(const Range& elements) {
    rest_ = elements;
    for (int32_t buffer = 0; buffer < 2; ++buffer) RequestNext();
  }

  // The next tile, of `count` elements a row, for the vector unit to use until `Release`.
  __aicore__ inline LocalTensor<float> Take(int64_t count) {
    return TakeExtent((rows_ - 1) * step_ + count);
  }

  // Between walks: the same for any runs that fit a buffer.
  __aicore__ inline LocalTensor<float> Fetch(const Runs& runs) {
    Request(runs);
    return TakeExtent(runs.Extent());
  }

  __aicore__ inline void Release() {
    queue_.FreeTensor(held_);
    RequestNext();
  }

 private:
  __aicore__ inline void Request(const Runs& runs) {
    const LocalTensor<uint8_t> buffer = queue_.AllocTensor<uint8_t>();
    dma_.Load(buffer, source_, runs);
    queue_.EnQue(buffer);
  }

  __aicore__ inline void RequestNext() {
    if (rest_.Size() <= 0) return;
    Request(Runs(rest_.begin, Least(rest_.Size(), step_), rows_, row_stride_, step_));
    rest_.begin += step_;
  }

  __aicore__ inline LocalTensor<float> TakeExtent(int64_t extent) {
    held_ = queue_.DeQue<uint8_t>();
    if (source_.type == kFloat32) return As<float>(held_);
    Widen(widened_, held_, source_.type, extent);
    return widened_;
  }

  Dma& dma_;
  Gm source_;
  int64_t step_;
  int64_t rows_;
  int64_t row_stride_;
  TQue<TPosition::VECIN, 2> queue_;
  LocalTensor<uint8_t> held_;
  LocalTensor<float> widened_;
  Range rest_ = {0, 0};  // What has not been asked for yet.
};

}  // namespace ms_ops
