// The lists of nearest.h, as records of common/sort.h whose keys are negated squared distances.
//
// Of a tile, only the points nearer than the end of a full list are packed into a pool, which is
// sorted and merged into the list. A crowded pool first gets a tighter bound: it is folded onto
// itself by Min, and as many points as a list has slots lie within that many of the least minima.
#pragma once

#include "../common/sort.h"
#include "neighbour.h"

namespace ms_ops {

class NearestLists {
 public:
  template <typename Tiling>
  __aicore__ inline NearestLists(Dma& dma, const Tiling& t, GM_ADDR indices, bool transposed,
                                 const Candidates& candidates, const LocalTensor<float>& scratch)
      : stride_(ListStride(t)),
        squares_(Allocate<float>(2 * kMaxSearchStep)),
        indices_(As<int32_t>(squares_)[kMaxSearchStep]),
        records_(Allocate<uint64_t>(RoundUp(t.centres_tile * stride_, kSortGroup))),
        candidates_(candidates),
        nearer_(candidates.NewMask()),
        later_(candidates),
        positions_(Allocate<int32_t>(t.points_step)),
        pool_squares_(Allocate<float>(2 * t.points_step)),
        pool_indices_(As<int32_t>(pool_squares_)[t.points_step]),
        merged_(As<uint64_t>(scratch)),
        writer_(dma, ListMatrices(t, indices, kInt32, transposed), stride_, scratch) {
    RoundToInt(positions_, candidates.lanes, t.points_step);
  }

  __aicore__ inline void Begin(int32_t centres, const Range& slots) {
    resuming_ = slots.begin > 0;
    if (resuming_) Sync<HardEvent::V_S>();
    for (int32_t centre = 0; centre < centres; ++centre) {
      ListState& list = lists_[centre];
      const int32_t end = centre * stride_ + slots_ - 1;
      list.exhausted = resuming_ && list.filled < slots_;
      if (resuming_) list.last = {squares_.GetValue(end), indices_.GetValue(end)};
      list.filled = 0;
    }
    slots_ = slots.Size();
    // A spare slot is infinitely far, with the index 0.
    uint64_t keys[2] = {0x5555555555555555, 0};
    const int64_t groups = CeilDiv(centres * stride_, kSortGroup);
    ZeroBytes(records_, groups * kSortGroup * sizeof(uint64_t));
    Duplicate(As<float>(records_), -kInfinity, keys, groups, 1, 8);
    Fence();
  }

  __aicore__ inline bool Wants(int32_t centre, const Range&) const {
    return !lists_[centre].exhausted;
  }

  __aicore__ inline void Take(int32_t centre) {
    ListState& list = lists_[centre];
    const SortRecords records = records_[centre * stride_];
    // A tie with a full list's end loses, since it has the higher index. A list that is not full
    // takes even a distance that has overflowed.
    int32_t count = list.filled == slots_ ? Pool(list, CMPMODE::LT, EndOf(centre))
                                          : Pool(list, CMPMODE::LE, +kInfinity);
    if (count == 0) return;
    if (count > kCrowd + 4 * slots_) count = Pool(list, CMPMODE::LE, TighterBound(count));
    candidates_.Compact(As<float>(pool_indices_), As<float>(positions_), nearer_);
    Adds(pool_indices_, pool_indices_, static_cast<int32_t>(candidates_.tile.begin), count);
    SortRecords nearest = SortPool(pool_indices_, count);

    count = Least(count, slots_);
    if (list.filled > 0) {
      Merger merger;
      merger.Add(records, list.filled);
      merger.Add(nearest, count);
      merger.Into(merged_);
      Fence();
      nearest = merged_;
    }
    list.filled = Least(list.filled + count, slots_);
    CopyBytes(records, nearest, list.filled * sizeof(uint64_t));
    changing_ = centre;
  }

  __aicore__ inline void Write(int64_t sample, const Range& centres, const Range& slots) {
    SplitRecords(squares_, indices_, records_, centres.Size() * stride_);
    Muls(squares_, squares_, -1.0f, centres.Size() * stride_);
    Fence();
    RaiseSpareSlots(indices_, stride_, centres.Size(), candidates_);
    writer_.Write(sample, centres, slots, As<float>(indices_));
  }

  __aicore__ inline void End(int64_t, const Range&) {}

 protected:
  int32_t stride_;
  LocalTensor<float> squares_;

 private:
  // With about this many points, and four for each slot, folding costs what it saves the sort.
  static constexpr int32_t kCrowd = 256;
  static constexpr int32_t kNone = -1;

  __aicore__ inline float EndOf(int32_t centre) const {
    if (changing_ == centre) Sync<HardEvent::V_S>();
    return -As<float>(records_[centre * stride_ + slots_ - 1]).GetValue(0);
  }

  // Packs the squared distances that stand in this relation to `bound`, and returns how many.
  __aicore__ inline int32_t Pool(const ListState& list, CMPMODE relation, float bound) {
    candidates_.Test(nearer_, relation, bound);
    if (resuming_) later_.Apply(nearer_, list.last);
    changing_ = kNone;
    return candidates_.Pack(pool_squares_, candidates_.squares, nearer_);
  }

  // Each minimum is over points far apart in the cloud's order, so that the nearest points, which
  // in a scan follow each other, fall to different ones.
  __aicore__ inline float TighterBound(int32_t count) {
    const int32_t minima = RoundUp(2 * slots_, kSortGroup);
    while (count > minima) {
      const int32_t half = Most(RoundUp(CeilDiv(count, 2), kWordsInBlock), minima);
      Min(pool_squares_, pool_squares_, pool_squares_[half], count - half);
      Fence();
      count = half;
    }
    const SortRecords least = SortPool(positions_, minima);
    Sync<HardEvent::V_S>();
    return -As<float>(least[slots_ - 1]).GetValue(0);
  }

  __aicore__ inline SortRecords SortPool(const LocalTensor<int32_t>& indices, int32_t count) {
    Muls(pool_squares_, pool_squares_, -1.0f, count);
    Fence();
    // Until `Write`, the memory of the results is free.
    return SortInUb(As<uint64_t>(squares_), As<uint64_t>(pool_squares_), pool_squares_, indices,
                    count, slots_);
  }

  LocalTensor<int32_t> indices_;
  SortRecords records_;
  const Candidates& candidates_;
  Candidates::Mask nearer_;
  LaterTest later_;
  LocalTensor<int32_t> positions_;  // 0, 1, 2, ...
  LocalTensor<float> pool_squares_;
  LocalTensor<int32_t> pool_indices_;
  SortRecords merged_;
  MatrixWriter writer_;
  int32_t slots_ = 0;
  bool resuming_ = false;
  int32_t changing_ = kNone;  // The centre whose list the vector unit may still be writing.
  ListState lists_[kMaxCentres];
};

}  // namespace ms_ops
