// Fetches taps of few channels, as a plane for each channel. A Gather picks them out of UB.
//
// A small image stays in UB whole. Otherwise each group of points has a slot there. Neighbours in a
// smooth grid read neighbouring pixels, so one copy brings the box that holds all their patches.
// Where that box is larger than the slot, each point's patch comes by itself.
#pragma once

#include "../common/kernel.h"
#include "grid_patches.h"

namespace ms_ops {

template <typename Tiling>
class PlaneFetcher {
 public:
  __aicore__ inline PlaneFetcher(Dma& dma, const Tiling& t, const Gm& image, Reader& reader,
                                 const GridPatches& patches)
      : t_(t),
        dma_(dma),
        image_(image),
        reader_(reader),
        patches_(patches),
        length_(patches.Length()),
        step_(t.step_points),
        pixel_bytes_(t.channels * image.item_bytes) {
    if (!t.planar) return;
    offsets_ = Allocate<float>(length_);
    pitches_ = Allocate<float>((t.axes - 1) * length_);
    scratch_ = Allocate<float>(length_);
    table_ = Allocate<int32_t>(t.channels * step_);
    if (image.type != kFloat32) picked_ = Allocate<uint8_t>(t.channels * step_ * image.item_bytes);
    channel_bytes_ = Allocate<float>(kLanes * kSumLanes);
    Iota(As<int32_t>(scratch_), 0, kLanes);
    Muls(As<int32_t>(scratch_), As<int32_t>(scratch_), static_cast<int32_t>(image.item_bytes),
         +kLanes);
    Fence();
    Spread(channel_bytes_, scratch_, kLanes);
    t.resident ? PrepareImage() : PrepareSlots();
  }

  // Call it before a tile's patches are located, so that an image loads meanwhile.
  __aicore__ inline void Begin(int64_t sample) {
    loading_ = t_.resident && sample != sample_;
    sample_ = sample;
    if (!loading_) return;
    Sync<HardEvent::V_MTE2>();
    dma_.Load(pixels_, image_, Runs(sample * SampleItems(), SampleItems()));
  }

  // Call it once they are.
  __aicore__ inline void Place() {
    if (loading_) Sync<HardEvent::MTE2_V>();
    if (!t_.resident) FindBoxes();
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      if (t_.resident) IntToFloat(scratch_, patches_.Firsts(axis), length_);
      const LocalTensor<float> firsts = t_.resident ? scratch_ : in_box_[axis * length_];
      if (axis == 0) {
        Muls(offsets_, firsts, static_cast<float>(pixel_bytes_), length_);
      } else {
        MulAddDst(offsets_, firsts, Pitch(axis), length_);
      }
      Fence();
    }
    if (t_.resident) return;
    Spread(scratch_, Groups(kBoxed), length_ / kGroupPoints);
    Sub(offsets_, offsets_, apart_, length_);
    Fence();
    FusedMulAdd(offsets_, scratch_, slots_, length_);
    Fence();
  }

  // Call it for each tap of a step in order. A point that does not use the tap gets garbage.
  __aicore__ inline void Fetch(const LocalTensor<float>& values, int32_t tap, const Range& points) {
    if (tap == 0 && !t_.resident) Load(points);
    const int32_t x = tap % patches_.Span(0);
    if (x == 0) AimAtLine(tap / patches_.Span(0), points.begin);
    const bool narrow = image_.type != kFloat32;
    GatherItems(narrow ? picked_ : As<uint8_t>(values), pixels_, image_.item_bytes, table_,
                t_.channels * step_, x * pixel_bytes_);
    if (narrow) Widen(values, picked_, image_.type, t_.channels * step_);
    if (tap + 1 == patches_.Taps() && !t_.resident) reader_.Release();
  }

 private:
  // The vectors over the groups: a box's first pixel and its size on each axis, the bytes of a
  // line, a slice and all of it, and whether those fit a slot.
  enum GroupVector { kLow = 0, kSize = 3, kBytes = 6, kBoxed = 9, kGroupVectors };

