// ball_query: for each centre, the first points in index order whose squared distance is 0, or is
// from min_square up to but not including max_square. The first of them fills any slots left over.
// Indices count from the start of the centre's scan.
//
// See common/neighbours.h for the work split. A centre drops out as soon as its list is full.
#include "../common/neighbours.h"
#include "../common/settings.h"

namespace ms_ops {

class BallLists {
 public:
  template <typename Tiling>
  __aicore__ inline BallLists(Dma& dma, const Tiling& t, float min_radius, float max_radius,
                              GM_ADDR indices, const Candidates& candidates,
                              const LocalTensor<float>& scratch)
      : min_square_(min_radius * min_radius),
        max_square_(max_radius * max_radius),
        stride_(ListStride(t)),
        candidates_(candidates),
        hits_(candidates.NewMask()),
        other_(candidates.NewMask()),
        packed_(scratch),
        lists_(Allocate<int32_t>(t.centres_tile * stride_)),
        writer_(dma, ListMatrices(t, indices, kInt32, false), stride_, scratch) {}

  __aicore__ inline void Begin(int32_t centres, const Range& slots) {
    slots_ = slots.Size();
    for (int32_t centre = 0; centre < centres; ++centre) {
      if (slots.begin == 0) balls_[centre] = Ball();
      balls_[centre].filled = 0;
    }
    ZeroBytes(lists_, centres * stride_ * sizeof(int32_t));
  }

  __aicore__ inline bool Wants(int32_t centre, const Range& tile) const {
    return balls_[centre].filled < slots_ && balls_[centre].next < tile.end;
  }

  __aicore__ inline void Take(int32_t centre) {
    Ball& ball = balls_[centre];
    candidates_.Test(hits_, CMPMODE::LT, max_square_);
    if (min_square_ > 0.0f || max_square_ == 0.0f) {
      candidates_.Test(other_, CMPMODE::GE, min_square_);
      candidates_.Intersect(hits_, other_);
      candidates_.Test(other_, CMPMODE::EQ, 0.0f);
      candidates_.Unite(hits_, other_);
    }
    if (ball.next > candidates_.tile.begin) {
      candidates_.TestFrom(other_, ball.next);
      candidates_.Intersect(hits_, other_);
    }
    const int32_t count = candidates_.Pack(packed_, candidates_.lanes, hits_);
    for (int32_t hit = 0; hit < count && ball.filled < slots_; ++hit) {
      const int32_t index = candidates_.IndexOf(packed_.GetValue(hit));
      const int32_t local = index - candidates_.scan_begins[centre];
      lists_.SetValue(centre * stride_ + ball.filled++, local);
      if (ball.first < 0) ball.first = local;
      ++ball.hits;
      ball.next = index + 1;
    }
    if (ball.filled < slots_) ball.next = candidates_.tile.end;
  }

  __aicore__ inline void Write(int64_t sample, const Range& centres, const Range& slots) {
    // No hit is below the first, so this changes only the slots that are still 0.
    for (int32_t centre = 0; centre < centres.Size(); ++centre) {
      Maxs(lists_[centre * stride_], lists_[centre * stride_], balls_[centre].first, slots_);
    }
    Fence();
    writer_.Write(sample, centres, slots, As<float>(lists_));
  }

  __aicore__ inline void End(int64_t, const Range&) {}

 protected:
  struct Ball {
    int32_t hits = 0;
    int32_t filled = 0;  // In this pass.
    int32_t first = -1;
    int32_t next = 0;  // The first point that has not been looked at.
  };

