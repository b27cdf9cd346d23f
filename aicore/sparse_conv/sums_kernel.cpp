// A sparse convolution's sums: of its chunks' products, and of the gradient's rows for the bias.
#include "../common/channels.h"
#include "limits.h"

// The first rows of `terms` products and, if `biased`, the bias, in the type of `like`.
extern "C" __global__ __aicore__ void ms_ops_sparse_conv_sum(GM_ADDR term0, GM_ADDR term1,
                                                             GM_ADDR term2, GM_ADDR term3,
                                                             GM_ADDR bias, GM_ADDR table,
                                                             GM_ADDR like, GM_ADDR total,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  const auto sums = tiles.NewTile(), values = tiles.NewTile(), shifts = tiles.NewTile();
  GM_ADDR terms[kConvMatrices] = {term0, term1, term2, term3};
  const int64_t size = t.rows * t.channels;
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range part = tiles.Start(unit);
    if (t.biased) {
      tiles.LoadRow(shifts, Gm(bias, t.channels, t.bias_type));
      tiles.Repeat(shifts, part.Size());
    }
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      const Range rows = tiles.From(first, part);
      const int64_t items = tiles.Items(rows.Size());
      tiles.Load(sums, Gm(term0, size, kFloat32), rows);
      for (int64_t term = 1; term < t.terms; ++term) {
        tiles.Load(values, Gm(terms[term], size, kFloat32), rows);
        Add(sums, sums, values, items);
        Fence();
      }
      if (t.biased) Add(sums, sums, shifts, items);
      Fence();
      tiles.Store(Gm(total, size, t.type), rows, sums);
    }
  }
}

// The incoming gradient in float32, with a row of zeros as the columns have; and its partial sums.
extern "C" __global__ __aicore__ void ms_ops_sparse_conv_widen(GM_ADDR grad, GM_ADDR widened,
                                                               GM_ADDR parts, GM_ADDR workspace,
                                                               GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  const auto sums = tiles.NewTile(), values = tiles.NewTile();
  const Gm source(grad, t.rows * t.channels, t.type);
  const Gm target(widened, (t.rows + 1) * t.channels, kFloat32);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range part = tiles.Start(unit);
    ZeroBytes(sums, kRowTileItems * sizeof(float));
    if (part.end == t.rows) tiles.StoreRow(target, t.rows, sums);
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      const Range rows = tiles.From(first, part);
      tiles.Load(values, source, rows);
      tiles.Store(target, rows, values);
      Add(sums, sums, values, tiles.Items(rows.Size()));
      Fence();
    }
    tiles.Fold(sums, part.Size());
    tiles.StorePart(Gm(parts, kMostParts * t.channels, kFloat32), 0, sums);
  }
}

extern "C" __global__ __aicore__ void ms_ops_sparse_conv_grad_bias(GM_ADDR bias, GM_ADDR grad,
                                                                   GM_ADDR parts, GM_ADDR grad_bias,
                                                                   GM_ADDR workspace,
                                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  const auto total = tiles.NewTile(), scratch = tiles.NewTile();
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    tiles.Start(unit);
    if (t.biased) {
      tiles.SumParts(total, Gm(parts, kMostParts * t.channels, kFloat32), 0, scratch);
      tiles.StoreRow(Gm(grad_bias, t.channels, t.type), 0, total);
    } else if (unit == 0) {
      tiles.StoreZeros(Gm(grad_bias, 1, kInt32), {0, 1});
    }
  }
}
