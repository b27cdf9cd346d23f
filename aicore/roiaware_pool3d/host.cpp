// The tiling of roiaware_pool3d, its indices, and its gradient.
#include "../common/matrix_plan.h"
#include "sizes.h"

namespace ms_ops {

struct VoxelTiling : Tiling {
  using Tiling::Tiling;

  int64_t rois = Size("R");
  int64_t points = Size("N");
  int64_t channels = Size("C");
  int64_t slots = Int("max_pts_per_voxel", 1);
  int32_t out_x = Int("out_x", 1, kMaxSide);
  int32_t out_y = Int("out_y", 1, kMaxSide);
  int32_t out_z = Int("out_z", 1, kMaxSide);
  int64_t voxels = CountVoxels();
  int32_t average = Flag("mode");
  int32_t point_type = TypeOf("pts");
  int32_t z_center = Flag("z_center");
  const int64_t list_bytes = RoundUp(points, kWordPoints) * kListItems * sizeof(int32_t);
  const int64_t route_width = average ? kTallyItems : channels;

  int64_t CountVoxels() const {
    const int64_t columns = static_cast<int64_t>(out_x) * out_y;
    Require(columns <= INT32_MAX / out_z, "an RoI has at most 2^31 - 1 voxels");
    return columns * out_z;
  }
};

// For pooling.h. A unit is one core's share, which the kernel finds; see common/box_share.h.
struct PoolingTiling : VoxelTiling {
  using VoxelTiling::VoxelTiling;

  int32_t roi_type = TypeOf("rois");
  int32_t feature_type = TypeOf("pts_feature");
  int64_t shares = chip.CoresFor(rois * Most(voxels / kFewestRows, 1));
  int64_t shares_tile = 1;

  // `row_bytes` is the shortest row that the kernel stores.
  Launch Storing(int64_t row_bytes) const {
    return chip.Storing(row_bytes > 0 ? Least(voxels, kFewestRows) * row_bytes : kBlockBytes,
                        shares, shares * list_bytes);
  }
};

struct RoiawarePool3dTiling : PoolingTiling {
  using PoolingTiling::PoolingTiling;

  const Launch launch = Storing(channels * ItemBytes("pts_feature"));
};

struct RoiawarePool3dIndicesTiling : PoolingTiling {
  using PoolingTiling::PoolingTiling;

  const Launch launch = Storing(Least(channels > 0 ? channels : slots, slots) * sizeof(int32_t));
};

struct RoiawarePool3dRoutesTiling : PoolingTiling {
  using PoolingTiling::PoolingTiling;

  const Launch launch = Storing(route_width * sizeof(int32_t));
};

// For spread.h.
struct SpreadingTiling : VoxelTiling {
  using VoxelTiling::VoxelTiling;

  int32_t grad_type = TypeOf("grad");
  int64_t channels_tile = Chip::LongestTile(channels, kSumColumns, 16);
  int64_t pitch = RoundUp(Least(Most(channels, 1), channels_tile), kBlockBytes / ItemBytes("grad"));
  const int64_t copies = CeilDiv(channels, channels_tile);
  int64_t points_tile = PointsTile();
  const int64_t tiles = copies * CeilDiv(points, points_tile);

  // A part of a window. Some hold far more pairs than others, so each core should get several.
  int64_t PointsTile() const {
    constexpr int64_t kTilesPerCore = 3;
    int64_t tile = kWindowPoints;
    while (tile > kWordPoints &&
           (tile * pitch > kSumItems || points * copies < tile * kTilesPerCore * chip.cores)) {
      tile /= 2;
    }
    return tile;
  }
};

struct RoiawarePool3dSpreadTiling : SpreadingTiling {
  using SpreadingTiling::SpreadingTiling;

  const Launch launch = Launch(tiles);
};

// The workspace holds the list, the frames and the routes.
struct RoiawarePool3dSumsTiling : SpreadingTiling {
  using SpreadingTiling::SpreadingTiling;

  int32_t roi_type = TypeOf("rois");
  int32_t feature_type = TypeOf("pts_feature");
  int64_t frames_offset = list_bytes;
  int64_t routes_offset = frames_offset + rois * kFrameItems * sizeof(float);
  const Launch launch = OnOneCore();

  Launch OnOneCore() const {
    Launch whole(tiles, routes_offset + rois * voxels * route_width * sizeof(int32_t));
    whole.one_core = true;
    return whole;
  }
};

struct RoiawarePool3dGradTiling : CopyTiling {
  RoiawarePool3dGradTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.Size("N"), call.Size("C"), call.TypeOf("pts_feature")) {}
};

}  // namespace ms_ops
