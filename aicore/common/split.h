// How the host cuts work into tiles. A tiling field `x_tile` cuts the axis whose length is the
// field `x`, and the launch's `units` is the product of the tile counts of all such axes. When one
// axis is being cut, `copies` is that product for the others.
#pragma once

#include "types.h"

namespace ms_ops {

// The kernels have the same in core.h.
inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t Most(int64_t a, int64_t b) { return a < b ? b : a; }
inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }
inline int64_t RoundDown(int64_t a, int64_t multiple) { return a / multiple * multiple; }

// An imbalance (see `Chip::Imbalance`) that is not worth smaller tiles.
constexpr double kEvenEnough = 1.06;

struct Launch {
  explicit Launch(int64_t units, int64_t workspace_bytes = 0)
      : units(units), workspace_bytes(workspace_bytes) {}

  int64_t units;  // Pieces of work; each core takes an even share of them.
  int64_t workspace_bytes;
  bool one_core = false;
};

struct Chip {
  int64_t cores;
  bool exact_dma;  // False on 310P, whose DMA moves only whole blocks.

  int64_t CoresFor(int64_t units) const { return Most(Least(units, cores), 1); }

  // Whether cores may store runs of this length next to each other's; see `Dma::Store`.
  bool CanShare(int64_t run_bytes) const { return exact_dma || run_bytes >= kBlockBytes; }

  // A launch whose cores store runs of `run_bytes` or more: on one core if they cannot share those.
  Launch Storing(int64_t run_bytes, int64_t units, int64_t workspace_bytes = 0) const {
    Launch launch(units, workspace_bytes);
    launch.one_core = !CanShare(run_bytes);
    return launch;
  }

  // The busiest core's work over the mean, when `copies` axes of `size` are cut into `tile`s.
  double Imbalance(int64_t size, int64_t tile, int64_t copies) const {
    const int64_t rounds = CeilDiv(CeilDiv(size, tile) * copies, cores);
    return static_cast<double>(rounds) * Least(tile, size) * cores / size / copies;
  }

  // A multiple of `step` up to `limit` that cuts `size` into the fewest tiles, about equally long.
  static int64_t LongestTile(int64_t size, int64_t limit, int64_t step) {
    if (size == 0) return step;
    return RoundUp(CeilDiv(size, CeilDiv(size, Most(RoundDown(limit, step), step))), step);
  }

  // The longest such tile that loads all cores about evenly. No tile is cut below `shortest` for
  // evenness' sake.
  int64_t EvenTile(int64_t size, int64_t limit, int64_t step, int64_t copies = 1,
                   int64_t shortest = 1) const {
    int64_t best = LongestTile(size, limit, step);
    if (size == 0 || copies == 0) return best;
    for (int64_t tile = best; tile > step && Imbalance(size, best, copies) > kEvenEnough;) {
      tile = LongestTile(size, tile - step, step);
      if (tile < shortest) break;
      if (Imbalance(size, tile, copies) < Imbalance(size, best, copies)) best = tile;
    }
    return best;
  }
};

}  // namespace ms_ops
