// The tiling of roiaware_pool3d, its indices, and the last two launches of its gradient.
#include "../common/matrix_plan.h"
#include "sizes.h"

namespace ms_ops {

// `row_bytes` is the shortest row that the kernel stores.
struct VoxelTiling : Tiling {
  VoxelTiling(const Arguments& call, const Chip& chip, int64_t row_bytes)
      : Tiling(call, chip), fewest_rows(chip.CanShare(row_bytes) ? 1 : kNarrowRow) {}

  int64_t rois = Size("R");
  int64_t points = Size("N");
  int64_t channels = Size("C");
  int64_t slots = Int("max_pts_per_voxel", 1);
  int32_t out_x = Int("out_x", 1, kMaxSide);
  int32_t out_y = Int("out_y", 1, kMaxSide);
  int32_t out_z = Int("out_z", 1, kMaxSide);
  int64_t voxels = CountVoxels();
  int64_t fewest_rows;
  int32_t average = Flag("mode");
  int32_t roi_type = TypeOf("rois");
  int32_t point_type = TypeOf("pts");
  int32_t feature_type = TypeOf("pts_feature");
  int32_t z_center = Flag("z_center");
  // A unit is one core's share, which the kernel finds; see common/box_share.h.
  int64_t shares = chip.CoresFor(rois * voxels / fewest_rows);
  int64_t shares_tile = 1;
  const int64_t list_bytes = RoundUp(points, kPointTile) * kListItems * sizeof(int32_t);
  const int64_t workspace_bytes = shares * list_bytes;
  const Launch launch = Launch(shares, workspace_bytes);

  int64_t CountVoxels() const {
    const int64_t columns = static_cast<int64_t>(out_x) * out_y;
    Require(columns <= INT32_MAX / out_z, "an RoI has at most 2^31 - 1 voxels");
    return columns * out_z;
  }
};

struct RoiawarePool3dTiling : VoxelTiling {
  RoiawarePool3dTiling(const Arguments& call, const Chip& chip)
      : VoxelTiling(call, chip, call.Size("C") * call.ItemBytes("pts_feature")) {}
};

struct RoiawarePool3dIndicesTiling : VoxelTiling {
  RoiawarePool3dIndicesTiling(const Arguments& call, const Chip& chip)
      : VoxelTiling(call, chip,
                    Least(call.Size("C"), call.Int("max_pts_per_voxel")) * sizeof(int32_t)) {}
};

struct RoiawarePool3dSumsTiling : VoxelTiling {
  RoiawarePool3dSumsTiling(const Arguments& call, const Chip& chip)
      : VoxelTiling(call, chip, kBlockBytes) {}

  static std::string ClearedOutput() { return "sums"; }
};

struct RoiawarePool3dGradTiling : CopyTiling {
  RoiawarePool3dGradTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.Size("N"), call.Size("C"), call.TypeOf("pts_feature")) {}
};

}  // namespace ms_ops
