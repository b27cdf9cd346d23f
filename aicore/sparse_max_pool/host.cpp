// The tiling of sparse_max_pool and of its gradient.
#include "../common/tiling.h"
#include "limits.h"

namespace ms_ops {

// Each of `sites` rows is worked out from some of `rows` others.
struct WindowsTiling : Tiling {
  WindowsTiling(const Arguments& call, const Chip& chip, int64_t sites, int64_t rows)
      : Tiling(call, chip), sites(sites), rows(rows) {}

  int64_t sites;
  int64_t rows;
  int64_t offsets = Size("K");
  int32_t type = TypeOf("features");
  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, 512, kBlockBytes / ItemBytes("features"));
  const int64_t strips = CeilDiv(channels, channels_tile);
  int64_t sites_tile = chip.EvenTile(sites, kWindowTileItems / channels_tile, 1, strips, 4);
  const Launch launch = Launch(strips * CeilDiv(sites, sites_tile));
};

struct SparseMaxPoolTiling : WindowsTiling {
  SparseMaxPoolTiling(const Arguments& call, const Chip& chip)
      : WindowsTiling(call, chip, call.Size("M"), call.Size("N")) {}
};

struct SparseMaxPoolGradTiling : WindowsTiling {
  SparseMaxPoolGradTiling(const Arguments& call, const Chip& chip)
      : WindowsTiling(call, chip, call.Size("N"), call.Size("M")) {}
};

}  // namespace ms_ops
