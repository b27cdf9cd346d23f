// The tilings of sparse_batch_norm's launches, and of its gradient's.
#include "../common/channels_plan.h"

namespace ms_ops {

struct SparseBatchNormMomentsTiling : EachPartTiling {
  using EachPartTiling::EachPartTiling;

  int32_t type = TypeOf("features");
};

struct SparseBatchNormStatisticsWithSettingsTiling : AllPartsTiling {
  SparseBatchNormStatisticsWithSettingsTiling(const Arguments& call, const Chip& chip)
      : AllPartsTiling(call, chip) {
    Require(!training || (Size("P") == 2 * kMostParts && TypeOf("parts") == kFloat32),
            "training needs the partial sums");
  }

  int32_t training = Flag("training");
  int32_t mean_type = TypeOf("mean");
  int32_t variance_type = TypeOf("variance");
};

struct SparseBatchNormSumsTiling : SparseBatchNormMomentsTiling {
  using SparseBatchNormMomentsTiling::SparseBatchNormMomentsTiling;

  int32_t relu = Flag("relu");
};

struct SparseBatchNormTiling : SparseBatchNormSumsTiling {
  using SparseBatchNormSumsTiling::SparseBatchNormSumsTiling;

  int32_t added = Flag("added");
  int32_t gamma_type = TypeOf("gamma");
  int32_t beta_type = TypeOf("beta");
  int32_t residual_type = TypeOf("residual");
};

struct SparseBatchNormGradTiling : SparseBatchNormTiling {
  using SparseBatchNormTiling::SparseBatchNormTiling;

  int32_t training = Flag("training");
};

}  // namespace ms_ops
