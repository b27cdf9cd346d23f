// The tiling of nms3d_mask and gather_nms3d_mask.
#include "plan.h"

namespace ms_ops {

struct Nms3dMaskWithSettingsTiling : SuppressionTiling {
  using SuppressionTiling::SuppressionTiling;

  int32_t box_type = TypeOf("boxes");
};

struct Nms3dMaskTiling : Nms3dMaskWithSettingsTiling {
  using Nms3dMaskWithSettingsTiling::Nms3dMaskWithSettingsTiling;

  float iou_threshold = Float("iou_threshold", 0, 1);
};

struct GatherNms3dMaskTiling : Tiling {
  using Tiling::Tiling;

  int64_t boxes = Size("N");
  const Launch launch = WalkLaunch(1, boxes, chip);
};

}  // namespace ms_ops
