// The tiling of voxelization's own launches. Those that sort the points are in aicore/cells/.
#include "../common/cell_plan.h"

namespace ms_ops {

struct PointsTiling : Tiling {
  using Tiling::Tiling;

  int64_t points = Size("N");
  int64_t channels = Channels(Size("C"));
  int32_t type = TypeOf("points");
  const int64_t item_bytes = ItemBytes("points");

  static int64_t Channels(int64_t channels) {
    Require(channels >= 3, "points must have at least 3 columns");
    return channels;
  }
};

struct DynamicVoxelizationWithSettingsTiling : PointsTiling {
  using PointsTiling::PointsTiling;

  // A point's bytes in UB. Of a long row, it costs less to copy only x, y and z.
  int64_t point_bytes = channels * item_bytes <= 256 ? channels * item_bytes : +kBlockBytes;
  int64_t points_tile = chip.EvenTile(points, Least(32768 / point_bytes, 1024), kLanes, 1, 256);
  std::array<int64_t, 3> grid_size = Padded<3>(Ints("grid_size"));
  const Launch launch = Launch(CeilDiv(points, points_tile));
};

using VoxelizationOrderTiling = PartSortTiling;

// Only the kernel knows how many voxels there are, so it cuts the work into these shares itself.
struct VoxelizationTiling : PointsTiling {
  using PointsTiling::PointsTiling;

  int64_t max_points = Int("max_points", 1);
  int64_t max_voxels = Int("max_voxels");
  int64_t capacity = ShapeOf("voxels")[0];
  int64_t channels_step = Chip::LongestTile(channels, 1024, kBlockBytes / item_bytes);
  const int64_t blocks = Product(ShapeOf("voxels")) * item_bytes / kBlockBytes;
  int64_t shares = Least(1 + Least(points, capacity* max_points) / 128 + blocks / 512, chip.cores);
  int64_t shares_tile = 1;
  const Launch launch = Launch(shares);
};

}  // namespace ms_ops
