// sparse_to_dense_grad: each row gets its cell's gradient, or zeros if it was not read. Each core
// owns a stretch of the sorted sites, and stores each one's row with a copy of its own.
//
// Channels last, a step copies the cells of some sites. Channels first, it loads all the cells from
// its first site to its last, and transposes them. Where sites are sparse, the stretches are
// shorter.
#include "../common/transpose.h"
#include "walk.h"

extern "C" __global__ __aicore__ void ms_ops_sparse_to_dense_grad(
    GM_ADDR grad, GM_ADDR indices_list, GM_ADDR grad_features, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm source(grad, t.all_cells * t.channels, t.type);
  const Gm target(grad_features, t.rows * t.channels, t.type);
  const int64_t cell_bytes = t.channels_step * source.item_bytes;
  Dma dma;
  SiteWalk walk(dma, t, indices_list);
  Reader reader(dma, t.cells_step * cell_bytes);
  Writer writer(dma, t.cells_step * cell_bytes);
  const LocalTensor<uint8_t> zeros = Allocate<uint8_t>(cell_bytes);
  if (t.units == 0) return;

  ZeroBytes(zeros, cell_bytes);
  Sync<HardEvent::V_MTE3>();
  Range places = TileWithin(GetBlockIdx(), t.rows, t.rows_tile);
  if (t.channels_first) {
    const int64_t cell_cost = Least(t.channels, t.channels_step) * source.item_bytes;
    places = {walk.CutAt(GetBlockIdx(), t.units, cell_cost, kSiteCostBytes).place,
              walk.CutAt(GetBlockIdx() + 1, t.units, cell_cost, kSiteCostBytes).place};
  }

  // The rows of a step's sites, and where each one's cell will be in UB.
  constexpr int64_t kStepSites = 128;
  int32_t site_rows[kStepSites];
  int16_t slots[kStepSites];
  for (int64_t channel = 0; channel < t.channels; channel += t.channels_step) {
    const Strip strip = {
        t.channels, {channel, Least(channel + t.channels_step, t.channels)}, t.channels_step};
    int64_t place = places.begin;
    for (Site site = walk.At(place); place < places.end;) {
      const LocalTensor<uint8_t> loaded = reader.Begin();
      Range cells = {site.cell, site.cell};
      const int64_t limit = Least(RoundUp(site.cell + 1, t.grid_cells), site.cell + t.cells_step);
      int64_t count = 0;
      for (; place < places.end && count < kStepSites; site = walk.At(++place)) {
        if (!site.counts) {
          dma.Store(target, strip.Rows(site.row, 1), zeros);
          continue;
        }
        if (t.channels_first ? site.cell >= limit : count == t.cells_step) break;
        if (!t.channels_first)
          dma.Load(loaded[count * cell_bytes], source, strip.Rows(site.cell, 1));
        cells.end = site.cell + 1;
        slots[count] = t.channels_first ? site.cell - cells.begin : count;
        site_rows[count++] = site.row;
      }
      if (t.channels_first && count > 0) {
        dma.Load(loaded, source, ChannelRuns(strip, t.grid_cells, cells, t.cells_step));
        TransposeRows({writer.Begin(), cell_bytes},
                      {reader.Finish(), t.cells_step * source.item_bytes}, strip.columns.Size(),
                      cells.Size(), source.item_bytes, false);
      } else {
        CopyBytes(writer.Begin(), reader.Finish(), Most(count, 1) * cell_bytes);
      }
      reader.Release();
      const LocalTensor<uint8_t> rows = writer.Finish();
      for (int64_t i = 0; i < count; ++i) {
        dma.Store(target, strip.Rows(site_rows[i], 1), rows[slots[i] * cell_bytes]);
      }
      writer.Release();
    }
  }
}
