// Lists the picks that a core has to add. The vector unit sifts the sample's indices, so the scalar
// unit sees only the core's own, and of a run of neighbours that pick one point, only the first.
#pragma once

#include "../common/compact.h"
#include "crowd.h"

namespace ms_ops {

// A set of sums, and the picks that may belong to them. Row r is the point `first_point + r *
// parts`, less any that are crowded; or if `crowded`, the r-th crowded point.
struct SumSet {
  Range picks;
  int64_t first_point;
  int64_t rows;
  bool crowded;
};

// With `kSourced`, a tensor names the row that each pick adds, and that is listed as its place.
template <typename Tiling, bool kWeighted, bool kSourced>
class PickList {
 public:
  // The low half of a tag is a row in the window, and the high half the pick's rank among those
  // that fall in the window. So a run is as long as from its rank to the next one's.
  static constexpr int32_t kRank = 1 << 16;

  __aicore__ inline PickList(Dma& dma, const Tiling& t, GM_ADDR indices, GM_ADDR weight,
                             GM_ADDR sources)
      : indices(indices, t.batch * t.picks, t.index_type),
        t_(t),
        weight_(weight, t.batch * t.picks, t.weight_type),
        sources_(sources, t.batch * t.picks, kInt32),
        reader_(dma, t.picks_step * this->indices.item_bytes),
        weight_reader_(dma, kWeighted ? t.picks_step * weight_.item_bytes : 0),
        source_reader_(dma, kSourced ? t.picks_step * sizeof(int32_t) : 0),
        compactor_(t.picks_step),
        iota_(Allocate<int32_t>(t.picks_step)),
        listed_places_(Allocate<int32_t>(kCapacity)),
        listed_rows_(Allocate<float>(kCapacity)),
        listed_weights_(Allocate<float>(kWeighted ? kCapacity : 0)) {
    for (LocalTensor<int32_t>& each : work_) each = Allocate<int32_t>(t.picks_step);
    step_places_ = kSourced ? Allocate<int32_t>(t.picks_step) : iota_;
    Iota(iota_, 0, t.picks_step);
  }

  // Lists the set's picks from `first` on, until the list is full. Returns where it stopped.
  __aicore__ inline int64_t Fill(const SumSet& set, const Crowd& crowd, int64_t sample,
                                 int64_t first) {
    size_ = 0;
    // Each step's picks start a block, and the gaps are in no window.
    Duplicate(listed_rows_, -1.0f, kCapacity);
    const Range picks = {first, Least(set.picks.end, first + INT32_MAX)};
    int64_t next = first;
    Request(sample, picks, next);
    while (next < picks.end) {
      const int64_t count = Least(picks.end - next, t_.picks_step);
      const LocalTensor<uint8_t> raw = reader_.Take();
      if (kWeighted) Widen(As<float>(work_[3]), weight_reader_.Take(), weight_.type, count);
      if (kSourced) CopyBytes(step_places_, source_reader_.Take(), count * sizeof(int32_t));
      Request(sample, picks, next + count);
      read_ = NarrowIndices(work_[1], raw, indices.type, work_[2], count);
      if (set.crowded) {
        ChooseCrowded(As<float>(work_[0]), crowd, count);
      } else {
        ChooseOwn(As<float>(work_[0]), set, crowd, count);
      }
      Release();
      if (!Append(kSourced ? 0 : next - first)) {
        if (next + count < picks.end) Discard();
        break;
      }
      next += count;
    }
    Fence();
    return next;
  }

  __aicore__ inline int64_t Size() const { return size_; }

  // Finds the runs that fall in a window of rows, among a step of the list from `first` on.
  __aicore__ inline void Sift(const Range& window, int64_t first, bool joining) {
    const float low = static_cast<int32_t>(window.begin), high = static_cast<int32_t>(window.end);
    compactor_.Where(listed_rows_[first], CMPMODE::GE, low, Least(size_ - first, t_.picks_step));
    compactor_.AndWhere(listed_rows_[first], CMPMODE::LT, high);
    places = work_[0];
    tags = work_[1];
    runs = picks = compactor_.Keep(places, listed_places_[first]);
    if (picks == 0) return;
    const LocalTensor<float> rows = As<float>(tags);
    compactor_.Keep(rows, listed_rows_[first]);
    if (kWeighted) compactor_.Keep(weights = As<float>(work_[3]), listed_weights_[first]);
    Adds(rows, rows, -low, picks);
    Muls(work_[2], iota_, +kRank, picks);
    Fence();
    RoundToInt(tags, rows, picks);
    Add(tags, tags, work_[2], picks);
    Fence();
    if (joining && picks >= kWorthJoining) JoinRuns();
    Sync<HardEvent::V_S>();
  }

  const Gm indices;
  // What `Sift` found, for the scalar unit. Places count from where `Fill` began.
  int64_t picks = 0;
  int64_t runs = 0;
  LocalTensor<int32_t> places;
  LocalTensor<int32_t> tags;
  LocalTensor<float> weights;

