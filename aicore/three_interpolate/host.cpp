// The tiling of three_interpolate, and of its gradient to the weights.
#include "../common/columns_plan.h"
#include "../common/tiling.h"

namespace ms_ops {

// For the gather of each target's three features, which the weights' gradient makes too.
struct TapsTiling : Tiling {
  TapsTiling(const Arguments& call, const Chip& chip, bool split_channels)
      : Tiling(call, chip), split_channels(split_channels) {}

  static constexpr int64_t kMaxBlock = 2112;

  const bool split_channels;
  int64_t batch = SizeOr("B", 1);  // Stacked scans, with global indices, are one sample.
  int64_t channels = Size("C");
  int64_t points = Size("M");
  int64_t targets = Size("N");
  int32_t feature_type = TypeOf("features");
  int32_t index_type = TypeOf("indices");
  int32_t weight_type = TypeOf("weight");
  const ColumnPlan plan = PlanColumns({batch, channels, points, targets, 3, ItemBytes("features"),
                                       kMaxBlock, split_channels, true},
                                      chip)
                              .choice;
  int64_t segment = plan.segment;
  int64_t targets_tile = plan.output_tile;
  int64_t channels_step = plan.channel_step;
  const int64_t copies = batch * CeilDiv(targets, targets_tile);
};

struct ThreeInterpolateTiling : TapsTiling {
  ThreeInterpolateTiling(const Arguments& call, const Chip& chip) : TapsTiling(call, chip, true) {}

  int64_t channels_tile = plan.channel_tile;
  const int64_t tiles = copies * CeilDiv(channels, channels_tile);
  const Launch launch = chip.Storing(targets * ItemBytes("features"), tiles);
};

struct ThreeInterpolateGradWeightTiling : TapsTiling {
  ThreeInterpolateGradWeightTiling(const Arguments& call, const Chip& chip)
      : TapsTiling(call, chip, false) {}

  int32_t grad_type = TypeOf("grad");
  const Launch launch = chip.Storing(3 * targets * ItemBytes("weight"), copies);
};

}  // namespace ms_ops
