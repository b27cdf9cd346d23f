// The host side of points_in_boxes, which serves points_in_boxes_part and points_in_boxes_all.
#include "../common/host.h"

#include "../common/box_layout.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsPointsInBoxesTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int32_t, point_type);
TILING_DATA_FIELD_DEF(int32_t, box_type);
TILING_DATA_FIELD_DEF(int32_t, all_boxes);
TILING_DATA_FIELD_DEF(int32_t, z_center);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsPointsInBoxes, MsOpsPointsInBoxesTiling)

}  // namespace optiling

namespace ms_ops {

struct PointsInBoxes {
  using Tiling = optiling::MsOpsPointsInBoxesTiling;

  static Signature Describe() {
    return {{Floats("points"), Floats("boxes")},
            {Int32("inside")},
            {IntAttr("all_boxes"), IntAttr("z_center")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape points = call.Input(0, {kAny, kAny, kPointItems});
    const Shape boxes = call.Input(1, {points[0], kAny, kBoxItems});
    if (call.Int(0, 0, 1)) return {Shape{boxes[0], points[1], boxes[1]}};
    return {Shape{boxes[0], points[1]}};
  }

  // `columns` are those of the output: one for each box, or one in all.
  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const int64_t batch = call.Input(0)[0];
    const int64_t points = call.Input(0)[1];
    const int64_t columns = call.Int(0) ? call.Input(1)[1] : 1;
    // Steps of two blocks let a last tile borrow one.
    t.set_columns_tile(Chip::LongestTile(columns, kBoxTile, 16));
    const int64_t copies = batch * CeilDiv(columns, t.get_columns_tile());
    t.set_points_tile(chip.EvenTile(points, kPointTile, 16, copies));
    t.set_batch(batch);
    t.set_points(points);
    t.set_columns(columns);
    t.set_boxes(call.Input(1)[1]);
    t.set_point_type(call.Type(0));
    t.set_box_type(call.Type(1));
    t.set_all_boxes(call.Int(0));
    t.set_z_center(call.Int(1, 0, 1));
    Launch launch(copies * CeilDiv(points, t.get_points_tile()));
    if (!chip.CanShare(Min(points * columns, kBlockBytes) * sizeof(int32_t))) launch.max_cores = 1;
    return launch;
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsPointsInBoxes, ms_ops::PointsInBoxes);
OP_ADD(MsOpsPointsInBoxes);
}  // namespace ops
