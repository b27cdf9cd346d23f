// site_search: for each site of one list and each offset in a window, the row of another list's
// site there, or -1. If `mirrored`, the offsets come in reverse, and a site's repeats find nothing.
//
// A unit is a tile of places. Its keys are sorted, and stay so when an offset is added, so it needs
// only a short stretch of the other list, which it searches in UB (list_piece.h). Offsets that are
// adjacent along x form a run, and share one search. Runs that lie close share a stretch.
//
// No key needs a test against the grid's edges. They number the padded grid, which a window from an
// output never leaves. Going back from an input, one that leaves it comes in again at the far edge,
// where no output's window begins.
//
// 910B has no Scatter, so each site's results go to its row of the output with a copy of their own.
// site_table then transposes those.
#include "../common/transpose.h"
#include "limits.h"
#include "list_piece.h"

namespace ms_ops {

// `count` runs of `length` offsets each, from offset `first` on.
struct OffsetRuns {
  __aicore__ inline int64_t End() const { return first + count * length; }

  int64_t first;
  int64_t length;
  int64_t count;
};

template <typename Tiling>
class SiteSearch {
 public:
  __aicore__ inline SiteSearch(Dma& dma, const Tiling& t, const SiteList& among,
                               const SiteList& around)
      : dma_(dma),
        t_(t),
        among_(among),
        around_(around),
        piece_(dma, among),
        own_(Allocate<int32_t>(around.Planes() * kOwnPitch)),
        results_(Allocate<int32_t>(kRuleOffsets * kRuleSites)),
        bits_(Allocate<uint8_t>(kOwnPitch / 8)) {}

  __aicore__ inline void Start(const Range& places) {
    count_ = places.Size();
    pitch_ = RoundUp(count_, kRuleCell);
    LoadNow(dma_, own_, around_.words, around_.At(places.begin, count_, kOwnPitch));
    Sync<HardEvent::V_S>();
    for (int64_t digit = 0; digit < t_.digits; ++digit) {
      lowest_.digits[digit] = Own(digit).GetValue(0);
      highest_.digits[digit] = Own(digit).GetValue(count_ - 1);
    }
    const CMPMODE searches = t_.mirrored ? CMPMODE::GT : CMPMODE::GE;
    MarkWhere(bits_, As<float>(Own(around_.MarkPlane())), searches, 0.0f, count_);
    KeepWhere(As<float>(Own(0)), bits_, As<float>(Own(0)), kNowhereBits, count_);
  }

  // Fills up to `kRuleOffsets` columns of the tile's rows.
  __aicore__ inline void Store(const Gm& found, const Range& columns) {
    const Range offsets =
        t_.mirrored ? Range{t_.offsets - columns.end, t_.offsets - columns.begin} : columns;
    Duplicate(results_, -1, kRuleOffsets * pitch_);
    Fence();
    for (int64_t offset = offsets.begin; offset < offsets.end;) {
      const OffsetRuns runs = RunsFrom(offset, offsets.end);
      Search(runs, results_[(offset - offsets.begin) * pitch_]);
      offset = runs.End();
    }
    const LocalTensor<int32_t> turned = piece_.Memory();
    TransposeRows({As<uint8_t>(turned), kRuleOffsets * 4}, {As<uint8_t>(results_), pitch_ * 4},
                  columns.Size(), count_, 4, t_.mirrored);
    Sync<HardEvent::V_MTE3>();
    const int64_t width = RoundUp(t_.offsets, kSumLanes);
    for (int64_t site = 0; site < count_; ++site) {
      const int64_t row = Own(around_.RowPlane()).GetValue(site);
      dma_.Store(found, Runs(row * width + columns.begin, RoundUp(columns.Size(), kSumLanes)),
                 turned[site * kRuleOffsets]);
    }
    Sync<HardEvent::MTE3_V>();
  }

 private:
  static constexpr int64_t kOwnPitch = (kRuleSites + kLanes - 1) / kLanes * kLanes;
  // Select takes only floats. This one has the bits of -2^30, a digit that no offset brings to 0.
  static constexpr float kNowhereBits = -2.0f;
  // Loading this many more places costs less than the scalar unit would spend to leave them out.
  static constexpr int64_t kSlack = 256;

  __aicore__ inline LocalTensor<int32_t> Own(int64_t plane) const {
    return own_[plane * kOwnPitch];
  }

  __aicore__ inline Key Moved(Key key, int64_t offset) const {
    for (int64_t axis = t_.axes - 1; axis >= 0; --axis) {
      const int64_t step = offset % t_.kernel_size[axis] * t_.dilation[axis] - t_.anchor[axis];
      key.digits[t_.digit_of[axis]] += step * t_.weights[axis];
      offset /= t_.kernel_size[axis];
    }
    return key;
  }

