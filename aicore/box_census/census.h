// The census finds which points lie in which boxes, as bits and as counts (common/box_layout.h).
//
// The bits are cut by points as well as by boxes, so that one box keeps all cores busy. A box's
// count needs all its bits, and so comes from a launch of its own.
#pragma once

#include "../common/box_points.h"
#include "bit_count.h"

namespace ms_ops {

// A unit is a tile of one scan's points and a tile of its boxes.
template <typename Tiling>
__aicore__ inline void MarkMembers(const Tiling& t, GM_ADDR points, GM_ADDR boxes,
                                   GM_ADDR members) {
  constexpr int64_t kPitch = kPointTile / 8;
  const int64_t row_bytes = RoundUp(t.points, kWindowPoints) / 8;
  const Gm output(members, t.batch * t.boxes * row_bytes, 1);
  Dma dma;
  Reader reader(dma, kPointReadBytes);
  Writer writer(dma, kBoxTile * kPitch);
  PointTile tile(reader, Gm(points, t.batch * t.points * kPointItems, t.point_type));
  Box3dReader all_boxes(reader, Gm(boxes, t.batch * t.boxes * kBoxItems, t.box_type), t.z_center);

  // Dealt like cards, since tiles near each other meet about as many boxes.
  for (int64_t unit = GetBlockIdx(); unit < t.units && t.points > 0; unit += GetBlockNum()) {
    int64_t scan = unit;
    const Range own = NextAxis(scan, t.boxes, t.boxes_tile);
    const Range windows = NextAxis(scan, t.windows, t.windows_tile);
    const int64_t first_box = scan * t.boxes + own.begin;
    const int64_t end = Least(windows.end * kWindowPoints, t.points);
    for (int64_t first = windows.begin * kWindowPoints; first < end; first += kPointTile) {
      const int64_t count = Least(end - first, kPointTile);
      tile.Read({scan * t.points + first, scan * t.points + first + count}, own.Size());
      const LocalTensor<uint8_t> bits = writer.Begin();
      ZeroBytes(bits, own.Size() * kPitch);
      for (int64_t row = 0; row < own.Size(); ++row) {
        const Box3d box = all_boxes.At(first_box + row);
        if (!tile.MayMeet(box)) continue;
        CopyBytes(bits[row * kPitch], tile.Inside(box).data, tile.pool.Count() / 8);
      }
      writer.Write(output, Runs(first_box * row_bytes + first / 8,
                                RoundUp(count, kWindowPoints) / 8, own.Size(), row_bytes, kPitch));
    }
  }
}

// A unit is a tile of one scan's boxes. Where `MarkMembers` has the same units, a core needs only
// the bits that it wrote.
template <typename Tiling>
__aicore__ inline void CountMembers(const Tiling& t, GM_ADDR members, GM_ADDR box_counts) {
  const Gm output(box_counts, t.batch * t.boxes * kCountItems, kFloat32);
  Dma dma;
  Writer writer(dma, kBoxTile * kBlockBytes);
  const int64_t windows = CeilDiv(t.points, kWindowPoints);
  BitCounter counter(dma, Gm(members, t.batch * t.boxes * windows * kWindowWords, kInt32));

  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t scan = unit;
    const Range own = NextAxis(scan, t.boxes, t.boxes_tile);
    const int64_t first_box = scan * t.boxes + own.begin;
    LocalTensor<float> counts = As<float>(writer.Begin());
    ZeroBytes(counts, own.Size() * kBlockBytes);
    Sync<HardEvent::V_S>();
    for (int64_t row = 0; row < own.Size(); ++row) {
      const BitCount found =
          counter.Count({(first_box + row) * windows, (first_box + row + 1) * windows});
      // float32 holds 24 bits, and a count may have 31.
      const int64_t remainder = found.bits < 1 << 24 ? 0 : found.bits % (1 << 7);
      counts.SetValue(row * kCountItems + kCountOfMembers, AsFloat(found.bits - remainder));
      counts.SetValue(row * kCountItems + kCountOfWindows, AsFloat(found.windows));
      counts.SetValue(row * kCountItems + kCountRemainder, AsFloat(remainder));
    }
    Sync<HardEvent::S_MTE3>();
    writer.Write(output, Runs(first_box, own.Size()).Scaled(kCountItems));
  }
}

// Both in one launch, in which a core has whole boxes.
template <typename Tiling>
__aicore__ inline void TakeCensus(const Tiling& t, GM_ADDR points, GM_ADDR boxes, GM_ADDR members,
                                  GM_ADDR box_counts) {
  MarkMembers(t, points, boxes, members);
  PipeBarrier<PIPE_ALL>();
  CountMembers(t, members, box_counts);
}

}  // namespace ms_ops
