// How the host cuts grid_sample's work. Each plan is the cheapest of those that fit UB, by a rough
// count of cycles that must suit smooth and scattered grids alike.
#pragma once

#include "../common/tiling.h"
#include "grid_options.h"

namespace ms_ops {

// What buffers may take of UB on every chip, less the small ones that no plan counts.
constexpr int64_t kGridUbBytes = 176 * 1024;
// Rough costs: a core's part of a launch's set-up, a copy, one of its rows, and a vector call.
constexpr double kCoreCycles = 100, kCopyCycles = 20, kRowCycles = 8, kCallCycles = 24;
// A core's share of GM's bandwidth.
constexpr double kBytesPerCycle = 22;

struct GridCall {
  explicit GridCall(const Arguments& call)
      : batch(call.Size("B")),
        points(call.SizeOr("Do", 1) * call.Size("Ho") * call.Size("Wo")),
        channels(call.Size("C")),
        axes(call.ShapeOf("grid").back()),
        pixels(call.SizeOr("D", 1) * call.Size("H") * call.Size("W")),
        longest_side(Most(call.SizeOr("D", 1), Most(call.Size("H"), call.Size("W")))),
        mode(call.Int("mode", kBilinear, axes == 2 ? kBicubic : kNearest)),
        taps(mode == kNearest ? 1 : (mode == kBilinear ? 2 : 4)),
        lines(axes == 3 ? taps * taps : taps),
        item_bytes(call.ItemBytes("input")),
        grid_bytes(call.ItemBytes("grid")),
        channels_last(call.Flag("channels_last")),
        reflects(call.Int("padding_mode", kZeros, kReflection) == kReflection) {}

  // The words for each point of a `GridReader`, and of a `GridPatches` with its filter.
  int64_t ReaderWords() const { return 2 * axes + (grid_bytes == 2 ? 2 : 0) + (axes == 3); }
  int64_t PatchWords(bool slopes) const {
    return 4 + axes * (1 + (2 + slopes) * taps) +
           (mode == kBicubic ? 4 * (4 + slopes) : 2 * taps + 1);
  }
  // The vector calls that locate a tile's patches.
  double LocatingCalls() const { return axes * (mode == kBicubic ? 110 : 35); }

  int64_t batch, points, channels, axes, pixels, longest_side, mode;
  int64_t taps;   // On each axis.
  int64_t lines;  // Of a patch.
  int64_t item_bytes, grid_bytes;
  bool channels_last, reflects;
};

// For grid_taps.h.
class TapsPlan {
 public:
  // With `slopes` it is for the gradient to the grid, whose tiles have all channels.
  TapsPlan(const GridCall& call, const Chip& chip, bool slopes) {
    constexpr int64_t kMostPlanes = 32, kMostPatchBytes = 512, kMostImageBytes = 128 * 1024;
    const int64_t pixel_bytes = call.channels * call.item_bytes;
    const int64_t line = RoundUp(call.taps * Least(pixel_bytes, kMostImageBytes), kBlockBytes);
    planar = call.pixels > 0 && call.channels > 0 && call.channels <= kMostPlanes &&
             line * call.lines <= kMostPatchBytes;
    patch_bytes = line * call.lines;
    // With channels first a step's points are a row of a copy, which is dear if it is ragged.
    const bool ragged = !call.channels_last && call.points * call.item_bytes % kBlockBytes != 0;
    const int64_t most_lanes = ragged || call.mode == kBicubic ? kLanes : 2 * kLanes;
    step_channels = planar ? call.channels : Chip::LongestTile(call.channels, most_lanes, 16);
    const int64_t padded = RoundUp(Most(call.channels, 1), kBlockBytes / call.item_bytes);
    lanes = planar ? call.channels : Least(step_channels, padded);

    const bool small = planar && call.pixels <= kMostImageBytes / pixel_bytes;
    TapsPlan trial = *this;
    for (trial.resident = 0; trial.resident <= small; ++trial.resident) {
      const int64_t longest_step = planar ? kMaxTilePoints : 2 * kLanes;
      for (trial.step = 2 * kShortestCut; trial.step <= longest_step; trial.step += kShortestCut) {
        for (trial.tile = trial.step; trial.tile <= kMaxTilePoints; trial.tile += trial.step) {
          if (!trial.Fit(call, slopes)) break;
          trial.Count(call, chip, slopes);
          if (tile == 0 || trial.cycles < cycles) *this = trial;
        }
      }
    }
  }

