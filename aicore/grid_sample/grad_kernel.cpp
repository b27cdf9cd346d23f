// The gradients of grid_sample. For each tap of each point p, with g = grad[b, p, :]:
//
//   sums[b, pixel, :]     += weight * g
//   grad_grid[b, p, axis] += the weight's slope along the axis * (image[b, pixel, :] . g)
//
// A unit of work is a tile of one sample's points, with all channels a step at a time; the cores
// take units in turn. Any core may reach any pixel, so `sums` is added to atomically. It is float32
// with channels last, the runtime clears it before the launch, and grad_input_kernel.cpp turns it
// into the gradient to the input. The order of those additions, and so their last bit, may vary.
#include "grid_fetch.h"

namespace ms_ops {

template <typename Tiling>
class GridSampleGrad {
 public:
  __aicore__ inline GridSampleGrad(const Tiling& t, GM_ADDR image, GM_ADDR grid, GM_ADDR grad,
                                   GM_ADDR sums, GM_ADDR grad_grid)
      : t_(t),
        sum_lanes_(RoundUp(t.channels, kSumLanes)),
        values_(Allocate<float>(kMaxTileValues)),
        grad_(Allocate<float>(t.points_tile * t.lanes)),
        taps_(dma_, t, grid, true, values_),
        fetcher_(dma_, t, image, taps_, values_),
        dots_(Allocate<float>(taps_.Length())),
        grad_grid_(Allocate<float>(t.axes * taps_.Length())),
        grad_reader_(dma_,
                     Matrices(grad, t.grad_type, t.batch, {t.points, t.points_tile},
                              {t.channels, t.channels_step}, !t.channels_last),
                     t.lanes, values_),
        share_writer_(dma_, t.points_tile * t.lanes * sizeof(float)),
        grid_writer_(dma_, GridMatrices(t, grad_grid), taps_.Length(), values_) {
    sums_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(sums),
                          t.batch * t.depth * t.height * t.width * sum_lanes_);
  }

  __aicore__ inline void Process() {
    for (int64_t unit = GetBlockIdx(); unit < t_.units; unit += GetBlockNum()) {
      int64_t sample = unit;
      const Range points = NextAxis(sample, t_.points, t_.points_tile, grid_writer_.ShortestCut());
      taps_.Locate(sample, points);
      ZeroBytes(grad_grid_, t_.axes * taps_.Length() * sizeof(float));
      for (int64_t step = 0; step * t_.channels_step < t_.channels; ++step) {
        const Range channels = TileOf(step, t_.channels, t_.channels_step);
        grad_reader_.Read(grad_, sample, points, channels);
        for (int32_t tap = 0; tap < taps_.Count(); ++tap) {
          taps_.Choose(tap);
          AddToImage(points.Size(), channels);
          if (t_.mode == kNearest) continue;
          fetcher_.Fetch(tap, channels);
          AddToGrid(points.Size(), channels);
        }
      }
      grid_writer_.Write(sample, {0, t_.axes}, points, grad_grid_);
    }
  }

 private:
  __aicore__ inline void AddToImage(int32_t points, const Range& channels) {
    const int64_t width = RoundUp(channels.Size(), kSumLanes);
    const LocalTensor<float> shares = As<float>(share_writer_.Begin());
    if (width > channels.Size()) ZeroBytes(shares, points * t_.lanes * sizeof(float));
    taps_.Weigh(shares, grad_, channels.Size());
    share_writer_.Finish();
    SetAtomicAdd<float>();
    for (int32_t point = 0; point < points; ++point) {
      const int64_t pixel = taps_.Pixel(point);
      if (pixel < 0) continue;
      DataCopy(sums_[pixel * sum_lanes_ + channels.begin], shares[point * t_.lanes], width);
    }
    SetAtomicNone();
    share_writer_.Release();
  }

  __aicore__ inline void AddToGrid(int32_t points, const Range& channels) {
    Mul(values_, values_, grad_, points * t_.lanes);
    Fence();
    WholeReduceSum(dots_, values_, static_cast<int32_t>(channels.Size()), points, 1, 1,
                   t_.lanes * sizeof(float) / kBlockBytes);
    Fence();
    taps_.ClearOutside(dots_);
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      MulAddDst(grad_grid_[axis * taps_.Length()], dots_, taps_.Weights(axis), points);
      Fence();
    }
  }

  const Tiling& t_;
  Dma dma_;
  int64_t sum_lanes_;
  GlobalTensor<float> sums_;
  LocalTensor<float> values_;
  LocalTensor<float> grad_;
  GridTaps taps_;
  TapFetcher fetcher_;
  LocalTensor<float> dots_;
  LocalTensor<float> grad_grid_;
  MatrixReader grad_reader_;
  Writer share_writer_;
  MatrixWriter grid_writer_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad(GM_ADDR input, GM_ADDR grid,
                                                              GM_ADDR grad, GM_ADDR sums,
                                                              GM_ADDR grad_grid, GM_ADDR workspace,
                                                              GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::GridSampleGrad<decltype(t)>(t, input, grid, grad, sums, grad_grid).Process();
}
