// The tiling of points_in_boxes, which serves points_in_boxes_part and points_in_boxes_all.
#include "../common/box_plan.h"

namespace ms_ops {

struct PointsInBoxesTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = Size("B");
  int64_t points = Size("N");
  int64_t boxes = Size("T");
  int32_t all_boxes = Flag("all_boxes");
  // Those of the output: one for each box, or one in all.
  int64_t columns = all_boxes ? boxes : 1;
  // Steps of two blocks let a last tile borrow one.
  int64_t columns_tile = Chip::LongestTile(columns, kBoxTile, 16);
  const int64_t copies = batch * CeilDiv(columns, columns_tile);
  int64_t points_tile = FewTiles(chip, points, kPointTile, 16, copies);
  int32_t point_type = TypeOf("points");
  int32_t box_type = TypeOf("boxes");
  int32_t z_center = Flag("z_center");
  const int64_t tiles = copies * CeilDiv(points, points_tile);
  const Launch launch = chip.Storing(Least(points * columns, kBlockBytes) * sizeof(int32_t), tiles);
};

}  // namespace ms_ops
