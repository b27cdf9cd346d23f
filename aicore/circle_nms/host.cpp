// The tiling of the first two stages of circle_nms. The last is that of nms3d.
#include "../nms3d/plan.h"
#include "../nms3d_mask/plan.h"

namespace ms_ops {

struct CircleNmsSortTiling : ScoreSortTiling {
  // Fewer keys at a time leave UB for taking the scores out of their rows.
  CircleNmsSortTiling(const Arguments& call, const Chip& chip)
      : ScoreSortTiling(call, chip, 5120) {}

  int32_t type = TypeOf("dets");
};

using CircleNmsPairsWithSettingsTiling = SuppressionTiling;

}  // namespace ms_ops
