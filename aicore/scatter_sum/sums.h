// Sums rows of channels into indexed points: the gradient of a gather.
//
// A sample's points are dealt in turn into `parts`, and a unit of work is one part, for a tile of
// channels. It lists its picks (picks.h), loads their rows and adds them in UB, a window of its
// points at a time. So each sum has one owner and one order, and nothing needs clearing first.
// Dealing spreads the early points that ball_query favours. The picks of a crowded point (crowd.h)
// are shared out by their position instead: each part sums its share into a spare row, and the last
// launch adds those up.
#pragma once

#include "picks.h"
#include "window.h"

namespace ms_ops {

struct ScatterTensors {
  GM_ADDR indices;
  GM_ADDR weight;
  GM_ADDR grad;
  GM_ADDR sums;
  GM_ADDR spare;
  GM_ADDR crowds;
  GM_ADDR sources = nullptr;
  int64_t source_rows = 0;
};

// Reads a list on the scalar unit, two items at a time.
class ItemReader {
 public:
  __aicore__ inline ItemReader(const LocalTensor<int32_t>& items, int64_t count)
      : items_(items), count_(count) {}

  __aicore__ inline int32_t Next() {
    const int64_t at = next_++;
    if (at % 2 == 1) return static_cast<int32_t>(pair_ >> 32);
    if (next_ == count_) return items_.GetValue(at);
    pair_ = As<int64_t>(items_).GetValue(at / 2);
    return static_cast<int32_t>(pair_);
  }

 private:
  LocalTensor<int32_t> items_;
  int64_t count_;
  int64_t next_ = 0;
  int64_t pair_ = 0;
};

// With `kWeighted`, a row of `grad` has three picks, each with a weight. With `kColumns`, its
// channels come first and are loaded one by one, which only the released op types ask for. With
// `kSourced`, each pick names its row of `grad` in `sources`, which must be valid if its index is.
template <typename Tiling, bool kWeighted, bool kColumns, bool kSourced = false>
class ScatterSum {
 public:
  __aicore__ inline ScatterSum(Dma& dma, const Tiling& t, const ScatterTensors& tensors)
      : t_(t),
        lanes_(RoundUp(t.channels, kSumLanes)),
        grad_(tensors.grad,
              (kSourced ? tensors.source_rows : t.batch * t.picks / kTaps) * t.channels,
              t.grad_type),
        sums_(tensors.sums, t.batch * t.points * lanes_, kFloat32),
        spare_(tensors.spare, t.spare_rows * lanes_, kFloat32),
        crowds_(tensors.crowds, t.units / t.parts * kCrowdWords, kInt32),
        dma_(dma),
        crowd_(dma_),
        list_(dma_, t, tensors.indices, tensors.weight, tensors.sources),
        reader_(dma_, kStageItems * (kColumns ? kColumnBytes : grad_.item_bytes)),
        widened_(Allocate<float>(kColumns ? 2 * kColumnItems : NarrowItems())),
        window_(dma_, (kColumns ? kWindowItems / 2 : kWindowItems) - (kSourced ? kSourceItems : 0)),
        block_starts_(Allocate<int32_t>(kColumns ? kColumnItems : 0)) {
    if (kColumns) StridedTable(block_starts_, block_starts_, kColumnItems, 0, kBlockBytes);
  }

  __aicore__ inline void Run() {
    NothingMore nothing;
    Run(nothing);
  }

  // After each unit, `more(*this, part)` may add further terms to the points of that part.
  template <typename More>
  __aicore__ inline void Run(More& more) {
    const Range share = ShareOf(t_.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      sample_ = unit;
      const int64_t part = NextAxis(sample_, t_.parts, 1).begin;
      channels_ = NextAxis(sample_, t_.channels, t_.channels_tile);
      width_ = RoundUp(channels_.Size(), kSumLanes);
      pitch_ = kColumns ? width_ : RoundUp(width_, grad_.Block());
      crowd_.Find(t_, list_.indices, sample_, window_.sums);
      if (t_.spare_rows > 0 && part == 0) crowd_.Store(crowds_, unit / t_.parts);

      const int64_t rows = (t_.points - part + t_.parts - 1) / t_.parts;
      const int64_t sets = CeilDiv(rows, kSetRows);
      for (int64_t set = 0; set < sets + (t_.spare_rows > 0 ? 1 : 0); ++set) {
        Sum(set < sets ? OwnSet(part, set * kSetRows, rows) : SpareSet(part));
      }
      more(*this, part);
    }
  }

