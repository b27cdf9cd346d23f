// The tiling of roipoint_pool3d.
#include "../common/tiling.h"

namespace ms_ops {

struct RoipointPool3dTiling : Tiling {
  using Tiling::Tiling;

  int64_t scans = Size("B");
  int64_t boxes = scans * Size("T");
  int64_t points = Size("N");
  int64_t channels = Size("C");
  int64_t samples = Int("num_sampled_points", 1);
  // Cores share a box only in parts of some thousand elements.
  int64_t fewest_rows = CeilDiv(1024, 3 + channels);
  int32_t point_type = TypeOf("points");
  int32_t feature_type = TypeOf("point_features");
  // A unit is one core's share, which the kernel finds; see common/box_share.h. The boxes are
  // capped so that the product cannot overflow.
  int64_t shares = chip.CoresFor(Least(boxes, INT32_MAX) * CeilDiv(samples, fewest_rows));
  int64_t shares_tile = 1;
  const Launch launch = chip.Storing((3 + channels) * ItemBytes("point_features"), shares);
};

}  // namespace ms_ops
