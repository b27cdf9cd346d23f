// The tiling of the census, which finds which points lie in which boxes. roiaware_pool3d has one
// scan, whose boxes are R, and roipoint_pool3d a batch, whose boxes are T.
#include "../common/box_layout.h"
#include "../common/tiling.h"

namespace ms_ops {

struct CensusTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = SizeOr("B", 1);
  int64_t boxes = SizeOr("R", SizeOr("T", 0));
};

// For a launch that tests points against boxes.
struct MarkingTiling : CensusTiling {
  using CensusTiling::CensusTiling;

  int64_t points = Size("N");
  int64_t windows = Most(CeilDiv(points, kWindowPoints), 1);
  int32_t z_center = Flag("z_center");
};

struct BoxMembersTiling : MarkingTiling {
  using MarkingTiling::MarkingTiling;

  static constexpr int64_t kMostWindows = kPointTile / kWindowPoints;
  // Fewer would not pay for reading a tile's points again.
  static constexpr int64_t kFewBoxes = 16;

  // Long tiles of points keep the vector calls long, so the boxes are cut first.
  const int64_t point_tiles = batch * CeilDiv(windows, kMostWindows);
  int64_t boxes_tile = chip.EvenTile(boxes, kBoxTile, 1, point_tiles, kFewBoxes);
  const int64_t copies = batch * CeilDiv(boxes, boxes_tile);
  const int64_t windows_of_a_core = Most(CeilDiv(windows * copies, chip.cores), 1);
  int64_t windows_tile = Least(windows_of_a_core, kMostWindows);
  int32_t point_type = TypeOf("input0");
  int32_t box_type = TypeOf("input1");
  const Launch launch = Launch(copies * CeilDiv(windows, windows_tile));
};

struct BoxCountsTiling : CensusTiling {
  using CensusTiling::CensusTiling;

  int64_t points = RowBits();
  int64_t boxes_tile = chip.EvenTile(boxes, kBoxTile, 1, batch);
  const Launch launch = Launch(batch * CeilDiv(boxes, boxes_tile));

  int64_t RowBits() const {
    Require(Size("W") % kWindowWords == 0, "a row of members must be whole blocks");
    return Size("W") * kWordPoints;
  }
};

// A unit has all the points of its boxes.
struct WholeCensusTiling : MarkingTiling {
  WholeCensusTiling(const Arguments& call, const Chip& chip, const char* point_input,
                    const char* box_input)
      : MarkingTiling(call, chip), point_type(TypeOf(point_input)), box_type(TypeOf(box_input)) {}

  int64_t boxes_tile =
      Chip::LongestTile(boxes, Least(Most(CeilDiv(batch* boxes, chip.cores), 1), kBoxTile), 1);
  int64_t windows_tile = windows;
  int32_t point_type;
  int32_t box_type;
  const Launch launch = Launch(batch * CeilDiv(boxes, boxes_tile));
};

struct RoiawarePool3dCensusTiling : WholeCensusTiling {
  RoiawarePool3dCensusTiling(const Arguments& call, const Chip& chip)
      : WholeCensusTiling(call, chip, "pts", "rois") {}
};

struct RoipointPool3dCensusTiling : WholeCensusTiling {
  RoipointPool3dCensusTiling(const Arguments& call, const Chip& chip)
      : WholeCensusTiling(call, chip, "points", "boxes3d") {}
};

}  // namespace ms_ops
