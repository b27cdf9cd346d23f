// The tiling of nms3d_mask and gather_nms3d_mask.
#include "plan.h"

namespace ms_ops {

struct Nms3dMaskTiling : SuppressionTiling {
  using SuppressionTiling::SuppressionTiling;

  int32_t box_type = TypeOf("boxes");
};

struct GatherNms3dMaskTiling : Tiling {
  using Tiling::Tiling;

  int64_t boxes = Size("N");
  const Launch launch = WalkLaunch(1, boxes, chip);
};

}  // namespace ms_ops
