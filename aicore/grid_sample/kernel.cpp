// grid_sample: sampled[b, p, c] is the sum over a point's taps of weight * image[b, pixel, c].
//
// A unit of work is a tile of one sample's points and channels. Sums run in float32.
#include "grid_taps.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void SampleGrid(const Tiling& t, GM_ADDR image, GM_ADDR grid, GM_ADDR sampled) {
  Dma dma;
  GridTaps<Tiling> taps(dma, t, image, grid, t.units, CeilDiv(t.channels, t.channels_tile), false);
  const LocalTensor<float> sums = Allocate<float>(taps.StepValues());
  MatrixWriter writer(dma, taps.Samples(sampled, t.image_type), taps.Stride(), taps.Scratch());

  while (taps.Next()) {
    const Range tile = taps.Points();
    const Range channels = TileOf(taps.Copy(), t.channels, t.channels_tile, kShortestCut);
    for (int64_t step = 0; step * t.step_points < tile.Size(); ++step) {
      const Range part = TileOf(step, tile.Size(), t.step_points, kShortestCut);
      ZeroBytes(sums, taps.StepValues() * sizeof(float));
      for (int32_t tap = 0; tap < taps.Count(); ++tap) {
        taps.Fetch(tap, part, channels);
        taps.AddWeighted(sums);
      }
      const Range points = {tile.begin + part.begin, tile.begin + part.end};
      writer.Write(taps.Sample(), t.planar ? channels : points, t.planar ? points : channels, sums);
    }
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