  // Adds one weighted row of `grad` to a stored sum, which is slow.
  __aicore__ inline void AddToStored(int64_t point, int64_t row, float weight) {
    const Runs term(row * t_.channels + channels_.begin, channels_.Size());
    window_.MoveTo(sums_, Runs(point * lanes_ + channels_.begin, width_), false);
    window_.Open();
    Axpy(window_.sums, Widened(reader_.Read(grad_, term), term.count), weight, term.count);
    Fence();
    reader_.Release();
    window_.Close();
  }

 private:
  using List = PickList<Tiling, kWeighted, kSourced>;

  struct NothingMore {
    __aicore__ inline void operator()(ScatterSum&, int64_t) {}
  };

  // A row of `grad`, and where it goes in the staging buffer.
  struct StagedRow {
    int64_t row, slot;
  };

  static constexpr int64_t kTaps = kWeighted && !kSourced ? 3 : 1;
  // Keeps the distance between a set's points below 2^24, where float32 is exact.
  static constexpr int64_t kSetRows = (1 << 23) / kMaxParts;
  static constexpr int64_t kStageRuns = 64;
  // What the window gives up for reading `sources`, and to the caller.
  static constexpr int64_t kSourceItems = 1280;
  // Loaded one by one, each element takes a block.
  static constexpr int64_t kColumnBytes = sizeof(float);
  static constexpr int64_t kColumnItems = kStageItems * kColumnBytes / kBlockBytes;

  __aicore__ inline int64_t NarrowItems() const { return grad_.type == kFloat32 ? 0 : kStageItems; }

  __aicore__ inline SumSet OwnSet(int64_t part, int64_t first_row, int64_t rows) {
    const int64_t first_point = first_row * t_.parts + part;
    first_row_ = sample_ * t_.points + first_point;
    return {{0, t_.picks}, first_point, Least(rows - first_row, kSetRows), false};
  }

  // The last part also writes the spare rows that are left over.
  __aicore__ inline SumSet SpareSet(int64_t part) {
    const int64_t owners = t_.batch * t_.parts, owner = sample_ * t_.parts + part;
    const int64_t each = t_.spare_rows / owners;
    first_row_ = owner * each;
    const int64_t picks = crowd_.Count() > 0 ? t_.picks : 0;
    return {{picks * part / t_.parts, picks * (part + 1) / t_.parts},
            0,
            owner + 1 < owners ? each : t_.spare_rows - first_row_,
            true};
  }

  __aicore__ inline void Sum(const SumSet& set) {
    const Gm& target = set.crowded ? spare_ : sums_;
    const int64_t stride = (set.crowded ? 1 : t_.parts) * lanes_;
    const int64_t window_rows = window_.items / width_;
    // Each list of picks visits every window, but a lone one can stay in UB between them.
    const bool stays = set.rows <= window_rows;
    int64_t next = set.picks.begin;
    do {
      first_pick_ = next;
      next = list_.Fill(set, crowd_, sample_, first_pick_);
      for (int64_t row = 0; row < set.rows; row += window_rows) {
        const Range window = {row, Least(row + window_rows, set.rows)};
        const Runs runs(first_row_ * lanes_ + row * stride + channels_.begin, width_, window.Size(),
                        stride, width_);
        if (first_pick_ == set.picks.begin || !stays) {
          window_.MoveTo(target, runs, first_pick_ == set.picks.begin);
        }
        for (int64_t first = 0; first < list_.Size(); first += t_.picks_step) {
          list_.Sift(window, first, !kWeighted && !kColumns);
          if (list_.picks > 0) AddRuns();
        }
        if (next == set.picks.end || !stays) window_.Close();
      }
    } while (next < set.picks.end);
  }

