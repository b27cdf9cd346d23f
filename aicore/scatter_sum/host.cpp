// The tiling of the launches that sum a gather's gradient, and of those that finish it.
#include "../common/matrix_plan.h"
#include "plan.h"

namespace ms_ops {

struct ScatterSumTiling : ScatterTiling {
  ScatterSumTiling(const Arguments& call, const Chip& chip)
      : ScatterTiling(call, chip, Product(call.ShapeOf("spare"), 0, 2), 0) {}
};

struct ScatterSumWeightedTiling : ScatterTiling {
  ScatterSumWeightedTiling(const Arguments& call, const Chip& chip)
      : ScatterTiling(call, chip, Product(call.ShapeOf("spare"), 0, 2), call.TypeOf("weight")) {}
};

struct GroupPointsSumsTiling : ScatterTiling {
  GroupPointsSumsTiling(const Arguments& call, const Chip& chip)
      : ScatterTiling(call, chip, 0, 0) {}

  int32_t channels_last = Flag("channels_last");
};

struct ThreeInterpolateSumsTiling : ScatterTiling {
  ThreeInterpolateSumsTiling(const Arguments& call, const Chip& chip)
      : ScatterTiling(call, chip, 0, call.TypeOf("weight")) {}
};

// `features` is not read: it gives the result's shape and type. Without a C it has one channel.
struct GroupPointsGradTiling : CopyTiling {
  GroupPointsGradTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.ShapeOf("sums")[1], call.SizeOr("C", 1),
                   call.TypeOf("features"), call.Flag("channels_last") ? kNeither : kTarget) {}

  int32_t channels_last = Flag("channels_last");
};

struct ScatterSumFinishTiling : GroupPointsGradTiling {
  using GroupPointsGradTiling::GroupPointsGradTiling;

  int64_t spare_rows = Product(ShapeOf("spare"), 0, 2);
};

}  // namespace ms_ops
