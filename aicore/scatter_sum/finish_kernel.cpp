// The last launch of a gather's gradient: from the float32 sums to the features' layout and type. A
// unit of work is a tile of points and channels, to which its crowded points' spare rows are added.
#include "../common/matrix.h"
#include "spare_rows.h"

extern "C" __global__ __aicore__ void ms_ops_scatter_sum_finish(GM_ADDR features, GM_ADDR sums,
                                                                GM_ADDR spare, GM_ADDR crowds,
                                                                GM_ADDR grad_features,
                                                                GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  SpareRows<decltype(t)> add_spare_rows(dma, t, spare, crowds);
  FinishSums(dma, t, sums, grad_features, t.channels_last, add_spare_rows);
}

// For the graphs that earlier releases exported, which have no spare rows.
extern "C" __global__ __aicore__ void ms_ops_group_points_grad(GM_ADDR features, GM_ADDR sums,
                                                               GM_ADDR grad_features,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_features, t.channels_last);
}
