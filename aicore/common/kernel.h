// The header that a kernel includes: double-buffered reading and writing, with the element types
// converted on the way. While the vector unit works on one tile, the next is already being loaded
// and the last is being stored.
#pragma once

#include "dma.h"
#include "vector.h"

namespace ms_ops {

// From GM to the vector unit. A kernel can have four of these at most.
class Reader {
 public:
  // Takes twice `bytes` of UB, which is the size of the largest read in its type in GM.
  __aicore__ inline Reader(Dma& dma, int64_t bytes) : dma_(dma) {
    GetTPipePtr()->InitBuffer(queue_, 2, RoundUp(Most(bytes, 1), kBlockBytes));
  }

  // Any float type, as float32. Runs keep their `ub_stride`, and may not be empty.
  __aicore__ inline void Floats(const LocalTensor<float>& target, const Gm& source,
                                const Runs& runs) {
    Widen(target, Read(source, runs), source.type, runs.Extent());
    Release();
  }

  // The bytes as they are, for the vector unit to use until `Release`.
  __aicore__ inline LocalTensor<uint8_t> Read(const Gm& source, const Runs& runs) {
    dma_.Load(Begin(), source, runs);
    return Finish();
  }

  // `Read` in two halves, for any number of `Dma::Load`s in between.
  __aicore__ inline LocalTensor<uint8_t> Begin() { return held_ = queue_.AllocTensor<uint8_t>(); }
  __aicore__ inline LocalTensor<uint8_t> Finish() {
    queue_.EnQue(held_);
    return held_ = queue_.DeQue<uint8_t>();
  }

  // `Read` in two other halves, for a loop in which the scalar unit waits for the vector unit, and
  // so would start each load too late. The next may be requested once the last has been taken.
  __aicore__ inline void Request(const Gm& source, const Runs& runs) {
    const LocalTensor<uint8_t> buffer = queue_.AllocTensor<uint8_t>();
    dma_.Load(buffer, source, runs);
    queue_.EnQue(buffer);
  }
  __aicore__ inline LocalTensor<uint8_t> Take() { return held_ = queue_.DeQue<uint8_t>(); }

  __aicore__ inline void Release() { queue_.FreeTensor(held_); }

 private:
  Dma& dma_;
  TQue<TPosition::VECIN, 1> queue_;
  LocalTensor<uint8_t> held_;
};

// From the vector unit to GM. A kernel can have four of these at most.
class Writer {
 public:
  // Takes twice `bytes` of UB, which is the size of the largest write in its type in GM.
  __aicore__ inline Writer(Dma& dma, int64_t bytes)
      : dma_(dma), bytes_(RoundUp(Most(bytes, 1), kBlockBytes)) {
    GetTPipePtr()->InitBuffer(queue_, 2, bytes_);
  }

  // float32, rounded to the target's type. Runs may not be empty.
  __aicore__ inline void Floats(const Gm& target, const Runs& runs,
                                const LocalTensor<float>& source) {
    Narrow(Begin(), target.type, source, runs.Extent());
    Write(target, runs);
  }

  // Elements that have the target's type already.
  template <typename T>
  __aicore__ inline void Items(const Gm& target, const Runs& runs, const LocalTensor<T>& source) {
    CopyBytes(Begin(), source, runs.Extent() * target.item_bytes);
    Write(target, runs);
  }

  // Sets a range of any length to a repeated 32-bit word: 0 and -1 suit every type.
  __aicore__ inline void Fill(const Gm& target, const Range& range, int32_t word) {
    if (range.Size() == 0) return;
    const int64_t tile = bytes_ / target.item_bytes;
    Duplicate(As<int32_t>(Begin()), word,
              CeilDiv(Least(range.Size(), tile) * target.item_bytes, 4));
    const LocalTensor<uint8_t> filled = Finish();
    for (int64_t index = 0; index * tile < range.Size(); ++index) {
      const Range part = TileOf(index, range.Size(), tile, target.Block());
      dma_.Store(target, Runs(range.begin + part.begin, part.Size()), filled);
    }
    Release();
  }

  // A buffer for the vector unit to fill, which `Write` then stores.
  __aicore__ inline LocalTensor<uint8_t> Begin() { return held_ = queue_.AllocTensor<uint8_t>(); }
  __aicore__ inline void Write(const Gm& target, const Runs& runs) {
    dma_.Store(target, runs, Finish());
    Release();
  }

  // `Write` in two halves, for any number of `Dma::Store`s in between.
  __aicore__ inline LocalTensor<uint8_t> Finish() {
    queue_.EnQue(held_);
    return held_ = queue_.DeQue<uint8_t>();
  }
  __aicore__ inline void Release() { queue_.FreeTensor(held_); }

 private:
  Dma& dma_;
  int64_t bytes_;
  TQue<TPosition::VECOUT, 1> queue_;
  LocalTensor<uint8_t> held_;
};

}  // namespace ms_ops
