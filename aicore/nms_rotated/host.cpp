// The tiling of the last stage of nms_rotated, and of its gradient. The others are in nms3d/.
#include "../common/tiling.h"
#include "limits.h"

namespace ms_ops {

struct NmsRotatedRowsTiling : Tiling {
  using Tiling::Tiling;

  int64_t boxes = Size("N");
  // Twice the least, so that a tile can lend to a short last one.
  int64_t boxes_tile = chip.EvenTile(boxes, kKeptRowsTile, 2 * kKeptRowsLeast);
  int32_t box_type = TypeOf("dets");
  int32_t score_type = TypeOf("scores");
  const Launch launch = Launch(CeilDiv(boxes, boxes_tile));
};

struct NmsRotatedGradTiling : NmsRotatedRowsTiling {
  using NmsRotatedRowsTiling::NmsRotatedRowsTiling;

  int64_t kept = Size("COUNT");
};

}  // namespace ms_ops
