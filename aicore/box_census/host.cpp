// The host side of the census that roiaware_pool3d and roipoint_pool3d open with.
#include "../common/host.h"

#include "plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsBoxCensusTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, windows);
TILING_DATA_FIELD_DEF(int64_t, windows_tile);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, boxes_tile);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, z_center);
TILING_DATA_FIELD_DEF(int32_t, point_type);
TILING_DATA_FIELD_DEF(int32_t, box_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsRoiawarePool3dCensus, MsOpsBoxCensusTiling)
REGISTER_TILING_DATA_CLASS(MsOpsRoipointPool3dCensus, MsOpsBoxCensusTiling)

}  // namespace optiling

namespace ms_ops {

template <bool kBatched>
struct BoxCensus {
  using Tiling = optiling::MsOpsBoxCensusTiling;

  static Signature Describe() {
    return {{Floats(kBatched ? "points" : "pts"), Floats(kBatched ? "boxes3d" : "rois")},
            {Int32("members"), Cleared(Float32("tallies"))},
            {IntAttr("z_center")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape points =
        call.Input(0, kBatched ? Shape{kAny, kAny, kPointItems} : Shape{kAny, kPointItems});
    Shape boxes =
        call.Input(1, kBatched ? Shape{points[0], kAny, kBoxItems} : Shape{kAny, kBoxItems});
    boxes.pop_back();
    return CensusShapes(boxes, points[kBatched]);
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_batch(kBatched ? call.Input(0)[0] : 1);
    t.set_points(call.Input(0)[kBatched]);
    t.set_boxes(call.Input(1)[kBatched]);
    t.set_windows(Max(CeilDiv(t.get_points(), kWindowPoints), 1));
    t.set_point_type(call.Type(0));
    t.set_box_type(call.Type(1));
    t.set_z_center(call.Int(0, 0, 1));

    // Long tiles of points keep the vector calls long, so the boxes are cut first.
    const int64_t longest = kPointTile / kWindowPoints;
    const int64_t point_tiles = CeilDiv(t.get_windows(), longest);
    t.set_boxes_tile(chip.EvenTile(t.get_boxes(), kBoxTile, 1, t.get_batch() * point_tiles));
    const int64_t copies = t.get_batch() * CeilDiv(t.get_boxes(), t.get_boxes_tile());
    t.set_windows_tile(chip.EvenTile(t.get_windows(), longest, 1, copies));
    return Launch(copies * CeilDiv(t.get_windows(), t.get_windows_tile()));
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsRoiawarePool3dCensus, ms_ops::BoxCensus<false>);
OP_ADD(MsOpsRoiawarePool3dCensus);
MS_OPS_DEFINE(MsOpsRoipointPool3dCensus, ms_ops::BoxCensus<true>);
OP_ADD(MsOpsRoipointPool3dCensus);
}  // namespace ops
