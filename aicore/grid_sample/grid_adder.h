// Adds points' shares of their gradients to their patches, in float32 sums in GM: an atomic copy
// for each point, in their order. No other core may touch those pixels.
#pragma once

#include "../common/kernel.h"
#include "grid_patches.h"

namespace ms_ops {

// Some lanes of an image of sums. All but the sides count floats, and are whole blocks.
struct SumsImage {
  GM_ADDR address;
  int64_t origin;  // Where the first pixel's first lane would be.
  int64_t pixel;   // From one to the next.
  int32_t lanes;
  int64_t width;
  int64_t height;
};

class PatchAdder {
 public:
  // Each of the writer's buffers has `share_bytes`, for at least a group of points.
  __aicore__ inline PatchAdder(GridPatches& patches, Writer& writer, int32_t share_bytes)
      : patches_(patches),
        writer_(writer),
        share_bytes_(share_bytes),
        spread_(Allocate<float>(patches.Length() * kSumLanes)) {}

  __aicore__ inline void Aim(const SumsImage& image) {
    image_ = image;
    target_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(image.address));
  }

  // The box is not empty.
  __aicore__ inline void Clear(const PixelBox& box) {
    const int64_t room = share_bytes_ / sizeof(float) / image_.lanes;
    ZeroBytes(writer_.Begin(), Least(room, box.Pixels()) * image_.lanes * sizeof(float));
    const LocalTensor<float> zeros = As<float>(writer_.Finish());
    // As many whole lines at a time as there are zeros for, or else parts of one.
    const int64_t length = Least(box.on[0].Size(), room);
    const int64_t lines = room / length;
    for (int64_t z = box.on[2].begin; z < box.on[2].end; ++z) {
      for (int64_t y = box.on[1].begin; y < box.on[1].end; y += lines) {
        for (int64_t x = box.on[0].begin; x < box.on[0].end; x += length) {
          Store((z * image_.height + y) * image_.width + x, Least(length, box.on[0].end - x),
                Least(lines, box.on[1].end - y), zeros);
        }
      }
    }
    writer_.Release();
    PipeBarrier<PIPE_MTE3>();
  }

  // For the first `count` points that were located, which the scalar unit has waited for.
  __aicore__ inline void AddPoints(const Rows& gradients, int32_t count) {
    const int32_t patch = patches_.Taps() * image_.lanes;
    const int32_t step = share_bytes_ / sizeof(float) / patch / kGroupPoints * kGroupPoints;
    for (int32_t first = 0; first < count; first += step) {
      const int32_t points = Least(step, count - first);
      LocalTensor<float> shares = As<float>(writer_.Begin());
      for (int32_t tap = 0; tap < patches_.Taps(); ++tap) {
        Share(Rows(shares[tap * image_.lanes], patch), gradients, tap, first,
              RoundUp(points, kGroupPoints), nullptr);
      }
      shares = As<float>(writer_.Finish());
      SetAtomicAdd<float>();
      for (int32_t point = 0; point < points; ++point) {
        const int64_t corner = patches_.Corner(first + point);
        if (corner >= 0) AddPatch(corner, shares[point * patch]);
      }
      SetAtomicNone();
      writer_.Release();
    }
  }

  // The same for the marked ones, which all have the patch at `corner`: they are added up in UB
  // first. `count` is whole groups, and `scratch` holds a row for each point.
  __aicore__ inline void AddTogether(const Rows& gradients, int32_t count,
                                     const LocalTensor<int32_t>& marks, int64_t corner,
                                     const LocalTensor<float>& scratch) {
    const LocalTensor<float> totals = As<float>(writer_.Begin());
    for (int32_t tap = 0; tap < patches_.Taps(); ++tap) {
      Share(Rows(scratch, image_.lanes), gradients, tap, 0, count, &marks);
      FoldRows(scratch, count, image_.lanes);
      CopyBytes(totals[tap * image_.lanes], scratch, image_.lanes * sizeof(float));
    }
    const LocalTensor<float> finished = As<float>(writer_.Finish());
    SetAtomicAdd<float>();
    AddPatch(corner, finished);
    SetAtomicNone();
    writer_.Release();
  }

 private:
  // Each point's gradient times its weight for a tap, or zeros if it does not use the tap or, given
  // `marks`, has none.
  __aicore__ inline void Share(const Rows& shares, const Rows& gradients, int32_t tap,
                               int32_t first, int32_t points, const LocalTensor<int32_t>* marks) {
    patches_.Choose(tap, first, points);
    Spread(spread_, patches_.Weights(), points);
    JoinRows<Join::kMul>(shares, Rows(gradients.first[first * gradients.stride], gradients.stride),
                         spread_, image_.lanes, points);
    const LocalTensor<int32_t> used = As<int32_t>(patches_.Used());
    if (marks != nullptr) AndWords(used, used, *marks, points);
    Spread(spread_, As<float>(used), points);
    JoinRows<Join::kMask>(shares, shares, spread_, image_.lanes, points);
  }

  __aicore__ inline void AddPatch(int64_t corner, const LocalTensor<float>& shares) {
    const int32_t slice = patches_.Span(0) * patches_.Span(1) * image_.lanes;
    for (int64_t z = 0; z < patches_.Span(2); ++z) {
      Store(corner + z * image_.height * image_.width, patches_.Span(0), patches_.Span(1),
            shares[z * slice]);
    }
  }

  // Stores the lanes of `lines` lines of `length` pixels, which adjoin in UB. A copy's rows
  // are those lines if a pixel has no other lanes, and else the pixels of one line.
  __aicore__ inline void Store(int64_t corner, int32_t length, int32_t lines,
                               const LocalTensor<float>& source) {
    const bool whole = image_.lanes == image_.pixel;
    const int64_t line = image_.width * image_.pixel;
    const int32_t row = whole ? length * image_.lanes : image_.lanes;
    const int64_t gap = ((whole ? line : image_.pixel) - row) / kSumLanes;
    const int32_t rows = whole ? lines : length;
    // The gap between a copy's rows has 16 bits.
    const int32_t at_once = gap <= UINT16_MAX ? rows : 1;
    const DataCopyParams params(at_once, row / kSumLanes, 0, at_once > 1 ? gap : 0);
    for (int32_t y = 0; y < (whole ? 1 : lines); ++y) {
      for (int32_t done = 0; done < rows; done += at_once) {
        DataCopy(target_[image_.origin + corner * image_.pixel + y * line +
                         done * (whole ? line : image_.pixel)],
                 source[(y * rows + done) * row], params);
      }
    }
  }

  GridPatches& patches_;
  Writer& writer_;
  int32_t share_bytes_;
  LocalTensor<float> spread_;
  SumsImage image_ = {};
  GlobalTensor<float> target_;
};

}  // namespace ms_ops
