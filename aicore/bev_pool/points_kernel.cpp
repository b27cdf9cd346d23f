// bev_points: from ranks and intervals to the lists of points.h.
//
// A unit of work is a tile of points. The vector unit sifts all intervals for those that meet it,
// and each of these then sets its points' cell. They overlap if they set fewer lanes than their
// lengths add up to. Last, each point's depth is fetched with a copy of its own.
#include "../common/compact.h"
#include "../common/picks.h"
#include "points.h"

namespace ms_ops {

// A vector call has to start on a block, so a mask picks the lanes of the first repeat.
__aicore__ inline void SetLanes(const LocalTensor<int32_t>& target, const Range& lanes,
                                int32_t value) {
  const int64_t base = lanes.begin / kSumLanes * kSumLanes;
  const int64_t head = Least(lanes.end - base, kLanes), rest = lanes.end - base - head;
  uint64_t mask[2] = {(~0ULL >> (kLanes - head)) & (~0ULL << (lanes.begin - base)), 0};
  Duplicate(target[base], value, mask, 1, 1, 8);
  if (rest > 0) Duplicate(target[base + head], value, rest);
  Fence();
}

// Gives each point of a tile its interval's cell, or -1.
template <typename Tiling>
class CellPainter {
 public:
  __aicore__ inline CellPainter(Dma& dma, const Tiling& t, const IntervalTensors& tensors)
      : t_(t),
        intervals_(t, tensors),
        starts_(tensors.starts, t.intervals, t.start_type),
        lengths_(tensors.lengths, t.intervals, t.length_type),
        reader_(dma, 2 * kStep * sizeof(int64_t)),
        dma_(dma),
        compactor_(kStep) {
    for (LocalTensor<int32_t>& each : work_) each = Allocate<int32_t>(kStep);
  }

  // `own_cells` are the tile's ranks_bev, or -1. Returns whether intervals overlap in it.
  __aicore__ inline bool Paint(const LocalTensor<int32_t>& cells,
                               const LocalTensor<int32_t>& own_cells, const Range& points) {
    int64_t painted = 0;
    for (int64_t first = 0; first < t_.intervals; first += kStep) {
      const int64_t found = Sift(first, Least(t_.intervals - first, kStep), points);
      for (int64_t i = 0; i < found; ++i) {
        const Range all = intervals_.Checked(work_[2].GetValue(i), work_[3].GetValue(i));
        const int64_t begin = all.begin - points.begin;
        const Range lanes = {Most(begin, 0), Least(all.end, points.end) - points.begin};
        if (lanes.Size() <= 0) continue;
        const int32_t cell = begin < 0 ? intervals_.CellOf(all.begin) : own_cells.GetValue(begin);
        if (cell < 0) continue;
        SetLanes(cells, lanes, cell);
        painted += lanes.Size();
      }
    }
    for (int64_t first = 0; first < points.Size(); first += kStep) {
      const int64_t count = Least(points.Size() - first, kStep);
      IntToFloat(As<float>(work_[2]), cells[first], count);
      compactor_.Where(As<float>(work_[2]), CMPMODE::GE, 0.0f, count);
      painted -= compactor_.Keep(work_[3], work_[2]);
    }
    return painted > 0;
  }

 private:
  static constexpr int64_t kStep = 1024;

  // Leaves the starts and lengths of the intervals that may meet the points in `work_[2]` and
  // `work_[3]`. A difference keeps its sign in float32, and only that of a bad interval overflows.
  __aicore__ inline int64_t Sift(int64_t first, int64_t count, const Range& points) {
    const LocalTensor<uint8_t> raw = reader_.Begin(), more = raw[kStep * sizeof(int64_t)];
    dma_.Load(raw, starts_, Runs(first, count));
    dma_.Load(more, lengths_, Runs(first, count));
    reader_.Finish();
    const auto starts = NarrowIndices(work_[0], raw, starts_.type, work_[2], count);
    const auto lengths = NarrowIndices(work_[1], more, lengths_.type, work_[2], count);
    Adds(work_[2], starts, static_cast<int32_t>(-points.end), count);
    Fence();
    Add(work_[3], work_[2], lengths, count);
    Fence();
    IntToFloat(As<float>(work_[2]), work_[2], count);
    IntToFloat(As<float>(work_[3]), work_[3], count);
    compactor_.Where(As<float>(work_[2]), CMPMODE::LT, 0.0f, count);
    compactor_.AndWhere(As<float>(work_[3]), CMPMODE::GT, static_cast<int32_t>(-points.Size()));
    const int64_t found = compactor_.Keep(work_[2], starts);
    if (found > 0) compactor_.Keep(work_[3], lengths);
    reader_.Release();
    return found;
  }

  const Tiling& t_;
  Intervals<Tiling> intervals_;
  Gm starts_;
  Gm lengths_;
  Reader reader_;
  Dma& dma_;
  Compactor compactor_;
  LocalTensor<int32_t> work_[4];
};

// Reads the depths that a list of indices names, as float32; -1 gives 0.
class DepthReader {
 public:
  __aicore__ inline DepthReader(Dma& dma, const Gm& depth)
      : dma_(dma),
        depth_(depth),
        reader_(dma, kPiece * kBlockBytes),
        block_starts_(Allocate<int32_t>(kPiece)),
        items_(Allocate<uint8_t>(kPiece * sizeof(float))) {
    StridedTable(block_starts_, block_starts_, kPiece, 0, kBlockBytes);
  }

