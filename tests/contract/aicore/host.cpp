// The probes' tiling. One core does all the work.
#include "../../../aicore/common/tiling.h"

namespace ms_ops {

struct OneCoreTiling : Tiling {
  using Tiling::Tiling;

  int64_t rows = Size("N");
  const Launch launch = Launch(1);
};

struct ProbeSelectTiling : OneCoreTiling {
  using OneCoreTiling::OneCoreTiling;

  int64_t columns = Size("C");
  float threshold = Float("threshold");
  int32_t type = TypeOf("values");
};

using ProbeSelectGradTiling = ProbeSelectTiling;

struct ProbeMeasureTiling : OneCoreTiling {
  using OneCoreTiling::OneCoreTiling;

  int64_t width = Size("Width");
  int32_t use_scale = Flag("use_scale");
  int32_t type = TypeOf("values");
  int32_t bias_type = TypeOf("bias");
  int32_t scale_type = TypeOf("scale");
};

using ProbeMeasureGradTiling = ProbeMeasureTiling;

// So many inputs of any float type must all have the same.
struct ProbeManyTiling : OneCoreTiling {
  using OneCoreTiling::OneCoreTiling;

  std::array<float, 5> factors = Padded<5>(Floats("factors"));
  int32_t type = TypeOf("x0");
};

using ProbeManyGradTiling = ProbeManyTiling;

struct ProbeRaggedTiling : OneCoreTiling {
  using OneCoreTiling::OneCoreTiling;

  int64_t scans = Size("B");
  int64_t width = Size("H") * Size("C");
  std::array<int64_t, 4> starts = Padded<4>(Ints("starts"));
  int64_t start_count = Ints("starts").size();
  int32_t base_type = TypeOf("base");
  int32_t type = TypeOf("values");
  int32_t count_type = TypeOf("counts");
};

using ProbeRaggedGradTiling = ProbeRaggedTiling;

}  // namespace ms_ops
