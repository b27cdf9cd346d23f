// furthest_point_sample_with_dist: sampler.h over the rows of a matrix. A point whose distance to
// itself is NaN is never picked. Only the diagonal and the rows of the picks are read.
#include "sampler.h"

namespace ms_ops {

class DistanceMatrix {
 public:
  template <typename Tiling>
  __aicore__ inline DistanceMatrix(Dma& dma, const Tiling& t, GM_ADDR matrices)
      : points_(t.points),
        step_(t.points_step),
        stream_(dma, Gm(matrices, t.batch * t.points * t.points, t.type),
                Most(t.points_step, kDiagonalAtOnce * kSlot)),
        slots_(Allocate<float>(kDiagonalAtOnce * kSlot)),
        slot_offsets_(Allocate<int32_t>(kDiagonalAtOnce)) {
    StridedTable(slot_offsets_, As<int32_t>(slots_), +kDiagonalAtOnce, 0, kSlot * sizeof(float));
  }

  __aicore__ inline void MarkUnusable(const LocalTensor<float>& target, int64_t sample,
                                      const Range& tile) {
    for (int64_t point = tile.begin; point < tile.end; point += kDiagonalAtOnce) {
      const int64_t count = Least(tile.end - point, kDiagonalAtOnce);
      stream_.Read(
          slots_, Runs((sample * points_ + point) * points_ + point, 1, count, points_ + 1, kSlot));
      GatherAll(target[point - tile.begin], slots_, slot_offsets_, count);
    }
  }

  __aicore__ inline void MeasureFrom(int64_t sample, int64_t pick) {
    row_ = (sample * points_ + pick) * points_;
  }

  __aicore__ inline void Distances(const LocalTensor<float>& target, int64_t, const Range& tile) {
    stream_.Read(target, Runs(row_ + tile.begin, tile.Size()), Least(points_ - tile.end, step_));
    // Turns -0 into 0, so that the two tie.
    Adds(target, target, 0.0f, tile.Size());
    Fence();
  }

 private:
  static constexpr int64_t kDiagonalAtOnce = 128;
  static constexpr int64_t kSlot = 16;  // A diagonal entry's place in UB: a block of any type.

  int64_t points_;
  int64_t step_;
  int64_t row_ = 0;
  TileStream stream_;
  LocalTensor<float> slots_;
  LocalTensor<int32_t> slot_offsets_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_furthest_point_sample_with_dist(GM_ADDR points_dist,
                                                                             GM_ADDR indices,
                                                                             GM_ADDR workspace,
                                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  FurthestSampler<decltype(t), DistanceMatrix>(t, points_dist, indices, workspace).Process();
}
