// The host side of furthest_point_sample, whose points come from axis_to_end as [batch, 3, points],
// and of its form that takes a distance matrix.
#include "../common/host.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsFurthestPointSampleTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_step);
TILING_DATA_FIELD_DEF(int64_t, picks);
TILING_DATA_FIELD_DEF(int64_t, gap_stride);
TILING_DATA_FIELD_DEF(int32_t, type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsFurthestPointSample, MsOpsFurthestPointSampleTiling)
REGISTER_TILING_DATA_CLASS(MsOpsFurthestPointSampleWithDist, MsOpsFurthestPointSampleTiling)

}  // namespace optiling

namespace ms_ops {

struct FurthestPointSample {
  using Tiling = optiling::MsOpsFurthestPointSampleTiling;

  // A point of a tile takes 64 bytes of UB.
  static constexpr int64_t kMaxStep = 2560;

  static Signature Describe() {
    return {{Floats("points_xyz")}, {Int32("indices")}, {IntAttr("num_points")}};
  }

  static Shapes Infer(const Call& call) {
    return {{call.Input(0, {kAny, 3, kAny})[0], call.Int(0)}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const int64_t points = call.Input(0)[2];
    const int64_t units = call.Int(0) > 0 ? call.Input(0)[0] : 0;
    Require(units == 0 || points > 0, "there are no points to pick from");
    t.set_batch(call.Input(0)[0]);
    t.set_points(points);
    t.set_points_step(Chip::LongestTile(points, kMaxStep, kLanes));
    t.set_picks(call.Int(0));
    t.set_gap_stride(points > t.get_points_step() ? RoundUp(points, kLanes) : 0);
    t.set_type(call.Type(0));
    Launch launch(units, chip.CoresFor(units) * t.get_gap_stride() * sizeof(float));
    if (!chip.CanShare(t.get_picks() * sizeof(int32_t))) launch.max_cores = 1;
    return launch;
  }
};

struct FurthestPointSampleWithDist : FurthestPointSample {
  static Signature Describe() {
    return {{Floats("points_dist")}, {Int32("indices")}, {IntAttr("num_points")}};
  }

  static Shapes Infer(const Call& call) {
    const int64_t points = call.Input(0, {kAny, kAny, kAny})[1];
    return {{call.Input(0, {kAny, points, points})[0], call.Int(0)}};
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsFurthestPointSample, ms_ops::FurthestPointSample);
OP_ADD(MsOpsFurthestPointSample);
MS_OPS_DEFINE(MsOpsFurthestPointSampleWithDist, ms_ops::FurthestPointSampleWithDist);
OP_ADD(MsOpsFurthestPointSampleWithDist);
}  // namespace ops
