// ball_query: for each centre, the first points in index order whose squared distance is 0, or is
// from min_square up to but not including max_square. The first of them fills any slots left over.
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
      lists_.SetValue(centre * stride_ + ball.filled++, index);
      if (ball.first < 0) ball.first = index;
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

 private:
  struct Ball {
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

template <typename Tiling>
__aicore__ inline void QueryBalls(const Tiling& t, float min_radius, float max_radius, GM_ADDR xyz,
                                  GM_ADDR center_xyz, GM_ADDR indices) {
  Dma dma;
  const LocalTensor<float> scratch = Allocate<float>(kMaxSearchStep);
  Candidates candidates(t.points_step);
  BallLists lists(dma, t, min_radius, max_radius, indices, candidates, scratch);
  SearchNeighbours(dma, t, xyz, center_xyz, candidates, lists, scratch);
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_ball_query(GM_ADDR xyz, GM_ADDR center_xyz,
                                                        GM_ADDR indices, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::QueryBalls(t, t.min_radius, t.max_radius, xyz, center_xyz, indices);
}

extern "C" __global__ __aicore__ void ms_ops_ball_query_with_settings(
    GM_ADDR xyz, GM_ADDR center_xyz, GM_ADDR settings, GM_ADDR indices, GM_ADDR workspace,
    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  QueryBalls(t, Setting(t, settings, 0), Setting(t, settings, 1), xyz, center_xyz, indices);
}
