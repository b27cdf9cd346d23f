// dynamic_voxelization: each point's cell as z, y, x, or -1, -1, -1. A unit is a tile of points.
// The settings are the voxel's sides and then the grid's origin, each in x, y, z.
#include "../common/kernel.h"
#include "../common/lanes.h"
#include "../common/settings.h"

namespace ms_ops {

// Rounded down to int32, from 0 up to 2^31. Both halves are exact, and within `FloorToInt`'s reach.
__aicore__ inline Vec WideFloor(const Vec& a) {
  constexpr float kHalfWord = 65536.0f;
  const int32_t count = a.pool.Count();
  Vec high = FloorToInt(a * (1.0f / kHalfWord));
  Muls(high.Ints(), high.Ints(), 65536, count);
  Fence();
  const Vec taken(a.pool);
  IntToFloat(taken.data, high.Ints(), count);
  const Vec low = FloorToInt(a - taken);
  Add(high.Ints(), high.Ints(), low.Ints(), count);
  Fence();
  return high;
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_dynamic_voxelization_with_settings(
    GM_ADDR points, GM_ADDR settings, GM_ADDR coors, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr int64_t kPlanes = 12;
  const int64_t lanes = t.points_tile;
  Dma dma;
  Reader reader(dma, lanes * t.point_bytes);
  Writer writer(dma, 3 * lanes * 4);
  Pool pool(Allocate<float>(kPlanes * lanes), lanes);
  // Planes of z, y and x. Each is one more than the cell, so that 0 can stand for none.
  const LocalTensor<int32_t> cells = Allocate<int32_t>(3 * lanes);
  const LocalTensor<int32_t> interleaving = Allocate<int32_t>(3 * lanes);
  StridedTable(interleaving, cells, 3 * lanes, 0, lanes * 4).Every(3, 4);

  const Gm source(points, t.points * t.channels, t.type), target(coors, t.points * 3, kInt32);
  const bool whole_rows = t.point_bytes == t.channels * source.item_bytes;
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range tile = TileOf(unit, t.points, lanes, target.Block());
    const int64_t count = tile.Size(), offset = tile.begin * t.channels;
    const Runs runs = whole_rows ? Runs(offset, count * t.channels)
                                 : Runs(offset, 3, count, t.channels, source.Block());
    const Records records(pool, reader.Read(source, runs), t.type, count, t.point_bytes);
    Mask inside = Splat(pool, 0.0f) == 0.0f;
    for (int32_t axis = 0; axis < 3; ++axis) {
      const Vec along(pool);
      records.CopyField(along.data, axis);
      const Vec place = (along - Setting(t, settings, 3 + axis)) / Setting(t, settings, axis);
      inside &= place >= 0.0f;
      inside &= place < AsFloat(t.grid_size[axis]);
      const Vec cell = WideFloor(Where(inside, place, 0.0f));
      Adds(cells[(2 - axis) * lanes], cell.Ints(), 1, pool.Count());
      Fence();
    }
    reader.Release();
    for (int32_t axis = 0; axis < 3; ++axis) {
      const LocalTensor<float> plane = As<float>(cells[axis * lanes]);
      Select(plane, inside.Bits(), plane, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    }
    Fence();
    const LocalTensor<int32_t> rows = As<int32_t>(writer.Begin());
    GatherAll(rows, cells, interleaving, 3 * count);
    Adds(rows, rows, -1, 3 * count);
    writer.Write(target, Runs(3 * tile.begin, 3 * count));
  }
}
