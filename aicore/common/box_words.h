// Finds the words of the census's `members` that hold a set bit. A box holds few of a scan's
// points, so the vector unit first reduces each word to one bit, and the scalar unit reads those.
#pragma once

#include "bits.h"
#include "box_layout.h"
#include "kernel.h"

namespace ms_ops {

__aicore__ inline int64_t CountBits(uint32_t word) { return ScalarGetCountOfValue<1>(word); }

// A stretch of the words, in UB.
class OccupiedWords {
 public:
  static constexpr int64_t kMost = 1024;

  // `members` has `boxes` rows for `points` points.
  __aicore__ inline OccupiedWords(Dma& dma, GM_ADDR members, int64_t boxes, int64_t points)
      : row_words(CeilDiv(points, kWindowPoints) * kWindowWords),
        dma_(dma),
        members_(members, boxes * row_words, kInt32),
        words_(Allocate<int32_t>(kMost)),
        floats_(Allocate<float>(kMost)),
        occupied_(Allocate<uint8_t>(kMost / 8)) {
    // Compare runs on past a stretch's end.
    ZeroBytes(floats_, kMost * sizeof(float));
  }

  // The runs are whole windows, and lie end to end in UB. Of each 64 words, only those whose bit
  // is set in `pattern` count.
  __aicore__ inline void Load(const Runs& runs, uint64_t pattern = ~0ULL) {
    dma_.Load(words_, members_, runs);
    Sync<HardEvent::MTE2_V>();
    IntToFloat(floats_, words_, runs.Extent());
    CompareScalar(occupied_, floats_, 0.0f, CMPMODE::NE, RoundUp(runs.Extent(), kLanes));
    Fence();
    Sync<HardEvent::V_S>();
    pending_ = SetBits(As<uint64_t>(occupied_), {0, runs.Extent()}, pattern);
  }

  // The next word that is not 0, and its place in the stretch.
  __aicore__ inline bool Next(int64_t& place, uint32_t& word) {
    if (!pending_.Next(place)) return false;
    word = words_.GetValue(place);
    return true;
  }

  __aicore__ inline void Clear() { pending_ = SetBits(); }

  const int64_t row_words;

 private:
  Dma& dma_;
  Gm members_;
  LocalTensor<int32_t> words_;
  LocalTensor<float> floats_;
  LocalTensor<uint8_t> occupied_;
  SetBits pending_;
};

// The same for the whole row of one box.
class BoxWords {
 public:
  __aicore__ inline BoxWords(Dma& dma, GM_ADDR members, int64_t boxes, int64_t points)
      : words_(dma, members, boxes, points) {}

  __aicore__ inline void Start(int64_t box) {
    box_ = box;
    loaded_ = {0, 0};
    words_.Clear();
  }

  __aicore__ inline bool Next(int64_t& place, uint32_t& word) {
    while (!words_.Next(place, word)) {
      if (loaded_.end == words_.row_words) return false;
      loaded_ = {loaded_.end, Least(loaded_.end + OccupiedWords::kMost, words_.row_words)};
      words_.Load(Runs(box_ * words_.row_words + loaded_.begin, loaded_.Size()));
    }
    place += loaded_.begin;
    return true;
  }

 private:
  OccupiedWords words_;
  int64_t box_ = 0;
  Range loaded_ = {0, 0};
};

}  // namespace ms_ops
