// The tilings of the launches round a sparse convolution's matrix products.
#include "../common/channels_plan.h"
#include "../common/matrix_plan.h"
#include "../common/rule_picks_limits.h"
#include "limits.h"

namespace ms_ops {

struct SparseConvColumnsTiling : Tiling {
  using Tiling::Tiling;

  int64_t rows = Size("N");
  int64_t sites = Size("M");
  int64_t window = Int("window", 1);
  int64_t first = Int("first", 0, window - 1);
  int32_t type = TypeOf("values");
  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, 1024, kBlockBytes / ItemBytes("values"));
  // In UB an offset's picks take whole blocks.
  int64_t offsets = Int("offsets", 1, window - first);
  int64_t offsets_tile = Least(offsets, kMostRulePicks / kSumLanes);
  const int64_t copies = CeilDiv(channels, channels_tile) * CeilDiv(offsets, offsets_tile);
  // A unit's neighbours must be consecutive in the output, so a cut window takes one site.
  int64_t places = sites + 1;
  const int64_t most_picks = InTurns(chip, places* offsets, 1536, kMostRulePicks);
  int64_t places_tile = offsets_tile < offsets
                            ? 1
                            : chip.EvenTile(places, most_picks / offsets, kSumLanes, copies,
                                            CeilDiv(2 * kConvStepItems, offsets* channels_tile));
  const Launch launch = Launch(copies * CeilDiv(places, places_tile));
};

// For weight_kernel.cpp. A unit is a tile of one of `batch` blocks, each of O rows and up to
// `columns`.
struct WeightBlocksTiling : Tiling {
  WeightBlocksTiling(const Arguments& call, const Chip& chip, int64_t batch, int64_t columns)
      : Tiling(call, chip), batch(batch), columns(columns) {}

  int64_t batch;
  int64_t columns;
  int64_t columns_tile = Chip::LongestTile(columns, 2048, 16);
  const int64_t copies = batch * CeilDiv(columns, columns_tile);
  int64_t rows = Size("O");
  int64_t rows_tile = chip.EvenTile(rows, kConvStepItems / columns_tile, 1, copies,
                                    Least(CeilDiv(2048, columns_tile), 8));
  int64_t channels = Size("C");
  int64_t window = Product(ShapeOf("weight"), 1, ShapeOf("weight").size() - 1);
  int64_t offsets = Int("offsets", 1, window);
  int32_t type = TypeOf("weight");
  const Launch launch = Launch(copies * CeilDiv(rows, rows_tile));
};

// Side by side, a chunk's offsets are one block of the weight. Stacked, each is a block.
struct SparseConvMatrixTiling : WeightBlocksTiling {
  SparseConvMatrixTiling(const Arguments& call, const Chip& chip)
      : WeightBlocksTiling(call, chip, call.Flag("stacked") ? call.Int("offsets") : 1,
                           call.Size("C") * (call.Flag("stacked") ? 1 : call.Int("offsets"))) {
    const int64_t last = walk[0] + (offsets - 1) * walk[1];
    Require(walk[1] == 1 || (walk[1] == -1 && Flag("stacked")), "walk has a wrong step");
    Require(Least(walk[0], last) >= 0 && Most(walk[0], last) < window, "walk leaves the window");
  }

  std::array<int64_t, 2> walk = Padded<2>(Ints("walk"));
};

struct SparseConvJoinTiling : WeightBlocksTiling {
  SparseConvJoinTiling(const Arguments& call, const Chip& chip)
      : WeightBlocksTiling(call, chip, kConvMatrices, call.Size("W0")) {
    Require(*std::max_element(widths.begin(), widths.end()) == columns &&
                widths[0] + widths[1] + widths[2] + widths[3] >= offsets * channels,
            "the pieces must cover the offsets, and the first be the widest");
    Require(!Flag("whole") || offsets == window, "a whole weight has all offsets");
  }

  std::array<int64_t, 4> widths = {{Size("W0"), Size("W1"), Size("W2"), Size("W3")}};
  int32_t piece_type = TypeOf("piece0");
};

struct SparseConvSumTiling : EachPartTiling {
  SparseConvSumTiling(const Arguments& call, const Chip& chip) : EachPartTiling(call, chip) {
    Require(std::min({Size("R0"), Size("R1"), Size("R2"), Size("R3")}) >= rows,
            "a term has too few rows");
    Require(!biased || (Size("O") == channels && bias_type != kInt32),
            "bias must have a float for each output channel");
  }

  int32_t terms = Int("terms", 1, kConvMatrices);
  int32_t biased = Flag("biased");
  int32_t bias_type = TypeOf("bias");
  int32_t type = TypeOf("like");
};

struct SparseConvWidenTiling : EachPartTiling {
  using EachPartTiling::EachPartTiling;

  int32_t type = TypeOf("grad");
};

struct SparseConvGradBiasTiling : AllPartsTiling {
  using AllPartsTiling::AllPartsTiling;

  int32_t biased = Flag("biased");
  int32_t type = TypeOf("bias");
};

}  // namespace ms_ops
