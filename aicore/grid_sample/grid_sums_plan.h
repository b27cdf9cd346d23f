// The host's half of grid_sums.h. More regions share a sample's points more widely, but each scans
// them all. More tiles of channels need no such scan, but each locates the points again.
#pragma once

#include "grid_taps_plan.h"

namespace ms_ops {

class SumsPlan {
 public:
  // `taps` is the plan for the same launch's gradient to the grid.
  SumsPlan(const GridCall& call, const Chip& chip, const TapsPlan& taps, int64_t grad_item_bytes,
           int64_t most_regions)
      : item_bytes_(grad_item_bytes) {
    // The shares of a group of points must fit their buffer.
    const int64_t most = Least(kLanes, share_bytes / 4 / kGroupPoints / call.PatchPixels());
    SumsPlan trial = *this;
    for (trial.regions = 1; trial.regions <= most_regions; ++trial.regions) {
      const double repeats = trial.Repeats(call);
      for (int64_t limit = kSumLanes; limit <= most && limit < 2 * Most(call.channels, kSumLanes);
           limit *= 2) {
        trial.lanes = Chip::LongestTile(call.channels, limit, kSumLanes);
        for (trial.held_points = kLanes; trial.Fit(call); trial.held_points += kLanes) {
          trial.Count(call, chip, taps, repeats);
          if (regions == 0 || trial.cycles_ < cycles_) *this = trial;
        }
      }
    }
    PlanProbes(call);
  }

  int64_t lanes = 0;  // A tile of channels.
  int64_t regions = 0;
  // The regions, and any cores for each tile that work only on the grid's gradient.
  int64_t parts = 0;
  int64_t scan_points = 0;  // Compared with a region at once.
  int64_t held_points = 0;  // Collected before they are added.
  // In UB: the gradients that are loaded for a scan's hits, and each of two buffers of shares.
  int64_t grad_bytes = 0, share_bytes = 16 * 1024;
  // The probes of grid_regions.h: runs of points. Each point stands for `probe_cost` cycles.
  int64_t probe_runs = 0, probe_points = 0, probe_cost = 0;
  int64_t pixel_cost = 1;  // For clearing it.

 private:
  // How many regions a point reaches, if they are cubes.
  double Repeats(const GridCall& call) const {
    if (regions == 1) return 1;
    const double side = std::pow(static_cast<double>(call.pixels) / regions, 1.0 / call.axes);
    return std::pow(1 + (call.taps - 1) / std::max(side, 1.0), call.axes);
  }

  // The scan gets the UB that the held points leave.
  bool Fit(const GridCall& call) {
    constexpr int64_t kShortestScan = 256, kLongestScan = 4096;
    // A row of gradients, another of scratch, and for a narrow type half a one more.
    const int64_t row_bytes = lanes * (item_bytes_ == 2 ? 10 : 8);
    const int64_t held_bytes = 4 * (call.PatchWords(false) + call.axes + 3 + kSumLanes) + row_bytes;
    const int64_t room = kGridUbBytes - 2 * share_bytes - held_points * held_bytes;
    // Two lists and the reflected coordinates; the rest is for the comparisons' bits.
    const int64_t scanned = 4 * (call.ReaderWords() + 2 + (call.reflects ? call.axes : 0)) + 2;
    // With channels last, gradients can be loaded for the hits alone.
    const int64_t packed_bytes = held_points * RoundUp(lanes * item_bytes_, kBlockBytes);
    const int64_t fitting = call.channels_last ? (room - 2 * packed_bytes) / scanned
                                               : room / (scanned + LoadedBytes(call));
    const int64_t all = RoundUp(Most(call.points, 1), kLanes);
    scan_points = Least(Least(RoundDown(fitting, kLanes), kLongestScan), all);
    grad_bytes = RoundDown(room - scan_points * scanned, kBlockBytes);
    return fitting >= kShortestScan && held_points <= Least(all, kMaxTilePoints);
  }

  // Of a point's gradient. Never 0, since a buffer may not be empty.
  int64_t LoadedBytes(const GridCall& call) const {
    return Least(lanes, Most(call.channels, 1)) * item_bytes_;
  }

  void Count(const GridCall& call, const Chip& chip, const TapsPlan& taps, double repeats) {
    // Where a tile has only some of a pixel's channels, each pixel is a row of its copy.
    const bool whole = lanes >= call.channels;
    const double pixel_row = whole ? 0 : rough::kRow;
    const double rows = whole ? call.lines : call.PatchPixels();
    // An atomic copy both reads and writes GM.
    const double adding =
        std::max(1.5 * rough::kRow * rows, rough::Bytes(2 * 4 * lanes * call.PatchPixels()));
    const double locating = call.LocatingCycles(held_points);
    const double loading = rough::Bytes(LoadedBytes(call));
    hit_cycles_ = adding + locating / held_points + lanes * rough::kGathered;
    pixel_cost = static_cast<int64_t>(1 + rough::Bytes(4 * lanes) + pixel_row);

    double scanning = 0.2 * call.axes + 2 * rough::kDelay / scan_points;
    if (call.channels_last) {
      hit_cycles_ +=
          std::min(rough::kLoad + rough::kRow + loading, regions * (loading + pixel_row));
    } else {
      // Every region loads all gradients of a scattered grid, and few of a smooth one.
      scanning += loading / 2;
    }
    // A crowded grid leaves a few regions with most points, and locating is then their main cost.
    const double crowding = locating / held_points / 16;
    const double shared = call.points * hit_cycles_ * repeats + 1.0 * call.pixels * pixel_cost;
    // A unit waits for several loads in turn, and its last held points fill half their room.
    const double unit =
        6 * rough::kDelay + locating / 2 + call.points * (scanning + crowding) + shared / regions;
    const int64_t copies = Most(call.batch, 1) * CeilDiv(Most(call.channels, 1), lanes);
    // A small call has cores enough for the gradient to the grid to run beside the sums.
    const int64_t more = regions + CeilDiv(taps.cores, copies);
    const bool beside = copies * more <= chip.cores;
    parts = beside ? more : regions;
    const int64_t cores = chip.CoresFor(copies * parts);
    const double summing = CeilDiv(copies * regions, cores) * unit;
    const double sloping = taps.cycles * std::max(1.0, 1.0 * taps.cores / cores);
    cycles_ = cores * rough::kCore + (beside ? std::max(summing, sloping) : summing + sloping);
  }

  // A small grid costs too little, however it crowds, to be worth probing.
  void PlanProbes(const GridCall& call) {
    constexpr int64_t kFewestProbed = 1024, kPointsForARun = 256, kFewestRuns = 32;
    // A run is whole blocks.
    const bool whole = kGroupPoints * call.axes * call.grid_bytes % kBlockBytes == 0;
    probe_points = whole ? kGroupPoints : 2 * kGroupPoints;
    if (regions == 1 || call.points < kFewestProbed) return;
    probe_runs = Least(Most(call.points / kPointsForARun, kFewestRuns), scan_points / probe_points);
    probe_cost = static_cast<int64_t>(hit_cycles_ * call.points / probe_runs / probe_points);
  }

  int64_t item_bytes_;
  double hit_cycles_ = 0;
  double cycles_ = 0;
};

}  // namespace ms_ops
