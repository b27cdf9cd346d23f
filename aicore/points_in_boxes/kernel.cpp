// The first box that holds each point, or a 0 or 1 for each point and box.
//
// A unit is a tile of points, which stays in the lanes while the boxes go by (common/box_points.h).
// With an entry for each box it is a tile of the boxes too. Their bits are kept, and then set as
// ones in rows of zeros, which turns them from box-major to point-major.
#include "../common/box_points.h"

namespace ms_ops {

class Containment {
 public:
  template <typename Tiling>
  __aicore__ inline Containment(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR boxes,
                                GM_ADDR inside)
      : box_count_(t.boxes),
        output_(inside, t.batch * t.points * t.columns, kInt32),
        reader_(dma, kPointReadBytes),
        writer_(dma, kWrittenItems * sizeof(int32_t)),
        tile_(reader_, Gm(points, t.batch * t.points * kPointItems, t.point_type)),
        boxes_(reader_, Gm(boxes, t.batch * t.boxes * kBoxItems, t.box_type), t.z_center),
        bits_(Allocate<uint8_t>(kBoxTile * kPointTile / 8)),
        first_(Allocate<float>(kPointTile)) {}

  // `rows` count the points of all scans, and `boxes` those of one.
  __aicore__ inline void Take(int64_t scan, const Range& rows, const Range& boxes, bool all_boxes) {
    tile_.Read(rows, boxes.Size());
    const int32_t lanes = tile_.pool.Count();
    Duplicate(As<int32_t>(first_), -1, lanes);
    Fence();
    met_[0] = met_[1] = 0;
    // Backwards, so that the first box is the last to be written.
    for (int32_t column = boxes.Size() - 1; column >= 0; --column) {
      const Box3d box = boxes_.At(scan * box_count_ + boxes.begin + column);
      if (!tile_.MayMeet(box)) continue;
      const Mask inside = tile_.Inside(box);
      if (all_boxes) {
        CopyBytes(BitsOf(column), inside.data, lanes / 8);
        met_[column / kWordBits] |= 1ULL << column % kWordBits;
      } else {
        Select(first_, inside.Bits(), Splat(tile_.pool, column).data, first_,
               SELMODE::VSEL_TENSOR_TENSOR_MODE, lanes);
        Fence();
      }
    }
    if (!all_boxes) return writer_.Items(output_, Runs(rows.begin, rows.Size()), first_);
    const int64_t pitch = boxes.Size() == box_count_ ? box_count_ : RoundUp(boxes.Size(), 8);
    const int64_t step = kWrittenItems / pitch / kWordBits * kWordBits;
    for (int64_t index = 0; index * step < rows.Size(); ++index) {
      WriteRows(rows.begin, TileOf(index, rows.Size(), step, output_.Block()), boxes, pitch);
    }
  }

 private:
  static constexpr int64_t kWrittenItems = kWordBits * kBoxTile;

  __aicore__ inline LocalTensor<uint8_t> BitsOf(int64_t column) const {
    return bits_[column * kPointTile / 8];
  }

  __aicore__ inline void WriteRows(int64_t first_row, const Range& lanes, const Range& columns,
                                   int64_t pitch) {
    LocalTensor<int32_t> rows = As<int32_t>(writer_.Begin());
    ZeroBytes(rows, lanes.Size() * pitch * sizeof(int32_t));
    Sync<HardEvent::V_S>();
    for (int64_t column = 0; column < columns.Size(); ++column) {
      if ((met_[column / kWordBits] >> column % kWordBits & 1) == 0) continue;
      SetBits inside(As<uint64_t>(BitsOf(column)), lanes);
      for (int64_t lane = 0; inside.Next(lane);) {
        rows.SetValue((lane - lanes.begin) * pitch + column, 1);
      }
    }
    Sync<HardEvent::S_MTE3>();
    const int64_t offset = (first_row + lanes.begin) * box_count_ + columns.begin;
    writer_.Write(output_, columns.Size() == box_count_
                               ? Runs(offset, lanes.Size() * pitch)
                               : Runs(offset, columns.Size(), lanes.Size(), box_count_, pitch));
  }

  int64_t box_count_;
  Gm output_;
  Reader reader_;
  Writer writer_;
  PointTile tile_;
  Box3dReader boxes_;
  LocalTensor<uint8_t> bits_;
  LocalTensor<float> first_;
  uint64_t met_[kBoxTile / kWordBits];  // The columns that have bits.
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_points_in_boxes(GM_ADDR points, GM_ADDR boxes,
                                                             GM_ADDR inside, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Containment kernel(dma, t, points, boxes, inside);
  constexpr int64_t kShortest = kBlockBytes / sizeof(int32_t);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t scan = unit;
    const Range columns = NextAxis(scan, t.columns, t.columns_tile, kShortest);
    const Range tile = NextAxis(scan, t.points, t.points_tile, kShortest);
    const Range rows = {scan * t.points + tile.begin, scan * t.points + tile.end};
    kernel.Take(scan, rows, t.all_boxes ? columns : Range{0, t.boxes}, t.all_boxes);
  }
}
