// The tiling of group_points, which also serves gather_points.
#include "../common/columns_plan.h"
#include "../common/tiling.h"

namespace ms_ops {

// Channels last: a pick's channels are one DMA, cut only to fit UB or to use idle cores.
static ColumnPlan PlanRows(const ColumnJob& job, bool packed, const Chip& chip) {
  int64_t width = packed ? job.channels : Chip::LongestTile(job.channels, 2048, kRowTileStep);
  const int64_t slot_bytes =
      RoundUp(Most(Least(width, job.channels), 1) * job.item_bytes, kBlockBytes);
  // Packed rows are stored as one run, so a tile needs enough of them to lend a block.
  const int64_t packed_step = slot_bytes > kBlockBytes ? 8 : kRowTileStep;
  const int64_t tile =
      chip.EvenTile(job.outputs, kStagingBytes / 2 / slot_bytes, packed ? packed_step : 1,
                    job.batch * CeilDiv(job.channels, width));
  const int64_t copies = job.batch * CeilDiv(job.outputs, tile);
  if (!packed) width = chip.EvenTile(job.channels, width, kRowTileStep, copies, 4 * kLanes);
  return {false, tile, width, slot_bytes / job.item_bytes};
}

// Channels first with fewer picks than fill a block: all of them, for many channels at a time.
static ColumnPlan PlanShortColumns(const ColumnJob& job, const Chip& chip) {
  const int64_t tile = chip.EvenTile(job.channels, kLanes, kRowTileStep, job.batch);
  return {false, job.outputs, tile, tile};
}

struct GroupPointsTiling : Tiling {
  using Tiling::Tiling;

  static constexpr int64_t kMaxBlock = 7168;

  int64_t batch = Size("B");
  int64_t points = Size("N");
  int64_t channels = Size("C");
  int64_t picks = Size("M") * SizeOr("K", 1);
  int32_t feature_type = TypeOf("features");
  int32_t index_type = TypeOf("indices");
  int32_t channels_last = Flag("channels_last");
  const int64_t item_bytes = ItemBytes("features");
  // Short rows that end off a block are packed in UB, and stored many at a time as one run.
  const int64_t row_bytes = (channels_last ? channels : picks) * item_bytes;
  const bool is_short = channels_last ? channels <= kLanes : row_bytes < kBlockBytes;
  int32_t packed = is_short && row_bytes % kBlockBytes != 0;
  const ColumnPlan plan = Plan();
  int32_t whole_rows = plan.whole_rows;
  int64_t picks_tile = plan.output_tile;
  int64_t channels_tile = plan.channel_tile;
  int64_t channels_step = plan.channel_step;
  const int64_t tiles = batch * CeilDiv(picks, picks_tile) * CeilDiv(channels, channels_tile);
  const Launch launch = chip.Storing(channels * picks * item_bytes, tiles);

  ColumnPlan Plan() const {
    const ColumnJob job = {batch,     channels, points, picks, 1, item_bytes, ItemBytes("indices"),
                           kMaxBlock, true};
    if (channels_last) return PlanRows(job, packed, chip);
    return packed ? PlanShortColumns(job, chip) : PlanColumns(job, chip);
  }
};

}  // namespace ms_ops
