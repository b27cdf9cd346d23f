// Each centre's nearest points, in order of distance and then of index.
//
// Of a tile, only the points nearer than the end of a full list are packed. The vector unit draws
// the nearest of those one at a time, until one no longer makes the list, and they are merged in.
// See common/neighbours.h for the work split.
#pragma once

#include "../common/neighbours.h"

namespace ms_ops {

class NearestLists {
 public:
  template <typename Tiling>
  __aicore__ inline NearestLists(Dma& dma, const Tiling& t, GM_ADDR indices, bool transposed,
                                 const Candidates& candidates, const LocalTensor<float>& scratch)
      : stride_(ListStride(t)),
        squares_(Allocate<float>(PadTo(t.centres_tile * stride_, kLanes))),
        indices_(Allocate<int32_t>(t.centres_tile * stride_)),
        candidates_(candidates),
        nearer_(candidates.NewMask()),
        later_(candidates.NewMask()),
        other_(candidates.NewMask()),
        pool_squares_(scratch),
        pool_lanes_(Allocate<float>(t.points_step)),
        writer_(dma, ListMatrices(t, indices, kInt32, transposed), stride_, scratch) {}

  __aicore__ inline void Begin(int32_t centres, const Range& slots) {
    resuming_ = slots.begin > 0;
    for (int32_t centre = 0; centre < centres; ++centre) {
      List& list = lists_[centre];
      list.exhausted = resuming_ && list.filled < slots_;
      if (resuming_) list.last = EntryAt(centre * stride_ + slots_ - 1);
      list.filled = 0;
    }
    slots_ = slots.Size();
    Duplicate(squares_, +kInfinity, centres * stride_);
    ZeroBytes(indices_, centres * stride_ * sizeof(int32_t));
  }

  __aicore__ inline bool Wants(int32_t centre, const Range&) const {
    return !lists_[centre].exhausted;
  }

  __aicore__ inline void Take(int32_t centre) {
    List& list = lists_[centre];
    const int32_t row = centre * stride_;
    // A tie with a full list's end loses, since it has the higher index. An empty slot is infinite,
    // and loses even to a distance that has overflowed.
    candidates_.Test(nearer_, list.filled == slots_ ? CMPMODE::LT : CMPMODE::LE,
                     squares_.GetValue(row + slots_ - 1));
    if (resuming_) KeepAfter(list.last);
    const int32_t count = candidates_.Pack(pool_lanes_, candidates_.lanes, nearer_);
    if (count == 0) return;
    candidates_.Pack(pool_squares_, candidates_.squares, nearer_);

    int32_t drawn = 0;
    for (int32_t overflowed = 0; drawn < count && drawn < slots_; ++drawn) {
      drawn_[drawn] = Draw(count, overflowed);
      // The slot of the list that this neighbour would push out.
      const int32_t evicted = slots_ - 1 - drawn;
      if (evicted < list.filled && squares_.GetValue(row + evicted) <= drawn_[drawn].square) break;
    }
    const int32_t kept = Least(list.filled, slots_ - drawn);
    list.filled = kept + drawn;
    Merge(row, kept, drawn);
  }

  __aicore__ inline void Write(int64_t sample, const Range& centres, const Range& slots) {
    writer_.Write(sample, centres, slots, As<float>(indices_));
  }

 protected:
  int32_t stride_;
  LocalTensor<float> squares_;

 private:
  struct Entry {
    float square;
    int32_t index;
  };

  struct List {
    int32_t filled;  // In this pass.
    bool exhausted;
    Entry last;  // Of the pass before.
  };

  __aicore__ inline Entry EntryAt(int32_t slot) const {
    return {squares_.GetValue(slot), indices_.GetValue(slot)};
  }

  __aicore__ inline void KeepAfter(const Entry& last) {
    candidates_.Test(later_, CMPMODE::EQ, last.square);
    candidates_.TestFrom(other_, static_cast<int64_t>(last.index) + 1);
    candidates_.Intersect(later_, other_);
    candidates_.Test(other_, CMPMODE::GT, last.square);
    candidates_.Unite(later_, other_);
    candidates_.Intersect(nearer_, later_);
  }

  // Takes the nearest point out of the pool, leaving it infinitely far and without a lane. Points
  // that were that far already come last, in order; `overflowed` is where to look for the next.
  __aicore__ inline Entry Draw(int32_t count, int32_t& overflowed) {
    Extreme nearest = finder_.Least(pool_squares_, count);
    if (nearest.value == kInfinity) {
      while (pool_lanes_.GetValue(overflowed) < 0.0f) ++overflowed;
      nearest.index = overflowed;
    }
    const int32_t index = candidates_.IndexOf(pool_lanes_.GetValue(nearest.index));
    pool_squares_.SetValue(nearest.index, +kInfinity);
    pool_lanes_.SetValue(nearest.index, -1.0f);
    Sync<HardEvent::S_V>();
    return {nearest.value, index};
  }

  // From the far end, so that it works in place. On ties the list's own entries stay in front.
  __aicore__ inline void Merge(int32_t row, int32_t kept, int32_t drawn) {
    while (drawn > 0) {
      const bool moves = kept > 0 && squares_.GetValue(row + kept - 1) > drawn_[drawn - 1].square;
      const Entry entry = moves ? EntryAt(row + --kept) : drawn_[--drawn];
      squares_.SetValue(row + kept + drawn, entry.square);
      indices_.SetValue(row + kept + drawn, entry.index);
    }
  }

  LocalTensor<int32_t> indices_;
  const Candidates& candidates_;
  Candidates::Mask nearer_;
  Candidates::Mask later_;
  Candidates::Mask other_;
  LocalTensor<float> pool_squares_;
  LocalTensor<float> pool_lanes_;
  ExtremeFinder finder_;
  MatrixWriter writer_;
  int32_t slots_ = 0;
  bool resuming_ = false;
  List lists_[kMaxCentres];
  Entry drawn_[kMaxSlots];
};

}  // namespace ms_ops
