// Reads rows of int32 or int64 coordinates as planes of 32-bit words.
#pragma once

#include "../common/rows.h"

namespace ms_ops {

// The most rows that are read at once.
constexpr int64_t kCellStep = 1024;

// A plane for each word, the least significant first. A dropped row's are 0.
class CellWords {
 public:
  template <typename Tiling>
  __aicore__ inline CellWords(Dma& dma, const Tiling& t, GM_ADDR coors)
      : axis_words_(t.axis_words),
        words_(t.axes * t.axis_words),
        coors_(coors, t.rows * words_, kInt32),
        reader_(dma, kCellStep * words_ * 4),
        planes_(Allocate<int32_t>(kCellStep * words_)),
        offsets_(Allocate<int32_t>(kCellStep)),
        kept_(Allocate<int32_t>(kCellStep)) {
    StridedTable(offsets_, kept_, kCellStep, 0, words_ * 4);
  }

  __aicore__ inline void Read(int64_t first, int64_t count) {
    const auto raw = As<int32_t>(reader_.Read(coors_, Runs(first * words_, count * words_)));
    ZeroBytes(kept_, count * 4);
    for (int64_t word = 0; word < words_; ++word) {
      const int64_t within = word % axis_words_;
      const int64_t axis_begin = words_ - axis_words_ - (word - within);
      GatherAll(Plane(word), raw, offsets_, count, (axis_begin + within) * 4);
      if (within + 1 == axis_words_) OrWords(kept_, kept_, Plane(word), count);
    }
    reader_.Release();
    ShiftRight(kept_, kept_, 31, count);
    Fence();
    Not(As<uint16_t>(kept_), As<uint16_t>(kept_), 2 * count);
    Fence();
    for (int64_t word = 0; word < words_; ++word) AndWords(Plane(word), Plane(word), kept_, count);
  }

  __aicore__ inline int64_t Count() const { return words_; }
  __aicore__ inline LocalTensor<int32_t> Plane(int64_t word) const {
    return planes_[word * kCellStep];
  }
  // -1 for a row without a negative coordinate, else 0.
  __aicore__ inline const LocalTensor<int32_t>& Kept() const { return kept_; }

 private:
  int64_t axis_words_;
  int64_t words_;
  Gm coors_;
  Reader reader_;
  LocalTensor<int32_t> planes_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> kept_;
};

}  // namespace ms_ops
