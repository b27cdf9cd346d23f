// The sort of sort.h for any number of keys, by one core. sort_plan.h sizes it.
//
// The keys come `step` at a time, and each such run is sorted in UB. A single run stays there.
// Several go to the core's part of the workspace, where each pass merges four runs into one. A
// merge holds a window of each run in UB, and refills the windows whenever one of them runs out.
#pragma once

#include "dma.h"
#include "sort.h"

namespace ms_ops {

// Use: fill `Keys` and `Indices` and call `Add`, for each run in order; then `Finish`, and `Read`.
class LongSort {
 public:
  // `step` is a multiple of 128, up to `kMaxSortKeys`. No sort may have over `most` keys.
  __aicore__ inline LongSort(Dma& dma, GM_ADDR workspace, int64_t most, int64_t step)
      : dma_(dma),
        step_(step),
        room_(most > step ? RoundUp(most, step) : 0),
        stored_(workspace + GetBlockIdx() * 2 * room_ * sizeof(uint64_t), 2 * room_, kInt64),
        first_(Allocate<uint64_t>(step)),
        second_(Allocate<uint64_t>(step)) {}

  // Gives later sorts, of up to `most` keys, another place in GM, with 16 bytes for each. Cores
  // whose counts depend on the data can so divide one workspace.
  __aicore__ inline void MoveTo(GM_ADDR place, int64_t most) {
    room_ = most;
    stored_ = Gm(place, 2 * most, kInt64);
  }

  // Begins a sort of `count` keys, at least one.
  __aicore__ inline void Start(int64_t count) {
    count_ = count;
    added_ = 0;
    origin_ = 0;
  }

  // For the vector unit to fill.
  __aicore__ inline LocalTensor<float> Keys() const { return As<float>(second_); }
  __aicore__ inline LocalTensor<int32_t> Indices() const { return As<int32_t>(second_)[step_]; }

  // Takes the next `step` keys, or all that are left.
  __aicore__ inline void Add() {
    const int64_t count = Least(count_ - added_, step_);
    sorted_ = SortInUb(first_, second_, Keys(), Indices(), count, count);
    if (count_ > step_) Store(Runs(added_, count), sorted_);
    added_ += count;
  }

  __aicore__ inline void Finish() {
    for (int64_t run = step_; run < count_; run *= Merger::kLists) {
      Sync<HardEvent::MTE3_MTE2>();
      for (int64_t begin = 0; begin < count_; begin += Merger::kLists * run) MergeRuns(begin, run);
      origin_ = room_ - origin_;
    }
    Sync<HardEvent::MTE3_MTE2>();
  }

  // At most `step` of the sorted records, for the vector or the scalar unit to read until the next
  // call. They are aligned for the vector unit if `places` begins at a multiple of 4.
  __aicore__ inline SortRecords Read(const Range& places) {
    if (count_ > step_) {
      Sync<HardEvent::V_MTE2>();
      dma_.Load(first_, stored_, Runs(origin_ + places.begin, places.Size()));
      Sync<HardEvent::MTE2_V>();
    }
    Sync<HardEvent::V_S>();
    return count_ > step_ ? first_ : sorted_[places.begin];
  }

 private:
  __aicore__ inline void Store(const Runs& runs, const SortRecords& records) {
    Sync<HardEvent::V_MTE3>();
    dma_.Store(stored_, runs, records);
    Sync<HardEvent::MTE3_V>();
  }

  // Merges up to four runs from `begin` on, into the same place of the other copy.
  __aicore__ inline void MergeRuns(int64_t begin, int64_t run) {
    const int64_t window = step_ / Merger::kLists;
    const int64_t end = Least(begin + Merger::kLists * run, count_);
    Range rest[Merger::kLists];
    bool moved[Merger::kLists];
    for (int32_t list = 0; list < Merger::kLists; ++list) {
      rest[list] = {Least(begin + list * run, end), Least(begin + (list + 1) * run, end)};
      moved[list] = true;
    }
    for (int64_t written = begin; written < end;) {
      Merger merger;
      for (int32_t list = 0; list < Merger::kLists; ++list) {
        const Runs next(origin_ + rest[list].begin, Least(rest[list].Size(), window));
        if (moved[list]) dma_.Load(first_[list * window], stored_, next);
        merger.Add(first_[list * window], next.count);
      }
      Sync<HardEvent::MTE2_V>();
      uint16_t taken[Merger::kLists];
      merger.UntilOneEnds(second_, taken);
      int64_t count = 0;
      for (int32_t list = 0, added = 0; list < Merger::kLists; ++list) {
        const int64_t given = rest[list].Size() > 0 ? taken[added++] : 0;
        moved[list] = given > 0;
        rest[list].begin += given;
        count += given;
      }
      Store(Runs(room_ - origin_ + written, count), second_);
      written += count;
    }
  }

  Dma& dma_;
  int64_t step_;
  int64_t room_;  // The records in each of the workspace's two copies.
  Gm stored_;
  SortRecords first_;
  SortRecords second_;
  SortRecords sorted_;  // The last run, which is in one of those.
  int64_t count_ = 0;
  int64_t added_ = 0;
  int64_t origin_ = 0;  // Where the copy with the latest runs begins.
};

}  // namespace ms_ops
