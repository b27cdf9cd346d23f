// furthest_point_sample_with_dist: sampler.h over the rows of a matrix. A point whose distance to
// itself is NaN is never picked. Only the diagonal and the rows of the picks are read.
#include "sampler.h"

namespace ms_ops {

class DistanceMatrix {
 public:
  static constexpr bool kIsSquared = false;

  template <typename Tiling>
  __aicore__ inline DistanceMatrix(Dma& dma, const Tiling& t, GM_ADDR matrices)
      : points_(t.points),
        queue_(dma, Gm(matrices, t.batch * t.points * t.points, t.type),
               Most(t.points_step, kDiagonalRoom)),
        distances_(Allocate<float>(t.points_step)),
        slot_offsets_(Allocate<int32_t>(kDiagonalAtOnce)) {
    Iota(slot_offsets_, 0, kDiagonalAtOnce);
    Muls(slot_offsets_, slot_offsets_, static_cast<int32_t>(kValueSlot * sizeof(float)),
         kDiagonalAtOnce);
    Fence();
  }

  __aicore__ inline void Start(int64_t sample) { first_ = sample * points_ * points_; }

  __aicore__ inline LocalTensor<float> Unusable(const Range& tile) {
    for (int64_t point = tile.begin; point < tile.end; point += kDiagonalAtOnce) {
      const int64_t count = Least(tile.end - point, kDiagonalAtOnce);
      const Runs diagonal(first_ + point * (points_ + 1), 1, count, points_ + 1, kValueSlot);
      GatherAll(distances_[point - tile.begin], queue_.Fetch(diagonal), slot_offsets_, count);
      queue_.Release();
    }
    return distances_;
  }

  __aicore__ inline void MeasureFrom(int64_t pick) {
    queue_.Start({first_ + pick * points_, first_ + (pick + 1) * points_});
  }

  __aicore__ inline LocalTensor<float> Distances(const Range& tile) {
    // Turns -0 into 0, so that the two tie.
    Adds(distances_, queue_.Take(tile.Size()), 0.0f, tile.Size());
    Fence();
    queue_.Release();
    return distances_;
  }

 private:
  // The host cuts a cloud only into tiles that are longer than this room.
  static constexpr int64_t kDiagonalAtOnce = 128;
  static constexpr int64_t kDiagonalRoom = kDiagonalAtOnce * kValueSlot;

  int64_t points_;
  int64_t first_ = 0;  // Where the sample begins in GM.
  TileQueue queue_;
  LocalTensor<float> distances_;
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
  Dma dma;
  FurthestSampler<decltype(t), DistanceMatrix>(dma, t, points_dist, indices, workspace).Process();
}
