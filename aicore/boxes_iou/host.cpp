// The tiling of box_iou_rotated, and of boxes_iou, which serves boxes_overlap_bev, boxes_iou_bev
// and boxes_iou3d.
#include "../common/box_plan.h"

namespace ms_ops {

struct PairTilesTiling : Tiling {
  using Tiling::Tiling;

  int32_t aligned = Flag("aligned");
  int64_t rows = Size("M");
  // Aligned pairs are one column.
  int64_t columns = aligned ? 1 : Size("N");
  int64_t columns_tile = Chip::LongestTile(columns, kPairColumns, 16);
  const int64_t copies = CeilDiv(columns, columns_tile);
  const int64_t most_rows = aligned ? kPairColumns : kPairRows;
  // Steps of two blocks let a last tile borrow one, where a run could be shorter than that.
  const int64_t row_step = chip.CanShare(columns * sizeof(float)) ? 1 : 16;
  int64_t rows_tile = FewTiles(chip, rows, most_rows, row_step, copies);
  const Launch launch = Launch(copies * CeilDiv(rows, rows_tile));
};

struct BoxesIouTiling : PairTilesTiling {
  using PairTilesTiling::PairTilesTiling;

  int32_t a_type = TypeOf("boxes_a");
  int32_t b_type = TypeOf("boxes_b");
  int32_t measure = Int("measure", 0, 2);
  int32_t z_center = Flag("z_center");
};

struct BoxIouRotatedTiling : PairTilesTiling {
  using PairTilesTiling::PairTilesTiling;

  int32_t a_type = TypeOf("bboxes1");
  int32_t b_type = TypeOf("bboxes2");
  int32_t iof = Flag("iof");
  int32_t clockwise = Flag("clockwise");
};

}  // namespace ms_ops