  int32_t planar;
  int32_t resident = 0;
  int64_t step_channels, lanes;
  int64_t tile = 0, step = 0;  // In points.
  int64_t patch_bytes;
  int64_t slot_bytes = 0, box_bytes = 0, fetch_bytes = 0;
  int64_t cores = 1;
  double cycles = 0;

 private:
  bool Fit(const GridCall& call, bool slopes) {
    // A slot has room for a slanted group's box. A much larger one is no cheaper than its patches.
    const int64_t slack = patch_bytes <= 4 * kBlockBytes ? 2 : 1;
    slot_bytes = Most(slack * kGroupPoints * patch_bytes, 1024);
    // Boxes are found in float32.
    box_bytes = call.longest_side <= 1 << 24 ? slot_bytes : 0;
    fetch_bytes =
        planar ? step / kGroupPoints * slot_bytes : call.taps * step * lanes * call.item_bytes;
    if (resident) fetch_bytes = 0;
    const int64_t fetching = planar ? 1 + call.axes + (resident ? 0 : 2 + call.axes) : 0;
    const int64_t point_words =
        call.ReaderWords() + call.PatchWords(slopes) + fetching + (slopes ? 5 * call.axes : 0);
    // The values, their sums or gradients, two of those in flight, and one or two Gather tables.
    const int64_t step_words = step * (planar ? 6 * lanes : 5 * lanes + kSumLanes);
    const int64_t image_bytes = resident ? call.pixels * call.channels * call.item_bytes : 0;
    return 4 * (RoundUp(tile, kLanes) * point_words + step_words) + 2 * fetch_bytes + image_bytes <=
           kGridUbBytes;
  }

  void Count(const GridCall& call, const Chip& chip, bool slopes) {
    const int64_t channel_steps = CeilDiv(call.channels, step_channels);
    const int64_t tiles = CeilDiv(call.points, tile);
    const int64_t units = call.batch * tiles * (slopes ? 1 : channel_steps);
    cores = chip.CoresFor(units);
    const double rounds = CeilDiv(units, cores);
    const double taps = call.taps * call.lines;
    const double copying =
        planar ? 16 * call.lines / call.taps
               : call.lines * (kCopyCycles + call.taps * lanes * call.item_bytes / kBytesPerCycle);
    const double storing = call.channels_last ? 0 : lanes * kRowCycles;
    const double each_step =
        300 + storing + taps * (planar ? 7 + step / kLanes : 10) * kCallCycles +
        step * (taps * lanes * (planar ? 0.25 : 0.05) + (resident ? 0 : copying));
    const double steps = CeilDiv(Least(tile, call.points), step) * (slopes ? channel_steps : 1);
    const double locating = call.LocatingCalls() * (kCallCycles + 1.5 * CeilDiv(tile, kLanes));
    cycles = cores * kCoreCycles + rounds * (500 + locating + steps * each_step);
    if (!resident) return;
    const double samples = std::min(rounds, 1 + rounds / Most(tiles, 1));
    cycles += samples * call.pixels * call.channels * call.item_bytes / kBytesPerCycle;
  }
};

// For grid_sums.h. More regions share a sample's points more widely, but each scans them all.
class SumsPlan {
 public:
  SumsPlan(const GridCall& call, const Chip& chip, const TapsPlan& taps, int64_t grad_item_bytes) {
    constexpr int64_t kMostPatchBytes = 2048;
    const int64_t most = Least(kLanes, kMostPatchBytes / 4 / (call.taps * call.lines));
    SumsPlan trial = *this;
    for (int64_t limit = kSumLanes; limit <= most; limit *= 2) {
      trial.lanes = Chip::LongestTile(call.channels, limit, kSumLanes);
      trial.Fit(call, grad_item_bytes);
      for (trial.regions = 1; trial.regions <= chip.cores; ++trial.regions) {
        trial.Count(call, chip, taps, grad_item_bytes);
        if (regions == 0 || trial.cycles < cycles) *this = trial;
      }
    }
    // A run of probes is whole blocks.
    probe_points = call.axes * call.grid_bytes == 6 ? 16 : 8;
    if (regions == 1 || call.points < kFewestProbed) return;
    probe_runs = Least(Most(call.points / 256, 32), scan_points / probe_points);
    probe_cost = static_cast<int64_t>(hit_cycles * call.points / probe_runs / probe_points);
  }

