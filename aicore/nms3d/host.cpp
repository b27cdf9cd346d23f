// The tiling of the three stages of nms3d, whose tensors have a batch axis or none, and of the
// sort of nms_rotated.
#include "../nms3d_mask/plan.h"
#include "plan.h"

namespace ms_ops {

struct LabelledSortTiling : ScoreSortTiling {
  using ScoreSortTiling::ScoreSortTiling;

  int32_t score_type = TypeOf("scores");
  int32_t label_type = TypeOf("labels");
  int32_t use_labels = Flag("use_labels");
};

struct Nms3dSortTiling : LabelledSortTiling {
  using LabelledSortTiling::LabelledSortTiling;

  int32_t box_type = TypeOf("boxes");
  int32_t use_yaw = Flag("use_yaw");
};

struct NmsRotatedSortTiling : LabelledSortTiling {
  using LabelledSortTiling::LabelledSortTiling;

  int32_t box_type = TypeOf("dets");
  int32_t clockwise = Flag("clockwise");
};

struct Nms3dPairsWithSettingsTiling : SuppressionTiling {
  using SuppressionTiling::SuppressionTiling;

  int32_t box_type = TypeOf("sorted");
  int32_t use_labels = Flag("use_labels");
};

struct Nms3dPairsTiling : Nms3dPairsWithSettingsTiling {
  using Nms3dPairsWithSettingsTiling::Nms3dPairsWithSettingsTiling;

  float iou_threshold = Float("iou_threshold", 0, 1);
};

struct Nms3dWalkTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = SizeOr("B", 1);
  // 310P stores a count by the scalar unit, and 16 of them share a cache line.
  int64_t batch_tile = chip.exact_dma ? 1 : 16;
  int64_t boxes = Size("N");
  int64_t max_output = Int("max_output");
  const Launch launch = WalkLaunch(CeilDiv(batch, batch_tile), boxes, chip);
};

// An OpDef picks its outputs' types by its inputs', so each type of `keep` is an op type.
using Nms3dWalkPaddedTiling = Nms3dWalkTiling;

}  // namespace ms_ops
