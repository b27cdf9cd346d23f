// Measures the points that the windows of a tile of centres hold, and lists those that are near.
//
// Points wait in the order of the walk until they fill a batch, whatever centres they belong to.
// Each is then fetched with a copy of its own, and the vector unit measures them all.
#pragma once

#include "../common/bits.h"
#include "../common/lanes.h"
#include "../common/picks.h"
#include "limits.h"

namespace ms_ops {

class HitLists {
 public:
  template <typename Tiling>
  __aicore__ inline HitLists(Dma& dma, const Tiling& t, float radius, GM_ADDR xyz, GM_ADDR new_xyz,
                             GM_ADDR idx, GM_ADDR empty)
      : dma_(dma),
        point_count_(t.points),
        slot_count_(t.slots),
        stride_(t.slots_step),
        // Kept finite, so that a point that is not finite is never within it.
        radius_sq_(radius * radius < kLargestFloat ? radius * radius : kLargestFloat),
        points_(xyz, t.points * 3, t.point_type),
        all_centres_(new_xyz, t.centres * 3, t.centre_type),
        idx_(idx, t.centres * t.slots, kInt32),
        empty_(empty, t.centres, 1),
        reader_(dma, kBatch * kBlockBytes),
        pool_(Allocate<float>(8 * kBatch), kBatch),
        centres_(Allocate<float>(3 * kWindowCentres)),
        waiting_(Allocate<int32_t>(kBatch)),
        owners_(Allocate<int32_t>(kBatch)),
        lists_(Allocate<int32_t>(t.centres_tile * stride_)),
        flags_(Allocate<uint8_t>(kWindowCentres)) {
    ZeroBytes(owners_, kBatch * sizeof(int32_t));  // Spare lanes gather the first centre.
  }

  // Starts a pass that fills these slots of each centre's list. Passes go from the first slots on.
  __aicore__ inline void Start(const Range& centres, const Range& slots) {
    tile_ = centres;
    slots_ = slots;
    if (slots.begin == 0)
      reader_.Floats(centres_, all_centres_, Runs(centres.begin, centres.Size()).Scaled(3));
    for (int64_t centre = 0; centre < centres.Size(); ++centre) {
      if (slots.begin == 0) first_[centre] = 0;
      // A list that the last pass did not fill has nothing more to find.
      done_[centre] = slots.begin > 0 && found_[centre] < slots.begin;
      found_[centre] = 0;
    }
    Sync<HardEvent::MTE3_V>();
    ZeroBytes(lists_, centres.Size() * stride_ * sizeof(int32_t));
    Sync<HardEvent::V_S>();
  }

  __aicore__ inline bool Wants(int64_t centre) const { return !done_[centre]; }

  // An entry past the points is left out.
  __aicore__ inline void Offer(int64_t centre, int32_t point) {
    if (point >= point_count_) return;
    waiting_.SetValue(count_, point);
    owners_.SetValue(count_, static_cast<int32_t>(centre * kCentreBytes));
    if (++count_ == kBatch) Measure();
  }

  __aicore__ inline void Finish() {
    if (count_ > 0) Measure();
    Sync<HardEvent::S_V>();
    for (int64_t centre = 0; centre < tile_.Size(); ++centre) {
      Adds(lists_[centre * stride_], lists_[centre * stride_], first_[centre], slots_.Size());
    }
    Fence();
    Sync<HardEvent::V_MTE3>();
    const int64_t offset = tile_.begin * slot_count_ + slots_.begin;
    dma_.Store(idx_,
               slot_count_ == stride_
                   ? Runs(offset, tile_.Size() * stride_)
                   : Runs(offset, slots_.Size(), tile_.Size(), slot_count_, stride_),
               lists_);
    if (slots_.begin > 0) return;
    for (int64_t centre = 0; centre < tile_.Size(); ++centre) {
      flags_.SetValue(centre, static_cast<uint8_t>(found_[centre] == 0));
    }
    Sync<HardEvent::S_MTE3>();
    dma_.Store(empty_, Runs(tile_.begin, tile_.Size()), flags_);
  }

 private:
  static constexpr int64_t kBatch = 256;
  static constexpr int64_t kCentreBytes = 3 * sizeof(float);

  // (dx * dx + dy * dy) + dz * dz with each step rounded, as every backend computes it.
  __aicore__ inline Vec SquaredDistances() {
    const LocalTensor<uint8_t> raw =
        ReadPicks(dma_, reader_, points_, Runs(0, 3), 3, waiting_, count_, kBlockBytes);
    const Records records(pool_, raw, points_.type, count_, kBlockBytes);
    Vec sum = Splat(pool_, 0.0f);
    for (int64_t axis = 0; axis < 3; ++axis) {
      const Vec point(pool_);
      const Vec centre(pool_);
      Gather(centre.data, centres_, As<uint32_t>(owners_), axis * sizeof(float), pool_.Count());
      records.CopyField(point.data, axis);
      const Vec offset = point - centre;
      sum += offset * offset;
    }
    reader_.Release();
    return sum;
  }

  __aicore__ inline void Measure() {
    Sync<HardEvent::S_V>();
    const Mask near = SquaredDistances() <= radius_sq_;
    Sync<HardEvent::V_S>();
    SetBits hits(As<uint64_t>(near.data), {0, count_});
    for (int64_t hit = 0; hits.Next(hit);) {
      const int64_t centre = owners_.GetValue(hit) / kCentreBytes;
      if (done_[centre]) continue;
      const int32_t point = waiting_.GetValue(hit);
      const int64_t slot = found_[centre]++;
      if (slot == 0) first_[centre] = point;
      if (slot >= slots_.begin)
        lists_.SetValue(centre * stride_ + slot - slots_.begin, point - first_[centre]);
      done_[centre] = found_[centre] == slots_.end;
    }
    count_ = 0;
  }

  Dma& dma_;
  int64_t point_count_;
  int64_t slot_count_;
  int64_t stride_;
  float radius_sq_;
  Gm points_;
  Gm all_centres_;
  Gm idx_;
  Gm empty_;
  Reader reader_;
  Pool pool_;
  LocalTensor<float> centres_;
  LocalTensor<int32_t> waiting_;
  LocalTensor<int32_t> owners_;  // Each waiting point's centre, as an offset into `centres_`.
  // Each hit less the first of its list, so that adding that also pads the slots that are still 0.
  LocalTensor<int32_t> lists_;
  LocalTensor<uint8_t> flags_;
  Range tile_ = {0, 0};
  Range slots_ = {0, 0};
  int64_t count_ = 0;
  int32_t found_[kWindowCentres] = {};
  int32_t first_[kWindowCentres] = {};
  bool done_[kWindowCentres] = {};
};

}  // namespace ms_ops
