// The points of a scan that lie in one box, in index order and a chunk at a time. The box's bits in
// the census say which they are, and only the windows that hold one are read.
#pragma once

#include "bits.h"
#include "box_share.h"
#include "kernel.h"

namespace ms_ops {

class MemberScan {
 public:
  static constexpr int64_t kChunk = kPointTile;

  // Each scan in `points` has `count` of them. The reader and `work`, which both hold a window's
  // coordinates, are free between calls.
  __aicore__ inline MemberScan(Dma& dma, Reader& reader, const LocalTensor<float>& work,
                               const Gm& points, int64_t count, GM_ADDR members, int64_t boxes)
      : dma_(dma),
        reader_(reader),
        work_(work),
        points_(points),
        count_(count),
        windows_(CeilDiv(count, kWindowPoints)),
        census_(members, boxes * windows_ * kBlockBytes, 1),
        bits_(Allocate<uint64_t>(kSpan * kWindowPoints / kWordBits)),
        members_(Allocate<float>((kPointItems + 1) * kChunk)) {
    // Formulas run on past a chunk's last member.
    ZeroBytes(members_, (kPointItems + 1) * kChunk * sizeof(float));
  }

  // What it costs to find all of a box's members.
  __aicore__ inline float Cycles(const Population& box) const {
    constexpr float kWindow = kCopyCycles + kCallCycles + kWindowPoints * kPointItems * kItemCycles;
    return AsFloat(windows_) * (kWindowPoints / kWordBits) * kScalarCycles +
           AsFloat(box.windows) * kWindow + AsFloat(box.members) * 7 * kScalarCycles;
  }

  // `box` counts those of all scans.
  __aicore__ inline void Start(int64_t box, int64_t scan) {
    box_ = box;
    first_ = scan * count_;
    span_ = {0, 0};
    occupied_ = 0;
    next_ = 0;
  }

  // Finds the next members, `limit` of them unless the scan ends first, and returns how many. When
  // there are none, the last chunk stays as it is.
  __aicore__ inline int64_t Next(int64_t limit = kChunk) {
    found_ = 0;
    while (found_ < limit && (occupied_ != 0 || span_.end < windows_)) {
      occupied_ == 0 ? NextSpan() : SearchSpan(limit);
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
  // The windows whose bits are in UB together.
  static constexpr int64_t kSpan = kWordBits;

  // The points of one of the span's windows, counted from the span's first.
  __aicore__ inline Range Lanes(int64_t window) const {
    return TileOf(window, count_ - span_.begin * kWindowPoints, kWindowPoints);
  }

  __aicore__ inline void NextSpan() {
    span_ = {span_.end, Least(span_.end + kSpan, windows_)};
    const Runs runs = Runs(box_ * windows_ + span_.begin, span_.Size()).Scaled(kBlockBytes);
    CopyBytes(bits_, reader_.Read(census_, runs), runs.count);
    reader_.Release();
    Sync<HardEvent::V_S>();
    next_ = 0;
    for (int64_t window = 0; window < span_.Size(); ++window) {
      if (CountBits(bits_, Lanes(window)) > 0) occupied_ |= 1ULL << window;
    }
  }

  // Starts to load the first of a set of windows.
  __aicore__ inline void Load(uint64_t windows) {
    const Range lanes = Lanes(ScalarGetSFFValue<1>(windows));
    const Runs runs(first_ + span_.begin * kWindowPoints + lanes.begin, lanes.Size());
    dma_.Load(reader_.Begin(), points_, runs.Scaled(kPointItems));
  }

  __aicore__ inline void SearchSpan(int64_t limit) {
    Load(occupied_);
    for (;;) {
      const Range lanes = Lanes(ScalarGetSFFValue<1>(occupied_));
      const uint64_t later = occupied_ & (occupied_ - 1);
      Widen(work_, reader_.Finish(), points_.type, lanes.Size() * kPointItems);
      reader_.Release();
      // The scalar unit is about to wait, so the next load must be under way first.
      if (later != 0) Load(later);
      Sync<HardEvent::V_S>();
      Collect(lanes, limit);
      if (found_ < limit) occupied_ = later;
      if (later == 0) return;
      if (found_ == limit) break;
    }
    reader_.Finish();
    reader_.Release();
  }

  __aicore__ inline void Collect(const Range& lanes, int64_t limit) {
    SetBits inside(bits_, {Most(lanes.begin, next_), lanes.end});
    for (int64_t lane = 0; found_ < limit && inside.Next(lane); ++found_) {
      Indices().SetValue(found_, static_cast<int32_t>(span_.begin * kWindowPoints + lane));
      for (int64_t axis = 0; axis < kPointItems; ++axis) {
        Axis(axis).SetValue(found_, work_.GetValue((lane - lanes.begin) * kPointItems + axis));
      }
      next_ = lane + 1;
    }
  }

  Dma& dma_;
  Reader& reader_;
  LocalTensor<float> work_;
  Gm points_;
  int64_t count_;
  int64_t windows_;
  Gm census_;
  Words bits_;
  LocalTensor<float> members_;
  int64_t box_ = 0;
  int64_t first_ = 0;
  Range span_ = {0, 0};
  uint64_t occupied_ = 0;  // The span's windows that may hold members not yet found.
  int64_t next_ = 0;       // The span's first point that has not been looked at.
  int64_t found_ = 0;
};

}  // namespace ms_ops
