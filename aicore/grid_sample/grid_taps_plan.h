// The host's half of grid_taps.h.
#pragma once

#include "grid_call.h"

namespace ms_ops {

class TapsPlan {
 public:
  // With `slopes` it is for the gradient to the grid, whose tiles have all channels.
  TapsPlan(const GridCall& call, const Chip& chip, bool slopes) {
    ChooseLayout(call);
    const bool small = planar && call.pixels <= kMostImageBytes / (lanes * call.item_bytes);
    const int64_t longest_step = planar ? kMaxTilePoints : 2 * kLanes;
    TapsPlan trial = *this;
    for (trial.resident = 0; trial.resident <= small; ++trial.resident) {
      for (trial.step = 2 * kShortestCut; trial.step <= longest_step; trial.step += kShortestCut) {
        for (trial.tile = trial.step; trial.Fit(call, slopes); trial.tile += trial.step) {
          trial.Count(call, chip, slopes);
          if (tile == 0 || trial.WithSetUp() < WithSetUp()) *this = trial;
        }
      }
    }
  }

  int32_t planar = 0;    // Whether a step's values are a plane for each channel.
  int32_t resident = 0;  // Whether a sample's whole image stays in UB.
  int64_t tile = 0;      // In points, like `step`.
  int64_t step = 0;
  int64_t step_channels = 0;
  int64_t lanes = 0;  // A step's values for each point.
  // In UB: a patch, a group's slot, the largest box that a slot takes, and all of a step's loads.
  int64_t patch_bytes = 0, slot_bytes = 0, box_bytes = 0, fetch_bytes = 0;
  int64_t cores = 1;
  double cycles = 0;  // Of each of those cores.

 private:
  // As far as a Gather of 16-bit elements reaches on 950.
  static constexpr int64_t kMostImageBytes = 128 * 1024;

  double WithSetUp() const { return cycles + cores * rough::kCore; }

  void ChooseLayout(const GridCall& call) {
    constexpr int64_t kMostPlanes = 32, kMostPatchBytes = 512;
    const int64_t patch =
        call.lines * RoundUp(call.taps * call.channels * call.item_bytes, kBlockBytes);
    planar =
        call.pixels > 0 && patch > 0 && call.channels <= kMostPlanes && patch <= kMostPatchBytes;
    if (planar) {
      step_channels = lanes = call.channels;
      patch_bytes = patch;
      // A narrow line wastes most of a block, so the box of a slanted group needs more room.
      const int64_t slanted = 2 * kGroupPoints * Most(patch, 2 * kBlockBytes);
      slot_bytes = patch <= 4 * kBlockBytes ? slanted : kGroupPoints * patch;
      // Boxes are found in float32.
      box_bytes = call.longest_side <= 1 << 24 ? slot_bytes : 0;
      return;
    }
    // With channels first a step's points are a row of a copy. Ragged ones are dear, so they should
    // be long and few.
    const bool ragged = !call.channels_last && call.points * call.item_bytes % kBlockBytes != 0;
    const int64_t most = ragged || call.mode == kBicubic ? kLanes : 2 * kLanes;
    step_channels = Chip::LongestTile(call.channels, most, kShortestCut);
    lanes = Least(step_channels, RoundUp(Most(call.channels, 1), kBlockBytes / call.item_bytes));
  }

  bool Fit(const GridCall& call, bool slopes) {
    const int64_t slots = resident ? 0 : step / kGroupPoints;
    fetch_bytes = planar ? slots * slot_bytes : call.taps * step * lanes * call.item_bytes;
    const int64_t placing = resident ? 1 + call.axes : 3 + 2 * call.axes;
    // The gradient to the grid, the scratch and the table that regroup it, and two in flight.
    const int64_t summing = slopes ? 5 * call.axes : 0;
    const int64_t point_words =
        call.ReaderWords() + call.PatchWords(slopes) + (planar ? placing : 0) + summing;
    // The values, their sums or gradients, two of those in flight, and the table that regroups
    // them. Planes also have the table that picks them, and a narrow type's picks.
    const int64_t picking = call.item_bytes == 2 ? lanes + CeilDiv(lanes, 2) : lanes;
    const int64_t step_words = 5 * lanes + (planar ? picking : kSumLanes);
    const int64_t image_bytes = resident ? call.pixels * call.channels * call.item_bytes : 0;
    const int64_t words = RoundUp(tile, kLanes) * point_words + step * step_words;
    return tile <= kMaxTilePoints && 4 * words + 2 * fetch_bytes + image_bytes <= kGridUbBytes;
  }

  double StepCycles(const GridCall& call) const {
    const double values = step * lanes * call.PatchPixels();
    const double moving = 300 + (call.channels_last ? 0 : lanes * rough::kRow);
    if (!planar) {
      const double loading =
          step * call.lines * rough::kLoad + rough::Bytes(values * call.item_bytes);
      return moving + loading + call.PatchPixels() * 10 * rough::kCall + values * rough::kComputed;
    }
    // Between a load for each group and one for each point, in each slice of a patch.
    const double each = 2 * rough::kRow * call.lines / call.taps + rough::Bytes(patch_bytes) / 2;
    const double loading = resident ? 0 : step * each;
    const double calls = call.PatchPixels() * (7 + step / kLanes);
    return moving + loading + calls * rough::kCall + values * rough::kGathered;
  }

  void Count(const GridCall& call, const Chip& chip, bool slopes) {
    const int64_t channel_steps = CeilDiv(call.channels, step_channels);
    const int64_t tiles = CeilDiv(call.points, tile);
    const int64_t units = call.batch * tiles * (slopes ? 1 : channel_steps);
    cores = chip.CoresFor(units);
    const double rounds = CeilDiv(units, cores);
    const double steps = CeilDiv(Least(tile, call.points), step) * (slopes ? channel_steps : 1);
    cycles = rounds * (call.LocatingCycles(tile) + steps * StepCycles(call));
    if (!resident) return;
    const double samples = std::min(rounds, 1 + rounds / Most(tiles, 1));
    cycles += samples * rough::Bytes(call.pixels * call.channels * call.item_bytes);
  }
};

}  // namespace ms_ops