  __aicore__ inline void Read(const LocalTensor<float>& target, const LocalTensor<int32_t>& indices,
                              int64_t count) {
    Sync<HardEvent::V_S>();
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t size = Least(count - done, kPiece);
      const LocalTensor<uint8_t> blocks =
          ReadPicks(dma_, reader_, depth_, Runs(0, 1), 1, indices[done], size, kBlockBytes);
      GatherItems(items_, blocks, depth_.item_bytes, block_starts_, size);
      reader_.Release();
      Widen(target[done], items_, depth_.type, size);
    }
  }

 private:
  static constexpr int64_t kPiece = 128;

  Dma& dma_;
  Gm depth_;
  Reader reader_;
  LocalTensor<int32_t> block_starts_;
  LocalTensor<uint8_t> items_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_bev_points(
    GM_ADDR depth, GM_ADDR ranks_depth, GM_ADDR ranks_feat, GM_ADDR ranks_bev,
    GM_ADDR interval_starts, GM_ADDR interval_lengths, GM_ADDR depths, GM_ADDR pixels,
    GM_ADDR cells, GM_ADDR weight, GM_ADDR walked, GM_ADDR overlaps, GM_ADDR workspace,
    GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  enum List { kDepths, kPixels, kCells, kWeights, kWalked, kLists };
  Dma dma;
  IndexReader index_reader(dma);
  CellPainter<decltype(t)> painter(dma, t, {ranks_bev, interval_starts, interval_lengths});
  DepthReader depth_reader(dma, Gm(depth, t.depths, t.depth_type));
  LocalTensor<int32_t> lists[kLists];
  for (LocalTensor<int32_t>& each : lists) each = Allocate<int32_t>(t.places_tile);
  const LocalTensor<int32_t> record = Allocate<int32_t>(kSumLanes);
  if (t.units == 0) return;

  // The ranks of cells wait in the weights' list until the intervals have been painted.
  const Gm ranks[3] = {Gm(ranks_depth, t.ranks, t.depth_rank_type),
                       Gm(ranks_feat, t.ranks, t.pixel_rank_type),
                       Gm(ranks_bev, t.ranks, t.cell_type)};
  const int64_t limits[3] = {t.depths, t.pixels, t.cells};
  const List read_into[3] = {kDepths, kPixels, kWeights};
  GM_ADDR targets[kLists] = {depths, pixels, cells, weight, walked};
  const int64_t places = RoundUp(t.ranks, kSumLanes);
  Range overlapping = {0, 0};
  const Range share = ShareOf(places > 0 ? t.units : 0);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range tile = TileOf(unit, places, t.places_tile);
    const Range points = {tile.begin, Least(tile.end, t.ranks)};
    const int64_t count = tile.Size();
    Duplicate(lists[kCells], -1, count);
    Duplicate(lists[kWalked], -1, count);
    Fence();
    for (int32_t i = 0; i < 3; ++i) {
      index_reader.Read(lists[read_into[i]], ranks[i], points.begin, points.Size(),
                        Least(limits[i], INT32_MAX));
      if (count > points.Size()) SetLanes(lists[read_into[i]], {points.Size(), count}, -1);
    }
    const bool overlap = painter.Paint(lists[kCells], lists[kWeights], points);

    // `dropped` is -1 where any of a point's three indices is, and else 0.
    const LocalTensor<int32_t> dropped = lists[kWeights];
    Mins(dropped, lists[kCells], 0, count);
    Fence();
    for (int32_t i = kDepths; i < kCells; ++i) {
      Min(dropped, dropped, lists[i], count);
      Fence();
    }
    for (int32_t i = kDepths; i <= kCells; ++i) OrWords(lists[i], lists[i], dropped, count);
    if (overlap) {
      overlapping = {overlapping.end > 0 ? overlapping.begin : points.begin, points.end};
      CopyBytes(lists[kWalked], lists[kPixels], count * sizeof(int32_t));
      Duplicate(lists[kPixels], -1, count);
      Duplicate(lists[kCells], -1, count);
    }
    depth_reader.Read(As<float>(lists[kWeights]), lists[kDepths], count);

    Sync<HardEvent::V_MTE3>();
    for (int32_t i = 0; i < kLists; ++i) {
      dma.Store(Gm(targets[i], places, kInt32), Runs(tile.begin, count), lists[i]);
    }
    Sync<HardEvent::MTE3_V>();
  }

  Duplicate(record, static_cast<int32_t>(overlapping.end), kSumLanes);
  Fence();
  SetLanes(record, {0, 1}, overlapping.begin);
  Sync<HardEvent::V_MTE3>();
  const Gm records(overlaps, kOverlapBlocks * kSumLanes, kInt32);
  for (int64_t block = GetBlockIdx(); block < kOverlapBlocks; block += GetBlockNum()) {
    dma.Store(records, Runs(block * kSumLanes, kSumLanes), record);
  }
}
