// The tiling of the census, the launch that finds which points lie in which boxes. roiaware_pool3d
// and roipoint_pool3d open with it.
#include "../common/box_layout.h"
#include "../common/tiling.h"

namespace ms_ops {

struct CensusTiling : Tiling {
  CensusTiling(const Arguments& call, const Chip& chip, int64_t boxes, const char* point_input,
               const char* box_input)
      : Tiling(call, chip),
        boxes(boxes),
        point_type(TypeOf(point_input)),
        box_type(TypeOf(box_input)) {}

  static std::string ClearedOutput() { return "box_counts"; }

  static constexpr int64_t kMostWindows = kPointTile / kWindowPoints;

  int64_t batch = SizeOr("B", 1);
  int64_t points = Size("N");
  int64_t windows = Most(CeilDiv(points, kWindowPoints), 1);
  int64_t boxes;
  // Long tiles of points keep the vector calls long, so the boxes are cut first.
  const int64_t point_tiles = batch * CeilDiv(windows, kMostWindows);
  int64_t boxes_tile = chip.EvenTile(boxes, kBoxTile, 1, point_tiles);
  const int64_t copies = batch * CeilDiv(boxes, boxes_tile);
  int64_t windows_tile = chip.EvenTile(windows, kMostWindows, 1, copies);
  int32_t point_type;
  int32_t box_type;
  int32_t z_center = Flag("z_center");
  const Launch launch = Launch(copies * CeilDiv(windows, windows_tile));
};

struct RoiawarePool3dCensusTiling : CensusTiling {
  RoiawarePool3dCensusTiling(const Arguments& call, const Chip& chip)
      : CensusTiling(call, chip, call.Size("R"), "pts", "rois") {}
};

struct RoipointPool3dCensusTiling : CensusTiling {
  RoipointPool3dCensusTiling(const Arguments& call, const Chip& chip)
      : CensusTiling(call, chip, call.Size("T"), "points", "boxes3d") {}
};

}  // namespace ms_ops
