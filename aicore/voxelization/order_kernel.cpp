// voxelization_order: puts the runs of aicore/cells/ in the order of their first rows, which is
// that of the voxels. For each it gives that row, its first place and its size; then come zeros. A
// unit is a tile of rows, and takes the runs that first appear there.
#include "../cells/part_sort.h"

extern "C" __global__ __aicore__ void ms_ops_voxelization_order(GM_ADDR firsts, GM_ADDR starts,
                                                                GM_ADDR count, GM_ADDR voxel_firsts,
                                                                GM_ADDR voxel_starts,
                                                                GM_ADDR voxel_sizes,
                                                                GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PartSort part(dma, t.rows, firsts, workspace);
  Writer writer(dma, PartSort::kStep * 4);
  if (t.units == 0 || t.rows == 0) return;

  const int64_t total = IntAt(count, 0);
  const Range voxels = SortNamedRows(part, TileWithin(GetBlockIdx(), t.rows, t.places_tile));
  const Gm bounds(starts, t.rows + 1, kInt32);
  const Gm targets[] = {Gm(voxel_firsts, t.rows, kInt32), Gm(voxel_starts, t.rows, kInt32),
                        Gm(voxel_sizes, t.rows, kInt32)};
  const LocalTensor<int32_t> runs = part.Scratch(0);
  for (int64_t begin = 0; begin < voxels.Size(); begin += PartSort::kStep) {
    const int64_t length = Least(voxels.Size() - begin, PartSort::kStep);
    part.ReadRows(runs, begin, length);
    part.ReadDigit(part.Scratch(1), 0, runs, begin, length);
    // A run ends where the next one starts.
    for (int64_t next = 0; next < 2; ++next) {
      part.Lookups().Into(part.Scratch(2 + next), bounds, {next, total + next}, runs, length);
    }
    Sub(part.Scratch(3), part.Scratch(3), part.Scratch(2), length);
    for (int64_t i = 0; i < 3; ++i) {
      StoreNow(dma, targets[i], Runs(voxels.begin + begin, length), part.Scratch(1 + i));
    }
  }
  for (const Gm& target : targets) writer.Fill(target, ShareOf({total, t.rows}), 0);
}
