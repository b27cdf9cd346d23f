// Reads the census's `members` by the words that hold a set bit, which are few.
#pragma once

#include "bits.h"
#include "box_layout.h"
#include "kernel.h"

namespace ms_ops {

// A stretch of the words, in UB.
class OccupiedWords : public SetWords {
 public:
  static constexpr int64_t kMost = 1024;

  // `members` has `boxes` rows for `points` points.
  __aicore__ inline OccupiedWords(Dma& dma, GM_ADDR members, int64_t boxes, int64_t points)
      : SetWords(kMost),
        row_words(CeilDiv(points, kWindowPoints) * kWindowWords),
        dma_(dma),
        members_(members, boxes * row_words, kInt32),
        words_(Allocate<int32_t>(kMost)) {}

  // The runs are whole windows, and lie end to end in UB. Of each 64 words, only those whose bit
  // is set in `pattern` count.
  __aicore__ inline void Load(const Runs& runs, uint64_t pattern = ~0ULL) {
    dma_.Load(words_, members_, runs);
    Sync<HardEvent::MTE2_V>();
    Start(words_, runs.Extent(), pattern);
  }

  const int64_t row_words;

 private:
  Dma& dma_;
  Gm members_;
  LocalTensor<int32_t> words_;
};

// The same for the whole row of one box.
class BoxWords {
 public:
  __aicore__ inline BoxWords(Dma& dma, GM_ADDR members, int64_t boxes, int64_t points)
      : words_(dma, members, boxes, points) {}

  __aicore__ inline void Start(int64_t box) {
    box_ = box;
    loaded_ = {0, 0};
    words_.Stop();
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
