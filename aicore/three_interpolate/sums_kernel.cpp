// The sums behind three_interpolate's gradient to its features: each target's channels of `grad`,
// times each of its weights, are added to the point that the weight belongs to. common/scatter.h
// has the work split and the memory layout.
#include "../common/scatter.h"

extern "C" __global__ __aicore__ void ms_ops_three_interpolate_sums(GM_ADDR features,
                                                                    GM_ADDR indices, GM_ADDR weight,
                                                                    GM_ADDR grad, GM_ADDR sums,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_weights(weight, t.batch * t.rows * 3, t.weight_type);

  Dma dma;
  ScatterSum<decltype(t)> sum(dma, t, indices, 3, grad, false, sums);
  Reader reader(dma, 3 * t.rows_tile * all_weights.item_bytes);
  const LocalTensor<float> weights = Allocate<float>(3 * t.rows_tile);
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    reader.Floats(weights, all_weights, sum.Read(unit));
    Sync<HardEvent::V_S>();
    sum.Add(weights);
  }
}
