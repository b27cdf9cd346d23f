// The mean and the variance of each channel, in one pass over the rows.
//
// A group of values is held as its sum and its squares: the sum of the squared distances from its
// own mean. Each lane of a tile grows such a group (Youngs and Cramer's update). A core combines
// its lanes, and the second launch the cores. No step subtracts two large squares, so a mean far
// from 0 does not cancel the variance.
#include "../common/channels.h"
#include "../common/settings.h"

namespace ms_ops {

// A group in each lane of a tile.
class Groups {
 public:
  using Tile = ChannelTiles::Tile;

  __aicore__ inline explicit Groups(ChannelTiles& tiles)
      : sums(tiles.NewTile()),
        squares(tiles.NewTile()),
        centre(tiles.NewTile()),
        tiles_(tiles),
        means_(tiles.NewTile()),
        sizes_(tiles.NewTile()) {}

  // Each of `values` joins its lane's group, which then has `size` members. That destroys them.
  __aicore__ inline void Join(const Tile& values, int64_t size, int64_t items) {
    Add(sums, sums, values, items);
    Fence();
    if (size == 1) return;
    const float members = static_cast<float>(size);
    Axpy(values, sums, -1.0f / members, items);
    Fence();
    Mul(values, values, values, items);
    Fence();
    Axpy(squares, values, members / (members - 1.0f), items);
    Fence();
  }

  // Combines `rows` rows of groups into the first, and leaves its mean in `centre`. The first
  // `full` rows have `size` members each, and the others `other_size`.
  __aicore__ inline void Combine(int64_t rows, int64_t full, int64_t size, int64_t other_size) {
    const int64_t items = tiles_.Items(rows), members = full * size + (rows - full) * other_size;
    Duplicate(sizes_, static_cast<float>(other_size), items);
    Fence();
    if (full > 0) Duplicate(sizes_, static_cast<float>(size), tiles_.Items(full));
    Fence();
    Div(means_, sums, sizes_, items);
    Duplicate(centre, static_cast<float>(members), tiles_.Items(1));
    Fence();
    tiles_.Fold(sums, rows);
    Div(centre, sums, centre, tiles_.Items(1));
    Fence();
    tiles_.Repeat(centre, rows);
    Sub(means_, means_, centre, items);
    Fence();
    Mul(means_, means_, means_, items);
    Fence();
    MulAddDst(squares, means_, sizes_, items);
    Fence();
    tiles_.Fold(squares, rows);
  }

  const Tile sums, squares, centre;

 private:
  ChannelTiles& tiles_;
  Tile means_;
  Tile sizes_;
};

}  // namespace ms_ops

// The sums of each part of the rows, and then their squares.
extern "C" __global__ __aicore__ void ms_ops_sparse_batch_norm_moments(GM_ADDR features,
                                                                       GM_ADDR parts,
                                                                       GM_ADDR workspace,
                                                                       GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  Groups groups(tiles);
  const auto values = tiles.NewTile();
  const Gm source(features, t.rows * t.channels, t.type);
  const Gm target(parts, 2 * kMostParts * t.channels, kFloat32);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range part = tiles.Start(unit);
    ZeroBytes(groups.sums, kRowTileItems * sizeof(float));
    ZeroBytes(groups.squares, kRowTileItems * sizeof(float));
    Range rows = {0, 0};
    int64_t steps = 0;
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      rows = tiles.From(first, part);
      tiles.Load(values, source, rows);
      groups.Join(values, ++steps, tiles.Items(rows.Size()));
    }
    if (steps > 0) groups.Combine(Least(part.Size(), tiles.Step()), rows.Size(), steps, steps - 1);
    tiles.StorePart(target, 0, groups.sums);
    tiles.StorePart(target, 1, groups.squares);
  }
}

extern "C" __global__ __aicore__ void ms_ops_sparse_batch_norm_statistics_with_settings(
    GM_ADDR features, GM_ADDR mean, GM_ADDR variance, GM_ADDR parts, GM_ADDR settings,
    GM_ADDR new_mean, GM_ADDR new_variance, GM_ADDR statistics, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  Groups groups(tiles);
  const auto means = tiles.NewTile(), variances = tiles.NewTile();
  const float eps = Setting(t, settings, 0), momentum = Setting(t, settings, 1);
  const bool measured = t.training && t.rows > 0;
  const auto centre = measured ? groups.centre : means;
  const auto spread = measured ? groups.squares : variances;
  const Gm used(statistics, 2 * t.channels, kFloat32);
  const int64_t items = tiles.Items(1);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    tiles.Start(unit);
    tiles.LoadRow(means, Gm(mean, t.channels, t.mean_type));
    tiles.LoadRow(variances, Gm(variance, t.channels, t.variance_type));
    if (measured) {
      const Gm source(parts, 2 * kMostParts * t.channels, kFloat32);
      tiles.Load(groups.sums, source, {0, t.parts});
      tiles.Load(groups.squares, source, {kMostParts, kMostParts + t.parts});
      groups.Combine(t.parts, t.parts - 1, t.part_rows, t.rows - (t.parts - 1) * t.part_rows);
      Muls(means, means, momentum, items);
      Muls(variances, variances, momentum, items);
      Fence();
      Axpy(means, centre, 1.0f - momentum, items);
      Axpy(variances, spread, (1.0f - momentum) / static_cast<float>(Most(t.rows - 1, 1)), items);
      Fence();
      Muls(spread, spread, 1.0f / static_cast<float>(t.rows), items);
      Fence();
    }
    tiles.StoreRow(Gm(new_mean, t.channels, t.mean_type), 0, means);
    tiles.StoreRow(Gm(new_variance, t.channels, t.variance_type), 0, variances);
    tiles.StoreRow(used, 0, centre);
    Adds(spread, spread, eps, items);
    Duplicate(centre, 1.0f, items);
    Fence();
    Sqrt(spread, spread, items);
    Fence();
    Div(spread, centre, spread, items);
    Fence();
    tiles.StoreRow(used, 1, spread);
  }
}