  float min_square_;
  float max_square_;
  int32_t stride_;
  int32_t slots_ = 0;
  const Candidates& candidates_;
  Candidates::Mask hits_;
  Candidates::Mask other_;
  LocalTensor<float> packed_;
  LocalTensor<int32_t> lists_;
  MatrixWriter writer_;
  Ball balls_[kMaxCentres];
};

struct CountedOutputs {
  GM_ADDR indices;
  GM_ADDR counts;
};

// Also writes how many hits each list holds. With `kMarksEmpty`, one without any starts with -1.
template <bool kMarksEmpty>
class CountedBallLists : public BallLists {
 public:
  template <typename Tiling>
  __aicore__ inline CountedBallLists(Dma& dma, const Tiling& t, float min_radius, float max_radius,
                                     const CountedOutputs& outputs, const Candidates& candidates,
                                     const LocalTensor<float>& scratch)
      : BallLists(dma, t, min_radius, max_radius, outputs.indices, candidates, scratch),
        centres_(t.centres),
        all_counts_(outputs.counts, t.batch * t.centres, kInt32),
        counts_(Allocate<int32_t>(kMaxCentres)),
        count_writer_(dma, kMaxCentres * sizeof(int32_t)) {}

  __aicore__ inline void Write(int64_t sample, const Range& centres, const Range& slots) {
    if (kMarksEmpty && slots.begin == 0) {
      for (int32_t centre = 0; centre < centres.Size(); ++centre) {
        if (balls_[centre].hits == 0) lists_.SetValue(centre * stride_, -1);
      }
      Sync<HardEvent::S_V>();
    }
    BallLists::Write(sample, centres, slots);
  }

  __aicore__ inline void End(int64_t sample, const Range& centres) {
    Sync<HardEvent::V_S>();
    for (int32_t centre = 0; centre < centres.Size(); ++centre) {
      counts_.SetValue(centre, balls_[centre].hits);
    }
    Sync<HardEvent::S_V>();
    count_writer_.Items(all_counts_, Runs(sample * centres_ + centres.begin, centres.Size()),
                        counts_);
  }

 private:
  int64_t centres_;
  Gm all_counts_;
  LocalTensor<int32_t> counts_;
  Writer count_writer_;
};

template <typename Lists, typename Tiling, typename Scans, typename Outputs>
__aicore__ inline void QueryBalls(const Tiling& t, float min_radius, float max_radius, GM_ADDR xyz,
                                  GM_ADDR center_xyz, const Scans& scans, Outputs outputs) {
  Dma dma;
  const LocalTensor<float> scratch = Allocate<float>(kMaxSearchStep);
  Candidates candidates(t.points_step);
  Lists lists(dma, t, min_radius, max_radius, outputs, candidates, scratch);
  SearchNeighbours(dma, t, xyz, center_xyz, scans, candidates, lists, scratch);
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_ball_query(GM_ADDR xyz, GM_ADDR center_xyz,
                                                        GM_ADDR indices, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  QueryBalls<BallLists>(t, t.min_radius, t.max_radius, xyz, center_xyz, OneScan(t), indices);
}

extern "C" __global__ __aicore__ void ms_ops_ball_query_with_settings(
    GM_ADDR xyz, GM_ADDR center_xyz, GM_ADDR settings, GM_ADDR indices, GM_ADDR workspace,
    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  QueryBalls<BallLists>(t, Setting(t, settings, 0), Setting(t, settings, 1), xyz, center_xyz,
                        OneScan(t), indices);
}

extern "C" __global__ __aicore__ void ms_ops_ball_query_counted_with_settings(
    GM_ADDR xyz, GM_ADDR center_xyz, GM_ADDR settings, GM_ADDR indices, GM_ADDR counts,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  QueryBalls<CountedBallLists<false>>(t, Setting(t, settings, 0), Setting(t, settings, 1), xyz,
                                      center_xyz, OneScan(t), CountedOutputs{indices, counts});
}

extern "C" __global__ __aicore__ void ms_ops_stack_ball_query_with_settings(
    GM_ADDR xyz, GM_ADDR center_xyz, GM_ADDR xyz_batch_cnt, GM_ADDR center_xyz_batch_cnt,
    GM_ADDR settings, GM_ADDR indices, GM_ADDR counts, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  QueryBalls<CountedBallLists<true>>(
      t, Setting(t, settings, 0), Setting(t, settings, 1), xyz, center_xyz,
      StackedScans(t, xyz_batch_cnt, center_xyz_batch_cnt), CountedOutputs{indices, counts});
}
