// furthest_point_sample: sampler.h over squared distances. Only finite points are picked.
#include "sampler.h"

namespace ms_ops {

class SquaredDistance {
 public:
  template <typename Tiling>
  __aicore__ inline SquaredDistance(Dma& dma, const Tiling& t, GM_ADDR points)
      : cloud_(dma, points, t.type, t.batch, t.points, t.points_step,
               Allocate<float>(t.points_step)) {}

  __aicore__ inline void MarkUnusable(const LocalTensor<float>& target, int64_t sample,
                                      const Range& tile) {
    cloud_.Load(sample, tile);
    ZeroBytes(target, tile.Size() * sizeof(float));
    cloud_.MarkNonFinite(target);
  }

  __aicore__ inline void MeasureFrom(int64_t sample, int64_t pick) {
    from_ = cloud_.At(sample, pick);
  }

  __aicore__ inline void Distances(const LocalTensor<float>& target, int64_t sample,
                                   const Range& tile) {
    cloud_.Load(sample, tile);
    cloud_.SquaredDistances(target, from_);
  }

 private:
  Cloud cloud_;
  Point from_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_furthest_point_sample(GM_ADDR points_xyz,
                                                                   GM_ADDR indices,
                                                                   GM_ADDR workspace,
                                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  FurthestSampler<decltype(t), SquaredDistance>(t, points_xyz, indices, workspace).Process();
}
