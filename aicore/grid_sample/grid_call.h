// A call of grid_sample as the host's plans see it. Each plan is the cheapest of those that fit UB,
// by a rough count of cycles that must suit smooth and scattered grids alike.
#pragma once

#include "../common/tiling.h"
#include "grid_options.h"

namespace ms_ops {

// What buffers may take of UB on every chip, less the small ones that no plan counts.
constexpr int64_t kGridUbBytes = 176 * 1024;

namespace rough {

// In cycles: a core's part of a launch's set-up, a load, each row of a copy, and a vector call.
constexpr double kCore = 100, kLoad = 20, kRow = 8, kCall = 24;
// From a load's issue until its data can be used.
constexpr double kDelay = 500;
// For each element: a Gather with the arithmetic around it, and that arithmetic alone.
constexpr double kGathered = 0.25, kComputed = 0.05;

// For moving bytes, on a core's share of GM's bandwidth.
inline double Bytes(double bytes) { return bytes / 22; }

}  // namespace rough

struct GridCall {
  explicit GridCall(const Arguments& call)
      : batch(call.Size("B")),
        points(call.SizeOr("Do", 1) * call.Size("Ho") * call.Size("Wo")),
        channels(call.Size("C")),
        axes(call.ShapeOf("grid").back()),
        pixels(call.SizeOr("D", 1) * call.Size("H") * call.Size("W")),
        longest_side(Most(call.SizeOr("D", 1), Most(call.Size("H"), call.Size("W")))),
        mode(call.Int("mode", kBilinear, axes == 2 ? kBicubic : kNearest)),
        taps(TapsOf(mode)),
        lines(axes == 3 ? taps * taps : taps),
        item_bytes(call.ItemBytes("input")),
        grid_bytes(call.ItemBytes("grid")),
        channels_last(call.Flag("channels_last")),
        reflects(call.Int("padding_mode", kZeros, kReflection) == kReflection) {}

  static int64_t TapsOf(int64_t mode) {
    if (mode == kNearest) return 1;
    return mode == kBilinear ? 2 : 4;
  }

  int64_t PatchPixels() const { return taps * lines; }

  // The words of UB for each point: of a `GridReader`, and of a `GridPatches` with its filter.
  int64_t ReaderWords() const {
    const int64_t widened = grid_bytes == 2 ? axes : 0;
    return axes + CeilDiv(axes * grid_bytes, 4) + widened + (axes == 3 ? 1 : 0);
  }
  int64_t PatchWords(bool slopes) const {
    const int64_t runs = axes * (1 + (slopes ? 3 : 2) * taps);
    const int64_t cubic_taps = (slopes ? 5 : 4) * taps;
    return 4 + runs + (mode == kBicubic ? cubic_taps : 2 * taps + 1);
  }

  // For loading this many points and locating their patches.
  double LocatingCycles(int64_t count) const {
    const double calls = axes * (mode == kBicubic ? 110 : 35);
    return rough::kDelay + calls * (rough::kCall + 1.5 * CeilDiv(count, kLanes));
  }

  int64_t batch, points, channels, axes, pixels, longest_side, mode;
  int64_t taps;   // On each axis.
  int64_t lines;  // Of a patch.
  int64_t item_bytes, grid_bytes;
  bool channels_last, reflects;
};

}  // namespace ms_ops
