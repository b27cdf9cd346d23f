// The host side of group_points, which also serves gather_points, and of its gradient's launches.
#include "../common/host.h"

#include "../common/columns_plan.h"
#include "../common/scatter_plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsGroupPointsTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_tile);
TILING_DATA_FIELD_DEF(int64_t, channels_step);
TILING_DATA_FIELD_DEF(int64_t, picks);
TILING_DATA_FIELD_DEF(int64_t, picks_tile);
TILING_DATA_FIELD_DEF(int32_t, feature_type);
TILING_DATA_FIELD_DEF(int32_t, index_type);
TILING_DATA_FIELD_DEF(int32_t, channels_last);
TILING_DATA_FIELD_DEF(int32_t, whole_rows);
TILING_DATA_FIELD_DEF(int64_t, packed);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGroupPoints, MsOpsGroupPointsTiling)

BEGIN_TILING_DATA_DEF(MsOpsGroupPointsSumsTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_tile);
TILING_DATA_FIELD_DEF(int64_t, lanes);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, channels_last);
TILING_DATA_FIELD_DEF(int32_t, index_type);
TILING_DATA_FIELD_DEF(int32_t, grad_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGroupPointsSums, MsOpsGroupPointsSumsTiling)

BEGIN_TILING_DATA_DEF(MsOpsGroupPointsGradTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int32_t, type);
TILING_DATA_FIELD_DEF(int32_t, channels_last);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGroupPointsGrad, MsOpsGroupPointsGradTiling)

}  // namespace optiling

namespace ms_ops {

// The sizes of the features, with the channels last.
static Shape FeaturesOf(const Call& call) {
  const Shape features = call.Input(0, {kAny, kAny, kAny});
  return call.Int(0, 0, 1) ? features : Shape{features[0], features[2], features[1]};
}

struct GroupPoints {
  using Tiling = optiling::MsOpsGroupPointsTiling;

  static Signature Describe() {
    return {
        {Floats("features"), Ints("indices")}, {Like("grouped", 0)}, {IntAttr("channels_last")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape features = call.Input(0, {kAny, kAny, kAny});
    Shape grouped = call.Input(
        1, call.Input(1).size() == 2 ? Shape{features[0], kAny} : Shape{features[0], kAny, kAny});
    if (call.Int(0, 0, 1)) {
      grouped.push_back(features[2]);
    } else {
      grouped.insert(grouped.begin() + 1, features[1]);
    }
    return {grouped};
  }

  // The fields that the gradient's sums have too.
  template <typename AnyTiling>
  static void SetSizes(const Call& call, AnyTiling& t) {
    const Shape features = FeaturesOf(call);
    t.set_channels_last(call.Int(0));
    t.set_batch(features[0]);
    t.set_points(features[1]);
    t.set_channels(features[2]);
    t.set_index_type(call.Type(1));
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    constexpr int64_t kMaxBlock = 7168;
    SetSizes(call, t);
    t.set_picks(Product(call.Input(1), 1));
    t.set_feature_type(call.Type(0));
    const int64_t item_bytes = call.ItemBytes(0);
    const ColumnJob job = {t.get_batch(), t.get_channels(),  t.get_points(), t.get_picks(), 1,
                           item_bytes,    call.ItemBytes(1), kMaxBlock,      true};
    const int64_t row = t.get_channels_last() ? job.channels : job.outputs;
    // Short rows that end off a block are packed in UB, and stored many at a time as one run.
    const bool packed = row * item_bytes % kBlockBytes != 0 &&
                        (t.get_channels_last() ? row <= kLanes : row * item_bytes < kBlockBytes);
    const ColumnPlan plan = t.get_channels_last() ? PlanRows(job, packed, chip)
                            : packed              ? PlanShortColumns(job, chip)
                                                  : PlanColumns(job, chip);
    t.set_packed(packed);
    t.set_whole_rows(plan.whole_rows);
    t.set_picks_tile(plan.output_tile);
    t.set_channels_tile(plan.channel_tile);
    t.set_channels_step(plan.channel_step);
    Launch launch(job.batch * CeilDiv(job.outputs, plan.output_tile) *
                  CeilDiv(job.channels, plan.channel_tile));
    if (!chip.CanShare(job.channels * job.outputs * item_bytes)) launch.max_cores = 1;
    return launch;
  }

  // Channels last: a pick's channels are one DMA, cut only to fit UB or to use idle cores.
  static ColumnPlan PlanRows(const ColumnJob& job, bool packed, const Chip& chip) {
    int64_t width = packed ? job.channels : Chip::LongestTile(job.channels, 2048, kRowTileStep);
    const int64_t slot_bytes =
        RoundUp(Max(Min(width, job.channels), 1) * job.item_bytes, kBlockBytes);
    const int64_t step = !packed ? 1 : slot_bytes > kBlockBytes ? 8 : kRowTileStep;
    const int64_t tile = chip.EvenTile(job.outputs, kStagingBytes / 2 / slot_bytes, step,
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
};

struct GroupPointsSums {
  using Tiling = optiling::MsOpsGroupPointsSumsTiling;

  static Signature Describe() {
    return {{Floats("features"), Ints("indices"), Floats("grad")},
            {Cleared(Float32("sums"))},
            {IntAttr("channels_last")}};
  }

  static Shapes Infer(const Call& call) {
    call.Input(2, GroupPoints::Infer(call)[0]);
    return {SumsFor(FeaturesOf(call))};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    GroupPoints::SetSizes(call, t);
    t.set_grad_type(call.Type(2));
    return TileScatter(Product(call.Input(1), 1), chip, t);
  }
};

// `features` is not read: it gives the result's shape and type.
struct GroupPointsGrad {
  using Tiling = optiling::MsOpsGroupPointsGradTiling;

  static Signature Describe() {
    return {{Floats("features"), Float32("sums")},
            {Like("grad_features", 0)},
            {IntAttr("channels_last")}};
  }

  static Shapes Infer(const Call& call) {
    call.Input(1, SumsFor(FeaturesOf(call)));
    return {call.Input(0)};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Shape features = FeaturesOf(call);
    t.set_channels_last(call.Int(0));
    return TileCopy(chip, features[0], features[1], features[2], call.Type(0), t);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsGroupPoints, ms_ops::GroupPoints);
OP_ADD(MsOpsGroupPoints);
MS_OPS_DEFINE(MsOpsGroupPointsSums, ms_ops::GroupPointsSums);
OP_ADD(MsOpsGroupPointsSums);
MS_OPS_DEFINE(MsOpsGroupPointsGrad, ms_ops::GroupPointsGrad);
OP_ADD(MsOpsGroupPointsGrad);
}  // namespace ops
