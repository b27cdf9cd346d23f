// Looks up 32-bit words in a table in GM. A short table passes through UB, a window at a time. In a
// long one each word takes a copy of its own, so the cost never follows the table's length.
#pragma once

#include "rows.h"

namespace ms_ops {

class Lookup {
 public:
  // For up to `most` words at a time, a multiple of `kLanes`.
  __aicore__ inline Lookup(Dma& dma, int64_t most)
      : dma_(dma),
        window_(Allocate<int32_t>(kWindow)),
        offsets_(Allocate<int32_t>(most)),
        found_(Allocate<float>(most)),
        reached_(Allocate<uint8_t>(most / 8)) {}

  // `table` is the range of `source` that the indices count from, and all lie within it.
  __aicore__ inline void Into(const LocalTensor<int32_t>& target, const Gm& source,
                              const Range& table, const LocalTensor<int32_t>& indices,
                              int64_t count) {
    const int64_t by_windows =
        table.Size() / 5 + CeilDiv(table.Size(), kWindow) * (800 + count / 3);
    if (by_windows < kCopyCycles * count) {
      ByWindows(As<float>(target), source, table, indices, count);
    } else {
      ByCopies(target, source, table, indices, count);
    }
  }

 private:
  static constexpr int64_t kWindow = 8192;
  static constexpr int64_t kCopyCycles = 28;

  __aicore__ inline void ByWindows(const LocalTensor<float>& target, const Gm& source,
                                   const Range& table, const LocalTensor<int32_t>& indices,
                                   int64_t count) {
    for (int64_t begin = 0; begin < table.Size(); begin += kWindow) {
      const int32_t length = Least(table.Size() - begin, kWindow);
      LoadNow(dma_, window_, source, Runs(table.begin + begin, length));
      Adds(offsets_, indices, static_cast<int32_t>(-begin), count);
      Fence();
      IntToFloat(found_, offsets_, count);
      CompareScalar(reached_, found_, 0.0f, CMPMODE::GE, RoundUp(count, kLanes));
      Clip(offsets_, offsets_, 0, length - 1, count);
      Muls(offsets_, offsets_, 4, count);
      Fence();
      GatherAll(found_, As<float>(window_), offsets_, count);
      // An index past this window gets its word from a later one.
      Select(target, reached_, found_, target, SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
      Fence();
    }
  }

  __aicore__ inline void ByCopies(const LocalTensor<int32_t>& target, const Gm& source,
                                  const Range& table, const LocalTensor<int32_t>& indices,
                                  int64_t count) {
    constexpr int64_t kPiece = kWindow / kSumLanes;
    const Strip words = {1, {table.begin, table.begin + 1}, kSumLanes};
    StridedTable(offsets_, As<int32_t>(found_), Least(count, kPiece), 0, kBlockBytes);
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t length = Least(count - done, kPiece);
      LoadPicked(dma_, window_, source, words, indices[done], length, table.Size());
      GatherAll(target[done], window_, offsets_, length);
    }
  }

  Dma& dma_;
  LocalTensor<int32_t> window_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<float> found_;
  LocalTensor<uint8_t> reached_;
};

}  // namespace ms_ops
