// The host's half of columns.h: tile sizes, and the choice of method.
#pragma once

#include "split.h"

namespace ms_ops {

// Tiles of an output's rows are multiples of this, so that a short last one can borrow a block.
constexpr int64_t kRowTileStep = 32;
// Of each half of the double buffer that gathered data passes through.
constexpr int64_t kStagingBytes = 32 * 1024;

struct ColumnJob {
  int64_t batch, channels, points;
  int64_t outputs;     // Per row.
  int64_t taps;        // Picks per output.
  int64_t item_bytes;  // Of a feature.
  int64_t tap_bytes;   // What is read once per pick for all channels: its index, its weight.
  int64_t max_block;   // The picks of all its channels that one block may hold.
  bool split_channels;
};

struct ColumnPlan {
  bool whole_rows;
  int64_t output_tile, channel_tile, channel_step;
};

inline ColumnPlan PlanColumns(const ColumnJob& job, const Chip& chip) {
  const int64_t channels = Most(job.channels, 1);
  const auto channel_tile = [&](int64_t output_tile) {
    const int64_t copies = job.batch * CeilDiv(job.outputs, output_tile);
    const bool even =
        copies == 0 || chip.Imbalance(job.outputs, output_tile, job.batch) <= kEvenEnough;
    if (even || !job.split_channels) return channels;
    // Each tile of channels reads the picks again, which should stay a small part of its bytes.
    return chip.EvenTile(channels, channels, 1, copies, 2 * job.tap_bytes / job.item_bytes);
  };

  // Whole rows are far cheaper per byte, so they win unless they move a fifth more bytes than one
  // DMA per pick would. These are the bytes per output.
  const int64_t row_bytes = kBlockBytes + RoundUp(job.points * job.item_bytes, kBlockBytes);
  const double picked = job.taps * (chip.exact_dma ? job.item_bytes : kBlockBytes);
  const double least = job.taps * job.tap_bytes + channels * (picked + job.item_bytes);
  const bool has_work = job.batch > 0 && job.outputs > 0;
  for (int64_t limit = job.max_block / job.taps;
       has_work && row_bytes <= kStagingBytes && limit >= kRowTileStep; limit /= 2) {
    const int64_t tile = chip.LongestTile(job.outputs, limit, kRowTileStep);
    const int64_t tiles = CeilDiv(job.outputs, tile);
    const int64_t across = channel_tile(tile);
    const int64_t copies = CeilDiv(channels, across);
    const double moved = job.taps * job.tap_bytes * copies +
                         channels * (1.0 * row_bytes * tiles / job.outputs + job.item_bytes);
    const double imbalance =
        chip.Imbalance(job.outputs, tile, job.batch * copies) * across * copies / channels;
    if (moved <= 1.2 * least &&
        (imbalance <= 1.1 || job.outputs * job.batch < chip.cores * kLanes)) {
      const int64_t step = Least(kStagingBytes / row_bytes, job.max_block / (tile * job.taps));
      return {true, tile, across, Least(step, across)};
    }
  }

  // Each element takes a block of its own in the staging buffer.
  const int64_t slots = kStagingBytes / kBlockBytes / job.taps;
  const int64_t limit = slots / Least(channels, slots / kRowTileStep);
  // A short row would be cut into very unequal tiles, so the channels share out the work instead.
  const bool one_tile = job.split_channels && job.outputs <= slots / 4;
  const int64_t tile = one_tile ? RoundUp(Most(job.outputs, 1), kRowTileStep)
                                : chip.EvenTile(job.outputs, limit, kRowTileStep, job.batch);
  const int64_t across = channel_tile(tile);
  return {false, tile, across, Least(slots / tile, across)};
}

}  // namespace ms_ops
