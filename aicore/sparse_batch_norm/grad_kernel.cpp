// The gradient of sparse_batch_norm. `passed` is the incoming gradient where the ReLU let a value
// through, and `standard` is (features - mean) * scale.
//
// The first launch sums `passed` and `passed * standard` over each part of the rows. In the second
// each core totals the parts, which gives beta's and gamma's gradients, and then serves its rows.
#include "../common/channels.h"
#include "../common/masks.h"

namespace ms_ops {

// Loads the two terms, for a tile of rows.
class NormTerms {
 public:
  using Tile = ChannelTiles::Tile;

  template <typename Tiling>
  __aicore__ inline NormTerms(ChannelTiles& tiles, const Tiling& t, GM_ADDR features,
                              GM_ADDR normed, GM_ADDR statistics, GM_ADDR grad)
      : passed(tiles.NewTile()),
        standard(tiles.NewTile()),
        scale(tiles.NewTile()),
        tiles_(tiles),
        relu_(t.relu),
        features_(features, t.rows * t.channels, t.type),
        normed_(normed, t.rows * t.channels, t.type),
        grad_(grad, t.rows * t.channels, t.type),
        statistics_(statistics, 2 * t.channels, kFloat32),
        centre_(tiles.NewTile()),
        positive_(Allocate<uint8_t>(kRowTileItems / 8)) {}

  __aicore__ inline void Start(const Range& part) {
    tiles_.LoadRow(centre_, statistics_, 0);
    tiles_.LoadRow(scale, statistics_, 1);
    tiles_.Repeat(centre_, part.Size());
    tiles_.Repeat(scale, part.Size());
  }

  // Overwrites `standard`.
  __aicore__ inline void LoadPassed(const Range& rows) {
    tiles_.Load(passed, grad_, rows);
    if (!relu_) return;
    const int64_t items = tiles_.Items(rows.Size());
    tiles_.Load(standard, normed_, rows);
    MarkWhere(positive_, standard, CMPMODE::GT, 0.0f, items);
    KeepWhere(passed, positive_, passed, 0.0f, items);
  }

  __aicore__ inline void LoadStandard(const Range& rows) {
    const int64_t items = tiles_.Items(rows.Size());
    tiles_.Load(standard, features_, rows);
    Sub(standard, standard, centre_, items);
    Fence();
    Mul(standard, standard, scale, items);
    Fence();
  }

  const Tile passed, standard, scale;

 private:
  ChannelTiles& tiles_;
  bool relu_;
  Gm features_;
  Gm normed_;
  Gm grad_;
  Gm statistics_;
  Tile centre_;
  Bits positive_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_sparse_batch_norm_sums(
    GM_ADDR features, GM_ADDR normed, GM_ADDR statistics, GM_ADDR grad, GM_ADDR parts,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  NormTerms terms(tiles, t, features, normed, statistics, grad);
  const auto sums = tiles.NewTile(), products = tiles.NewTile();
  const Gm target(parts, 2 * kMostParts * t.channels, kFloat32);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range part = tiles.Start(unit);
    terms.Start(part);
    ZeroBytes(sums, kRowTileItems * sizeof(float));
    ZeroBytes(products, kRowTileItems * sizeof(float));
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      const Range rows = tiles.From(first, part);
      terms.LoadPassed(rows);
      terms.LoadStandard(rows);
      Add(sums, sums, terms.passed, tiles.Items(rows.Size()));
      MulAddDst(products, terms.passed, terms.standard, tiles.Items(rows.Size()));
      Fence();
    }
    tiles.Fold(sums, part.Size());
    tiles.Fold(products, part.Size());
    tiles.StorePart(target, 0, sums);
    tiles.StorePart(target, 1, products);
  }
}

extern "C" __global__ __aicore__ void ms_ops_sparse_batch_norm_grad(
    GM_ADDR features, GM_ADDR normed, GM_ADDR statistics, GM_ADDR grad, GM_ADDR gamma, GM_ADDR beta,
    GM_ADDR residual, GM_ADDR parts, GM_ADDR grad_features, GM_ADDR grad_gamma, GM_ADDR grad_beta,
    GM_ADDR grad_residual, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  ChannelTiles tiles(dma, t);
  NormTerms terms(tiles, t, features, normed, statistics, grad);
  const auto sums = tiles.NewTile(), products = tiles.NewTile(), gain = tiles.NewTile();
  const Gm source(parts, 2 * kMostParts * t.channels, kFloat32);
  const int64_t size = t.rows * t.channels;
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    if (unit == 0 && !t.added) tiles.StoreZeros(Gm(grad_residual, 1, kInt32), {0, 1});
    if (t.channels == 0) return;
    const Range part = tiles.Start(unit);
    if (t.training || part.begin == 0) {
      tiles.SumParts(sums, source, 0, gain);
      tiles.SumParts(products, source, 1, gain);
    }
    if (part.begin == 0) {
      tiles.StoreRow(Gm(grad_beta, t.channels, t.beta_type), 0, sums);
      tiles.StoreRow(Gm(grad_gamma, t.channels, t.gamma_type), 0, products);
    }
    terms.Start(part);
    tiles.LoadRow(gain, Gm(gamma, t.channels, t.gamma_type));
    Mul(gain, gain, terms.scale, tiles.Items(1));
    Fence();
    tiles.Repeat(gain, part.Size());
    if (t.training) {
      tiles.Repeat(sums, part.Size());
      tiles.Repeat(products, part.Size());
    }
    for (int64_t first = part.begin; first < part.end; first += tiles.Step()) {
      const Range rows = tiles.From(first, part);
      const int64_t items = tiles.Items(rows.Size());
      terms.LoadPassed(rows);
      if (t.added) tiles.Store(Gm(grad_residual, size, t.residual_type), rows, terms.passed);
      if (t.training) {  // Each row has also moved the mean and the variance.
        terms.LoadStandard(rows);
        FusedMulAdd(terms.standard, products, sums, items);
        Fence();
        Axpy(terms.passed, terms.standard, -1.0f / static_cast<float>(t.rows), items);
        Fence();
      }
      Mul(terms.passed, terms.passed, gain, items);
      Fence();
      tiles.Store(Gm(grad_features, size, t.type), rows, terms.passed);
    }
  }
}
