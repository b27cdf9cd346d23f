// The tiling of diff_iou_rotated and of its gradient. The batches are one list of pairs.
#include "../common/box_plan.h"

namespace ms_ops {

struct DiffIouRotatedGradTiling : Tiling {
  using Tiling::Tiling;

  int32_t with_heights = Flag("with_heights");
  int32_t a_type = TypeOf("input0");
  int32_t b_type = TypeOf("input1");
  int64_t rows = Size("B") * Size("N");
  // Steps of two blocks let a last tile borrow one.
  int64_t rows_tile = FewTiles(chip, rows, kPairColumns, 16, 1);
  const Launch launch = Launch(CeilDiv(rows, rows_tile));
};

// To the kernel of boxes_iou, aligned pairs are a matrix of one column.
struct DiffIouRotatedTiling : DiffIouRotatedGradTiling {
  using DiffIouRotatedGradTiling::DiffIouRotatedGradTiling;

  int32_t aligned = 1;
  int64_t columns = 1;
  int64_t columns_tile = 16;
};

}  // namespace ms_ops
