// Reads the values of grid_sample's taps from an image whose channels are last.
//
// Each point's are fetched by DMA, so the cost depends neither on how large the image is nor on how
// far apart the points fall. With many channels, that is one DMA for each tap. With few, such short
// copies would take far longer to issue than to move, so one DMA brings the patch of pixels that
// holds all of a point's taps (two, in a volume), and a Gather picks each tap out of the patches.
#pragma once

#include "grid_taps.h"

namespace ms_ops {

class TapFetcher {
 public:
  // `values` receives `lanes` floats for each point.
  template <typename Tiling>
  __aicore__ inline TapFetcher(Dma& dma, const Tiling& t, GM_ADDR image, GridTaps& taps,
                               const LocalTensor<float>& values)
      : dma_(dma),
        taps_(taps),
        image_(image, t.batch * t.depth * t.height * t.width * t.channels, t.image_type),
        channels_(t.channels),
        lanes_(t.lanes),
        patch_(t.patch),
        steps_{channels_, t.patch_line, t.patch_line * taps.PerAxis()},
        reader_(dma, t.points_tile * Most(t.lanes, t.patch) * image_.item_bytes),
        values_(values) {
    if (patch_ == 0) return;
    const int64_t count = t.points_tile * kPatchLanes;
    picked_ = Allocate<uint8_t>(count * image_.item_bytes);
    offsets_ = Allocate<int32_t>(taps.Length());
    lane_offsets_ = Allocate<int32_t>(count);
    StridedTable(lane_offsets_, As<int32_t>(values), count, 0, image_.item_bytes)
        .Every(kPatchLanes, patch_ * image_.item_bytes);
    // Lanes beyond the channels read on into the patch, and in the last patch must stop short.
    last_offset_ = (t.points_tile * patch_ - 1) * image_.item_bytes;
    for (int32_t axis = 0; axis < taps.Axes(); ++axis) {
      corners_[axis] = Allocate<int32_t>(taps.Length());
      places_[axis] = Allocate<int32_t>(taps.PerAxis() * taps.Length());
    }
  }

  // Call it for each tap in order. Points that the tap is outside the image for get garbage.
  __aicore__ inline void Fetch(int32_t tap, const Range& channels) {
    if (patch_ == 0) return FetchPixels(channels);
    if (tap == 0) LoadPatches();
    PickFromPatches();
    if (tap + 1 == taps_.Count()) reader_.Release();
  }

 private:
  __aicore__ inline void FetchPixels(const Range& channels) {
    const LocalTensor<uint8_t> slots = reader_.Begin();
    for (int32_t point = 0; point < taps_.Points(); ++point) {
      const int64_t pixel = taps_.Pixel(point);
      if (pixel < 0) continue;
      dma_.Load(slots[point * lanes_ * image_.item_bytes], image_,
                Runs(pixel * channels_ + channels.begin, channels.Size()));
    }
    Widen(values_, reader_.Finish(), image_.type, taps_.Points() * lanes_);
    reader_.Release();
  }

  __aicore__ inline int32_t Span(int32_t axis) const {
    return Least(taps_.PerAxis(), taps_.Size(axis));
  }

  // Finds where each point's patch starts on an axis, and the byte offsets of its taps from there.
  // Padding never moves taps further apart, so the patch holds them all.
  __aicore__ inline void PlacePatches(int32_t axis) {
    const int32_t length = taps_.Length();
    const LocalTensor<int32_t>& corner = corners_[axis];
    const LocalTensor<int32_t>& places = places_[axis];
    Clip(places, taps_.Pixels(axis), 0, taps_.Size(axis) - 1, taps_.PerAxis() * length);
    Duplicate(corner, taps_.Size(axis) - Span(axis), length);
    Fence();
    for (int32_t tap = 0; tap < taps_.PerAxis(); ++tap) {
      Min(corner, corner, places[tap * length], length);
      Fence();
    }
    for (int32_t tap = 0; tap < taps_.PerAxis(); ++tap) {
      Sub(places[tap * length], places[tap * length], corner, length);
    }
    Fence();
    Muls(places, places, static_cast<int32_t>(steps_[axis] * image_.item_bytes),
         taps_.PerAxis() * length);
    Fence();
  }

  __aicore__ inline void LoadPatches() {
    for (int32_t axis = 0; axis < taps_.Axes(); ++axis) PlacePatches(axis);
    Sync<HardEvent::V_S>();
    const int64_t line = taps_.Size(0) * channels_;
    patches_ = reader_.Begin();
    for (int32_t point = 0; point < taps_.Points(); ++point) {
      const int64_t corner = taps_.PixelAt(corners_, point) * channels_;
      for (int32_t slice = 0; slice < Span(2); ++slice) {
        dma_.Load(patches_[(point * patch_ + slice * steps_[2]) * image_.item_bytes], image_,
                  Runs(corner + slice * line * taps_.Size(1), Span(0) * channels_, Span(1), line,
                       steps_[1]));
      }
    }
    patches_ = reader_.Finish();
  }

  __aicore__ inline void PickFromPatches() {
    const int32_t count = taps_.Points() * kPatchLanes;
    for (int32_t axis = 1; axis < taps_.Axes(); ++axis) {
      Add(offsets_, axis == 1 ? places_[0][taps_.Chosen(0)] : offsets_,
          places_[axis][taps_.Chosen(axis)], taps_.Length());
      Fence();
    }
    const LocalTensor<int32_t> offsets = As<int32_t>(taps_.Spread(As<float>(offsets_)));
    Add(offsets, offsets, lane_offsets_, count);
    Fence();
    Mins(offsets, offsets, last_offset_, count);
    Fence();
    GatherItems(picked_, patches_, image_.item_bytes, offsets, count);
    Widen(values_, picked_, image_.type, count);
  }

  Dma& dma_;
  GridTaps& taps_;
  Gm image_;
  int64_t channels_;
  int64_t lanes_;
  int64_t patch_;     // The elements of a patch in UB, or 0 where taps are fetched one by one.
  int64_t steps_[3];  // The elements from one of its pixels to the next, along x, y and z.
  int32_t last_offset_ = 0;
  Reader reader_;
  LocalTensor<float> values_;
  LocalTensor<uint8_t> patches_;
  LocalTensor<uint8_t> picked_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> lane_offsets_;
  LocalTensor<int32_t> corners_[3];
  LocalTensor<int32_t> places_[3];
};

}  // namespace ms_ops
