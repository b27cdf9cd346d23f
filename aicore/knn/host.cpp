// The host side of knn and three_nn. The points that are searched come as [batch, 3, points]: from
// axis_to_end, unless they were given that way.
#include "../common/host.h"

#include "../common/neighbours_plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsKnnTiling)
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
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsKnn, MsOpsKnnTiling)
REGISTER_TILING_DATA_CLASS(MsOpsThreeNn, MsOpsKnnTiling)

}  // namespace optiling

namespace ms_ops {

// In scan order, a late centre's list is replaced far more often than an early one's.
constexpr int64_t kLeastGroup = 4;

static Launch RequirePoints(const Launch& launch, int64_t points) {
  Require(launch.units == 0 || points > 0, "there are no points to pick from");
  return launch;
}

struct Knn {
  using Tiling = optiling::MsOpsKnnTiling;

  static Signature Describe() {
    return {{Floats("xyz"), Floats("center_xyz")},
            {Int32("indices")},
            {IntAttr("k"), IntAttr("transposed")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape sizes = InferCentres(call, 0, call.Int(1, 0, 1));
    return {{sizes[0], call.Int(0, 1), sizes[1]}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return RequirePoints(TileSearch(call, chip, 0, call.Int(1), call.Int(0), kLeastGroup, t),
                         call.Input(0)[2]);
  }
};

struct ThreeNn {
  using Tiling = optiling::MsOpsKnnTiling;

  static Signature Describe() {
    return {{Floats("target"), Floats("source")}, {Float32("distance"), Int32("indices")}, {}};
  }

  static Shapes Infer(const Call& call) {
    const Shape sizes = InferCentres(call, 1, false);
    return Shapes(2, {sizes[0], sizes[1], 3});
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return RequirePoints(TileSearch(call, chip, 1, false, 3, kLeastGroup, t), call.Input(1)[2]);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsKnn, ms_ops::Knn);
OP_ADD(MsOpsKnn);
MS_OPS_DEFINE(MsOpsThreeNn, ms_ops::ThreeNn);
OP_ADD(MsOpsThreeNn);
}  // namespace ops
