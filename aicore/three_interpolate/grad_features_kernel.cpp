// The gradient of three_interpolate to its features: each target's channels of `grad`, times each
// of its weights, are added to the point that the weight belongs to, in float32. common/scatter.h
// has the work split and the memory layout.
#include "../common/scatter.h"

extern "C" __global__ __aicore__ void ms_ops_three_interpolate_grad_features(
    GM_ADDR features, GM_ADDR indices, GM_ADDR weight, GM_ADDR grad, GM_ADDR grad_features,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_indices(indices, t.batch * t.targets * 3, t.index_type);
  const Gm all_weights(weight, t.batch * t.targets * 3, t.weight_type);
  const Gm all_grads(grad, t.batch * t.channels * t.targets, t.grad_type);
  const Gm output(grad_features, t.batch * t.channels * t.points, t.feature_type);

  constexpr int64_t kTargets = ScatterSum::kRows;
  Dma dma;
  IndexReader index_reader(dma);
  Reader reader(dma, 3 * kTargets * sizeof(float));
  ScatterSum sum(dma, t, output, false, workspace);
  const LocalTensor<int32_t> picked = Allocate<int32_t>(3 * kTargets);
  const LocalTensor<float> weights = Allocate<float>(3 * kTargets);
  const LocalTensor<float> grads = Allocate<float>(kTargets * t.lanes);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const int64_t sample = sum.Start(unit);
    for (int64_t target = 0; target < t.targets; target += kTargets) {
      const int64_t first = sample * t.targets + target;
      const int64_t count = Least(t.targets - target, kTargets);
      index_reader.Read(picked, all_indices, 3 * first, 3 * count, t.points);
      reader.Floats(weights, all_weights, Runs(3 * first, 3 * count));
      sum.ReadRows(grads, all_grads, t.targets, target, count);
      Sync<HardEvent::V_S>();
      for (int64_t tap = 0; tap < 3; ++tap) {
        const LocalTensor<float> rows = sum.Rows();
        for (int64_t row = 0; row < count; ++row) {
          if (!sum.Owns(picked.GetValue(3 * row + tap))) continue;
          Muls(rows[row * t.lanes], grads[row * t.lanes], weights.GetValue(3 * row + tap), t.lanes);
        }
        Fence();
        sum.Add(picked, count, tap, 3);
      }
    }
    sum.Finish();
  }
}
