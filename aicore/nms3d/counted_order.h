// The order of a scene's boxes on 310P, which lacks the sort.
//
// A box's place is the number of boxes that rank before it, which takes one comparison with every
// score of its scene. That is a fraction of what the next stage spends on the same pairs, and needs
// no merge between cores. A unit finds the places of its own tile of boxes.
#pragma once

#include "../common/bits.h"
#include "record_writer.h"

namespace ms_ops {

constexpr int64_t kOthersAtOnce = 4096;

// Scores that are a tensor of their own.
class ScoreVector {
 public:
  __aicore__ inline ScoreVector(Dma& dma, const Gm& scores)
      : scores_(scores), reader_(dma, kOthersAtOnce * sizeof(float)) {}

  __aicore__ inline void Read(const LocalTensor<float>& target, int64_t first, int64_t count) {
    reader_.Floats(target, scores_, Runs(first, count));
  }

 private:
  Gm scores_;
  Reader reader_;
};

template <typename Scores>
class ScoreOrder {
 public:
  static constexpr bool kPlacesFollow = false;

  template <typename Tiling>
  __aicore__ inline ScoreOrder(Dma& dma, const Tiling& t, const Gm& scores, GM_ADDR,
                               RecordWriter& writer)
      : count_(t.boxes),
        scores_(dma, scores),
        writer_(writer),
        own_(Allocate<float>(RecordWriter::kBatch)),
        others_(Allocate<float>(kOthersAtOnce)),
        bits_(Allocate<uint8_t>(2 * kBurst * kOthersAtOnce / 8)),
        places_(Allocate<int32_t>(RecordWriter::kBatch)) {}

  // `first` is the scene's first box among those of all scenes.
  __aicore__ inline void Process(int64_t first, const Range& own) {
    first_own_ = own.begin;
    scores_.Read(own_, first + own.begin, own.Size());
    ZeroBytes(places_, own.Size() * sizeof(int32_t));
    Sync<HardEvent::V_S>();
    for (int64_t index = 0; index * kOthersAtOnce < count_; ++index) {
      const Range others = TileOf(index, count_, kOthersAtOnce);
      if (others.Size() < kOthersAtOnce)
        ZeroBytes(others_, RoundUp(others.Size(), kLanes) * sizeof(float));
      scores_.Read(others_, first + others.begin, others.Size());
      for (int64_t box = 0; box < own.Size(); box += kBurst) {
        CountBetterScores({box, Least(box + kBurst, own.Size())}, own.begin - others.begin,
                          others.Size());
      }
    }
    writer_.Write(first, *this, own.Size());
    Sync<HardEvent::S_V>();
  }

  __aicore__ inline int32_t Index(int64_t record) const { return first_own_ + record; }
  __aicore__ inline int64_t Place(int64_t record) const { return places_.GetValue(record); }

 private:
  // The boxes that are compared before the scalar unit waits for their bits.
  static constexpr int64_t kBurst = 32;

  __aicore__ inline LocalTensor<uint8_t> BitsOf(int64_t box, bool later) const {
    return bits_[(box % kBurst * 2 + later) * kOthersAtOnce / 8];
  }

  // Adds to each box's place the number of scores in `others_` that rank before its own. Own box b
  // stands at `shift + b` among the others, or outside them.
  __aicore__ inline void CountBetterScores(const Range& burst, int64_t shift, int64_t others) {
    const int64_t lanes = RoundUp(others, kLanes);
    for (int64_t box = burst.begin; box < burst.end; ++box) {
      const float score = own_.GetValue(box);
      const bool has_earlier = shift + box > 0;
      const bool has_later = shift + box + 1 < others;
      if (score == score) {
        if (has_earlier) CompareScalar(BitsOf(box, false), others_, score, CMPMODE::GE, lanes);
        if (has_later) CompareScalar(BitsOf(box, true), others_, score, CMPMODE::GT, lanes);
      } else {
        if (has_earlier) Duplicate(As<int32_t>(BitsOf(box, false)), -1, lanes / 32);
        if (has_later) Compare(BitsOf(box, true), others_, others_, CMPMODE::EQ, lanes);
      }
    }
    Fence();
    Sync<HardEvent::V_S>();
    for (int64_t box = burst.begin; box < burst.end; ++box) {
      const int64_t before =
          CountBits(As<uint64_t>(BitsOf(box, false)), {0, Least(shift + box, others)}) +
          CountBits(As<uint64_t>(BitsOf(box, true)), {Most(shift + box + 1, 0), others});
      places_.SetValue(box, static_cast<int32_t>(places_.GetValue(box) + before));
    }
  }

  int64_t count_;
  Scores scores_;
  RecordWriter& writer_;
  LocalTensor<float> own_;
  LocalTensor<float> others_;
  LocalTensor<uint8_t> bits_;
  LocalTensor<int32_t> places_;
  int64_t first_own_ = 0;
};

}  // namespace ms_ops