  // A run takes one copy, or several if it does not fit in the rest of the staging buffer.
  __aicore__ inline void AddRuns() {
    const int64_t room = (kColumns ? kColumnItems : kStageItems) / pitch_;
    int32_t rows[kStageRuns], lengths[kStageRuns];
    int64_t run = 0, rank = 0, left = 0, place = 0;
    ItemReader places(list_.places, list_.runs), tags(list_.tags, list_.runs);
    int32_t row = 0, next_tag = tags.Next();
    while (rank < list_.picks) {
      const LocalTensor<uint8_t> stage = reader_.Begin();
      int64_t staged = 0, count = 0;
      for (; count < kStageRuns && staged < room && rank + staged < list_.picks; ++count) {
        if (left == 0) {
          row = next_tag % List::kRank;
          place = (kSourced ? 0 : first_pick_) + places.Next();
          next_tag = ++run < list_.runs ? tags.Next() : list_.picks * List::kRank;
          left = next_tag / List::kRank - rank - staged;
        }
        const int64_t length = Least(left, room - staged);
        LoadRows(stage, {place / kTaps, staged}, length);
        rows[count] = row;
        lengths[count] = length;
        staged += length;
        place += length;
        left -= length;
      }
      if (waiting_.slot >= 0) LoadSpaced(stage, waiting_, 1, {1, 1});
      waiting_.slot = -1;
      window_.Open();
      const LocalTensor<float> values = Widened(reader_.Finish(), staged * pitch_);
      for (int64_t i = 0, at = 0; i < count; at += lengths[i++]) {
        const LocalTensor<float> sum = window_.sums[rows[i] * width_], term = values[at * pitch_];
        if (kWeighted) {
          Axpy(sum, term, list_.weights.GetValue(rank + i), channels_.Size());
        } else {
          FoldRows(term, lengths[i], pitch_);
          Add(sum, sum, term, channels_.Size());
        }
        Fence();
      }
      reader_.Release();
      rank += staged;
    }
  }

  // Starting a copy costs more than a short row does, so a lone row waits to go with the next.
  __aicore__ inline void LoadRows(const LocalTensor<uint8_t>& stage, const StagedRow& first,
                                  int64_t count) {
    if (kColumns) {
      const int64_t rows = t_.picks / kTaps;
      const int64_t start = (sample_ * t_.channels + channels_.begin) * rows + first.row;
      dma_.Load(stage[first.slot * pitch_ * kBlockBytes], grad_,
                Runs(start, 1, channels_.Size(), rows, grad_.Block()));
    } else if (count > 1) {
      LoadSpaced(stage, first, count, {1, 1});
    } else if (waiting_.slot < 0) {
      waiting_ = first;
    } else {
      LoadSpaced(stage, waiting_, 2, {first.row - waiting_.row, first.slot - waiting_.slot});
      waiting_.slot = -1;
    }
  }

  __aicore__ inline void LoadSpaced(const LocalTensor<uint8_t>& stage, const StagedRow& first,
                                    int64_t count, const StagedRow& step) {
    const int64_t row = sample_ * (t_.picks / kTaps) + first.row;
    dma_.Load(stage[first.slot * pitch_ * grad_.item_bytes], grad_,
              Runs(row * t_.channels + channels_.begin, channels_.Size(), count,
                   step.row * t_.channels, step.slot * pitch_));
  }

  __aicore__ inline LocalTensor<float> Widened(LocalTensor<uint8_t> items, int64_t count) {
    if (kColumns) {
      const LocalTensor<uint8_t> packed = As<uint8_t>(widened_[kColumnItems]);
      GatherItems(packed, items, grad_.item_bytes, block_starts_, count);
      items = packed;
    }
    if (grad_.type == kFloat32) return As<float>(items);
    Widen(widened_, items, grad_.type, count);
    return widened_;
  }

  const Tiling& t_;
  Dma& dma_;
  int64_t lanes_;
  Gm grad_;
  Gm sums_;
  Gm spare_;
  Gm crowds_;
  Crowd crowd_;
  List list_;
  Reader reader_;
  LocalTensor<float> widened_;
  SumWindow window_;
  LocalTensor<int32_t> block_starts_;
  int64_t sample_ = 0;
  Range channels_ = {0, 0};
  int64_t width_ = 0;  // Of a row of the window.
  int64_t pitch_ = 0;  // Of a staged row.
  int64_t first_row_ = 0;
  int64_t first_pick_ = 0;
  StagedRow waiting_ = {0, -1};
};

}  // namespace ms_ops
