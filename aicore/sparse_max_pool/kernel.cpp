// Max pooling along a sparse layer's rules, and its gradient.
//
// A unit is a tile of sites and channels, which stays in UB while the window's offsets pass. At
// each offset the sites fetch their neighbours' rows, and a few vector calls serve the whole tile.
// The gradient follows `targets` in the same way, so each sum has one owner and one order.
#include "../common/rule_picks.h"
#include "limits.h"

namespace ms_ops {

// Walks through the offsets at which any site of a tile has a neighbour.
class Neighbours {
 public:
  template <typename Tiling>
  __aicore__ inline Neighbours(Dma& dma, const Tiling& t, GM_ADDR table)
      : dma_(dma),
        table_(table, t.offsets * t.sites, kInt32),
        all_sites_(t.sites),
        rows_(t.rows),
        offsets_(t.offsets),
        line_(RoundUp(t.sites_tile, kSumLanes)),
        picks_(dma) {}

  __aicore__ inline void Start(const Range& sites) {
    sites_ = sites;
    next_ = 0;
  }

  // Moves to the next such offset. It may overwrite `scratch`, which holds a tile.
  __aicore__ inline bool Next(const LocalTensor<float>& scratch) {
    const int64_t at_once = kMostRulePicks / line_;
    while (next_ < offsets_) {
      if (next_ % at_once == 0) {
        const Runs runs(next_ * all_sites_ + sites_.begin, sites_.Size(),
                        Least(at_once, offsets_ - next_), all_sites_, line_);
        LoadNow(dma_, picks_.Picks(), table_, runs);
        picks_.Mark(runs.Extent(), scratch);
      }
      places_.begin = next_++ % at_once * line_;
      places_.end = places_.begin + sites_.Size();
      if (picks_.Any(places_)) return true;
    }
    return false;
  }

  // Each site's neighbour at this offset.
  __aicore__ inline LocalTensor<int32_t> Rows() const { return picks_.Picks()[places_.begin]; }

  // Starts to copy their rows. A site without one keeps what `target` held.
  template <typename T>
  __aicore__ inline void Request(const LocalTensor<T>& target, const Gm& source,
                                 const Strip& strip) {
    picks_.Request(As<uint8_t>(target), source, strip, places_, rows_);
  }

 private:
  Dma& dma_;
  Gm table_;
  int64_t all_sites_;
  int64_t rows_;
  int64_t offsets_;
  int64_t line_;  // From one offset's picks to the next one's, in UB.
  RulePicks picks_;
  Range sites_ = {0, 0};
  Range places_ = {0, 0};
  int64_t next_ = 0;
};

// Gives all the lanes of each row of a tile that row's word: first a block of it, then the rest.
class RowSpreader {
 public:
  __aicore__ inline RowSpreader(int64_t pitch, const LocalTensor<int32_t>& scratch)
      : pitch_(pitch),
        blocks_(Allocate<uint32_t>(kWindowTileItems)),
        table_(Allocate<int32_t>(kWindowTileItems / kSumLanes)) {
    StridedTable(table_, scratch, kWindowTileItems / kSumLanes, 0, 0)
        .Every(pitch / kSumLanes, kBlockBytes);
  }

  __aicore__ inline void Into(const LocalTensor<int32_t>& tile, const LocalTensor<int32_t>& words,
                              int64_t rows) {
    Brcb(blocks_, As<uint32_t>(words), CeilDiv(rows, kSumLanes), BrcbRepeatParams(1, 8));
    Fence();
    Gatherb(As<uint32_t>(tile), blocks_, As<uint32_t>(table_), CeilDiv(rows * pitch_, kLanes),
            GatherRepeatParams(1, 8));
    Fence();
  }

