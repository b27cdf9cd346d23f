// bev_dots: for each point of bev_pool_v2, the dot product of its pixel and its cell's gradient, in
// float32. A unit of work is a tile of points. Both rows of a step of points are copied,
// multiplied, and reduced with a repeat for each point.
#include "../common/picks.h"
#include "points.h"

namespace ms_ops {

template <typename Tiling>
class RowDots {
 public:
  __aicore__ inline RowDots(Dma& dma, const Tiling& t, GM_ADDR feat, GM_ADDR grad)
      : dma_(dma),
        t_(t),
        step_(Least(kDotItems / t.channels_step / kSumLanes * kSumLanes, kMostStep)),
        feat_(feat, t.pixels * t.channels, t.type),
        grad_(grad, t.cells * t.channels, t.type),
        feat_reader_(dma, kDotItems * feat_.item_bytes),
        grad_reader_(dma, kDotItems * grad_.item_bytes),
        products_(Allocate<float>(kDotItems)),
        factors_(Allocate<float>(kDotItems)),
        sums_(Allocate<float>(kMostStep)) {}

  // The scalar unit must be able to read the indices, and -1 in both gives 0.
  __aicore__ inline void Into(const LocalTensor<float>& dots, const LocalTensor<int32_t>& pixels,
                              const LocalTensor<int32_t>& cells, int64_t count) {
    const int64_t pitch = t_.channels_step;
    ZeroBytes(dots, count * sizeof(float));
    for (int64_t first = 0; first < count; first += step_) {
      const int64_t size = Least(count - first, step_);
      for (int64_t channel = 0; channel < t_.channels; channel += pitch) {
        const Runs part(channel, Least(t_.channels - channel, pitch));
        ReadRows(products_, feat_reader_, feat_, part, pixels[first], size);
        ReadRows(factors_, grad_reader_, grad_, part, cells[first], size);
        Mul(products_, products_, factors_, size * pitch);
        Fence();
        for (int64_t lane = 0; lane < part.count; lane += kLanes) {
          WholeReduceSum(sums_, products_[lane],
                         static_cast<int32_t>(Least(part.count - lane, kLanes)), size, 1, 1,
                         pitch / kSumLanes);
          Fence();
          Add(dots[first], dots[first], sums_, size);
          Fence();
        }
      }
    }
  }

 private:
  // The most repeats of a vector call, in whole blocks.
  static constexpr int64_t kMostStep = 248;

  __aicore__ inline void ReadRows(const LocalTensor<float>& target, Reader& reader,
                                  const Gm& source, const Runs& part,
                                  const LocalTensor<int32_t>& rows, int64_t count) {
    const int64_t slot_bytes = t_.channels_step * source.item_bytes;
    Widen(target, ReadPicks(dma_, reader, source, part, t_.channels, rows, count, slot_bytes),
          source.type, count * t_.channels_step);
    reader.Release();
  }

  Dma& dma_;
  const Tiling& t_;
  int64_t step_;
  Gm feat_;
  Gm grad_;
  Reader feat_reader_;
  Reader grad_reader_;
  LocalTensor<float> products_;
  LocalTensor<float> factors_;
  LocalTensor<float> sums_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_bev_dots(GM_ADDR feat, GM_ADDR grad, GM_ADDR ranks_bev,
                                                      GM_ADDR interval_starts,
                                                      GM_ADDR interval_lengths, GM_ADDR pixels,
                                                      GM_ADDR cells, GM_ADDR walked,
                                                      GM_ADDR overlaps, GM_ADDR dots,
                                                      GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  RowDots<decltype(t)> row_dots(dma, t, feat, grad);
  OverlapWalk<decltype(t)> walk(dma, t, {ranks_bev, interval_starts, interval_lengths}, walked,
                                overlaps);
  const LocalTensor<int32_t> own_pixels = Allocate<int32_t>(t.places_tile);
  const LocalTensor<int32_t> own_cells = Allocate<int32_t>(t.places_tile);
  const LocalTensor<float> sums = Allocate<float>(t.places_tile);
  const LocalTensor<float> term = Allocate<float>(1);

  const int64_t places = RoundUp(t.ranks, kSumLanes);
  const Range share = ShareOf(places > 0 ? t.units : 0);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range tile = TileOf(unit, places, t.places_tile);
    const Runs entries(tile.begin, tile.Size());
    dma.Load(own_pixels, Gm(pixels, places, kInt32), entries);
    dma.Load(own_cells, Gm(cells, places, kInt32), entries);
    Sync<HardEvent::MTE2_S>();
    row_dots.Into(sums, own_pixels, own_cells, tile.Size());
    for (walk.Start(tile); walk.Next();) {
      own_pixels.SetValue(0, static_cast<int32_t>(walk.pixel));
      own_cells.SetValue(0, static_cast<int32_t>(walk.cell));
      row_dots.Into(term, own_pixels, own_cells, 1);
      Sync<HardEvent::V_S>();
      const int64_t lane = walk.point - tile.begin;
      sums.SetValue(lane, sums.GetValue(lane) + term.GetValue(0));
    }
    Sync<HardEvent::S_MTE2>();
    Sync<HardEvent::S_MTE3>();
    Sync<HardEvent::V_MTE3>();
    dma.Store(Gm(dots, places, kFloat32), entries, sums);
    Sync<HardEvent::MTE3_V>();
  }
}
