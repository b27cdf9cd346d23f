// The tiling of voxel_query.
#include "../common/tiling.h"
#include "limits.h"

namespace ms_ops {

struct VoxelQueryWithSettingsTiling : Tiling {
  using Tiling::Tiling;

  int64_t points = Size("N");
  int64_t centres = Size("M");
  int64_t centres_tile =
      chip.exact_dma ? chip.EvenTile(centres, kWindowCentres, 1) : kWindowCentres;
  int64_t slots = Int("nsample", 1);
  int64_t slots_step = Chip::LongestTile(slots, kWindowSlots, kSumLanes);
  std::array<int64_t, 4> grid = Padded<4>(ShapeOf("point_indices"));
  std::array<int64_t, 3> reach = Reach();
  int64_t cells_step = Most(Least(Least(2 * reach[2] + 1, grid[3]), kWindowWidth), 1);
  int32_t point_type = TypeOf("xyz");
  int32_t centre_type = TypeOf("new_xyz");
  int32_t coord_type = TypeOf("new_coords");
  int32_t cell_type = TypeOf("point_indices");
  const Launch launch = Launch(CeilDiv(centres, centres_tile));

  std::array<int64_t, 3> Reach() const {
    Require(Ints("max_range").size() == 3, "max_range must have three items");
    for (const int64_t each : Ints("max_range")) {
      Require(each >= 0 && each <= INT32_MAX, "max_range is out of range");
    }
    return Padded<3>(Ints("max_range"));
  }
};

}  // namespace ms_ops
