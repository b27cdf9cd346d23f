// The census finds which points lie in which boxes, as bits and as counts (common/box_layout.h). It
// is the first launch of the operators that pool a box's points.
//
// A unit is a tile of one scan's points, which stays in the lanes while a tile of its boxes goes
// by. That work is the same whatever the data, and the counts let the next launch share out the
// rest.
#include "../common/box_points.h"

namespace ms_ops {

class Census {
 public:
  template <typename Tiling>
  __aicore__ inline Census(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR boxes,
                           GM_ADDR members, GM_ADDR box_counts)
      : row_bytes_(RoundUp(t.points, kWindowPoints) / 8),
        points_(points, t.batch * t.points * kPointItems, t.point_type),
        members_(members, t.batch * t.boxes * row_bytes_, 1),
        reader_(dma, kPointReadBytes),
        bit_writer_(dma, kBoxTile * kPitch),
        count_writer_(dma, kBoxTile * kBlockBytes),
        pool_(Allocate<float>(kPointPoolItems), kPointTile),
        boxes_(reader_, Gm(boxes, t.batch * t.boxes * kBoxItems, t.box_type), t.z_center) {
    box_counts_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(box_counts),
                                t.batch * t.boxes * kCountItems);
  }

  // `boxes` count those of all scans, and `tile` the points after `first_point`.
  __aicore__ inline void Take(const Range& boxes, int64_t first_point, const Range& tile) {
    const Coordinates points =
        ReadPoints(pool_, reader_, points_, {first_point + tile.begin, first_point + tile.end});
    const LocalTensor<uint8_t> bits = bit_writer_.Begin();
    ZeroBytes(bits, boxes.Size() * kPitch);
    for (int64_t box = 0; box < boxes.Size(); ++box) {
      boxes_.At(boxes.begin + box).Mark(bits[box * kPitch], points);
    }
    AddCounts(boxes, bits, tile.Size());
    bit_writer_.Write(
        members_, Runs(boxes.begin * row_bytes_ + tile.begin / 8,
                       RoundUp(tile.Size(), kWindowPoints) / 8, boxes.Size(), row_bytes_, kPitch));
  }

 private:
  static constexpr int64_t kPitch = kPointTile / 8;

  __aicore__ inline void AddCounts(const Range& boxes, const LocalTensor<uint8_t>& bits,
                                   int64_t count) {
    const LocalTensor<float> box_counts = As<float>(count_writer_.Begin());
    ZeroBytes(box_counts, boxes.Size() * kBlockBytes);
    Sync<HardEvent::V_S>();
    for (int64_t box = 0; box < boxes.Size(); ++box) {
      int32_t members = 0;
      int32_t windows = 0;
      for (int64_t window = 0; window * kWindowPoints < count; ++window) {
        const int32_t found =
            CountBits(As<uint64_t>(bits[box * kPitch]), TileOf(window, count, kWindowPoints));
        members += found;
        windows += found > 0;
      }
      LocalTensor<float> counts = box_counts[box * kCountItems];
      counts.SetValue(kCountOfMembers, static_cast<float>(members));
      counts.SetValue(kCountOfWindows, static_cast<float>(windows));
    }
    Sync<HardEvent::S_MTE3>();
    count_writer_.Finish();
    SetAtomicAdd<float>();
    DataCopy(box_counts_[boxes.begin * kCountItems], box_counts, boxes.Size() * kCountItems);
    SetAtomicNone();
    count_writer_.Release();
  }

  int64_t row_bytes_;
  Gm points_;
  Gm members_;
  GlobalTensor<float> box_counts_;
  Reader reader_;
  Writer bit_writer_;
  Writer count_writer_;
  Pool pool_;
  Box3dReader boxes_;
};

template <typename Tiling>
__aicore__ inline void TakeCensus(const Tiling& t, GM_ADDR points, GM_ADDR boxes, GM_ADDR members,
                                  GM_ADDR box_counts) {
  Dma dma;
  Census census(dma, t, points, boxes, members, box_counts);
  // Dealt like cards, so that the short tiles at the end of a scan go to different cores.
  for (int64_t unit = GetBlockIdx(); unit < t.units && t.points > 0; unit += GetBlockNum()) {
    int64_t scan = unit;
    const Range own = NextAxis(scan, t.boxes, t.boxes_tile);
    const Range windows = NextAxis(scan, t.windows, t.windows_tile);
    census.Take({scan * t.boxes + own.begin, scan * t.boxes + own.end}, scan * t.points,
                {windows.begin * kWindowPoints, Least(windows.end * kWindowPoints, t.points)});
  }
}

}  // namespace ms_ops

// The census of roiaware_pool3d, which has one scan.
extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_census(GM_ADDR pts, GM_ADDR rois,
                                                                    GM_ADDR members,
                                                                    GM_ADDR box_counts,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, pts, rois, members, box_counts);
}

// The census of roipoint_pool3d, which has a batch of scans.
extern "C" __global__ __aicore__ void ms_ops_roipoint_pool3d_census(GM_ADDR points, GM_ADDR boxes3d,
                                                                    GM_ADDR members,
                                                                    GM_ADDR box_counts,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::TakeCensus(t, points, boxes3d, members, box_counts);
}
