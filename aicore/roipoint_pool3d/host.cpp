// The host side of roipoint_pool3d.
#include "../common/host.h"

#include "../box_census/plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsRoipointPool3dTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, shares);
TILING_DATA_FIELD_DEF(int64_t, shares_tile);
TILING_DATA_FIELD_DEF(int64_t, scans);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, fewest_rows);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, samples);
TILING_DATA_FIELD_DEF(int32_t, point_type);
TILING_DATA_FIELD_DEF(int32_t, feature_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsRoipointPool3d, MsOpsRoipointPool3dTiling)

}  // namespace optiling

namespace ms_ops {

struct RoipointPool3d {
  using Tiling = optiling::MsOpsRoipointPool3dTiling;

  static Signature Describe() {
    return {{Floats("points"), Floats("point_features"), Int32("members"), Float32("tallies")},
            {Like("pooled", 1), Int32("empty_flag")},
            {IntAttr("num_sampled_points")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape points = call.Input(0, {kAny, kAny, kPointItems});
    const Shape features = call.Input(1, {points[0], points[1], kAny});
    const Shape boxes = call.Input(2, {features[0], kAny, kAny});
    CheckCensus(call, 2, {boxes[0], boxes[1]}, features[1]);
    const int64_t row = features[2] == kAny ? kAny : features[2] + kPointItems;
    return {Shape{boxes[0], boxes[1], call.Int(0, 1), row}, Shape{boxes[0], boxes[1]}};
  }

  // `boxes` counts those of all scans. Eight rows fill a block.
  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_scans(call.Input(0)[0]);
    t.set_boxes(Product(call.Input(2), 0, 2));
    t.set_fewest_rows(chip.exact_dma ? 1 : 8);
    t.set_points(call.Input(0)[1]);
    t.set_channels(call.Input(1)[2]);
    t.set_samples(call.Int(0));
    t.set_point_type(call.Type(0));
    t.set_feature_type(call.Type(1));
    const int64_t rows = Min(t.get_boxes(), INT32_MAX) * t.get_samples();
    return Launch(SetShares(chip, rows / t.get_fewest_rows(), t));
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsRoipointPool3d, ms_ops::RoipointPool3d);
OP_ADD(MsOpsRoipointPool3d);
}  // namespace ops
