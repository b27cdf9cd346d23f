// The tiling of ball_query. `xyz` comes from axis_to_end, as [batch, 3, points], or as
// [3, points] if it is stacked.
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

struct BallQueryCountedWithSettingsTiling : BallQueryWithSettingsTiling {
  using BallQueryWithSettingsTiling::BallQueryWithSettingsTiling;

  // The counts are the shorter runs, and are written even where there are no slots.
  const Launch launch =
      chip.Storing(centres * sizeof(int32_t), batch* CeilDiv(centres, centres_tile));
};

struct StackBallQueryWithSettingsTiling : BallQueryCountedWithSettingsTiling {
  using BallQueryCountedWithSettingsTiling::BallQueryCountedWithSettingsTiling;

  int64_t scans = Size("B");
  int32_t point_counts_type = TypeOf("xyz_batch_cnt");
  int32_t centre_counts_type = TypeOf("center_xyz_batch_cnt");
};

}  // namespace ms_ops
