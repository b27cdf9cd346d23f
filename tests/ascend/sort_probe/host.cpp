// An operator that exists to test the shared sort. Its spec is in test_sort.py.
#include "../../../aicore/common/sort_plan.h"
#include "../../../aicore/common/tiling.h"

namespace ms_ops {

struct SortProbeTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = Size("B");
  int64_t count = Size("N");
  int64_t count_step = SortStep(count, Int("longest_step"));
  int32_t integers = Flag("integers");
  const Launch launch = Launch(batch, chip.CoresFor(batch) * SortWorkspaceBytes(count, count_step));
};

}  // namespace ms_ops