  __aicore__ inline int64_t SampleItems() const {
    return t_.channels * t_.width * t_.height * t_.depth;
  }
  __aicore__ inline LocalTensor<float> Groups(int32_t vector) const {
    return groups_[vector * kLanes];
  }
  // For each point, the bytes in UB from one pixel to the next along y or z.
  __aicore__ inline LocalTensor<float> Pitch(int32_t axis) const {
    return pitches_[(axis - 1) * length_];
  }

  __aicore__ inline void PrepareImage() {
    pixels_ = Allocate<uint8_t>(SampleItems() * image_.item_bytes);
    const int32_t line = t_.width * pixel_bytes_;
    for (int32_t axis = 1; axis < t_.axes; ++axis) {
      Duplicate(Pitch(axis), static_cast<float>(axis == 1 ? line : line * t_.height), length_);
    }
    Fence();
  }

  // Sets `apart_` to where each point's own patch would lie in its slot, and `slots_` to the same
  // from the start of all slots.
  __aicore__ inline void PrepareSlots() {
    groups_ = Allocate<float>(kGroupVectors * kLanes);
    fits_ = Allocate<uint8_t>(kLanes / 8);
    in_box_ = Allocate<float>(t_.axes * length_);
    apart_ = Allocate<float>(length_);
    slots_ = Allocate<float>(length_);
    Iota(apart_, 0.0f, length_);
    Quotient(scratch_, apart_, static_cast<float>(step_), length_);
    Axpy(apart_, scratch_, -static_cast<float>(step_), length_);
    Fence();
    Quotient(scratch_, apart_, static_cast<float>(kGroupPoints), length_);
    Axpy(apart_, scratch_, -static_cast<float>(kGroupPoints), length_);
    Muls(slots_, scratch_, static_cast<float>(t_.slot_bytes), length_);
    Fence();
    Muls(apart_, apart_, static_cast<float>(t_.patch_bytes), length_);
    Fence();
    Add(slots_, slots_, apart_, length_);
    Fence();
  }

