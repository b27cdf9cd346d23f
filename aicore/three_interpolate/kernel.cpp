// three_interpolate: interpolated[b, c, n] = sum over k of weight[b, n, k] * features[b, c,
// indices[b, n, k]], in float32.
//
// A unit of work is a tile of one sample's targets and channels. Its indices and weights are read
// once, and its channels then pass through in blocks (taps.h).
#include "taps.h"

extern "C" __global__ __aicore__ void ms_ops_three_interpolate(GM_ADDR features, GM_ADDR indices,
                                                               GM_ADDR weight, GM_ADDR interpolated,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_weights(weight, t.batch * t.targets * 3, t.weight_type);
  const Gm output(interpolated, t.batch * t.channels * t.targets, t.feature_type);

  Dma dma;
  Taps taps(dma, t, features, indices);
  Reader reader(dma, taps.row * all_weights.item_bytes);
  Writer writer(dma, t.channels_step * taps.plane * output.item_bytes);
  const LocalTensor<float> weights = Allocate<float>(taps.row);
  const LocalTensor<float> sums = Allocate<float>(t.channels_step * taps.plane);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range channels = NextAxis(sample, t.channels, t.channels_tile);
    const Range targets = NextAxis(sample, t.targets, t.targets_tile, output.Block());
    const int64_t first = sample * t.targets + targets.begin;
    const int64_t count = targets.Size();
    taps.Pick(first, count);
    reader.Floats(taps.values, all_weights, Runs(3 * first, 3 * count));
    taps.ToPlanes(weights, taps.values);
    taps.DropInvalid(weights);

    for (int64_t channel = channels.begin; channel < channels.end; channel += t.channels_step) {
      const int64_t first_row = sample * t.channels + channel;
      const int64_t rows = Least(channels.end - channel, t.channels_step);
      taps.Read(first_row, rows);
      for (int64_t tap = 0; tap < 3; ++tap) {
        for (int64_t row = 0; row < rows; ++row) {
          const LocalTensor<float> values = taps.values[row * taps.row + tap * taps.plane];
          if (tap == 0) {
            Mul(sums[row * taps.plane], values, weights, count);
          } else {
            MulAddDst(sums[row * taps.plane], values, weights[tap * taps.plane], count);
          }
        }
        Fence();
      }
      const int64_t offset = first_row * t.targets + targets.begin;
      writer.Floats(output, Runs(offset, count, rows, t.targets, taps.plane), sums);
    }
  }
}
