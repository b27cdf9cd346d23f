// The tiling of the launches of bev_pool and bev_pool_v2 that the gathers do not have.
#include "../common/matrix_plan.h"
#include "../scatter_sum/plan.h"
#include "limits.h"

namespace ms_ops {

// The product of sizes whose flat index has to be an int32.
static int64_t FlatSize(const Shape& sizes, const std::string& what) {
  double product = 1;
  for (int64_t size : sizes) product *= size;
  Require(product <= INT32_MAX, "there may be at most 2^31 - 1 " + what);
  return static_cast<int64_t>(product);
}

static int64_t CellCount(const Arguments& call) {
  return FlatSize({call.Int("batch"), call.Int("layers"), call.Int("height"), call.Int("width")},
                  "cells");
}

struct BevCellsTiling : Tiling {
  using Tiling::Tiling;

  int64_t rows = Size("N");
  int64_t rows_tile = chip.EvenTile(rows, 1024, kLanes, 1, 256);
  int32_t coords_type = TypeOf("coords");
  const int64_t cells = CellCount(*this);
  // From the slowest axis to the fastest.
  std::array<int64_t, 4> sides = {{Int("batch"), Int("layers"), Int("height"), Int("width")}};
  const Launch launch = Launch(CeilDiv(rows, rows_tile));
};

struct BevSumsTiling : ScatterTiling {
  BevSumsTiling(const Arguments& call, const Chip& chip, int32_t weight_type = 0)
      : ScatterTiling(call, chip, Product(call.ShapeOf("spare"), 0, 2), weight_type) {}

  int64_t cells = CellCount(*this);
};

struct BevWeightedSumsTiling : BevSumsTiling {
  BevWeightedSumsTiling(const Arguments& call, const Chip& chip)
      : BevSumsTiling(call, chip, kFloat32) {}

  int32_t to_pixels = Flag("to_pixels");
  int64_t source_rows = Product(ShapeOf("grad"), 0, 4);
  int64_t ranks = Size("P");
  int64_t intervals = Size("I");
  int32_t cell_type = TypeOf("ranks_bev");
  int32_t start_type = TypeOf("interval_starts");
  int32_t length_type = TypeOf("interval_lengths");
};

// `features` is not read: it gives the result's channels and type.
struct BevFinishTiling : CopyTiling {
  BevFinishTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.ShapeOf("sums")[1], call.Size("C"), call.TypeOf("features"),
                   kTarget) {}

  int64_t spare_rows = Product(ShapeOf("spare"), 0, 2);
};

// For a launch that cuts the lists of points.h into tiles.
struct BevListsTiling : Tiling {
  using Tiling::Tiling;

  int64_t ranks = Size("P");
  int64_t intervals = Size("I");
  int32_t cell_type = TypeOf("ranks_bev");
  int32_t start_type = TypeOf("interval_starts");
  int32_t length_type = TypeOf("interval_lengths");
  // Without points, there is still `overlaps` to write.
  int64_t places = Most(RoundUp(ranks, kSumLanes), 1);
};

struct BevPointsTiling : BevListsTiling {
  using BevListsTiling::BevListsTiling;

  int64_t places_tile = chip.EvenTile(places, 5376, kLanes, 1, 256);
  int64_t pixels = Size("S") * Size("N") * Size("H") * Size("W");
  int64_t depths = pixels * Size("D");
  int64_t cells = CellCount(*this);
  int32_t depth_type = TypeOf("depth");
  int32_t depth_rank_type = TypeOf("ranks_depth");
  int32_t pixel_rank_type = TypeOf("ranks_feat");
  const Launch launch = Launch(CeilDiv(places, places_tile));
};

struct BevDotsTiling : BevListsTiling {
  using BevListsTiling::BevListsTiling;

  int64_t places_tile = chip.EvenTile(places, 2048, kLanes, 1, 128);
  int64_t pixels = Product(ShapeOf("feat"), 0, 4);
  int64_t cells = Product(ShapeOf("grad"), 0, 4);
  int64_t channels = Size("C");
  int64_t channels_step = Chip::LongestTile(channels, kDotItems / kSumLanes, 16);
  int32_t type = TypeOf("feat");
  const Launch launch = Launch(CeilDiv(places, places_tile));
};

}  // namespace ms_ops
