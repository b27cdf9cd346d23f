// The lists of nearest.h on 310P, which lacks the sort.
//
// Of a tile, only the points nearer than the end of a full list are packed. The vector unit draws
// the nearest of those one at a time, until one no longer makes the list, and they are merged in.
#pragma once

#include "neighbour.h"

namespace ms_ops {

class NearestLists {
 public:
  template <typename Tiling>
  __aicore__ inline NearestLists(Dma& dma, const Tiling& t, GM_ADDR indices, bool transposed,
                                 const Candidates& candidates, const LocalTensor<float>& scratch)
      : stride_(ListStride(t)),
        squares_(Allocate<float>(RoundUp(t.centres_tile * stride_, kLanes))),
        indices_(Allocate<int32_t>(t.centres_tile * stride_)),
        candidates_(candidates),
        nearer_(candidates.NewMask()),
        later_(candidates),
        pool_squares_(scratch),
        pool_lanes_(Allocate<float>(t.points_step)),
        least_(Allocate<float>(2)),
        work_(Allocate<float>(256)),
        writer_(dma, ListMatrices(t, indices, kInt32, transposed), stride_, scratch) {}

  __aicore__ inline void Begin(int32_t centres, const Range& slots) {
    resuming_ = slots.begin > 0;
    for (int32_t centre = 0; centre < centres; ++centre) {
      ListState& list = lists_[centre];
      list.exhausted = resuming_ && list.filled < slots_;
      if (resuming_) list.last = NeighbourAt(centre * stride_ + slots_ - 1);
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
    ListState& list = lists_[centre];
    const int32_t row = centre * stride_;
    // A tie with a full list's end loses, since it has the higher index. An empty slot is infinite,
    // and loses even to a distance that has overflowed.
    candidates_.Test(nearer_, list.filled == slots_ ? CMPMODE::LT : CMPMODE::LE,
                     squares_.GetValue(row + slots_ - 1));
    if (resuming_) later_.Apply(nearer_, list.last);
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
    RaiseSpareSlots(indices_, stride_, centres.Size(), candidates_);
    writer_.Write(sample, centres, slots, As<float>(indices_));
  }

  __aicore__ inline void End(int64_t, const Range&) {}

 protected:
  int32_t stride_;
  LocalTensor<float> squares_;

 private:
  __aicore__ inline Neighbour NeighbourAt(int32_t slot) const {
    return {squares_.GetValue(slot), indices_.GetValue(slot)};
  }

  // Takes the nearest point out of the pool, leaving it infinitely far and without a lane. Points
  // that were that far already come last, in order; `overflowed` is where to look for the next.
  __aicore__ inline Neighbour Draw(int32_t count, int32_t& overflowed) {
    ReduceMin(least_, pool_squares_, work_, count, true);
    Fence();
    Sync<HardEvent::V_S>();
    const float square = least_.GetValue(0);
    int32_t nearest = As<int32_t>(least_).GetValue(1);
    if (square == kInfinity) {
      while (pool_lanes_.GetValue(overflowed) < 0.0f) ++overflowed;
      nearest = overflowed;
    }
    const int32_t index = candidates_.IndexOf(pool_lanes_.GetValue(nearest));
    pool_squares_.SetValue(nearest, +kInfinity);
    pool_lanes_.SetValue(nearest, -1.0f);
    Sync<HardEvent::S_V>();
    return {square, index};
  }

  // From the far end, so that it works in place. On ties the list's own entries stay in front.
  __aicore__ inline void Merge(int32_t row, int32_t kept, int32_t drawn) {
    while (drawn > 0) {
      const bool moves = kept > 0 && squares_.GetValue(row + kept - 1) > drawn_[drawn - 1].square;
      const Neighbour entry = moves ? NeighbourAt(row + --kept) : drawn_[--drawn];
      squares_.SetValue(row + kept + drawn, entry.square);
      indices_.SetValue(row + kept + drawn, entry.index);
    }
  }

  LocalTensor<int32_t> indices_;
  const Candidates& candidates_;
  Candidates::Mask nearer_;
  LaterTest later_;
  LocalTensor<float> pool_squares_;
  LocalTensor<float> pool_lanes_;
  LocalTensor<float> least_;
  LocalTensor<float> work_;
  MatrixWriter writer_;
  int32_t slots_ = 0;
  bool resuming_ = false;
  ListState lists_[kMaxCentres];
  Neighbour drawn_[kMaxSlots];
};

}  // namespace ms_ops
