// The host side of ball_query. `xyz` comes from axis_to_end, as [batch, 3, points].
#include "../common/host.h"

#include "../common/neighbours_plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsBallQueryTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_step);
TILING_DATA_FIELD_DEF(int64_t, centres);
TILING_DATA_FIELD_DEF(int64_t, centres_tile);
TILING_DATA_FIELD_DEF(int64_t, slots);
TILING_DATA_FIELD_DEF(int64_t, slots_step);
TILING_DATA_FIELD_DEF(int32_t, point_type);
TILING_DATA_FIELD_DEF(int32_t, centre_type);
TILING_DATA_FIELD_DEF(int32_t, transposed);
TILING_DATA_FIELD_DEF(float, min_square);
TILING_DATA_FIELD_DEF(float, max_square);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsBallQuery, MsOpsBallQueryTiling)

}  // namespace optiling

namespace ms_ops {

struct BallQuery {
  using Tiling = optiling::MsOpsBallQueryTiling;

  static Signature Describe() {
    return {{Floats("xyz"), Floats("center_xyz")},
            {Int32("indices")},
            {FloatAttr("min_radius"), FloatAttr("max_radius"), IntAttr("sample_num")}};
  }

  static Shapes Infer(const Call& call) {
    // Radii that differ may have been rounded to the same float.
    Require(0 <= call.Float(0) && call.Float(0) <= call.Float(1),
            "min_radius must be from 0 to max_radius");
    const Shape sizes = InferCentres(call, 0, false);
    return {{sizes[0], sizes[1], call.Int(2)}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_min_square(call.Float(0) * call.Float(0));
    t.set_max_square(call.Float(1) * call.Float(1));
    // Most centres drop out early, so a small group would load many tiles for a single centre.
    return TileSearch(call, chip, 0, false, call.Int(2), kMaxCentres, t);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsBallQuery, ms_ops::BallQuery);
OP_ADD(MsOpsBallQuery);
}  // namespace ops
