// The matrix that a chunk of a sparse convolution multiplies:
// columns[m, k, :] = values[table[first + k, m], :] in float32, or zeros where that is no row. One
// more site at the end has only zeros.
//
// A unit is a tile of sites, offsets and channels, and the cores take turns, since neighbours are
// denser in some places. Its part of the table is transposed into the output's order. Each step
// then copies the rows that exist into one of two clear buffers, stores that, and clears it again.
#include "../common/rule_picks.h"
#include "limits.h"

extern "C" __global__ __aicore__ void ms_ops_sparse_conv_columns(GM_ADDR values, GM_ADDR table,
                                                                 GM_ADDR inverse, GM_ADDR after,
                                                                 GM_ADDR columns, GM_ADDR workspace,
                                                                 GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr int64_t kStepBytes = kConvStepItems * sizeof(float);
  Dma dma;
  RulePicks picks(dma);
  Writer writer(dma, kStepBytes);
  const LocalTensor<uint8_t> both = Allocate<uint8_t>(2 * kStepBytes);
  const LocalTensor<float> wide = Allocate<float>(Most(kConvStepItems, kMostRulePicks));
  const LocalTensor<int32_t> by_offset = Allocate<int32_t>(kMostRulePicks);
  const LocalTensor<int32_t> transposing = Allocate<int32_t>(kMostRulePicks);
  const int64_t line = RoundUp(t.places_tile, kSumLanes);
  StridedTable(transposing, by_offset, t.places_tile * t.offsets_tile, 0, line * 4)
      .Every(t.offsets_tile, 4);

  const Gm source(values, t.rows * t.channels, t.type);
  const Gm rules(table, t.window * t.sites, kInt32);
  const Gm target(columns, t.places * t.offsets * t.channels, kFloat32);
  const int64_t step = kConvStepItems / t.channels_tile;
  ZeroBytes(both, 2 * kStepBytes);
  Sync<HardEvent::V_MTE2>();
  int64_t turn = 0;
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t index = unit;
    const Strip strip = {t.channels, NextAxis(index, t.channels, t.channels_tile), t.channels_tile};
    const Range offsets = NextAxis(index, t.offsets, t.offsets_tile);
    const Range places = NextAxis(index, t.places, t.places_tile);
    const int64_t sites = Least(places.end, t.sites) - places.begin;
    const int64_t picked = sites * offsets.Size(), slots = places.Size() * offsets.Size();
    if (picked > 0) {
      const int64_t corner = (t.first + offsets.begin) * t.sites + places.begin;
      LoadNow(dma, by_offset, rules, Runs(corner, sites, offsets.Size(), t.sites, line));
      GatherAll(picks.Picks(), by_offset, transposing, picked);
      picks.Mark(picked, wide);
    }
    for (int64_t done = 0; done < slots; done += step) {
      const int64_t count = Least(slots - done, step), items = count * strip.pitch;
      const LocalTensor<uint8_t> raw = both[turn++ % 2 * kStepBytes];
      picks.Request(raw, source, strip, {done, Least(done + count, picked)}, t.rows);
      Sync<HardEvent::V_MTE2>();  // The other buffer is clear, so its rows need not wait for these.
      Sync<HardEvent::MTE2_V>();
      if (t.type != kFloat32) Widen(wide, raw, t.type, items);
      StoreRows(writer, target, strip, places.begin * t.offsets + offsets.begin + done, count,
                t.type == kFloat32 ? As<float>(raw) : wide);
      ZeroBytes(raw, items * source.item_bytes);
    }
  }
}
