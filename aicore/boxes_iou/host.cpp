// The host side of boxes_iou, which serves boxes_overlap_bev, boxes_iou_bev and boxes_iou3d.
#include "../common/host.h"

#include "../common/box_layout.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsBoxesIouTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int32_t, a_type);
TILING_DATA_FIELD_DEF(int32_t, b_type);
TILING_DATA_FIELD_DEF(int32_t, measure);
TILING_DATA_FIELD_DEF(int32_t, aligned);
TILING_DATA_FIELD_DEF(int64_t, z_center);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsBoxesIou, MsOpsBoxesIouTiling)

}  // namespace optiling

namespace ms_ops {

struct BoxesIou {
  using Tiling = optiling::MsOpsBoxesIouTiling;

  static Signature Describe() {
    return {{Floats("boxes_a"), Floats("boxes_b")},
            {Float32("overlap")},
            {IntAttr("measure"), IntAttr("aligned"), IntAttr("z_center")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape a = call.Input(0, {kAny, kBoxItems});
    if (call.Int(1, 0, 1)) return {Shape{call.Input(1, a)[0]}};
    return {Shape{a[0], call.Input(1, {kAny, kBoxItems})[0]}};
  }

  // Aligned pairs are one column.
  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const bool aligned = call.Int(1);
    const int64_t rows = call.Input(0)[0];
    const int64_t columns = aligned ? 1 : call.Input(1)[0];
    // Steps of two blocks let a last tile borrow one, where a run could be shorter than that.
    const int64_t row_step = chip.CanShare(columns * sizeof(float)) ? 1 : 16;
    const int64_t width = rows >= chip.cores ? Chip::LongestTile(columns, kPairColumns, 16)
                                             : chip.EvenTile(columns, kPairColumns, 16, rows);
    const int64_t height =
        chip.EvenTile(rows, aligned ? kPairColumns : Min(kPairRows, kIouTileItems / width),
                      row_step, CeilDiv(columns, width));
    t.set_rows(rows);
    t.set_rows_tile(height);
    t.set_columns(columns);
    t.set_columns_tile(width);
    t.set_a_type(call.Type(0));
    t.set_b_type(call.Type(1));
    t.set_measure(call.Int(0, 0, 2));
    t.set_aligned(aligned);
    t.set_z_center(call.Int(2, 0, 1));
    return Launch(CeilDiv(rows, height) * CeilDiv(columns, width));
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsBoxesIou, ms_ops::BoxesIou);
OP_ADD(MsOpsBoxesIou);
}  // namespace ops
