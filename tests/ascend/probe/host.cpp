// An operator that exists to test aicore/common. Its spec is in test_common.py.
#include "../../../aicore/common/tiling.h"

namespace ms_ops {

struct ProbeTiling : Tiling {
  using Tiling::Tiling;

  int64_t count = Size("N");
  const Launch launch = Launch(1);
};

}  // namespace ms_ops
