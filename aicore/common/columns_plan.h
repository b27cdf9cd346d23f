// The host's half of columns.h: tile sizes, and the choice of method.
#pragma once

#include "estimates.h"

namespace ms_ops {

// Tiles of an output's rows are multiples of this, so that a short last one can borrow a block.
constexpr int64_t kRowTileStep = 32;
// Of each half of the double buffer that gathered data passes through.
constexpr int64_t kStagingBytes = 32 * 1024;

// What a segment of a line takes in UB, with its zero; see lines.h.
inline int64_t SlotBytes(int64_t length, int64_t item_bytes) {
  return RoundUp((length + 1) * item_bytes, kBlockBytes);
}

// Calls `visit(tile)` for tiles that cut `size` evenly, from the shortest up to `limit`.
template <typename Visit>
void ForEachTile(int64_t size, int64_t limit, int64_t step, Visit visit) {
  for (int64_t tile = step, last = 0; tile <= limit && last < size;) {
    const int64_t even = Chip::LongestTile(size, tile, step);
    if (even > last) visit(last = even);
    const int64_t longest = RoundDown(limit, step);
    tile = tile < longest ? Least(NextTry(tile, step), longest) : limit + 1;
  }
}

struct ColumnJob {
  int64_t batch, channels, points;
  int64_t outputs;     // Per row.
  int64_t taps;        // Picks per output.
  int64_t item_bytes;  // Of a feature.
  int64_t max_block;   // The picks of all its channels that one block may hold.
  bool split_channels;
  bool may_load_lines;
};

struct ColumnPlan {
  int64_t output_tile, channel_tile, channel_step, segment;
};

inline double ColumnCycles(const ColumnJob& job, const ColumnPlan& plan, const Chip& chip) {
  const int64_t outputs = Least(plan.output_tile, job.outputs), picks = outputs * job.taps;
  const int64_t rows = plan.channel_step;
  const int64_t segments = plan.segment > 0 ? CeilDiv(job.points, plan.segment) : 1;
  StepCost cost;
  if (plan.segment > 0) {
    cost.Load(rows, plan.segment * job.item_bytes).Vector(rows, 0).Gather(rows, picks);
    cost.Vector(segments > 1 ? 4 + rows : 0, picks * 4);
  } else {
    cost.Load(rows, kBlockBytes, false, picks).Gather(1, rows * picks);
  }
  const bool ragged = job.outputs * job.item_bytes % kBlockBytes != 0 && outputs < job.outputs;
  cost.Store(rows, outputs * job.item_bytes, ragged, 1.0 / segments);
  cost.Vector(job.taps > 1 ? 1.0 * job.taps * rows / segments : 0, outputs * 6);
  const int64_t units =
      job.batch * CeilDiv(job.outputs, outputs) * CeilDiv(job.channels, plan.channel_tile);
  // Each unit first reads its picks, and the other pipes wait for that.
  const double picking = CeilDiv(units, chip.cores) * (800 + (job.taps > 1 ? 1.2 : 0.5) * picks);
  return picking + LaunchCycles(chip, units, cost, segments * CeilDiv(plan.channel_tile, rows));
}

inline Cheapest<ColumnPlan> PlanColumns(const ColumnJob& job, const Chip& chip) {
  Cheapest<ColumnPlan> best({kRowTileStep, Most(job.channels, 1), 1, 0});
  if (job.batch * job.channels * job.outputs == 0) return best;
  const int64_t segment = Chip::LongestTile(job.points, kStagingBytes / job.item_bytes, 16);
  const int64_t lines = Most(kStagingBytes / SlotBytes(segment, job.item_bytes), 1);
  ForEachTile(job.outputs, job.max_block / job.taps, kRowTileStep, [&](int64_t tile) {
    const auto offer = [&](int64_t across, int64_t most_rows, int64_t segment) {
      if (most_rows == 0) return;
      const ColumnPlan plan = {tile, across, Chip::LongestTile(across, most_rows, 1), segment};
      best.Offer(plan, ColumnCycles(job, plan, chip));
    };
    const auto offer_both = [&](int64_t across) {
      const int64_t picks = tile * job.taps;
      offer(across, kStagingBytes / kBlockBytes / picks, 0);
      if (job.may_load_lines && job.points > 0) {
        offer(across, Least(lines, job.max_block / picks), segment);
      }
    };
    if (!job.split_channels) return offer_both(job.channels);
    ForEachTile(job.channels, job.channels, 1, offer_both);
  });
  return best;
}

}  // namespace ms_ops
