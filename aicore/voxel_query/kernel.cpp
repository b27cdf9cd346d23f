// voxel_query: the first points within a radius, among those in a window of voxels around a centre.
//
// A unit is a tile of centres. windows.h finds the occupied cells, and hits.h measures their
// points. Lists that UB cannot hold are filled in passes, each of which walks the windows again.
#include "../common/settings.h"
#include "windows.h"

namespace ms_ops {

// The cells of an axis that lie within `reach` of `centre`, which may be any number.
__aicore__ inline Range CellsAround(int64_t centre, int64_t reach, int64_t size) {
  centre = Least(Most(centre, -reach - 1), size + reach);
  return {Most(centre - reach, 0), Least(centre + reach + 1, size)};
}

// `coords` holds the batch, z, y and x of each centre of the tile.
template <typename Tiling>
__aicore__ inline void Walk(const Tiling& t, const LocalTensor<int64_t>& coords, int64_t centre,
                            WindowCells& cells, const HitLists& lists) {
  Range window[4];
  for (int64_t axis = 0; axis < 4; ++axis) {
    const int64_t item = 4 * centre + axis;
    const int64_t at =
        t.coord_type == kInt64 ? coords.GetValue(item) : As<int32_t>(coords).GetValue(item);
    window[axis] = CellsAround(at, axis == 0 ? 0 : t.reach[axis - 1], t.grid[axis]);
    if (window[axis].Size() <= 0) return;
  }
  for (int64_t z = window[1].begin; z < window[1].end && lists.Wants(centre); ++z) {
    const int64_t layer = (window[0].begin * t.grid[1] + z) * t.grid[2];
    cells.AddLayer(centre, {layer + window[2].begin, layer + window[2].end}, window[3]);
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_voxel_query_with_settings(
    GM_ADDR xyz, GM_ADDR new_xyz, GM_ADDR new_coords, GM_ADDR point_indices, GM_ADDR settings,
    GM_ADDR idx, GM_ADDR empty, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_coords(new_coords, t.centres * 4, t.coord_type);
  Dma dma;
  HitLists lists(dma, t, Setting(t, settings, 0), xyz, new_xyz, idx, empty);
  WindowCells cells(dma, t, point_indices, lists);
  const LocalTensor<int64_t> coords = Allocate<int64_t>(4 * kWindowCentres);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range centres = TileOf(unit, t.centres, t.centres_tile);
    Sync<HardEvent::S_MTE2>();
    dma.Load(coords, all_coords, Runs(centres.begin, centres.Size()).Scaled(4));
    Sync<HardEvent::MTE2_S>();
    for (int64_t pass = 0; pass * t.slots_step < t.slots; ++pass) {
      lists.Start(centres, TileOf(pass, t.slots, t.slots_step));
      for (int64_t centre = 0; centre < centres.Size(); ++centre)
        Walk(t, coords, centre, cells, lists);
      cells.Flush();
      lists.Finish();
    }
  }
}