  int64_t lanes = 0;
  int64_t regions = 0;
  int64_t scan_points = 0, held_points = 0;
  int64_t grad_bytes = 0, share_bytes = 16 * 1024;
  int64_t probe_runs = 0, probe_points = 0;
  int64_t probe_cost = 0, pixel_cost = 1;

 private:
  static constexpr int64_t kFewestProbed = 2048;

  void Fit(const GridCall& call, int64_t item_bytes) {
    constexpr int64_t kHeldBytes = 72 * 1024, kLongestScan = 4096;
    // A row of gradients, another of scratch, and for a narrow type half a one more.
    const int64_t held_bytes = 4 * (call.PatchWords(false) + call.axes + 3 + kSumLanes) +
                               lanes * (item_bytes == 2 ? 10 : 8);
    const int64_t all = RoundUp(Most(call.points, 1), kLanes);
    held_points = Least(RoundDown(kHeldBytes / held_bytes, kLanes), all);
    const int64_t rows_bytes = held_points * RoundUp(lanes * item_bytes, kBlockBytes);
    const int64_t loaded = Least(lanes, call.channels) * item_bytes;
    const int64_t scanned = 4 * (call.ReaderWords() + 2 + (call.reflects ? call.axes : 0)) + 2;
    const int64_t room = kGridUbBytes - 2 * share_bytes - held_points * held_bytes;
    // With channels last, the gradients of scattered points can be loaded one by one.
    const int64_t fitting =
        call.channels_last ? (room - 2 * rows_bytes) / scanned : room / (scanned + loaded);
    scan_points = Least(Least(RoundDown(fitting, kLanes), kLongestScan), all);
    grad_bytes = RoundDown(room - scan_points * scanned, kBlockBytes);
  }

  void Count(const GridCall& call, const Chip& chip, const TapsPlan& taps, int64_t item_bytes) {
    const int64_t copies = call.batch * CeilDiv(Most(call.channels, 1), lanes);
    const bool whole = lanes >= call.channels;
    const double patch = call.taps * call.lines;
    // An atomic copy reads and writes GM.
    const double adding =
        std::max(whole ? 12.0 * call.lines : patch * 12, patch * lanes * 8 / kBytesPerCycle);
    const double loaded = Least(lanes, call.channels) * item_bytes / kBytesPerCycle;
    const double locating = call.LocatingCalls() * kCallCycles / held_points;
    hit_cycles = adding + locating + 0.25 * lanes;
    double scanning = 0.2 * call.axes + 1000.0 / scan_points;
    if (call.channels_last) {
      hit_cycles += std::min(kCopyCycles + kRowCycles + loaded,
                             regions * (loaded + (whole ? 0 : kRowCycles)));
    } else {
      // Every region loads all gradients of a scattered grid, and few of a smooth one.
      scanning += loaded / 2;
    }
    pixel_cost = static_cast<int64_t>(1 + lanes * 4 / kBytesPerCycle + (whole ? 0 : kRowCycles));
    // A patch across a cut is worked on twice.
    const double side =
        std::pow(Most(call.pixels, 1) / static_cast<double>(regions), 1.0 / call.axes);
    const double repeated =
        regions == 1 ? 1 : std::pow(1 + (call.taps - 1) / std::max(side, 1.0), call.axes);
    const double shared = call.points * hit_cycles * repeated + 1.0 * call.pixels * pixel_cost;
    const int64_t cores = chip.CoresFor(copies * regions);
    cycles = cores * kCoreCycles + taps.cycles * std::max(1.0, 1.0 * taps.cores / cores) +
             CeilDiv(copies * regions, cores) * (3000 + call.points * scanning + shared / regions);
  }

  double hit_cycles = 0, cycles = 0;
};

}  // namespace ms_ops
