// The points of a scan that lie in one box, in index order and a batch at a time.
//
// Only the points of words that hold a member are read, neighbouring words by one copy. They lie
// side by side in UB, a word to a slot, where the words' bits pick the members out in one step.
#pragma once

#include "box_words.h"

namespace ms_ops {

class MemberScan {
  static constexpr int64_t kSlots = 40;
  static constexpr int64_t kSlotted = kSlots * kWordPoints;

 public:
  // The most members of a batch. It fills four planes of that length: x, y, z and the index.
  static constexpr int64_t kMost = kPointTile;
  static constexpr int64_t kIndexPlane = kPointItems;
  static constexpr int64_t kBatchItems = (kIndexPlane + 1) * kMost;
  static constexpr int64_t kReadBytes = kSlotted * kPointItems * sizeof(float);
  static constexpr int64_t kScratchItems = kSlotted * (kPointItems + 1) + kMost;

  // Each scan in `points` has `count` of them. The reader and `scratch` are free between calls.
  __aicore__ inline MemberScan(Dma& dma, Reader& reader, const LocalTensor<float>& scratch,
                               const Gm& points, int64_t count, GM_ADDR members, int64_t boxes)
      : dma_(dma),
        reader_(reader),
        scratch_(scratch),
        points_(points),
        count_(count),
        words_(dma, members, boxes, count),
        slot_bits_(Allocate<uint32_t>(kSlots / 2 * kWindowWords)),
        numbers_(Allocate<int32_t>(kSlotted)) {
    Iota(numbers_, 0, kSlotted);
  }

  // `box` counts those of all scans. Its first `skipped` members are left out.
  __aicore__ inline void Start(int64_t box, int64_t scan, int64_t skipped = 0) {
    words_.Start(box);
    first_ = scan * count_;
    skipped_ = skipped;
    pending_ = 0;
  }

  // Finds up to `limit` further members, and returns how many; 0 only when none is left.
  __aicore__ inline int64_t Next(const LocalTensor<float>& batch, int64_t limit) {
    const LocalTensor<int32_t> indices = As<int32_t>(scratch_[kSlotted * kPointItems]);
    const LocalTensor<uint8_t> raw = reader_.Begin();
    Sync<HardEvent::V_S>();
    int64_t found = 0;
    int64_t slots = 0;
    for (Range run = {0, 0};;) {
      const bool more = slots < kSlots && found < limit && FindWord();
      if (run.Size() > 0 && (!more || place_ != run.end)) {
        const int64_t lane = (slots - run.Size()) * kWordPoints;
        const int32_t point = run.begin * kWordPoints;
        const int64_t length = Least(run.end * kWordPoints, count_) - point;
        dma_.Load(raw[lane * kPointItems * points_.item_bytes], points_,
                  Runs(first_ + point, length).Scaled(kPointItems));
        Adds(indices[lane], numbers_, point, length);
        run = {0, 0};
      }
      if (!more) break;
      run = {run.Size() > 0 ? run.begin : place_, place_ + 1};
      const uint32_t taken = Take(limit - found);
      found += CountBits(taken);
      SetSlot(slots++, taken);
    }
    if (slots % 2 != 0) SetSlot(slots, 0);
    Sync<HardEvent::S_V>();
    const LocalTensor<uint8_t> loaded = reader_.Finish();
    if (found > 0) Widen(scratch_, loaded, points_.type, slots * kWordPoints * kPointItems);
    reader_.Release();
    if (found > 0) PickMembers(batch, indices, slots, found);
    return found;
  }

 private:
  // Leaves the next word with a member that is wanted in `pending_`.
  __aicore__ inline bool FindWord() {
    while (pending_ == 0) {
      if (!words_.Next(place_, pending_)) return false;
      if (skipped_ > 0) skipped_ -= CountBits(Take(skipped_));
    }
    return true;
  }

  // Removes the lowest bits of `pending_`, `limit` of them at most, and returns them.
  __aicore__ inline uint32_t Take(int64_t limit) {
    uint32_t rest = CountBits(pending_) > limit ? pending_ : 0;
    for (; rest != 0 && limit > 0; --limit) rest &= rest - 1;
    const uint32_t taken = pending_ ^ rest;
    pending_ = rest;
    return taken;
  }

  // GatherMask takes the bits of each repeat, which is two slots, from a block of their own.
  __aicore__ inline void SetSlot(int64_t slot, uint32_t bits) {
    slot_bits_.SetValue(slot / 2 * kWindowWords + slot % 2, bits);
  }

  __aicore__ inline void PickMembers(const LocalTensor<float>& batch,
                                     const LocalTensor<int32_t>& indices, int64_t slots,
                                     int64_t found) {
    const LocalTensor<int32_t> lanes = indices[kSlotted];
    const GatherMaskParams params(1, CeilDiv(slots, 2), 8, 1);
    uint64_t kept = 0;
    GatherMask(As<int32_t>(batch[kIndexPlane * kMost]), indices, slot_bits_, false, 0, params,
               kept);
    GatherMask(lanes, numbers_, slot_bits_, false, 0, params, kept);
    Fence();
    Muls(lanes, lanes, static_cast<int32_t>(kPointItems * sizeof(float)), found);
    Fence();
    for (int64_t axis = 0; axis < kPointItems; ++axis) {
      Gather(batch[axis * kMost], scratch_, As<uint32_t>(lanes), axis * sizeof(float), found);
    }
    Fence();
  }

  Dma& dma_;
  Reader& reader_;
  LocalTensor<float> scratch_;
  Gm points_;
  int64_t count_;
  BoxWords words_;
  LocalTensor<uint32_t> slot_bits_;
  LocalTensor<int32_t> numbers_;
  int64_t first_ = 0;
  int64_t skipped_ = 0;
  int64_t place_ = 0;     // Of the word in hand.
  uint32_t pending_ = 0;  // Its bits that have not been taken.
};

// Loads some columns of a matrix's rows into UB, `pitch` elements apart. Rows that follow each
// other, as a scanner's points in one box often do, share a copy.
class RowLoader {
 public:
  __aicore__ inline RowLoader(Dma& dma, const LocalTensor<uint8_t>& target, const Gm& source,
                              int64_t width, const Range& columns, int64_t pitch)
      : dma_(dma),
        target_(target),
        source_(source),
        runs_(columns.begin, columns.Size(), 0, width, pitch) {}

  __aicore__ inline void Add(int64_t row) {
    if (row != first_ + runs_.rows) {
      Flush();
      first_ = row;
    }
    ++runs_.rows;
  }

  // Must follow the last `Add`.
  __aicore__ inline void Flush() {
    Runs runs = runs_;
    runs.offset += first_ * runs.gm_stride;
    dma_.Load(target_[loaded_ * runs.ub_stride * source_.item_bytes], source_, runs);
    loaded_ += runs.rows;
    runs_.rows = 0;
  }

 private:
  Dma& dma_;
  LocalTensor<uint8_t> target_;
  const Gm& source_;
  Runs runs_;
  int64_t first_ = 0;
  int64_t loaded_ = 0;
};

}  // namespace ms_ops
