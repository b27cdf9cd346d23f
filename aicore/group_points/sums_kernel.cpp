// The first launch of group_points' gradient: each pick's channels of `grad` are added to the point
// that it picked. common/scatter.h has the work split and the memory layout.
#include "../common/scatter.h"

extern "C" __global__ __aicore__ void ms_ops_group_points_sums(GM_ADDR features, GM_ADDR indices,
                                                               GM_ADDR grad, GM_ADDR sums,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ScatterSum<decltype(t)> sum(dma, t, indices, 1, grad, t.channels_last, sums);
  // Padding costs no DMA, so the cores take units in turn.
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    sum.Read(unit);
    sum.Add();
  }
}
