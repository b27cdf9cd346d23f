// Where a grid's samples read. A sample is a weighted sum of pixels, its taps. Whatever the mode
// and padding, they lie in a window of 1, 2 or 4 pixels a side, whose places are its slots. The
// window is moved to lie inside the image, and the taps' weights are put on its slots, so the
// kernels read whole windows with no bounds checks. A slot that no tap is on is marked unused,
// since its pixel may be infinite and a weight of 0 would not remove it.
#pragma once

#include <cstdint>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"

namespace ms_ops::grid_sample {

constexpr int kMaxAxes = 3, kMaxSide = 4;

// The windows of a block of samples. Axes run x, y, z. Past the block's last sample, up to a whole
// vector, come windows that are inside the image but unused.
template <class W>
struct alignas(simd::kLineBytes) Windows {
  // A line more than the block, so that the rows do not compete for the same cache sets.
  static constexpr int kRow = kBlock + simd::kLineBytes / sizeof(W);

  int64_t corner[kBlock];  // The first slot's pixel.
  int32_t used[kBlock];  // Bit `axis * kMaxSide + k` for slot k of an axis; 0 if it reads nothing.
  W weight[kMaxAxes][kMaxSide][kRow];
  W slope[kMaxAxes][kMaxSide][kRow];  // The weight's derivative to that axis's coordinate.
};

// A window's shape. Its slots are numbered with x running fastest.
template <int Axes, int Side>
struct Shape {
  static constexpr int kAxes = Axes, kSide = Side;
  static constexpr int kRows = Axes == 2 ? Side : Side * Side, kSlots = kRows * Side;
  // `Windows::used` has a hex digit for each axis.
  static constexpr int kAllUsed = ((1 << Side) - 1) * (Axes == 2 ? 0x11 : 0x111);

  // The slot's place along one axis.
  static constexpr int Along(int axis, int slot) {
    if (axis == 0) return slot % Side;
    return (axis == 1 ? slot / Side : slot / Side / Side) % Side;
  }
  // The bits of `Windows::used` that are all set if the slot is used.
  static constexpr int Bits(int slot) {
    return 1 << Along(0, slot) | 0x10 << Along(1, slot) | (Axes == 3 ? 0x100 << Along(2, slot) : 0);
  }
};

enum class Padding { kZeros, kBorder, kReflection };

struct Sampling {
  // `sampled` is the result, or its gradient.
  Sampling(const Call& call, const Tensor& sampled);

  template <class W>
  void FindWindows(const Block& block, bool with_slopes, Windows<W>& windows) const;

  // Calls `body(Shape())`.
  template <class Body>
  void WithShape(const Body& body) const {
    if (side == 4) return body(Shape<2, 4>());
    if (side == 2) return axes == 2 ? body(Shape<2, 2>()) : body(Shape<3, 2>());
    return axes == 2 ? body(Shape<2, 1>()) : body(Shape<3, 1>());
  }

  Features image, sampled;
  Tensor grid;
  int axes, side, slots;
  Padding padding;
  bool align_corners;
  int64_t size[kMaxAxes];
  // Pixels from the corner to each slot. Where the image is smaller than the window, the slots that
  // would be outside repeat its last pixel.
  int64_t slot_offset[kMaxSide * kMaxSide];
};

}  // namespace ms_ops::grid_sample
