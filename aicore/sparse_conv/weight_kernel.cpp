// Between a weight [O, K, C] and the matrices of its chunks. Seen as O rows of K * C, a chunk is a
// block of the weight's columns, so both kernels copy blocks and change their type.
#include "../common/rows.h"
#include "limits.h"

namespace ms_ops {

// Some columns of a matrix in GM.
struct Block {
  Gm gm;
  int64_t start;
  int64_t line;  // The elements from one row to the next.
};

// Copies this core's tiles. `locate(index, source, target)` sets both sides of a block, and gives
// its width.
template <typename Tiling, typename Locate>
__aicore__ inline void CopyBlocks(Dma& dma, const Tiling& t, const Locate& locate) {
  Reader reader(dma, kConvStepItems * sizeof(float));
  Writer writer(dma, kConvStepItems * sizeof(float));
  const LocalTensor<float> tile = Allocate<float>(kConvStepItems);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t index = unit;
    const Range columns = NextAxis(index, t.columns, t.columns_tile);
    const Range rows = NextAxis(index, t.rows, t.rows_tile);
    Block sides[2];
    const int64_t count = Least(columns.end, locate(index, sides[0], sides[1])) - columns.begin;
    if (count <= 0) continue;
    const auto runs = [&](const Block& side) {
      return Runs(side.start + rows.begin * side.line + columns.begin, count, rows.Size(),
                  side.line, t.columns_tile);
    };
    reader.Floats(tile, sides[0].gm, runs(sides[0]));
    writer.Floats(sides[1].gm, runs(sides[1]), tile);
  }
}

}  // namespace ms_ops

// A chunk in float32: [O, offsets * C] or, stacked for the gradient, [offsets * O, C].
extern "C" __global__ __aicore__ void ms_ops_sparse_conv_matrix(GM_ADDR weight, GM_ADDR matrix,
                                                                GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  const int64_t line = t.window * t.channels, items = t.rows * t.columns;
  CopyBlocks(dma, t, [&](int64_t index, Block& source, Block& target) {
    source = {Gm(weight, t.rows * line, t.type), (t.walk[0] + index * t.walk[1]) * t.channels,
              line};
    target = {Gm(matrix, t.batch * items, kFloat32), index * items, t.columns};
    return t.columns;
  });
}

// Lays pieces of the weight's gradient side by side, in its type, until they fill `offsets`.
extern "C" __global__ __aicore__ void ms_ops_sparse_conv_join(GM_ADDR piece0, GM_ADDR piece1,
                                                              GM_ADDR piece2, GM_ADDR piece3,
                                                              GM_ADDR weight, GM_ADDR joined,
                                                              GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  GM_ADDR pieces[kConvMatrices] = {piece0, piece1, piece2, piece3};
  const int64_t line = t.offsets * t.channels;
  CopyBlocks(dma, t, [&](int64_t index, Block& source, Block& target) {
    int64_t start = 0;
    for (int64_t earlier = 0; earlier < index; ++earlier) start += t.widths[earlier];
    source = {Gm(pieces[index], t.rows * t.widths[index], t.piece_type), 0, t.widths[index]};
    target = {Gm(joined, t.rows * line, t.type), start, line};
    return Least(t.widths[index], line - start);
  });
}