  __aicore__ inline int64_t RunLength(int64_t offset, int64_t end) const {
    const int64_t size = t_.kernel_size[t_.axes - 1];
    return t_.dilation[t_.axes - 1] > 1 ? 1 : Least(size - offset % size, end - offset);
  }

  // Whether the cells between two offsets would fit a piece, even if each held a site.
  __aicore__ inline bool Close(int64_t offset, int64_t later) const {
    const Key from = Moved({}, offset), to = Moved({}, later);
    for (int64_t digit = 1; digit < t_.digits; ++digit) {
      if (from.digits[digit] != to.digits[digit]) return false;
    }
    return to.digits[0] - from.digits[0] < piece_.Room();
  }

  // As many as can be searched for at once.
  __aicore__ inline OffsetRuns RunsFrom(int64_t offset, int64_t end) const {
    OffsetRuns runs = {offset, RunLength(offset, end), 1};
    while (runs.End() < end && (runs.count + 1) * pitch_ <= ListPiece::kKeys &&
           RunLength(runs.End(), end) == runs.length && Close(offset, runs.End())) {
      ++runs.count;
    }
    return runs;
  }

  // Whether a place of the searched list holds a lower key.
  struct Below {
    __aicore__ inline bool operator()(int64_t place) const {
      int64_t digit = list.digits - 1, entry = list.Digit(place, digit);
      while (digit > 0 && entry == key.digits[digit]) entry = list.Digit(place, --digit);
      return entry < key.digits[digit];
    }

    const SiteList& list;
    Key key;
  };

  // `results` has a row of -1 for each offset. A key is in one piece at most.
  __aicore__ inline void Search(const OffsetRuns& runs, const LocalTensor<int32_t>& results) {
    const Key low = Moved(lowest_, runs.first), high = Moved(highest_, runs.End() - 1);
    const int64_t digits = piece_.Narrow(low, high);
    const int64_t begin = among_.Bisect(Below{among_, low}, kSlack).begin;
    const int64_t last = among_.Bisect(Below{among_, high}, kSlack).end;
    const int64_t end = Least(last + 1, among_.size);
    for (int64_t first = begin; first < end; first += piece_.Room()) {
      if (!piece_.Load(first, Least(end - first, piece_.Room()))) continue;
      Want(runs, digits);
      piece_.Seek(runs.count * pitch_);
      for (int64_t step = 0; step < runs.length; ++step) {
        if (step > 0) piece_.Advance();
        const LocalTensor<int32_t> rows = piece_.Rows();
        for (int64_t run = 0; run < runs.count; ++run) {
          const LocalTensor<int32_t> result = results[(run * runs.length + step) * pitch_];
          Add(result, result, rows[run * pitch_], count_);
        }
        Fence();
      }
    }
  }

  // The tile's keys, moved to the start of each run. The lanes between runs need a key too.
  __aicore__ inline void Want(const OffsetRuns& runs, int64_t digits) const {
    for (int64_t digit = 0; digit < digits; ++digit) {
      ZeroBytes(piece_.Wanted(digit), runs.count * pitch_ * 4);
      for (int64_t run = 0; run < runs.count; ++run) {
        const int32_t step = Moved({}, runs.first + run * runs.length).digits[digit];
        Adds(piece_.Wanted(digit)[run * pitch_], Own(digit), step, count_);
      }
    }
    Fence();
  }

  Dma& dma_;
  const Tiling& t_;
  const SiteList& among_;
  const SiteList& around_;
  ListPiece piece_;
  LocalTensor<int32_t> own_;  // The tile's planes.
  LocalTensor<int32_t> results_;
  Bits bits_;
  Key lowest_ = {};
  Key highest_ = {};
  int64_t count_ = 0;
  int64_t pitch_ = 0;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_site_search(GM_ADDR among, GM_ADDR around,
                                                         GM_ADDR found, GM_ADDR workspace,
                                                         GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  const SiteList searched(among, t.rows, t.digits), own(around, t.sites, t.digits);
  SiteSearch<decltype(t)> search(dma, t, searched, own);

  const Gm target(found, t.sites * RoundUp(t.offsets, kSumLanes), kInt32);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    search.Start(TileWithin(unit, t.sites, t.sites_tile));
    for (int64_t column = 0; column < t.offsets; column += kRuleOffsets) {
      search.Store(target, {column, Least(column + kRuleOffsets, t.offsets)});
    }
  }
}
