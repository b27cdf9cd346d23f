// Walks along a list of sites with the scalar unit, and shares the grid among the cores.
#pragma once

#include "../common/site_list.h"

namespace ms_ops {

struct Site {
  int64_t cell;  // Flat, with the batch. For a dropped site, and past the list, one past the last.
  int64_t row;
  bool counts;  // False if it is dropped or repeats an earlier one.
};

// A point of the walk.
struct Cut {
  int64_t place;
  int64_t cell;
};

class SiteWalk {
 public:
  template <typename Tiling>
  __aicore__ inline SiteWalk(Dma& dma, const Tiling& t, GM_ADDR list)
      : dma_(dma),
        list_(list, t.rows, t.digits),
        cells_(t.all_cells),
        planes_(Allocate<int32_t>(list_.Planes() * kStep)) {
    int64_t cells = 1;
    for (int64_t axis = t.axes - 1; axis >= 0; cells *= t.sides[axis--]) {
      if (t.weights[axis] == 1) digit_cells_[t.digit_of[axis]] = cells;
    }
  }

  // Where part `part` of `parts` begins, if they are to cost the same. A cell costs `cell_cost`,
  // and a site `site_cost`. No site before the place has a later cell, nor any other an earlier
  // one.
  __aicore__ inline Cut CutAt(int64_t part, int64_t parts, int64_t cell_cost,
                              int64_t site_cost) const {
    if (part == 0) return {0, 0};
    if (part == parts) return {list_.size, cells_};
    const int64_t cost = (cells_ * cell_cost + list_.size * site_cost) / parts * part;
    const int64_t place = list_.Bisect(Cheaper{*this, cell_cost, site_cost, cost}).begin;
    const int64_t cell = (cost - place * site_cost) / Most(cell_cost, 1);
    return {place, Least(Most(cell, place > 0 ? CellAt(place - 1) : 0), CellAt(place))};
  }

  // The first place whose cell is no earlier.
  __aicore__ inline int64_t PlaceOf(int64_t cell) const {
    return list_.Bisect(Cheaper{*this, 1, 0, cell}).begin;
  }

  // Cheap for a place that follows the last one.
  __aicore__ inline Site At(int64_t place) {
    if (place >= list_.size) return {cells_, 0, false};
    if (place < held_.begin || place >= held_.end) {
      held_ = {place, Least(place + kStep, list_.size)};
      dma_.Load(planes_, list_.words, list_.At(place, held_.Size(), kStep));
      Sync<HardEvent::MTE2_S>();
    }
    const LocalTensor<int32_t> words = planes_;
    const int64_t at = place - held_.begin;
    // A float's bits have its sign.
    const int32_t mark = words.GetValue(list_.MarkPlane() * kStep + at);
    Site site = {mark < 0 ? cells_ : 0, words.GetValue(list_.RowPlane() * kStep + at), mark > 0};
    for (int64_t digit = 0; digit < list_.digits && mark >= 0; ++digit) {
      site.cell += words.GetValue(digit * kStep + at) * digit_cells_[digit];
    }
    return site;
  }

 private:
  static constexpr int64_t kStep = 512;

  // Whether the walk up to a place costs less than `cost`.
  struct Cheaper {
    __aicore__ inline bool operator()(int64_t place) const {
      return walk.CellAt(place) * cell_cost + place * site_cost < cost;
    }

    const SiteWalk& walk;
    int64_t cell_cost, site_cost, cost;
  };

  // Straight from GM.
  __aicore__ inline int64_t CellAt(int64_t place) const {
    if (place == list_.size) return cells_;
    int64_t cell = 0;
    for (int64_t digit = 0; digit < list_.digits; ++digit) {
      const int64_t value = list_.Digit(place, digit);
      if (value == kDroppedDigit) return cells_;
      cell += value * digit_cells_[digit];
    }
    return cell;
  }

  Dma& dma_;
  SiteList list_;
  int64_t cells_;
  int64_t digit_cells_[kMostSiteAxes] = {};  // The cells that 1 in each digit stands for.
  LocalTensor<int32_t> planes_;
  Range held_ = {0, 0};
};

// The bytes of the dense tensor that take a core as long as one site's copy, while all share GM.
constexpr int64_t kSiteCostBytes = 1024;

// Some cells of one grid in a dense tensor with its channels first: a run for each of the strip's.
__aicore__ inline Runs ChannelRuns(const Strip& strip, int64_t grid_cells, const Range& cells,
                                   int64_t pitch) {
  const int64_t channel = cells.begin / grid_cells * strip.width + strip.columns.begin;
  return Runs(channel * grid_cells + cells.begin % grid_cells, cells.Size(), strip.columns.Size(),
              grid_cells, pitch);
}

}  // namespace ms_ops
