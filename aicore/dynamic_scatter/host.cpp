// The tiling of dynamic_scatter's reduction, and of its gradient.
#include "../common/cell_plan.h"

namespace ms_ops {

// The launches that hand parts of a run to each other must cut the places alike.
struct DynamicScatterTiling : RowTilesTiling {
  using RowTilesTiling::RowTilesTiling;

  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, 128, kBlockBytes / ItemBytes("feats"));
  int32_t type = TypeOf("feats");
  int32_t reduce_type = Int("reduce_type", 0, 2);
  const Launch launch = Launch(tiles * CeilDiv(channels, channels_tile));
};

using DynamicScatterPartsTiling = DynamicScatterTiling;
using DynamicScatterTagsTiling = DynamicScatterTiling;

struct DynamicScatterGradTiling : RowTilesTiling {
  using RowTilesTiling::RowTilesTiling;

  int64_t voxels = Size("COUNT");
  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, 1024, kBlockBytes / ItemBytes("grad"));
  int32_t type = TypeOf("grad");
  int32_t reduce_type = Int("reduce_type", 0, 2);
  const Launch launch = Launch(tiles * CeilDiv(channels, channels_tile));
};

}  // namespace ms_ops
