// The host side of three_interpolate, and of its gradients to the features and to the weights.
#include "../common/host.h"

#include "../common/columns_plan.h"
#include "../common/scatter_plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsThreeInterpolateTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_tile);
TILING_DATA_FIELD_DEF(int64_t, channels_step);
TILING_DATA_FIELD_DEF(int64_t, targets);
TILING_DATA_FIELD_DEF(int64_t, targets_tile);
TILING_DATA_FIELD_DEF(int32_t, feature_type);
TILING_DATA_FIELD_DEF(int32_t, index_type);
TILING_DATA_FIELD_DEF(int32_t, weight_type);
TILING_DATA_FIELD_DEF(int32_t, whole_rows);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsThreeInterpolate, MsOpsThreeInterpolateTiling)

BEGIN_TILING_DATA_DEF(MsOpsThreeInterpolateSumsTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_tile);
TILING_DATA_FIELD_DEF(int64_t, lanes);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int32_t, index_type);
TILING_DATA_FIELD_DEF(int32_t, weight_type);
TILING_DATA_FIELD_DEF(int32_t, grad_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsThreeInterpolateSums, MsOpsThreeInterpolateSumsTiling)

BEGIN_TILING_DATA_DEF(MsOpsThreeInterpolateGradWeightTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_step);
TILING_DATA_FIELD_DEF(int64_t, targets);
TILING_DATA_FIELD_DEF(int64_t, targets_tile);
TILING_DATA_FIELD_DEF(int64_t, whole_rows);
TILING_DATA_FIELD_DEF(int32_t, feature_type);
TILING_DATA_FIELD_DEF(int32_t, index_type);
TILING_DATA_FIELD_DEF(int32_t, weight_type);
TILING_DATA_FIELD_DEF(int32_t, grad_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsThreeInterpolateGradWeight, MsOpsThreeInterpolateGradWeightTiling)

}  // namespace optiling

namespace ms_ops {

struct ThreeInterpolate {
  using Tiling = optiling::MsOpsThreeInterpolateTiling;

  static Signature Describe() {
    return {{Floats("features"), Ints("indices"), Floats("weight")}, {Like("interpolated", 0)}, {}};
  }

  static Shapes Infer(const Call& call) {
    const Shape features = call.Input(0, {kAny, kAny, kAny});
    const Shape weight = call.Input(2, call.Input(1, {features[0], kAny, 3}));
    return {{weight[0], features[1], weight[1]}};
  }

  // The fields that all three kernels have.
  template <typename AnyTiling>
  static void SetSizes(const Call& call, AnyTiling& t) {
    t.set_batch(call.Input(0)[0]);
    t.set_channels(call.Input(0)[1]);
    t.set_points(call.Input(0)[2]);
    t.set_index_type(call.Type(1));
    t.set_weight_type(call.Type(2));
  }

  // Plans the gather of the three taps, which the weights' gradient makes too.
  template <typename AnyTiling>
  static ColumnPlan PlanTaps(const Call& call, const Chip& chip, bool split_channels,
                             AnyTiling& t) {
    constexpr int64_t kMaxBlock = 2304;
    SetSizes(call, t);
    t.set_targets(call.Input(1)[1]);
    t.set_feature_type(call.Type(0));
    const ColumnPlan plan = PlanColumns(
        {t.get_batch(), t.get_channels(), t.get_points(), t.get_targets(), 3, call.ItemBytes(0),
         call.ItemBytes(1) + call.ItemBytes(2), kMaxBlock, split_channels},
        chip);
    t.set_whole_rows(plan.whole_rows);
    t.set_targets_tile(plan.output_tile);
    t.set_channels_step(plan.channel_step);
    return plan;
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const ColumnPlan plan = PlanTaps(call, chip, true, t);
    t.set_channels_tile(plan.channel_tile);
    Launch launch(t.get_batch() * CeilDiv(t.get_targets(), plan.output_tile) *
                  CeilDiv(t.get_channels(), plan.channel_tile));
    if (!chip.CanShare(t.get_targets() * call.ItemBytes(0))) launch.max_cores = 1;
    return launch;
  }
};

static Signature DescribeGradient(const Operand& output) {
  Signature signature = ThreeInterpolate::Describe();
  signature.inputs.push_back(Floats("grad"));
  signature.outputs = {output};
  return signature;
}

// MsOpsGroupPointsGrad turns these into the gradient to the features.
struct ThreeInterpolateSums {
  using Tiling = optiling::MsOpsThreeInterpolateSumsTiling;

  static Signature Describe() { return DescribeGradient(Cleared(Float32("sums"))); }

  static Shapes Infer(const Call& call) {
    call.Input(3, ThreeInterpolate::Infer(call)[0]);
    const Shape& features = call.Input(0);
    return {SumsFor({features[0], features[2], features[1]})};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    ThreeInterpolate::SetSizes(call, t);
    t.set_grad_type(call.Type(3));
    return TileScatter(call.Input(1)[1], chip, t);
  }
};

struct ThreeInterpolateGradWeight {
  using Tiling = optiling::MsOpsThreeInterpolateGradWeightTiling;

  static Signature Describe() { return DescribeGradient(Like("grad_weight", 2)); }

  static Shapes Infer(const Call& call) {
    call.Input(3, ThreeInterpolate::Infer(call)[0]);
    return {call.Input(2)};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const ColumnPlan plan = ThreeInterpolate::PlanTaps(call, chip, false, t);
    t.set_grad_type(call.Type(3));
    Launch launch(t.get_batch() * CeilDiv(t.get_targets(), plan.output_tile));
    if (!chip.CanShare(3 * t.get_targets() * call.ItemBytes(2))) launch.max_cores = 1;
    return launch;
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsThreeInterpolate, ms_ops::ThreeInterpolate);
OP_ADD(MsOpsThreeInterpolate);
MS_OPS_DEFINE(MsOpsThreeInterpolateSums, ms_ops::ThreeInterpolateSums);
OP_ADD(MsOpsThreeInterpolateSums);
MS_OPS_DEFINE(MsOpsThreeInterpolateGradWeight, ms_ops::ThreeInterpolateGradWeight);
OP_ADD(MsOpsThreeInterpolateGradWeight);
}  // namespace ops
