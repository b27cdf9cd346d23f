// The tiling of grid_sample, and of the two launches of its gradient.
//
// `input` always has its channels last. The attribute `channels_last` gives the layout of the
// samples, and of both gradients that have channels.
#include "../common/matrix_plan.h"
#include "grid_sums_plan.h"

namespace ms_ops {

// What sampling and its gradient share.
struct GridTiling : Tiling {
  GridTiling(const Arguments& call, const Chip& chip, bool slopes)
      : Tiling(call, chip), sizes(call), plan(sizes, chip, slopes) {}

  const GridCall sizes;
  const TapsPlan plan;

  int64_t batch = sizes.batch;
  int64_t points = sizes.points;
  int64_t channels = sizes.channels;
  int32_t axes = sizes.axes;
  int32_t depth = SizeOr("D", 1);
  int32_t height = Size("H");
  int32_t width = Size("W");
  int32_t mode = sizes.mode;
  int32_t taps = sizes.taps;
  int32_t padding_mode = Int("padding_mode");
  int32_t align_corners = Flag("align_corners");
  int32_t channels_last = sizes.channels_last;
  int32_t image_type = TypeOf("input");
  int32_t grid_type = TypeOf("grid");

  int32_t planar = plan.planar;
  int32_t resident = plan.resident;
  int32_t tile_points = plan.tile;
  int32_t step_points = plan.step;
  int32_t step_channels = plan.step_channels;
  int32_t lanes = plan.lanes;
  int32_t patch_bytes = plan.patch_bytes;
  int32_t slot_bytes = plan.slot_bytes;
  int32_t box_bytes = plan.box_bytes;
  int32_t fetch_bytes = plan.fetch_bytes;
};

struct GridSampleTiling : GridTiling {
  GridSampleTiling(const Arguments& call, const Chip& chip) : GridTiling(call, chip, false) {}

  int64_t points_tile = tile_points;
  int64_t channels_tile = step_channels;
  const int64_t tiles = batch * CeilDiv(channels, channels_tile) * CeilDiv(points, points_tile);
  const Launch launch = chip.Storing(points * channels * ItemBytes("input"), tiles);
};

// The units settle how many cores run. The last of those take the sums, and all share the tiles of
// points, from the first core on.
struct GridSampleGradTiling : GridTiling {
  GridSampleGradTiling(const Arguments& call, const Chip& chip, bool has_spare = false)
      : GridTiling(call, chip, true), has_spare(has_spare) {}

  // Each region has a spare row, whose pixel is an int32.
  const bool has_spare;
  int32_t sliced = has_spare && batch * sizes.pixels <= INT32_MAX;
  const int64_t most_regions = has_spare ? Most(kSpareRows / Most(batch, 1), 1) : chip.cores;
  const SumsPlan sums =
      SumsPlan(sizes, chip, plan, ItemBytes("grad"), Least(most_regions, chip.cores));

  int32_t grad_type = TypeOf("grad");
  // Without channels there is still the grid's gradient to write.
  int64_t summed = Most(channels, 1);
  int64_t summed_tile = sums.lanes;
  int32_t regions = sums.regions;
  int32_t parts = sums.parts;
  int32_t parts_tile = 1;
  int32_t scan_points = sums.scan_points;
  int32_t held_points = sums.held_points;
  int32_t grad_bytes = sums.grad_bytes;
  int32_t share_bytes = sums.share_bytes;
  int32_t probe_runs = sums.probe_runs;
  int32_t probe_points = sums.probe_points;
  int64_t probe_cost = sums.probe_cost;
  int64_t pixel_cost = sums.pixel_cost;
  const int64_t units = batch * CeilDiv(summed, summed_tile) * parts;
  const Launch launch = chip.Storing(points * axes * ItemBytes("grid"), units);
};

struct GridSampleGradSlicedTiling : GridSampleGradTiling {
  GridSampleGradSlicedTiling(const Arguments& call, const Chip& chip)
      : GridSampleGradTiling(call, chip, true) {}
};

// `input` is not read: it gives the result's type, and the channels before they were rounded up.
struct GridSampleGradInputTiling : CopyTiling {
  GridSampleGradInputTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.SizeOr("D", 1) * call.Size("H") * call.Size("W"),
                   call.Size("C"), call.TypeOf("input"),
                   call.Flag("channels_last") ? kNeither : kTarget) {}

  int32_t channels_last = Flag("channels_last");
};

using GridSampleGradInputSlicedTiling = GridSampleGradInputTiling;

}  // namespace ms_ops
