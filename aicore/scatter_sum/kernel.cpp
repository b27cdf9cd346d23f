// The sums behind the gradients of group_points, gather_points and three_interpolate, from a `grad`
// whose channels are last. sums.h has the algorithm and the work split. `features` is not read: it
// gives the number of points.
#include "sums.h"

extern "C" __global__ __aicore__ void ms_ops_scatter_sum(GM_ADDR features, GM_ADDR indices,
                                                         GM_ADDR grad, GM_ADDR sums, GM_ADDR spare,
                                                         GM_ADDR crowds, GM_ADDR workspace,
                                                         GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Dma dma;
  ms_ops::ScatterSum<decltype(t), false, false>(dma, t,
                                                {indices, nullptr, grad, sums, spare, crowds})
      .Run();
}

extern "C" __global__ __aicore__ void ms_ops_scatter_sum_weighted(GM_ADDR features, GM_ADDR indices,
                                                                  GM_ADDR weight, GM_ADDR grad,
                                                                  GM_ADDR sums, GM_ADDR spare,
                                                                  GM_ADDR crowds, GM_ADDR workspace,
                                                                  GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Dma dma;
  ms_ops::ScatterSum<decltype(t), true, false>(dma, t, {indices, weight, grad, sums, spare, crowds})
      .Run();
}

// These two are for the graphs that earlier releases exported. They take `grad` in its own layout,
// and have no spare rows.
extern "C" __global__ __aicore__ void ms_ops_group_points_sums(GM_ADDR features, GM_ADDR indices,
                                                               GM_ADDR grad, GM_ADDR sums,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Dma dma;
  const ms_ops::ScatterTensors tensors = {indices, nullptr, grad, sums, nullptr, nullptr};
  if (t.channels_last) {
    ms_ops::ScatterSum<decltype(t), false, false>(dma, t, tensors).Run();
  } else {
    ms_ops::ScatterSum<decltype(t), false, true>(dma, t, tensors).Run();
  }
}

extern "C" __global__ __aicore__ void ms_ops_three_interpolate_sums(GM_ADDR features,
                                                                    GM_ADDR indices, GM_ADDR weight,
                                                                    GM_ADDR grad, GM_ADDR sums,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Dma dma;
  ms_ops::ScatterSum<decltype(t), true, true>(dma, t,
                                              {indices, weight, grad, sums, nullptr, nullptr})
      .Run();
}
