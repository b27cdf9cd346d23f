// The points of a scan that lie in one box, in index order and a chunk at a time.
#pragma once

#include "box_points.h"

namespace ms_ops {

class MemberScan {
 public:
  static constexpr int64_t kChunk = kPointTile;

  // Each scan in `points` has `count` of them. The pool and the reader are free between calls.
  __aicore__ inline MemberScan(Dma& dma, Reader& reader, Pool& pool, const Gm& points,
                               int64_t count)
      : dma_(dma),
        reader_(reader),
        pool_(pool),
        points_(points),
        count_(count),
        members_(Allocate<float>((kPointItems + 1) * kChunk)) {
    // Formulas run on past a chunk's last member.
    ZeroBytes(members_, (kPointItems + 1) * kChunk * sizeof(float));
  }

  __aicore__ inline void Start(const Solid& box, int64_t scan) {
    box_ = box;
    first_ = scan * count_;
    next_ = box.empty ? count_ : 0;
  }

  // Finds the next members, `limit` of them unless the scan ends first, and returns how many. When
  // there are none, the last chunk stays as it is.
  __aicore__ inline int64_t Next(int64_t limit = kChunk) {
    found_ = 0;
    if (next_ < count_) LoadTile(next_);
    while (next_ < count_ && found_ < limit) SearchTile(limit);
    if (loading_) {
      reader_.Finish();
      reader_.Release();
      loading_ = false;
    }
    Sync<HardEvent::S_V>();
    return found_;
  }

  // The chunk's indices within the scan, and one of its coordinates.
  __aicore__ inline LocalTensor<int32_t> Indices() const { return As<int32_t>(members_); }
  __aicore__ inline LocalTensor<float> Axis(int64_t axis) const {
    return members_[(axis + 1) * kChunk];
  }

 private:
  __aicore__ inline void LoadTile(int64_t first) {
    const Runs tile(first_ + first, Least(count_ - first, kPointTile));
    dma_.Load(reader_.Begin(), points_, tile.Scaled(kPointItems));
    loading_ = true;
  }

  __aicore__ inline void SearchTile(int64_t limit) {
    const Range tile = {next_, Least(next_ + kPointTile, count_)};
    const Coordinates points = SplitPoints(pool_, reader_.Finish(), points_, tile.Size());
    reader_.Release();
    loading_ = false;
    // The scalar unit is about to wait, so the next load must be under way first.
    if (tile.end < count_) LoadTile(tile.end);
    const Mask inside = box_.Holds(points);
    Sync<HardEvent::V_S>();

    SetBits lanes(As<uint64_t>(inside.data), {0, tile.Size()});
    int64_t lane = 0;
    for (; found_ < limit && lanes.Next(lane); ++found_) {
      Indices().SetValue(found_, static_cast<int32_t>(tile.begin + lane));
      Axis(kBoxX).SetValue(found_, points.x.data.GetValue(lane));
      Axis(kBoxY).SetValue(found_, points.y.data.GetValue(lane));
      Axis(kBoxZ).SetValue(found_, points.z.data.GetValue(lane));
    }
    next_ = found_ < limit ? tile.end : tile.begin + lane + 1;
  }

  Dma& dma_;
  Reader& reader_;
  Pool& pool_;
  Gm points_;
  int64_t count_;
  LocalTensor<float> members_;
  Solid box_ = {};
  int64_t first_ = 0;
  int64_t next_ = 0;
  int64_t found_ = 0;
  bool loading_ = false;
};

}  // namespace ms_ops
