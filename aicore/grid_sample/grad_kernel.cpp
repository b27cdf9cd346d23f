// The gradients of grid_sample. For each tap of each point p, with g = grad[b, p, :]:
//
//   grad_grid[b, p, axis] += the weight's slope along the axis * (image[b, pixel, :] . g)
//   sums[b, pixel, :]     += weight * g
//
// Each core does its share of the first by points, and then, with UB laid out anew, of the second
// by pixels (grid_sums.h). So every output byte has one owner. `sums` is float32 with channels
// last, and grad_input_kernel.cpp turns it into the gradient to the input. The sliced op type also
// has spare rows (grid_spare.h).
#include "grid_sums.h"
#include "grid_taps.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void GradientToGrid(const Tiling& t, GM_ADDR image, GM_ADDR grid, GM_ADDR grad,
                                      GM_ADDR grad_grid) {
  Dma dma;
  const int64_t tiles = t.units == 0 ? 0 : t.batch * CeilDiv(t.points, t.tile_points);
  GridTaps<Tiling> taps(dma, t, image, grid, tiles, 1, true);
  const LocalTensor<float> grads = Allocate<float>(taps.StepValues());
  const LocalTensor<float> sums = Allocate<float>(t.axes * taps.Length());
  MatrixReader reader(dma, taps.Samples(grad, t.grad_type), taps.Stride(), taps.Scratch());
  const Matrices target(grad_grid, t.grid_type, t.batch, {t.axes, t.axes},
                        {t.points, t.tile_points}, true);
  MatrixWriter writer(dma, target, taps.Length(), taps.Scratch());

  while (taps.Next()) {
    const Range tile = taps.Points();
    const int64_t steps = t.mode == kNearest ? 0 : CeilDiv(tile.Size(), t.step_points);
    ZeroBytes(sums, t.axes * taps.Length() * sizeof(float));
    for (int64_t step = 0; step < steps; ++step) {
      const Range part = TileOf(step, tile.Size(), t.step_points);
      const Range points = {tile.begin + part.begin, tile.begin + part.end};
      for (int64_t index = 0; index * t.step_channels < t.channels; ++index) {
        const Range channels = TileOf(index, t.channels, t.step_channels);
        reader.Read(grads, taps.Sample(), t.planar ? channels : points,
                    t.planar ? points : channels);
        for (int32_t tap = 0; tap < taps.Count(); ++tap) {
          taps.Fetch(tap, part, channels);
          taps.AddSlopes(sums[part.begin], grads);
        }
      }
    }
    writer.Write(taps.Sample(), {0, t.axes}, tile, sums);
  }
}

template <typename Tiling>
__aicore__ inline void SumsToInput(const Tiling& t, GM_ADDR grid, GM_ADDR grad, GM_ADDR sums,
                                   const SpareRows& spare) {
  // This is the kernel's second TPipe, and a fused graph drops the barrier at the first one's end.
  PipeBarrier<PIPE_ALL>();
  Dma dma;
  GridSums<Tiling>(dma, t, grid, grad, sums, spare).Run();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad(GM_ADDR input, GM_ADDR grid,
                                                              GM_ADDR grad, GM_ADDR sums,
                                                              GM_ADDR grad_grid, GM_ADDR workspace,
                                                              GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::GradientToGrid(t, input, grid, grad, grad_grid);
  ms_ops::SumsToInput(t, grid, grad, sums, ms_ops::SpareRows());
}

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad_sliced(
    GM_ADDR input, GM_ADDR grid, GM_ADDR grad, GM_ADDR sums, GM_ADDR grad_grid, GM_ADDR spare,
    GM_ADDR spare_pixels, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::GradientToGrid(t, input, grid, grad, grad_grid);
  const ms_ops::SpareRows rows(spare, spare_pixels, t.batch, t.channels);
  ms_ops::SumsToInput(t, grid, grad, sums, rows);
}
