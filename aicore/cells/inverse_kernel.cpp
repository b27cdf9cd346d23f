// cell_inverse: for each row, the number of its run, or -1. A unit is a tile of rows. 910B has no
// Scatter, so it finds their places by sorting those entries of `order` that name them.
#include "part_sort.h"

extern "C" __global__ __aicore__ void ms_ops_cell_inverse(GM_ADDR order, GM_ADDR numbers,
                                                          GM_ADDR inverse, GM_ADDR workspace,
                                                          GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PartSort part(dma, t.rows, order, workspace);
  if (t.units == 0 || t.rows == 0) return;

  const Range tile = SortNamedRows(part, TileWithin(GetBlockIdx(), t.rows, t.places_tile));
  const Gm source(numbers, t.rows, kInt32), target(inverse, t.rows, kInt32);
  for (int64_t begin = 0; begin < tile.Size(); begin += PartSort::kStep) {
    const int64_t count = Least(tile.Size() - begin, PartSort::kStep);
    part.ReadRows(part.Scratch(0), begin, count);
    part.Lookups().Into(part.Scratch(1), source, {0, t.rows}, part.Scratch(0), count);
    StoreNow(dma, target, Runs(tile.begin + begin, count), part.Scratch(1));
  }
}
