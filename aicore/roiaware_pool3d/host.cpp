// The host side of roiaware_pool3d, its indices, and the last two launches of its gradient.
#include "../common/host.h"

#include "../box_census/plan.h"
#include "../common/matrix_plan.h"
#include "sizes.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsRoiawarePool3dTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, shares);
TILING_DATA_FIELD_DEF(int64_t, shares_tile);
TILING_DATA_FIELD_DEF(int64_t, rois);
TILING_DATA_FIELD_DEF(int64_t, voxels);
TILING_DATA_FIELD_DEF(int64_t, fewest_rows);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, slots);
TILING_DATA_FIELD_DEF(int32_t, out_x);
TILING_DATA_FIELD_DEF(int32_t, out_y);
TILING_DATA_FIELD_DEF(int32_t, out_z);
TILING_DATA_FIELD_DEF(int32_t, average);
TILING_DATA_FIELD_DEF(int32_t, roi_type);
TILING_DATA_FIELD_DEF(int32_t, point_type);
TILING_DATA_FIELD_DEF(int32_t, feature_type);
TILING_DATA_FIELD_DEF(int32_t, z_center);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsRoiawarePool3d, MsOpsRoiawarePool3dTiling)
REGISTER_TILING_DATA_CLASS(MsOpsRoiawarePool3dIndices, MsOpsRoiawarePool3dTiling)
REGISTER_TILING_DATA_CLASS(MsOpsRoiawarePool3dSums, MsOpsRoiawarePool3dTiling)

BEGIN_TILING_DATA_DEF(MsOpsRoiawarePool3dGradTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int64_t, type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsRoiawarePool3dGrad, MsOpsRoiawarePool3dGradTiling)

}  // namespace optiling

namespace ms_ops {

struct RoiawarePool3d {
  using Tiling = optiling::MsOpsRoiawarePool3dTiling;
  enum Attr { kOutX, kOutY, kOutZ, kSlots, kMode, kZCenter };

  static Signature Describe() {
    return {{Floats("rois"), Floats("pts"), Floats("pts_feature"), Int32("members"),
             Float32("tallies")},
            {Like("pooled", 2)},
            {IntAttr("out_x"), IntAttr("out_y"), IntAttr("out_z"), IntAttr("max_pts_per_voxel"),
             IntAttr("mode"), IntAttr("z_center")}};
  }

  static Shape Features(const Call& call) {
    return call.Input(2, {call.Input(1, {kAny, kPointItems})[0], kAny});
  }

  static Shapes Infer(const Call& call) {
    const Shape pooled = {call.Input(0, {kAny, kBoxItems})[0], call.Int(kOutX, 1, kMaxSide),
                          call.Int(kOutY, 1, kMaxSide), call.Int(kOutZ, 1, kMaxSide),
                          Features(call)[1]};
    Require(pooled[1] * pooled[2] <= INT32_MAX / pooled[3], "an RoI has at most 2^31 - 1 voxels");
    CheckCensus(call, 3, {pooled[0]}, Features(call)[0]);
    return {pooled};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return TileRows(call, chip, call.Input(2)[1] * call.ItemBytes(2), t);
  }

  // `row_bytes` is the shortest row that the kernel stores.
  static Launch TileRows(const Call& call, const Chip& chip, int64_t row_bytes, Tiling& t) {
    const int64_t rois = call.Input(0)[0];
    const int64_t voxels = call.Int(kOutX) * call.Int(kOutY) * call.Int(kOutZ);
    t.set_rois(rois);
    t.set_voxels(voxels);
    t.set_fewest_rows(chip.CanShare(row_bytes) ? 1 : kNarrowRow);
    t.set_points(call.Input(1)[0]);
    t.set_channels(call.Input(2)[1]);
    t.set_slots(call.Int(kSlots, 1));
    t.set_out_x(call.Int(kOutX));
    t.set_out_y(call.Int(kOutY));
    t.set_out_z(call.Int(kOutZ));
    t.set_average(call.Int(kMode, 0, 1));
    t.set_roi_type(call.Type(0));
    t.set_point_type(call.Type(1));
    t.set_feature_type(call.Type(2));
    t.set_z_center(call.Int(kZCenter, 0, 1));
    const int64_t shares = SetShares(chip, rois * voxels / t.get_fewest_rows(), t);
    const int64_t list_bytes = RoundUp(t.get_points(), kPointTile) * kListItems * sizeof(int32_t);
    return Launch(shares, shares * list_bytes);
  }
};

struct RoiawarePool3dIndices : RoiawarePool3d {
  static Signature Describe() {
    Signature signature = RoiawarePool3d::Describe();
    signature.outputs = {Int32("argmax"), Int32("pts_idx_of_voxels")};
    return signature;
  }

  static Shapes Infer(const Call& call) {
    Shapes shapes(2, RoiawarePool3d::Infer(call)[0]);
    shapes[1].back() = call.Int(kSlots, 1);
    return shapes;
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return TileRows(call, chip, Min(call.Input(2)[1], call.Int(kSlots)) * sizeof(int32_t), t);
  }
};

struct RoiawarePool3dSums : RoiawarePool3d {
  static Signature Describe() {
    Signature signature = RoiawarePool3d::Describe();
    signature.inputs.push_back(Like("grad", 2));
    signature.outputs = {Cleared(Float32("sums"))};
    return signature;
  }

  static Shapes Infer(const Call& call) {
    call.Input(5, RoiawarePool3d::Infer(call)[0]);
    return {SumsFor(Features(call))};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return TileRows(call, chip, kBlockBytes, t);
  }
};

struct RoiawarePool3dGrad {
  using Tiling = optiling::MsOpsRoiawarePool3dGradTiling;

  static Signature Describe() {
    return {{Floats("pts_feature"), Float32("sums")}, {Like("grad_pts_feature", 0)}, {}};
  }

  static Shapes Infer(const Call& call) {
    const Shape features = call.Input(0, {kAny, kAny});
    call.Input(1, SumsFor(features));
    return {features};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return TileCopy(chip, 1, call.Input(0)[0], call.Input(0)[1], call.Type(0), t);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsRoiawarePool3d, ms_ops::RoiawarePool3d);
OP_ADD(MsOpsRoiawarePool3d);
MS_OPS_DEFINE(MsOpsRoiawarePool3dIndices, ms_ops::RoiawarePool3dIndices);
OP_ADD(MsOpsRoiawarePool3dIndices);
MS_OPS_DEFINE(MsOpsRoiawarePool3dSums, ms_ops::RoiawarePool3dSums);
OP_ADD(MsOpsRoiawarePool3dSums);
MS_OPS_DEFINE(MsOpsRoiawarePool3dGrad, ms_ops::RoiawarePool3dGrad);
OP_ADD(MsOpsRoiawarePool3dGrad);
}  // namespace ops
