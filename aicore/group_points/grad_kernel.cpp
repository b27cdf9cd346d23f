// The gradient of group_points: each pick's channels of `grad` are added to the point that it
// picked, in float32. common/scatter.h has the work split and the memory layout.
#include "../common/scatter.h"

extern "C" __global__ __aicore__ void ms_ops_group_points_grad(GM_ADDR features, GM_ADDR indices,
                                                               GM_ADDR grad, GM_ADDR grad_features,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_indices(indices, t.batch * t.picks, t.index_type);
  const Gm all_grads(grad, t.batch * t.channels * t.picks, t.grad_type);
  const Gm output(grad_features, t.batch * t.channels * t.points, t.feature_type);

  Dma dma;
  IndexReader index_reader(dma);
  ScatterSum sum(dma, t, output, t.channels_last, workspace);
  // Indices are read well ahead, since the scalar unit has to wait for each batch of them.
  constexpr int64_t kAhead = 16 * ScatterSum::kRows;
  const LocalTensor<int32_t> picked = Allocate<int32_t>(kAhead);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const int64_t sample = sum.Start(unit);
    for (int64_t pick = 0; pick < t.picks; pick += ScatterSum::kRows) {
      if (pick % kAhead == 0) {
        index_reader.Read(picked, all_indices, sample * t.picks + pick,
                          Least(t.picks - pick, kAhead), t.points);
        Sync<HardEvent::V_S>();
      }
      const int64_t count = Least(t.picks - pick, ScatterSum::kRows);
      sum.ReadRows(sum.Rows(), all_grads, t.picks, pick, count);
      sum.Add(picked, count, pick % kAhead);
    }
    sum.Finish();
  }
}
