// The tiling of ball_query. `xyz` comes from axis_to_end, as [batch, 3, points].
#include "../common/neighbours_plan.h"

namespace ms_ops {

struct BallQueryWithSettingsTiling : SearchTiling {
  // Most centres drop out early, so a small group would load many tiles for a single centre.
  BallQueryWithSettingsTiling(const Arguments& call, const Chip& chip)
      : SearchTiling(call, chip,
                     {"xyz", "center_xyz", false, call.Int("sample_num"), kMaxCentres}) {}
};

struct BallQueryTiling : BallQueryWithSettingsTiling {
  using BallQueryWithSettingsTiling::BallQueryWithSettingsTiling;

  // Radii that differ may have been rounded to the same float.
  float max_radius = Float("max_radius");
  float min_radius = Float("min_radius", 0, max_radius);
};

}  // namespace ms_ops