  __aicore__ inline void FindBoxes() {
    const int32_t groups = length_ / kGroupPoints;
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      const LocalTensor<float> firsts = in_box_[axis * length_];
      const LocalTensor<float> size = Groups(kSize + axis);
      const LocalTensor<float> bytes = Groups(kBytes + axis);
      IntToFloat(firsts, patches_.Firsts(axis), length_);
      BlockReduceMin(Groups(kLow + axis), firsts, length_ / kLanes, +kLanes, 1, 1, 8);
      BlockReduceMax(size, firsts, length_ / kLanes, +kLanes, 1, 1, 8);
      Fence();
      Sub(size, size, Groups(kLow + axis), groups);
      Spread(scratch_, Groups(kLow + axis), groups);
      Sub(firsts, firsts, scratch_, length_);
      Adds(size, size, static_cast<float>(patches_.Span(axis)), groups);
      Fence();
      if (axis > 0) {
        Mul(bytes, Groups(kBytes + axis - 1), size, groups);
      } else {
        // Whole blocks: the nearest number of them to a byte less than half a block more.
        Muls(bytes, size, static_cast<float>(pixel_bytes_) / kBlockBytes, groups);
        Fence();
        Adds(bytes, bytes, 0.5f - 1.0f / kBlockBytes, groups);
        Fence();
        RoundFloats(bytes, bytes, groups);
        Muls(bytes, bytes, static_cast<float>(kBlockBytes), groups);
      }
      Fence();
    }
    CompareScalar(fits_, Groups(kBytes + t_.axes - 1), static_cast<float>(t_.box_bytes),
                  CMPMODE::LE, +kLanes);
    Duplicate(Groups(kBoxed), 1.0f, groups);
    Fence();
    KeepIfBoxed(Groups(kBoxed), 0);
    Sync<HardEvent::V_S>();
    const int32_t line = RoundUp(patches_.Span(0) * pixel_bytes_, kBlockBytes);
    for (int32_t axis = 1; axis < t_.axes; ++axis) {
      KeepIfBoxed(Groups(kBytes + axis - 1), axis == 2 ? line * patches_.Span(1) : line);
      Spread(Pitch(axis), Groups(kBytes + axis - 1), groups);
    }
  }

  __aicore__ inline void KeepIfBoxed(const LocalTensor<float>& vector, int32_t otherwise) {
    Select(vector, fits_, vector, static_cast<float>(otherwise), SELMODE::VSEL_TENSOR_SCALAR_MODE,
           length_ / kGroupPoints);
    Fence();
  }

  __aicore__ inline int32_t OfGroup(int32_t vector, int32_t group) const {
    return static_cast<int32_t>(groups_.GetValue(vector * kLanes + group));
  }

  __aicore__ inline void Load(const Range& points) {
    pixels_ = reader_.Begin();
    for (int32_t first = points.begin; first < points.end; first += kGroupPoints) {
      const int32_t group = first / kGroupPoints;
      const int32_t slot = first % step_ / kGroupPoints * t_.slot_bytes;
      const bool together = fits_.GetValue(group / 8) >> group % 8 & 1;
      for (int32_t point = 0; point < (together ? 1 : kGroupPoints); ++point) {
        int32_t size[3] = {patches_.Span(0), patches_.Span(1), patches_.Span(2)};
        int64_t corner = together ? 0 : patches_.Corner(first + point);
        for (int32_t axis = t_.axes - 1; together && axis >= 0; --axis) {
          corner = corner * (axis == 0 ? t_.width : t_.height) + OfGroup(kLow + axis, group);
          size[axis] = OfGroup(kSize + axis, group);
        }
        if (corner >= 0) LoadBox(slot + point * t_.patch_bytes, corner, size);
      }
    }
    pixels_ = reader_.Finish();
  }

  __aicore__ inline void LoadBox(int32_t at, int64_t corner, const int32_t (&size)[3]) {
    const int64_t line = t_.width * t_.channels;
    const int32_t pitch = RoundUp(size[0] * pixel_bytes_, kBlockBytes);
    for (int32_t z = 0; z < size[2]; ++z) {
      dma_.Load(pixels_[at + z * size[1] * pitch], image_,
                Runs(sample_ * SampleItems() + corner * t_.channels + z * line * t_.height,
                     size[0] * t_.channels, size[1], line, pitch / image_.item_bytes));
    }
  }

  // Sets `table_` to the offset of each channel of the first pixel in a line of each patch.
  __aicore__ inline void AimAtLine(int32_t line, int32_t first) {
    Adds(scratch_, offsets_[first], 0.0f, step_);
    Fence();
    for (int32_t axis = 1; line > 0; line /= patches_.Span(axis), ++axis) {
      Axpy(scratch_, Pitch(axis)[first], static_cast<float>(line % patches_.Span(axis)), step_);
      Fence();
    }
    RoundToInt(As<int32_t>(scratch_), scratch_, step_);
    for (int32_t at = 0; at < step_; at += kLanes) {
      JoinRepeats<Join::kAddInts>(As<float>(table_[at]), scratch_[at], channel_bytes_,
                                  Least(step_ - at, kLanes), t_.channels,
                                  BinaryRepeatParams(1, 1, 0, step_ / kGroupPoints, 0, 1));
    }
    Fence();
  }

  const Tiling& t_;
  Dma& dma_;
  const Gm& image_;
  Reader& reader_;
  const GridPatches& patches_;
  int32_t length_;
  int32_t step_;
  int32_t pixel_bytes_;
  int64_t sample_ = -1;
  bool loading_ = false;
  LocalTensor<uint8_t> pixels_;  // The image, or a step's slots.
  LocalTensor<float> offsets_;   // The byte there at which each patch starts.
  LocalTensor<float> pitches_;
  LocalTensor<float> scratch_;
  LocalTensor<int32_t> table_;
  LocalTensor<uint8_t> picked_;
  LocalTensor<float> channel_bytes_;
  LocalTensor<float> groups_;
  LocalTensor<uint8_t> fits_;
  LocalTensor<float> in_box_;  // Each patch's first pixel from its box's, on each axis.
  LocalTensor<float> apart_;
  LocalTensor<float> slots_;
};

}  // namespace ms_ops
