// The tiling of group_points, which also serves gather_points and the stacked grouping_operation.
#include "../common/tiling.h"
#include "resident_plan.h"

namespace ms_ops {

// The indices that a unit holds in UB when it copies each pick.
constexpr int64_t kMaxPicks = 2048;

// Channels last, by copies: a pick's channels are cut only to fit UB or to use idle cores.
static Cheapest<GroupPlan> PlanRows(const GroupJob& job, bool packed, const Chip& chip) {
  // Packed rows are stored as one run, so a step needs enough of them to lend a block.
  const int64_t least = !packed ? 1 : job.channels * job.item_bytes > kBlockBytes ? 8 : 32;
  Cheapest<GroupPlan> best({least, least, Most(job.channels, 1), kRowTileStep, 0});
  if (job.batch * job.channels * job.picks == 0) return best;
  const auto offer = [&](int64_t width) {
    const int64_t run = Least(width, job.channels) * job.item_bytes;
    const int64_t slot_bytes = RoundUp(run, kBlockBytes);
    const int64_t copies = job.batch * CeilDiv(job.channels, width);
    const int64_t tile = chip.EvenTile(job.picks, kMaxPicks, least, copies);
    const bool ragged = job.channels * job.item_bytes % kBlockBytes != 0;
    const int64_t most = (packed ? kStagingBytes / 2 : kStagingBytes) / slot_bytes;
    ForEachTile(tile, most, least, [&](int64_t step) {
      StepCost cost;
      cost.Load(2, run, ragged, step / 2.0 + 1).Vector(1, step * slot_bytes);
      cost.Store(step, run, ragged && width < job.channels);
      best.Offer({tile, step, width, slot_bytes / job.item_bytes, 0},
                 LaunchCycles(chip, copies * CeilDiv(job.picks, tile), cost, CeilDiv(tile, step)));
    });
  };
  if (packed || job.channels <= 4 * kLanes) {
    offer(job.channels);
  } else {
    ForEachTile(job.channels, 32 * kLanes, 2 * kLanes, offer);
  }
  return best;
}

// Channels first, by copies. Of fewer picks than fill a block it takes all, for many channels.
static Cheapest<GroupPlan> PlanCopiedColumns(const GroupJob& job, bool packed, const Chip& chip) {
  const Cheapest<ColumnPlan> columns = PlanColumns(
      {job.batch, job.channels, job.points, job.picks, 1, job.item_bytes, 1024, true, false}, chip);
  const int64_t across = chip.EvenTile(job.channels, kLanes, kRowTileStep, job.batch);
  const ColumnPlan plan = packed ? ColumnPlan{job.picks, across, across, 0} : columns.choice;
  Cheapest<GroupPlan> best(
      {plan.output_tile, plan.output_tile, plan.channel_tile, plan.channel_step, 0});
  best.cycles = columns.cycles;
  return best;
}

struct GroupTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = SizeOr("B", 1);  // Stacked scans, with global indices, are one sample.
  // A grid of cells, which has no N, is one sample too.
  int64_t points = SizeOr("N", Product(ShapeOf("features"), 0, 4));
  int64_t channels = Size("C");
  int64_t picks = Size("M") * SizeOr("K", 1);
  int32_t feature_type = TypeOf("features");
  int32_t index_type = TypeOf("indices");
  const int64_t item_bytes = ItemBytes("features");
};

struct GroupPointsTiling : GroupTiling {
  using GroupTiling::GroupTiling;

  int32_t channels_last = Flag("channels_last");
  const int64_t pick_bytes = (channels_last ? Most(channels, 1) : 1) * item_bytes;
  int32_t word_bytes = pick_bytes % 4 == 0 ? 4 : 2;
  int64_t words = pick_bytes / word_bytes;
  // By copies, short rows that end off a block are packed in UB, and stored many at a time.
  const int64_t row_bytes = (channels_last ? channels : picks) * item_bytes;
  const bool is_short = channels_last ? channels <= kLanes : row_bytes < kBlockBytes;
  int32_t packed = is_short && row_bytes % kBlockBytes != 0;
  const GroupPlan plan = Plan();
  int64_t picks_tile = plan.picks_tile;
  int64_t picks_step = plan.picks_step;
  int64_t channels_tile = plan.channels_tile;
  int64_t channels_step = plan.channels_step;
  int64_t segment = plan.segment;
  const int64_t tiles = batch * CeilDiv(picks, picks_tile) * CeilDiv(channels, channels_tile);
  const Launch launch = chip.Storing(channels * picks * item_bytes, tiles);

  GroupPlan Plan() const {
    const GroupJob job = {
        batch, channels, points, picks, item_bytes, ItemBytes("indices"), channels_last == 1};
    Cheapest<GroupPlan> best =
        channels_last ? PlanRows(job, packed, chip) : PlanCopiedColumns(job, packed, chip);
    if (batch * channels > 0 && picks * pick_bytes >= kBlockBytes) {
      ResidentPlanner(job, word_bytes, words, chip).Offer(best);
    }
    return best.choice;
  }
};

struct GroupPointsOfRowsTiling : GroupTiling {
  using GroupTiling::GroupTiling;

  static constexpr int64_t kStepBytes = 40 * 1024;

  const GroupPlan plan = Plan();
  int64_t picks_tile = plan.picks_tile;
  int64_t picks_step = plan.picks_step;
  int64_t channels_tile = plan.channels_tile;
  const int64_t tiles = batch * CeilDiv(picks, picks_tile) * CeilDiv(channels, channels_tile);
  const Launch launch = chip.Storing(picks * item_bytes, tiles);

  // Wide tiles take fewer copies in, and long steps fewer runs out.
  GroupPlan Plan() const {
    Cheapest<GroupPlan> best({kRowTileStep, kRowTileStep, 16, 0, 0});
    if (batch * picks == 0) return best.choice;
    ForEachTile(channels, kStepBytes / kRowTileStep / item_bytes, 16, [&](int64_t width) {
      const int64_t copies = batch * CeilDiv(channels, width), rows = Least(width, channels);
      const int64_t tile = chip.EvenTile(picks, kMaxPicks, kRowTileStep, copies);
      ForEachTile(tile, kStepBytes / width / item_bytes, kRowTileStep, [&](int64_t step) {
        StepCost cost;
        cost.Load(2, rows * item_bytes, false, step / 2.0 + 4);
        cost.Store(rows, step * item_bytes, picks * item_bytes % kBlockBytes != 0);
        best.Offer({tile, step, width, 0, 0},
                   LaunchCycles(chip, copies * CeilDiv(picks, tile), cost, CeilDiv(tile, step)));
      });
    });
    return best.choice;
  }
};

}  // namespace ms_ops
