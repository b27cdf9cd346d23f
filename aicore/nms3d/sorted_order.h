// The order of a scene's boxes, by common/long_sort.h.
//
// Cores cannot wait for each other, so each unit sorts all of its scene's scores, and then fetches
// the boxes for its own tile of places. Fetching a box costs ten times what sorting its score does.
//
// No key is left for NaN below -infinity, so at first the two tie. A unit whose places reach those
// boxes sorts again, by a key that tells only NaN, -infinity and the rest apart.
#pragma once

#include "../common/long_sort.h"
#include "record_writer.h"

namespace ms_ops {

// Scores that are a tensor of their own.
class ScoreVector {
 public:
  __aicore__ inline ScoreVector(Dma& dma, const Gm& scores) : dma_(dma), scores_(scores) {}

  __aicore__ inline void Read(const LocalTensor<float>& target, const LocalTensor<int32_t>& spare,
                              int64_t first, int64_t count) {
    Sync<HardEvent::V_MTE2>();
    dma_.Load(spare, scores_, Runs(first, count));
    Sync<HardEvent::MTE2_V>();
    Widen(target, As<uint8_t>(spare), scores_.type, count);
  }

 private:
  Dma& dma_;
  Gm scores_;
};

template <typename Scores>
class ScoreOrder {
 public:
  static constexpr bool kPlacesFollow = true;

  template <typename Tiling>
  __aicore__ inline ScoreOrder(Dma& dma, const Tiling& t, const Gm& scores, GM_ADDR workspace,
                               RecordWriter& writer)
      : count_(t.boxes),
        step_(t.boxes_step),
        scores_(dma, scores),
        writer_(writer),
        sort_(dma, workspace, count_, step_),
        numbers_(Allocate<uint8_t>(step_ / 8)),
        lowest_(Allocate<uint8_t>(step_ / 8)) {}

  // `first` is the scene's first box among those of all scenes.
  __aicore__ inline void Process(int64_t first, const Range& places) {
    place_ = places.begin;
    for (bool again = false; place_ < places.end; again = true) {
      Sort(first, again);
      for (bool reached = false; place_ < places.end && !reached;) {
        int64_t count = Least(places.end - place_, Least(step_, RecordWriter::kBatch));
        sorted_ = As<int32_t>(sort_.Read({place_, place_ + count}));
        for (; count > 0 && As<float>(sorted_).GetValue(2 * (count - 1)) == kLowest; --count) {
          reached = true;
        }
        if (count > 0) writer_.Write(first, *this, count);
        place_ += count;
      }
    }
  }

  __aicore__ inline int32_t Index(int64_t record) const { return sorted_.GetValue(2 * record + 1); }
  __aicore__ inline int64_t Place(int64_t record) const { return place_ + record; }

 private:
  static constexpr float kLowest = -kInfinity;

  __aicore__ inline void Sort(int64_t first, bool again) {
    const LocalTensor<float> keys = sort_.Keys();
    const LocalTensor<int32_t> indices = sort_.Indices();
    sort_.Start(count_);
    for (int64_t begin = 0; begin < count_; begin += step_) {
      const int64_t count = Least(count_ - begin, step_);
      const int64_t lanes = RoundUp(count, kLanes);
      scores_.Read(keys, indices, first + begin, count);
      Compare(numbers_, keys, keys, CMPMODE::EQ, lanes);
      if (again) CompareScalar(lowest_, keys, +kLowest, CMPMODE::EQ, lanes);
      Fence();
      // Adding 0 turns -0 into 0. The second keys are 2 for most, 1 for -infinity and -1 for NaN.
      again ? Duplicate(keys, 1.0f, count) : Adds(keys, keys, 0.0f, count);
      Fence();
      if (again) Keep(lowest_, 2.0f, count);
      Keep(numbers_, again ? -1.0f : kLowest, count);
      Iota(indices, static_cast<int32_t>(begin), count);
      sort_.Add();
    }
    sort_.Finish();
  }

  // Replaces the keys whose bits are clear.
  __aicore__ inline void Keep(const LocalTensor<uint8_t>& bits, float otherwise, int64_t count) {
    Select(sort_.Keys(), bits, sort_.Keys(), otherwise, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    Fence();
  }

  int64_t count_;
  int64_t step_;
  Scores scores_;
  RecordWriter& writer_;
  LongSort sort_;
  LocalTensor<uint8_t> numbers_;  // A bit for each score that is not NaN.
  LocalTensor<uint8_t> lowest_;   // And one for each that is -infinity.
  LocalTensor<int32_t> sorted_;   // The records of the sort from `place_` on.
  int64_t place_ = 0;
};

}  // namespace ms_ops
