// dynamic_scatter_grad: each row fetches its voxel's gradient and tags (scan.h). For a maximum it
// keeps the channels that it has won, and for a mean it divides by the voxel's size. A unit is a
// tile of rows and one of channels.
#include "../common/rows.h"
#include "scan.h"

extern "C" __global__ __aicore__ void ms_ops_dynamic_scatter_grad(GM_ADDR inverse, GM_ADDR tags,
                                                                  GM_ADDR grad, GM_ADDR grad_feats,
                                                                  GM_ADDR workspace,
                                                                  GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Writer writer(dma, kBatchItems * 4);
  const LocalTensor<int32_t> picks = Allocate<int32_t>(kBatchItems / kSumLanes);
  const LocalTensor<uint8_t> raw = Allocate<uint8_t>(kBatchItems * 4);
  const LocalTensor<float> values = Allocate<float>(kBatchItems);
  const LocalTensor<int32_t> found = Allocate<int32_t>(kBatchItems);
  const LocalTensor<int32_t> rows = Allocate<int32_t>(kBatchItems);  // Each element's, in a batch.
  const Bits won = Allocate<uint8_t>(kBatchItems / 8);
  StridedTable(rows, found, kBatchItems, 0, 0).Every(t.channels_tile, 1);

  const Gm voxel_tags(tags, t.rows * t.channels, kInt32);
  const Gm source(grad, t.voxels * t.channels, t.type);
  const Gm target(grad_feats, t.rows * t.channels, t.type);
  const int64_t voxels = Least(t.voxels, t.rows), batch = kBatchItems / t.channels_tile;
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t index = unit;
    const Strip strip = {t.channels, NextAxis(index, t.channels, t.channels_tile), t.channels_tile};
    const Range tile = TileWithin(index, t.rows, t.places_tile);
    for (int64_t first = tile.begin; first < tile.end; first += batch) {
      const int64_t count = Least(tile.end - first, batch), items = count * strip.pitch;
      // A dropped row keeps these, which give it 0.
      ZeroBytes(raw, items * source.item_bytes);
      Duplicate(found, 1, items);
      LoadNow(dma, picks, Gm(inverse, t.rows, kInt32), Runs(first, count));
      LoadPicked(dma, raw, source, strip, picks, count, voxels);
      if (t.reduce_type != kReduceSum) {
        Widen(values, raw, t.type, items);
        LoadPicked(dma, found, voxel_tags, strip, picks, count, voxels);
        if (t.reduce_type == kReduceMax) {
          Adds(As<int32_t>(raw), rows, static_cast<int32_t>(first), items);
          Fence();
          MarkWhere(won, found, CMPMODE::EQ, As<int32_t>(raw), items);
          KeepWhere(values, won, values, 0.0f, items);
        } else {
          IntToFloat(As<float>(raw), found, items);
          Div(values, values, As<float>(raw), items);
          Fence();
        }
        Narrow(raw, t.type, values, items);
      }
      StoreRows(writer, target, strip, first, count, raw);
    }
  }
}
