// The tiling of grid_sample, and of the two launches of its gradient.
//
// `input` always has its channels last. The attribute `channels_last` gives the layout of the
// samples, and of both gradients that have channels.
#include "../common/matrix_plan.h"
#include "grid_options.h"

namespace ms_ops {

// What sampling and its gradient share.
struct GridTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = Size("B");
  int64_t points = SizeOr("Do", 1) * Size("Ho") * Size("Wo");
  int64_t channels = Size("C");
  int32_t axes = ShapeOf("grid").back();
  int32_t depth = SizeOr("D", 1);
  int32_t height = Size("H");
  int32_t width = Size("W");
  int32_t mode = Int("mode", kBilinear, axes == 2 ? kBicubic : kNearest);
  int32_t padding_mode = Int("padding_mode", kZeros, kReflection);
  int32_t align_corners = Flag("align_corners");
  int32_t channels_last = Flag("channels_last");
  int32_t image_type = TypeOf("input");
  int32_t grid_type = TypeOf("grid");

  // A point's channels are one vector repeat at most.
  const int64_t channels_at_once = Chip::LongestTile(channels, kLanes, 16);
  // Chooses between the two ways of grid_fetch.h. A patch has `side` pixels along each axis.
  const bool by_patches =
      mode != kNearest && channels <= kPatchLanes && Product(ShapeOf("input"), 1) > 0;
  const int64_t side = mode == kBicubic ? 4 : 2;
  const int64_t block = kBlockBytes / ItemBytes("input");
  int64_t lanes =
      by_patches ? kPatchLanes : Least(channels_at_once, RoundUp(Most(channels, 1), block));
  int64_t patch_line = by_patches ? RoundUp(side * channels, block) : 0;
  int64_t patch = patch_line * side * (axes == 3 ? side : 1);

  // `copies` counts the tiles of the other axes, and `item_bytes` is that of what is stored.
  int64_t PointsTile(int64_t copies, int64_t item_bytes) const {
    const int64_t fitting =
        by_patches ? kMaxPatchBytes / ItemBytes("input") / patch : kMaxTileValues / lanes;
    const int64_t limit = InTurns(chip, points * copies, 32, Least(kMaxTilePoints, fitting));
    return WrittenTile(chip, points, limit, copies, item_bytes);
  }
};

struct GridSampleTiling : GridTiling {
  using GridTiling::GridTiling;

  int64_t channels_tile = channels_at_once;
  const int64_t copies = batch * CeilDiv(channels, channels_tile);
  int64_t points_tile = PointsTile(copies, ItemBytes("input"));
  const int64_t tiles = copies * CeilDiv(points, points_tile);
  const Launch launch = chip.Storing(points * channels * ItemBytes("input"), tiles);
};

struct GridSampleGradTiling : GridTiling {
  using GridTiling::GridTiling;

  static std::string ClearedOutput() { return "sums"; }

  int64_t channels_step = channels_at_once;
  int64_t points_tile = PointsTile(batch, ItemBytes("grid"));
  int32_t grad_type = TypeOf("grad");
  const int64_t tiles = batch * CeilDiv(points, points_tile);
  const Launch launch = chip.Storing(points * axes * ItemBytes("grid"), tiles);
};

// `input` is not read: it gives the result's type, and the channels before they were rounded up.
struct GridSampleGradInputTiling : CopyTiling {
  GridSampleGradInputTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip, call.SizeOr("D", 1) * call.Size("H") * call.Size("W"),
                   call.Size("C"), call.TypeOf("input")) {}

  int32_t channels_last = Flag("channels_last");
};

}  // namespace ms_ops
