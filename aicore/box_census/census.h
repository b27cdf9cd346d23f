// Which points lie in which boxes, as bits and as tallies (common/box_layout.h): the first launch
// of the operators that pool a box's points.
//
// A unit is a tile of one scan's points, which stays in the lanes while a tile of its boxes goes
// by. That work is the same whatever the data, and the tallies let the next launch share out the
// rest.
#pragma once

#include "../common/box_points.h"

namespace ms_ops {

class Census {
 public:
  template <typename Tiling>
  __aicore__ inline Census(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR boxes,
                           GM_ADDR members, GM_ADDR tallies)
      : row_bytes_(PadTo(t.points, kWindowPoints) / 8),
        points_(points, t.batch * t.points * kPointItems, t.point_type),
        members_(members, t.batch * t.boxes * row_bytes_, 1),
        reader_(dma, kPointReadBytes),
        bit_writer_(dma, kBoxTile * kPitch),
        tally_writer_(dma, kBoxTile * kBlockBytes),
        pool_(Allocate<float>(kPointPoolItems), kPointTile),
        boxes_(reader_, Gm(boxes, t.batch * t.boxes * kBoxItems, t.box_type), t.z_center) {
    tallies_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(tallies),
                             t.batch * t.boxes * kTallyItems);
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
    AddTallies(boxes, bits, tile.Size());
    bit_writer_.Write(
        members_, Runs(boxes.begin * row_bytes_ + tile.begin / 8,
                       PadTo(tile.Size(), kWindowPoints) / 8, boxes.Size(), row_bytes_, kPitch));
  }

 private:
  static constexpr int64_t kPitch = kPointTile / 8;

  __aicore__ inline void AddTallies(const Range& boxes, const LocalTensor<uint8_t>& bits,
                                    int64_t count) {
    const LocalTensor<float> tallies = As<float>(tally_writer_.Begin());
    ZeroBytes(tallies, boxes.Size() * kBlockBytes);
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
      LocalTensor<float> tally = tallies[box * kTallyItems];
      tally.SetValue(kTallyMembers, static_cast<float>(members));
      tally.SetValue(kTallyWindows, static_cast<float>(windows));
    }
    Sync<HardEvent::S_MTE3>();
    tally_writer_.Finish();
    SetAtomicAdd<float>();
    DataCopy(tallies_[boxes.begin * kTallyItems], tallies, boxes.Size() * kTallyItems);
    SetAtomicNone();
    tally_writer_.Release();
  }

  int64_t row_bytes_;
  Gm points_;
  Gm members_;
  GlobalTensor<float> tallies_;
  Reader reader_;
  Writer bit_writer_;
  Writer tally_writer_;
  Pool pool_;
  SolidReader boxes_;
};

template <typename Tiling>
__aicore__ inline void TakeCensus(const Tiling& t, GM_ADDR points, GM_ADDR boxes, GM_ADDR members,
                                  GM_ADDR tallies) {
  Dma dma;
  Census census(dma, t, points, boxes, members, tallies);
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
