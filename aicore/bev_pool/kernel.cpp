// The sums of both poolings, and of bev_pool_v2's gradient to the pixels. They are the gathers'
// scatter, so scatter_sum/sums.h has the algorithm and the work split, and names the rows that are
// added `grad`. To it, the cells of the whole batch are the points of one sample.
#include "../common/matrix.h"
#include "../scatter_sum/spare_rows.h"
#include "../scatter_sum/sums.h"
#include "points.h"

namespace ms_ops {

// Adds the terms that the lists of points.h leave out.
template <typename Tiling>
struct OverlappingTerms {
  template <typename Sums>
  __aicore__ inline void operator()(Sums& sums, int64_t part) {
    for (walk.Start({0, t.ranks}); walk.Next();) {
      const int64_t target = t.to_pixels ? walk.pixel : walk.cell;
      if (target % t.parts != part) continue;
      sums.AddToStored(target, t.to_pixels ? walk.cell : walk.pixel, weights.GetValue(walk.point));
    }
  }

  const Tiling& t;
  OverlapWalk<Tiling>& walk;
  GlobalTensor<float>& weights;
};

// The spare rows of one sample, for the tiles of a batch.
template <typename Tiling>
struct SpareRowsOfBatch {
  __aicore__ inline void operator()(const LocalTensor<float>& tile, int64_t stride, int64_t sample,
                                    const Range& rows, const Range& columns) {
    add(tile, stride, 0, {sample * cells + rows.begin, sample * cells + rows.end}, columns);
  }

  SpareRows<Tiling>& add;
  int64_t cells;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_bev_sums(GM_ADDR indices, GM_ADDR grad, GM_ADDR sums,
                                                      GM_ADDR spare, GM_ADDR crowds,
                                                      GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ScatterSum<decltype(t), false, false>(dma, t, {indices, nullptr, grad, sums, spare, crowds})
      .Run();
}

// `feat` is not read: it gives the number of pixels.
extern "C" __global__ __aicore__ void ms_ops_bev_weighted_sums(
    GM_ADDR feat, GM_ADDR grad, GM_ADDR ranks_bev, GM_ADDR interval_starts,
    GM_ADDR interval_lengths, GM_ADDR indices, GM_ADDR sources, GM_ADDR weight, GM_ADDR walked,
    GM_ADDR overlaps, GM_ADDR sums, GM_ADDR spare, GM_ADDR crowds, GM_ADDR workspace,
    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  OverlapWalk<decltype(t)> walk(dma, t, {ranks_bev, interval_starts, interval_lengths}, walked,
                                overlaps);
  GlobalTensor<float> weights;
  weights.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(weight));
  OverlappingTerms<decltype(t)> overlapping = {t, walk, weights};
  const ScatterTensors tensors = {indices, weight, grad,    sums,
                                  spare,   crowds, sources, t.source_rows};
  ScatterSum<decltype(t), true, false, true>(dma, t, tensors).Run(overlapping);
}

// From the float32 sums to the grid's layout and type. A unit of work is a tile of one batch item's
// cells and channels.
extern "C" __global__ __aicore__ void ms_ops_bev_finish(GM_ADDR features, GM_ADDR sums,
                                                        GM_ADDR spare, GM_ADDR crowds,
                                                        GM_ADDR pooled, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  SpareRows<decltype(t)> spare_rows(dma, t, spare, crowds);
  SpareRowsOfBatch<decltype(t)> amend = {spare_rows, t.rows};
  FinishSums(dma, t, sums, pooled, false, amend);
}
