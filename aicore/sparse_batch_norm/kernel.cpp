// The last launch of sparse_batch_norm: (features - mean) * scale * gamma + beta + residual,
// through a ReLU. `statistics` holds the mean and the scale.
#include "../common/channels.h"
#include "../common/masks.h"

extern "C" __global__ __aicore__ void ms_ops_sparse_batch_norm(GM_ADDR features, GM_ADDR gamma,
                                                               GM_ADDR beta, GM_ADDR residual,
                                                               GM_ADDR statistics, GM_ADDR normed,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  const auto centre = tiles.NewTile(), gain = tiles.NewTile(), shift = tiles.NewTile();
  const auto values = tiles.NewTile(), other = tiles.NewTile();
  const Bits kept = Allocate<uint8_t>(kRowTileItems / 8);
  const Gm used(statistics, 2 * t.channels, kFloat32);
  const int64_t size = t.rows * t.channels;
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range part = tiles.Start(unit);
    tiles.LoadRow(centre, used, 0);
    tiles.LoadRow(other, used, 1);
    tiles.LoadRow(gain, Gm(gamma, t.channels, t.gamma_type));
    tiles.LoadRow(shift, Gm(beta, t.channels, t.beta_type));
    Mul(gain, gain, other, tiles.Items(1));
    Fence();
    tiles.Repeat(centre, part.Size());
    tiles.Repeat(gain, part.Size());
    tiles.Repeat(shift, part.Size());
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      const Range rows = tiles.From(first, part);
      const int64_t items = tiles.Items(rows.Size());
      tiles.Load(values, Gm(features, size, t.type), rows);
      Sub(values, values, centre, items);
      Fence();
      FusedMulAdd(values, gain, shift, items);
      Fence();
      if (t.added) {
        tiles.Load(other, Gm(residual, size, t.residual_type), rows);
        Add(values, values, other, items);
        Fence();
      }
      if (t.relu) {  // By a comparison, which keeps NaN.
        MarkWhere(kept, values, CMPMODE::LT, 0.0f, items);
        FlipBits(kept, items);
        KeepWhere(values, kept, values, 0.0f, items);
      }
      tiles.Store(Gm(normed, size, t.type), rows, values);
    }
  }
}