 private:
  static constexpr int64_t kCapacity = 4096;
  static constexpr int64_t kWorthJoining = 32;

  __aicore__ inline void Request(int64_t sample, const Range& picks, int64_t next) {
    if (next >= picks.end) return;
    const Runs step(sample * t_.picks + next, Least(picks.end - next, t_.picks_step));
    reader_.Request(indices, step);
    if (kWeighted) weight_reader_.Request(weight_, step);
    if (kSourced) source_reader_.Request(sources_, step);
  }

  __aicore__ inline void Release() {
    reader_.Release();
    if (kWeighted) weight_reader_.Release();
    if (kSourced) source_reader_.Release();
  }

  __aicore__ inline void Discard() {
    reader_.Take();
    if (kWeighted) weight_reader_.Take();
    if (kSourced) source_reader_.Take();
    Release();
  }

  // Lists the chosen picks of a step, if there is room for them.
  __aicore__ inline bool Append(int32_t first_place) {
    const int64_t kept = compactor_.Keep(work_[1], step_places_);
    if (kept == 0) return true;
    if (size_ + kept > kCapacity) return false;
    Adds(listed_places_[size_], work_[1], first_place, kept);
    compactor_.Keep(listed_rows_[size_], As<float>(work_[0]));
    if (kWeighted) compactor_.Keep(listed_weights_[size_], As<float>(work_[3]));
    size_ += RoundUp(kept, kSumLanes);
    return true;
  }

  // An index is the core's if its distance from the first point is a multiple of `parts`. That is
  // exact in float32 within the set, and beyond it gives a row that no window has.
  __aicore__ inline void ChooseOwn(const LocalTensor<float>& rows, const SumSet& set,
                                   const Crowd& crowd, int64_t count) {
    const float parts = static_cast<int32_t>(t_.parts);
    const LocalTensor<float> rest = Distances(set.first_point, count);
    Maxs(rest, rest, -0.5f, count);
    Fence();
    Muls(rows, rest, 1.0f / parts, count);
    Fence();
    RoundFloats(rows, rows, count);
    Axpy(rest, rows, -parts, count);
    Fence();
    compactor_.Where(rest, CMPMODE::EQ, 0.0f, count);
    for (int64_t i = 0; i < crowd.Count(); ++i) {
      const int64_t distance = crowd.Point(i) - set.first_point;
      if (distance % t_.parts != 0) continue;
      compactor_.AndWhere(rows, CMPMODE::NE, static_cast<int32_t>(distance / t_.parts));
    }
  }

  __aicore__ inline void ChooseCrowded(const LocalTensor<float>& rows, const Crowd& crowd,
                                       int64_t count) {
    Duplicate(rows, -1.0f, count);
    for (int32_t i = 0; i < crowd.Count(); ++i) {
      compactor_.Where(Distances(crowd.Point(i), count), CMPMODE::NE, 0.0f, count);
      compactor_.SetOthers(rows, i);
    }
    compactor_.Where(rows, CMPMODE::GE, 0.0f, count);
  }

  // From a point to the indices that were just read.
  __aicore__ inline LocalTensor<float> Distances(int64_t point, int64_t count) {
    Adds(work_[2], read_, static_cast<int32_t>(-point), count);
    Fence();
    IntToFloat(As<float>(work_[2]), work_[2], count);
    return As<float>(work_[2]);
  }

  // Drops each pick that comes straight after another of the same point.
  __aicore__ inline void JoinRuns() {
    const LocalTensor<int32_t> previous = work_[2];
    Muls(previous, iota_, static_cast<int32_t>(sizeof(int32_t)), picks);
    Fence();
    Adds(previous, previous, -static_cast<int32_t>(sizeof(int32_t)), picks);
    Fence();
    Maxs(previous, previous, 0, picks);
    Fence();
    compactor_.Where(Steps(places, previous), CMPMODE::NE, 1.0f, picks);
    compactor_.OrWhere(Steps(tags, previous), CMPMODE::NE, +kRank);
    runs = compactor_.Keep(work_[2], places);
    compactor_.Keep(work_[3], tags);
    places = work_[2];
    tags = work_[3];
  }

  __aicore__ inline LocalTensor<float> Steps(const LocalTensor<int32_t>& values,
                                             const LocalTensor<int32_t>& previous) {
    GatherAll(work_[3], values, previous, picks);
    Sub(work_[3], values, work_[3], picks);
    Fence();
    IntToFloat(As<float>(work_[3]), work_[3], picks);
    return As<float>(work_[3]);
  }

  const Tiling& t_;
  Gm weight_;
  Gm sources_;
  Reader reader_;
  Reader weight_reader_;
  Reader source_reader_;
  Compactor compactor_;
  LocalTensor<int32_t> iota_;
  LocalTensor<int32_t> step_places_;
  LocalTensor<int32_t> work_[4];
  LocalTensor<int32_t> read_;  // The indices of this step.
  LocalTensor<int32_t> listed_places_;
  LocalTensor<float> listed_rows_;
  LocalTensor<float> listed_weights_;
  int64_t size_ = 0;
};

}  // namespace ms_ops
