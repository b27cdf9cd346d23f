// grid_sample: sampled[b, p, c] is the sum over a point's taps of weight * image[b, pixel, c].
//
// A unit of work is a tile of one sample's points and channels. Taps outside the image may cost no
// DMA, so the cores take units in turn, which shares out the cheap parts of a grid. Sums run in
// float32, and with channels first they are transposed on their way out.
#include "grid_fetch.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void SampleGrid(const Tiling& t, GM_ADDR image, GM_ADDR grid, GM_ADDR sampled) {
  Dma dma;
  const LocalTensor<float> values = Allocate<float>(kMaxTileValues);
  const LocalTensor<float> sums = Allocate<float>(t.points_tile * t.lanes);
  GridTaps taps(dma, t, grid, false, values);
  TapFetcher fetcher(dma, t, image, taps, values);
  const Matrices output(sampled, t.image_type, t.batch, {t.points, t.points_tile},
                        {t.channels, t.channels_tile}, !t.channels_last);
  MatrixWriter writer(dma, output, t.lanes, values);

  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t sample = unit;
    const Range points = NextAxis(sample, t.points, t.points_tile, writer.ShortestCut());
    const Range channels = NextAxis(sample, t.channels, t.channels_tile, writer.ShortestCut());
    taps.Locate(sample, points);
    for (int32_t tap = 0; tap < taps.Count(); ++tap) {
      taps.Choose(tap);
      fetcher.Fetch(tap, channels);
      taps.ClearOutside(values, channels.Size());
      taps.Weigh(tap == 0 ? sums : values, values, channels.Size());
      if (tap == 0) continue;
      Add(sums, sums, values, points.Size() * t.lanes);
      Fence();
    }
    writer.Write(sample, points, channels, sums);
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_grid_sample(GM_ADDR input, GM_ADDR grid,
                                                         GM_ADDR sampled, GM_ADDR workspace,
                                                         GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::SampleGrid(t, input, grid, sampled);
}
