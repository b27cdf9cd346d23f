// The tiling of ball_query. `xyz` comes from axis_to_end, as [batch, 3, points].
#include "../common/neighbours_plan.h"

namespace ms_ops {

struct BallQueryTiling : SearchTiling {
  // Most centres drop out early, so a small group would load many tiles for a single centre.
  BallQueryTiling(const Arguments& call, const Chip& chip)
      : SearchTiling(call, chip,
                     {"xyz", "center_xyz", false, call.Int("sample_num"), kMaxCentres}) {}

  // Radii that differ may have been rounded to the same float.
  const float max_radius = Float("max_radius");
  const float min_radius = Float("min_radius", 0, max_radius);
  float min_square = min_radius * min_radius;
  float max_square = max_radius * max_radius;
};

}  // namespace ms_ops
