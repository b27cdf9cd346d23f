// The host side of furthest_point_sample_with_features, whose points come from axis_to_end as
// [batch, 3, points].
#include "../common/host.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsFurthestPointSampleWithFeaturesTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_step);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_step);
TILING_DATA_FIELD_DEF(int64_t, picks);
TILING_DATA_FIELD_DEF(int64_t, gap_stride);
TILING_DATA_FIELD_DEF(int32_t, type);
TILING_DATA_FIELD_DEF(int32_t, features_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsFurthestPointSampleWithFeatures,
                           MsOpsFurthestPointSampleWithFeaturesTiling)

}  // namespace optiling

namespace ms_ops {

struct FurthestPointSampleWithFeatures {
  using Tiling = optiling::MsOpsFurthestPointSampleWithFeaturesTiling;

  // A point of a tile takes 64 bytes of UB, and a feature value 12. A tile has at least 64 points,
  // so a step has at most the 128 channels that the kernel allows.
  static constexpr int64_t kMaxStep = 1024;
  static constexpr int64_t kValuesAtOnce = 8192;

  static Signature Describe() {
    return {
        {Floats("points_xyz"), Floats("features")}, {Int32("indices")}, {IntAttr("num_points")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape points = call.Input(0, {kAny, 3, kAny});
    return {{call.Input(1, {points[0], kAny, points[2]})[0], call.Int(0)}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const int64_t points = call.Input(0)[2];
    const int64_t units = call.Int(0) > 0 ? call.Input(0)[0] : 0;
    Require(units == 0 || points > 0, "there are no points to pick from");
    t.set_batch(call.Input(0)[0]);
    t.set_points(points);
    t.set_points_step(Chip::LongestTile(points, kMaxStep, kLanes));
    t.set_channels(call.Input(1)[1]);
    t.set_channels_step(kValuesAtOnce / t.get_points_step());
    t.set_picks(call.Int(0));
    t.set_gap_stride(points > t.get_points_step() ? RoundUp(points, kLanes) : 0);
    t.set_type(call.Type(0));
    t.set_features_type(call.Type(1));
    Launch launch(units, chip.CoresFor(units) * t.get_gap_stride() * sizeof(float));
    if (!chip.CanShare(t.get_picks() * sizeof(int32_t))) launch.max_cores = 1;
    return launch;
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsFurthestPointSampleWithFeatures, ms_ops::FurthestPointSampleWithFeatures);
OP_ADD(MsOpsFurthestPointSampleWithFeatures);
}  // namespace ops
