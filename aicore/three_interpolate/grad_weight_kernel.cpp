// The gradient of three_interpolate to its weights: grad_weight[b, n, k] = sum over c of
// grad[b, c, n] * features[b, c, indices[b, n, k]], in float32.
//
// A unit of work is a tile of one sample's targets, through which all channels pass in blocks
// (taps.h). The sums are three planes, interleaved again at the end.
#include "taps.h"

extern "C" __global__ __aicore__ void ms_ops_three_interpolate_grad_weight(
    GM_ADDR features, GM_ADDR indices, GM_ADDR weight, GM_ADDR grad, GM_ADDR grad_weight,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_grads(grad, t.batch * t.channels * t.targets, t.grad_type);
  const Gm output(grad_weight, t.batch * t.targets * 3, t.weight_type);

  Dma dma;
  Taps taps(dma, t, features, indices);
  Reader reader(dma, t.channels_step * taps.plane * all_grads.item_bytes);
  Writer writer(dma, taps.row * output.item_bytes);
  const LocalTensor<float> grads = Allocate<float>(t.channels_step * taps.plane);
  const LocalTensor<float> sums = Allocate<float>(taps.row);
  const LocalTensor<int32_t> to_triples = Allocate<int32_t>(taps.row);
  StridedTable(to_triples, As<int32_t>(sums), taps.row, 0, taps.plane * sizeof(float))
      .Every(3, sizeof(float));

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range targets = NextAxis(sample, t.targets, t.targets_tile, output.Block());
    const int64_t first = sample * t.targets + targets.begin;
    const int64_t count = targets.Size();
    taps.Pick(first, count);
    ZeroBytes(sums, taps.row * sizeof(float));

    for (int64_t channel = 0; channel < t.channels; channel += t.channels_step) {
      const int64_t first_row = sample * t.channels + channel;
      const int64_t rows = Least(t.channels - channel, t.channels_step);
      const int64_t offset = first_row * t.targets + targets.begin;
      taps.Read(first_row, rows);
      reader.Floats(grads, all_grads, Runs(offset, count, rows, t.targets, taps.plane));
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          MulAddDst(sums[tap * taps.plane], taps.values[row * taps.row + tap * taps.plane],
                    grads[row * taps.plane], count);
        }
        Fence();
      }
    }
    taps.DropInvalid(sums);
    GatherAll(taps.values, sums, to_triples, 3 * count);
    writer.Floats(output, Runs(3 * first, 3 * count), taps.values);
  }
}
