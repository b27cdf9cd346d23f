// The last stage of nms_rotated, which copies the kept boxes with their scores, and its gradient.
//
// In both a unit is a tile of the rows that are written, and fetches each with a copy of its own.
// For the gradient it first looks through `keep` for its boxes.
#include "../common/bits.h"
#include "../common/matrix.h"
#include "../common/picks.h"
#include "limits.h"

namespace ms_ops {

// Fetches short rows by index, as float32, each `Gm::Block` floats after the last.
class RowPicker {
 public:
  __aicore__ inline explicit RowPicker(Dma& dma)
      : dma_(dma), reader_(dma, kKeptRowsTile * kBlockBytes) {}

  // Index -1 gives zeros.
  __aicore__ inline void Read(const LocalTensor<float>& target, const Gm& source, int64_t items,
                              const LocalTensor<int32_t>& indices, int64_t count) {
    const LocalTensor<uint8_t> raw =
        ReadPicks(dma_, reader_, source, Runs(0, items), items, indices, count, kBlockBytes);
    Widen(target, raw, source.type, count * source.Block());
    reader_.Release();
  }

 private:
  Dma& dma_;
  Reader reader_;
};

template <typename Tiling>
__aicore__ inline Matrices RowsOf(const Tiling& t, GM_ADDR address, int64_t items) {
  return Matrices(address, t.box_type, 1, {t.boxes, t.boxes_tile}, {items, items}, false);
}

// Sets `places[box - boxes.begin]` to the place in `keep` of each of these boxes, or else to -1.
class PlaceFinder {
 public:
  __aicore__ inline explicit PlaceFinder(Dma& dma)
      : reader_(dma),
        piece_(Allocate<int32_t>(kPiece)),
        floats_(Allocate<float>(kPiece)),
        bits_(Allocate<uint8_t>(kPiece / 8)) {
    ZeroBytes(floats_, kPiece * sizeof(float));  // Compare runs on past the last entry.
  }

  __aicore__ inline void Find(LocalTensor<int32_t> places, const Gm& keep, int64_t count,
                              const Range& boxes) {
    Sync<HardEvent::S_V>();
    Duplicate(places, -1, boxes.Size());
    Sync<HardEvent::V_S>();
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t size = Least(count - done, kPiece);
      reader_.Read(piece_, keep, done, size, boxes.end);
      Adds(piece_, piece_, static_cast<int32_t>(-boxes.begin), size);
      Fence();
      IntToFloat(floats_, piece_, size);
      CompareScalar(bits_, floats_, 0.0f, CMPMODE::GE, RoundUp(size, kLanes));
      Sync<HardEvent::V_S>();
      SetBits own(As<uint64_t>(bits_), {0, size});
      for (int64_t place = 0; own.Next(place);) {
        places.SetValue(piece_.GetValue(place), static_cast<int32_t>(done + place));
      }
      Sync<HardEvent::S_V>();
    }
  }

 private:
  static constexpr int64_t kPiece = 2048;

  IndexReader reader_;
  LocalTensor<int32_t> piece_;
  LocalTensor<float> floats_;
  LocalTensor<uint8_t> bits_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_nms_rotated_rows(GM_ADDR dets, GM_ADDR scores,
                                                              GM_ADDR keep, GM_ADDR kept,
                                                              GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_boxes(dets, t.boxes * kFlatItems, t.box_type);
  const Gm all_scores(scores, t.boxes, t.score_type);
  const Gm list(keep, t.boxes, kInt64);

  Dma dma;
  IndexReader index_reader(dma);
  RowPicker picker(dma);
  const LocalTensor<int32_t> indices = Allocate<int32_t>(t.boxes_tile);
  LocalTensor<float> rows = Allocate<float>(t.boxes_tile * all_boxes.Block());
  const LocalTensor<float> picked_scores = Allocate<float>(t.boxes_tile * all_scores.Block());
  MatrixWriter writer(dma, RowsOf(t, kept, kKeptItems), all_boxes.Block(), picked_scores);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range tile = TileOf(unit, t.boxes, t.boxes_tile, kKeptRowsLeast);
    index_reader.Read(indices, list, tile.begin, tile.Size(), t.boxes);
    Sync<HardEvent::V_S>();
    picker.Read(rows, all_boxes, kFlatItems, indices, tile.Size());
    picker.Read(picked_scores, all_scores, 1, indices, tile.Size());
    Sync<HardEvent::V_S>();
    for (int64_t row = 0; row < tile.Size(); ++row) {
      rows.SetValue(row * all_boxes.Block() + kFlatItems,
                    picked_scores.GetValue(row * all_scores.Block()));
    }
    Sync<HardEvent::S_V>();
    writer.Write(0, tile, {0, kKeptItems}, rows);
  }
}

// It takes `dets` and `scores` for their sizes and types.
extern "C" __global__ __aicore__ void ms_ops_nms_rotated_grad(GM_ADDR dets, GM_ADDR scores,
                                                              GM_ADDR keep, GM_ADDR count,
                                                              GM_ADDR grad, GM_ADDR grad_dets,
                                                              GM_ADDR grad_scores,
                                                              GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm list(keep, t.kept, kInt64);
  const Gm arriving(grad, t.kept * kKeptItems, t.box_type);
  const Gm all_scores(grad_scores, t.boxes, t.score_type);

  Dma dma;
  PlaceFinder finder(dma);
  RowPicker picker(dma);
  const LocalTensor<int32_t> places = Allocate<int32_t>(t.boxes_tile);
  const LocalTensor<int32_t> score_offsets = Allocate<int32_t>(t.boxes_tile);
  const LocalTensor<float> rows = Allocate<float>(t.boxes_tile * arriving.Block());
  const LocalTensor<float> scratch = Allocate<float>(t.boxes_tile * kFlatItems);
  MatrixWriter box_writer(dma, RowsOf(t, grad_dets, kFlatItems), arriving.Block(), scratch);
  Writer score_writer(dma, t.boxes_tile * sizeof(float));
  if (t.units == 0) return;

  StridedTable(score_offsets, places, t.boxes_tile, kFlatItems * sizeof(float),
               arriving.Block() * sizeof(float));
  GlobalTensor<int32_t> counts;
  counts.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(count));
  const int64_t kept = Least(counts.GetValue(0), t.kept);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range tile = TileOf(unit, t.boxes, t.boxes_tile, kKeptRowsLeast);
    finder.Find(places, list, kept, tile);
    picker.Read(rows, arriving, kKeptItems, places, tile.Size());
    box_writer.Write(0, tile, {0, kFlatItems}, rows);
    GatherAll(scratch, rows, score_offsets, tile.Size());
    score_writer.Floats(all_scores, Runs(tile.begin, tile.Size()), scratch);
  }
}
