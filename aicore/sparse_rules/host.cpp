// The tiling of the steps that find a sparse layer's sites and rules.
#include "../common/site_plan.h"
#include "limits.h"

namespace ms_ops {

struct SiteKeysTiling : SiteKeyTiling {
  using SiteKeyTiling::SiteKeyTiling;

  int64_t rows = Size("N");
  int64_t rows_tile = Most(RoundUp(CeilDiv(rows, chip.cores), kSumLanes), 2 * kLanes);
  int64_t axis_words = ItemBytes("input0") / 4;
  std::array<int64_t, 4> shape = PerAxis("shape", 0);
  std::array<int64_t, 4> scale = PerAxis("scale", 1);
  std::array<int64_t, 4> kernel_size = PerAxis("kernel_size", 1);
  std::array<int64_t, 4> stride = PerAxis("stride", 1);
  std::array<int64_t, 4> padding = PerAxis("padding", 0);
  std::array<int64_t, 4> dilation = PerAxis("dilation", 1);
  int64_t reach = Int("reach", 1);
  std::array<int64_t, 4> periods = Periods();
  const Launch launch = Launch(CeilDiv(rows, rows_tile));

  // For each axis: of this many offsets in a row, a site is read at one at most.
  AxisSizes Periods() const {
    Require(ShapeOf("input0")[1] == axes, "key_shape needs an item for each column");
    AxisSizes found = {};
    int64_t slots = 1;
    for (int64_t axis = 0; axis < axes && slots <= reach; ++axis) {
      found[axis] = stride[axis] / Gcd(stride[axis], dilation[axis]);
      slots *= CeilDiv(kernel_size[axis], found[axis]);
    }
    Require(slots == reach, "reach does not suit the window");
    return found;
  }

  static int64_t Gcd(int64_t a, int64_t b) { return b == 0 ? a : Gcd(b, a % b); }
};

struct SiteCoorsTiling : SiteKeyTiling {
  using SiteKeyTiling::SiteKeyTiling;

  int64_t rows = Size("N");
  int64_t columns = Int("columns", axes, axes);
  // Without rows, there is still a count to write.
  int64_t places = Most(rows, 1);
  int64_t places_tile = Most(CeilDiv(places, chip.cores), 4 * kLanes);
  const Launch launch = Launch(CeilDiv(places, places_tile));
};

struct SiteSearchTiling : SiteKeyTiling {
  using SiteKeyTiling::SiteKeyTiling;

  int64_t rows = Size("N");
  int64_t sites = Size("M");
  int64_t sites_tile = chip.EvenTile(sites, kRuleSites, kRuleCell, 1, kLanes);
  std::array<int64_t, 4> kernel_size = PerAxis("kernel_size", 1);
  std::array<int64_t, 4> dilation = PerAxis("dilation", 1);
  std::array<int64_t, 4> anchor = PerAxis("anchor", 0);
  int64_t offsets = Int("offsets", 1);
  int32_t mirrored = Flag("mirrored");
  const Launch launch = Launch(CeilDiv(sites, sites_tile));
};

struct SiteTableTiling : Tiling {
  using Tiling::Tiling;

  int64_t sites = Size("M");
  int64_t sites_tile = chip.EvenTile(sites, kRuleSites, kRuleCell, 1, 2 * kLanes);
  int64_t offsets = Int("offsets", 1);
  int64_t offsets_tile = kRuleOffsets;
  const Launch launch = Launch(CeilDiv(sites, sites_tile) * CeilDiv(offsets, offsets_tile));
};

}  // namespace ms_ops
