// The tiling of knn and three_nn. The points that are searched come as [batch, 3, points]: from
// axis_to_end, unless they were given that way.
#include "../common/neighbours_plan.h"

namespace ms_ops {

// A smaller group spends much of its work on loading the cloud, and knn would store it in rows that
// are under a block or two.
constexpr int64_t kLeastGroup = 16;

struct KnnTiling : SearchTiling {
  KnnTiling(const Arguments& call, const Chip& chip)
      : SearchTiling(
            call, chip,
            {"xyz", "center_xyz", call.Flag("transposed") == 1, call.Int("k", 1), kLeastGroup}) {}
};

struct ThreeNnTiling : SearchTiling {
  ThreeNnTiling(const Arguments& call, const Chip& chip)
      : SearchTiling(call, chip, {"source", "target", false, 3, kLeastGroup}) {}
};

struct StackThreeNnTiling : SearchTiling {
  StackThreeNnTiling(const Arguments& call, const Chip& chip)
      : SearchTiling(call, chip, {"known", "unknown", false, 3, kLeastGroup}) {}

  int64_t scans = Size("B");
  int32_t point_counts_type = TypeOf("known_batch_cnt");
  int32_t centre_counts_type = TypeOf("unknown_batch_cnt");
};

}  // namespace ms_ops
