// Reduces the rows of each run that the steps of aicore/cells/ have found, with scan.h.
//
// A unit is a tile of places and one of channels, so all units have equal work however long the
// runs are. A run belongs to the tile that it ends in. dynamic_scatter_parts first reduces, for
// each tile, its part of a run that goes on past it. dynamic_scatter then starts from those parts.
// dynamic_scatter_tags is the same for the gradient, and stores the results' tags in their place.
#include "../common/cell_layout.h"
#include "../common/rows.h"
#include "scan.h"

namespace ms_ops {

enum class Wanted { kParts, kValues, kTags };

struct ReductionTensors {
  GM_ADDR feats;
  GM_ADDR order;
  GM_ADDR numbers;
  GM_ADDR starts;
  GM_ADDR count;
  GM_ADDR parts;
  GM_ADDR part_tags;
  GM_ADDR results;
};

template <Wanted kWanted, typename Tiling>
class Reducer {
 public:
  __aicore__ inline Reducer(Dma& dma, const Tiling& t, const ReductionTensors& tensors)
      : dma_(dma),
        t_(t),
        tensors_(tensors),
        feats_(tensors.feats, t.rows * t.channels, t.type),
        parts_(tensors.parts, kMostRowTiles * t.channels, kFloat32),
        part_tags_(tensors.part_tags, kMostRowTiles * t.channels, kInt32),
        results_(tensors.results, t.rows * t.channels, kWanted == Wanted::kTags ? kInt32 : t.type),
        tagged_(kWanted != Wanted::kValues || t.reduce_type == kReduceMean),
        scan_(t.channels_tile, t.reduce_type == kReduceMax, tagged_),
        writer_(dma, kBatchItems * 4),
        raw_(Allocate<uint8_t>(kBatchItems * 4)),
        picks_(Allocate<int32_t>(kBatchItems / kSumLanes)),
        numbers_(Allocate<int32_t>(kBatchItems / kSumLanes + kFirst)),
        bits_(Allocate<uint8_t>(kBatchItems / 8)) {}

  __aicore__ inline void Process() {
    if (t_.units == 0) return;
    const int64_t runs = IntAt(tensors_.count, 0), kept = IntAt(tensors_.starts, runs);
    const Range share = ShareOf(t_.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      int64_t tile = unit;
      strip_ = {t_.channels, NextAxis(tile, t_.channels, t_.channels_tile), t_.channels_tile};
      ProcessTile(tile, TileWithin(tile, kept, t_.places_tile));
    }
    if (kWanted == Wanted::kParts) {
      const int64_t tiles = CeilDiv(t_.places, t_.places_tile);
      const Range spare = ShareOf({tiles * t_.channels, kMostRowTiles * t_.channels});
      writer_.Fill(parts_, spare, 0);
      writer_.Fill(part_tags_, spare, 0);
    } else {
      writer_.Fill(results_, ShareOf({runs * t_.channels, t_.rows * t_.channels}), 0);
    }
  }

 private:
  // Where a batch's run numbers begin in `numbers_`: at a block, with room for one before.
  static constexpr int64_t kFirst = kSumLanes;
  static constexpr int32_t kNoRun = -1;

  __aicore__ inline void ProcessTile(int64_t tile, const Range& places) {
    scan_.Clear();
    carried_ = kNoRun;
    const int64_t unfinished = UnfinishedFrom(places);
    const Range own =
        kWanted == Wanted::kParts ? Range{unfinished, places.end} : Range{places.begin, unfinished};
    if (own.Size() > 0) {
      int64_t run = IntAt(tensors_.numbers, own.begin);
      if (kWanted != Wanted::kParts) {
        TakeParts(run, {IntAt(tensors_.starts, run) / t_.places_tile, tile});
      }
      for (int64_t first = own.begin; first < own.end; first += scan_.Batch()) {
        const int64_t count = Least(own.end - first, scan_.Batch());
        LoadBatch(first, count, first + count < own.end);
        Reduce(count, first + count < own.end);
        if (kWanted != Wanted::kParts) run += StoreResults(run, scan_.KeepResults(count));
      }
    }
    if (kWanted == Wanted::kParts) {
      StoreNow(dma_, parts_, strip_.Rows(tile, 1), scan_.CarriedValues());
      StoreNow(dma_, part_tags_, strip_.Rows(tile, 1), scan_.CarriedTags());
    }
  }

  // Where the tile's part of a run that goes on past it begins; the tile's end if there is none.
  __aicore__ inline int64_t UnfinishedFrom(const Range& places) const {
    if (places.Size() == 0) return places.end;
    const int64_t run = IntAt(tensors_.numbers, places.end - 1);
    if (IntAt(tensors_.starts, run + 1) == places.end) return places.end;
    return Most(IntAt(tensors_.starts, run), places.begin);
  }