 private:
  int64_t pitch_;
  LocalTensor<uint32_t> blocks_;
  LocalTensor<int32_t> table_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_sparse_max_pool(GM_ADDR features, GM_ADDR sources,
                                                             GM_ADDR targets, GM_ADDR pooled,
                                                             GM_ADDR winners, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Writer writer(dma, kWindowTileItems * 4);
  Neighbours neighbours(dma, t, sources);
  const LocalTensor<int32_t> raw = Allocate<int32_t>(kWindowTileItems);
  const LocalTensor<float> values = Allocate<float>(kWindowTileItems);
  const LocalTensor<float> best = Allocate<float>(kWindowTileItems);
  const LocalTensor<int32_t> rows = Allocate<int32_t>(kWindowTileItems);
  const LocalTensor<int32_t> best_rows = Allocate<int32_t>(kWindowTileItems);
  const LocalTensor<int32_t> lowest = Allocate<int32_t>(kWindowTileItems);
  const Bits wins = Allocate<uint8_t>(kWindowTileItems / 8);
  const Bits also = Allocate<uint8_t>(kWindowTileItems / 8);
  RowSpreader spreader(t.channels_tile, rows);

  const Gm source(features, t.rows * t.channels, t.type);
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t index = unit;
    const Strip strip = {t.channels, NextAxis(index, t.channels, t.channels_tile), t.channels_tile};
    const Range sites = NextAxis(index, t.sites, t.sites_tile);
    const int64_t items = sites.Size() * strip.pitch;
    // All ones are NaN in every type, which never wins. No row is as high as `INT32_MAX`.
    Duplicate(raw, -1, items);
    Duplicate(best, -kInfinity, items);
    Duplicate(best_rows, INT32_MAX, items);
    Fence();
    Sync<HardEvent::V_MTE2>();
    for (neighbours.Start(sites); neighbours.Next(values);) {
      neighbours.Request(raw, source, strip);
      spreader.Into(rows, neighbours.Rows(), sites.Size());
      Sync<HardEvent::MTE2_V>();
      Widen(values, As<uint8_t>(raw), t.type, items);
      Duplicate(raw, -1, items);
      Sync<HardEvent::V_MTE2>();  // The next offset's rows arrive during the rest.

      // 910B compares integers only for equality.
      Min(lowest, rows, best_rows, items);
      Fence();
      MarkWhere(wins, lowest, CMPMODE::EQ, rows, items);
      MarkWhere(also, values, CMPMODE::EQ, best, items);
      AndBits(wins, also, items);
      MarkWhere(also, values, CMPMODE::GT, best, items);
      OrBits(wins, also, items);
      Select(best, wins, values, best, SELMODE::VSEL_TENSOR_TENSOR_MODE, items);
      Select(As<float>(best_rows), wins, As<float>(rows), As<float>(best_rows),
             SELMODE::VSEL_TENSOR_TENSOR_MODE, items);
      Fence();
    }
    Narrow(As<uint8_t>(values), t.type, best, items);
    StoreRows(writer, Gm(pooled, t.sites * t.channels, t.type), strip, sites.begin, sites.Size(),
              values);
    Duplicate(rows, INT32_MAX, items);
    Fence();
    MarkWhere(wins, best_rows, CMPMODE::EQ, rows, items);
    Select(As<float>(best_rows), wins, As<float>(raw), As<float>(best_rows),
           SELMODE::VSEL_TENSOR_TENSOR_MODE, items);  // -1 where nothing has won.
    Fence();
    StoreRows(writer, Gm(winners, t.sites * t.channels, kInt32), strip, sites.begin, sites.Size(),
              best_rows);
  }
}

extern "C" __global__ __aicore__ void ms_ops_sparse_max_pool_grad(
    GM_ADDR features, GM_ADDR sources, GM_ADDR targets, GM_ADDR winners, GM_ADDR grad,
    GM_ADDR grad_features, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Writer writer(dma, kWindowTileItems * 4);
  Neighbours neighbours(dma, t, targets);
  const LocalTensor<uint8_t> raw = Allocate<uint8_t>(kWindowTileItems * 4);
  const LocalTensor<float> values = Allocate<float>(kWindowTileItems);
  const LocalTensor<float> sums = Allocate<float>(kWindowTileItems);
  const LocalTensor<int32_t> best_rows = Allocate<int32_t>(kWindowTileItems);
  const LocalTensor<int32_t> own_rows = Allocate<int32_t>(kWindowTileItems);
  const LocalTensor<int32_t> in_tile = Allocate<int32_t>(kWindowTileItems);  // Each lane's row.
  const Bits won = Allocate<uint8_t>(kWindowTileItems / 8);
  StridedTable(in_tile, own_rows, kWindowTileItems, 0, 0).Every(t.channels_tile, 1);

  const Gm all_winners(winners, t.rows * t.channels, kInt32);
  const Gm source(grad, t.rows * t.channels, t.type);
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t index = unit;
    const Strip strip = {t.channels, NextAxis(index, t.channels, t.channels_tile), t.channels_tile};
    const Range sites = NextAxis(index, t.sites, t.sites_tile);
    const int64_t items = sites.Size() * strip.pitch;
    Adds(own_rows, in_tile, static_cast<int32_t>(sites.begin), items);
    Duplicate(best_rows, -1, items);
    ZeroBytes(sums, items * 4);
    Sync<HardEvent::V_MTE2>();
    for (neighbours.Start(sites); neighbours.Next(values);) {
      neighbours.Request(best_rows, all_winners, strip);
      neighbours.Request(raw, source, strip);
      Sync<HardEvent::MTE2_V>();
      Widen(values, raw, t.type, items);
      MarkWhere(won, best_rows, CMPMODE::EQ, own_rows, items);
      Duplicate(best_rows, -1, items);
      Sync<HardEvent::V_MTE2>();
      KeepWhere(values, won, values, 0.0f, items);
      Add(sums, sums, values, items);
      Fence();
    }
    Narrow(As<uint8_t>(values), t.type, sums, items);
    StoreRows(writer, Gm(grad_features, t.sites * t.channels, t.type), strip, sites.begin,
              sites.Size(), values);
  }
}
