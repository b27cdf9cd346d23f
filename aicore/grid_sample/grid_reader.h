// Reads a grid's points as one float32 vector for each axis. The next points load while the last
// ones are worked on.
#pragma once

#include "../common/dma.h"
#include "grid_vectors.h"

namespace ms_ops {

class GridReader {
 public:
  // Each vector has `length` elements, a multiple of `kLanes`.
  template <typename Tiling>
  __aicore__ inline GridReader(Dma& dma, const Tiling& t, GM_ADDR grid, int32_t length)
      : dma_(dma),
        grid_(grid, t.batch * t.points * t.axes, t.grid_type),
        axes_(t.axes),
        length_(length),
        coordinates_(Allocate<float>(axes_ * length)) {
    GetTPipePtr()->InitBuffer(queue_, 1, axes_ * length * grid_.item_bytes);
    if (grid_.type != kFloat32) widened_ = Allocate<float>(axes_ * length);
    if (axes_ == 2) return;
    offsets_ = Allocate<int32_t>(length);
    Iota(offsets_, 0, length);
    Muls(offsets_, offsets_, static_cast<int32_t>(axes_ * sizeof(float)), length);
    Fence();
  }

  // Starts to load points, counted through the whole batch, after those that `Take` has yet to
  // take. All but the last such run must be whole blocks.
  __aicore__ inline void Request(int64_t first, int32_t count) {
    if (requested_ == 0) raw_ = queue_.AllocTensor<uint8_t>();
    dma_.Load(raw_[requested_ * axes_ * grid_.item_bytes], grid_,
              Runs(first * axes_, count * axes_));
    requested_ += count;
  }

  // The requested points, and after them NaN.
  __aicore__ inline void Take() {
    constexpr uint8_t kEvenWords = 1;
    queue_.EnQue(raw_);
    raw_ = queue_.DeQue<uint8_t>();
    if (grid_.type != kFloat32) Widen(widened_, raw_, grid_.type, requested_ * axes_);
    const LocalTensor<float> points = grid_.type == kFloat32 ? As<float>(raw_) : widened_;
    for (int32_t axis = 0; axis < axes_; ++axis) {
      if (axes_ == 2) {
        uint64_t kept = 0;
        GatherMask(Axis(axis), points, static_cast<uint8_t>(kEvenWords + axis), false, 0,
                   GatherMaskParams(1, CeilDiv(2 * requested_, kLanes), 8, 0), kept);
        Fence();
      } else {
        GatherAll(Axis(axis), points, offsets_, requested_, axis * sizeof(float));
      }
      FillTail(Axis(axis), requested_, length_, kNanBits);
    }
    queue_.FreeTensor(raw_);
    requested_ = 0;
  }

  // The vectors follow each other.
  __aicore__ inline LocalTensor<float> Axis(int32_t axis) const {
    return coordinates_[axis * length_];
  }

 private:
  Dma& dma_;
  Gm grid_;
  int32_t axes_;
  int32_t length_;
  int32_t requested_ = 0;
  TQue<TPosition::VECIN, 1> queue_;
  LocalTensor<uint8_t> raw_;
  LocalTensor<float> coordinates_;
  LocalTensor<float> widened_;
  LocalTensor<int32_t> offsets_;
};

}  // namespace ms_ops