  __aicore__ inline void TakeParts(int32_t run, const Range& tiles) {
    for (int64_t first = tiles.begin; first < tiles.end; first += scan_.Batch()) {
      const int64_t count = Least(tiles.end - first, scan_.Batch());
      LoadNow(dma_, scan_.Values(), parts_, strip_.Rows(first, count));
      LoadNow(dma_, scan_.Tags(), part_tags_, strip_.Rows(first, count));
      Duplicate(numbers_[kFirst], run, count);
      Reduce(count, false);
    }
  }

  __aicore__ inline void LoadBatch(int64_t first, int64_t count, bool more) {
    const int64_t items = count * strip_.pitch;
    const bool is_max = t_.reduce_type == kReduceMax;
    Sync<HardEvent::V_MTE2>();
    dma_.Load(picks_, Gm(tensors_.order, t_.rows, kInt32), Runs(first, count));
    LoadNow(dma_, numbers_[kFirst], Gm(tensors_.numbers, t_.rows, kInt32),
            Runs(first, count + (more ? 1 : 0)));
    // The size of a run does not depend on its values.
    if (is_max || kWanted != Wanted::kTags) {
      LoadPicked(dma_, raw_, feats_, strip_, picks_, count, t_.rows);
      Widen(scan_.Values(), raw_, t_.type, items);
    }
    if (tagged_ && is_max) scan_.Spread(scan_.Tags(), picks_, 0, count);
    if (tagged_ && !is_max) Duplicate(scan_.Tags(), 1, items);
    Fence();
  }

  // With `more`, the run of the next batch's first row has been loaded too.
  __aicore__ inline void Reduce(int64_t count, bool more) {
    Sync<HardEvent::V_S>();
    numbers_.SetValue(kFirst - 1, carried_);
    if (!more) numbers_.SetValue(kFirst + count, +kNoRun);
    carried_ = numbers_.GetValue(kFirst + count - 1);
    Sync<HardEvent::S_V>();
    scan_.Reduce(numbers_, kFirst - 1, count);
  }

  __aicore__ inline int64_t StoreResults(int64_t run, int64_t count) {
    if (count == 0) return 0;
    const LocalTensor<float> values = scan_.Values();
    const LocalTensor<int32_t> tags = scan_.Tags();
    const int64_t items = count * strip_.pitch;
    const bool is_max = t_.reduce_type == kReduceMax;
    if (is_max) MarkWhere(bits_, values, CMPMODE::EQ, values, items);
    if (kWanted == Wanted::kTags) {
      // Where all were NaN, no row has won: these bits are no row's.
      if (is_max) KeepWhere(As<float>(tags), bits_, As<float>(tags), -1.0f, items);
      StoreRows(writer_, results_, strip_, run, count, tags);
      return count;
    }
    if (is_max) KeepWhere(values, bits_, values, -kInfinity, items);
    if (t_.reduce_type == kReduceMean) {
      IntToFloat(As<float>(raw_), tags, items);
      Div(values, values, As<float>(raw_), items);
      Fence();
    }
    Narrow(raw_, t_.type, values, items);
    StoreRows(writer_, results_, strip_, run, count, raw_);
    return count;
  }

  Dma& dma_;
  const Tiling& t_;
  ReductionTensors tensors_;
  Gm feats_;
  Gm parts_;
  Gm part_tags_;
  Gm results_;
  bool tagged_;
  RunScan scan_;
  Writer writer_;
  LocalTensor<uint8_t> raw_;
  LocalTensor<int32_t> picks_;
  LocalTensor<int32_t> numbers_;
  Bits bits_;
  Strip strip_ = {};
  int32_t carried_ = kNoRun;  // The run of the scan's carried row.
};

template <Wanted kWanted, typename Tiling>
__aicore__ inline void ReduceRuns(const Tiling& t, const ReductionTensors& tensors) {
  Dma dma;
  Reducer<kWanted, Tiling>(dma, t, tensors).Process();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_dynamic_scatter_parts(
    GM_ADDR feats, GM_ADDR order, GM_ADDR numbers, GM_ADDR starts, GM_ADDR count, GM_ADDR parts,
    GM_ADDR part_tags, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::ReduceRuns<ms_ops::Wanted::kParts>(
      t, {feats, order, numbers, starts, count, parts, part_tags, parts});
}

extern "C" __global__ __aicore__ void ms_ops_dynamic_scatter(GM_ADDR feats, GM_ADDR order,
                                                             GM_ADDR numbers, GM_ADDR starts,
                                                             GM_ADDR count, GM_ADDR parts,
                                                             GM_ADDR part_tags, GM_ADDR voxel_feats,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::ReduceRuns<ms_ops::Wanted::kValues>(
      t, {feats, order, numbers, starts, count, parts, part_tags, voxel_feats});
}

extern "C" __global__ __aicore__ void ms_ops_dynamic_scatter_tags(
    GM_ADDR feats, GM_ADDR order, GM_ADDR numbers, GM_ADDR starts, GM_ADDR count, GM_ADDR parts,
    GM_ADDR part_tags, GM_ADDR tags, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::ReduceRuns<ms_ops::Wanted::kTags>(
      t, {feats, order, numbers, starts, count, parts, part_tags, tags});
}
