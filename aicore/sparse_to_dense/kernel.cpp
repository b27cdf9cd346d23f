// sparse_to_dense: each core owns a stretch of the grid, and writes every byte of it once.
//
// The sites are sorted, so those of a step of cells follow each other. Their rows are copied into
// zeros in UB, and the step is stored as it is or transposed. Where sites crowd, the stretches are
// shorter.
#include "../common/transpose.h"
#include "walk.h"

extern "C" __global__ __aicore__ void ms_ops_sparse_to_dense(GM_ADDR features, GM_ADDR indices_list,
                                                             GM_ADDR dense, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm source(features, t.rows * t.channels, t.type);
  const Gm target(dense, t.cells * t.channels, t.type);
  const int64_t cell_bytes = t.channels_step * source.item_bytes;
  const int64_t step_bytes = t.cells_step * cell_bytes;
  Dma dma;
  SiteWalk walk(dma, t, indices_list);
  Writer writer(dma, step_bytes);
  const LocalTensor<uint8_t> rows = Allocate<uint8_t>(step_bytes);
  if (t.units == 0) return;

  // A stretch begins at a whole block of its grid.
  int64_t ends[2];
  const int64_t cell_cost = Least(t.channels, t.channels_step) * source.item_bytes;
  for (int64_t end = 0; end < 2; ++end) {
    const int64_t cell = walk.CutAt(GetBlockIdx() + end, t.units, cell_cost, kSiteCostBytes).cell;
    ends[end] = cell - cell % t.grid_cells % target.Block();
  }
  const int64_t first_place = walk.PlaceOf(ends[0]);

  for (int64_t channel = 0; channel < t.channels; channel += t.channels_step) {
    const Strip strip = {
        t.channels, {channel, Least(channel + t.channels_step, t.channels)}, t.channels_step};
    int64_t place = first_place;
    Site site = walk.At(place);
    for (Range cells = {0, ends[0]}; cells.end < ends[1];) {
      const int64_t limit =
          t.channels_first ? Least(RoundUp(cells.end + 1, t.grid_cells), ends[1]) : ends[1];
      cells = {cells.end, Least(cells.end + t.cells_step, limit)};
      const Runs by_channels = ChannelRuns(strip, t.grid_cells, cells, t.cells_step);
      if (site.cell >= cells.end) {
        Runs runs = t.channels_first ? by_channels : strip.Rows(cells.begin, cells.Size());
        if (!t.channels_first && strip.columns.Size() == t.channels) {
          runs = Runs(runs.offset, cells.Size() * t.channels);
        }
        ZeroBytes(writer.Begin(), runs.Extent() * target.item_bytes);
        writer.Write(target, runs);
        continue;
      }
      ZeroBytes(rows, cells.Size() * cell_bytes);
      Sync<HardEvent::V_MTE2>();
      for (; site.cell < cells.end; site = walk.At(++place)) {
        if (!site.counts) continue;
        dma.Load(rows[(site.cell - cells.begin) * cell_bytes], source, strip.Rows(site.row, 1));
      }
      Sync<HardEvent::MTE2_V>();
      if (t.channels_first) {
        TransposeRows({writer.Begin(), t.cells_step * target.item_bytes}, {rows, cell_bytes},
                      cells.Size(), strip.columns.Size(), target.item_bytes, false);
        Fence();
        writer.Write(target, by_channels);
      } else {
        StoreRows(writer, target, strip, cells.begin, cells.Size(), rows);
      }
    }
  }
}
