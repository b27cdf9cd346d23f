// The tiling that nms3d_mask and gather_nms3d_mask share with the stages of nms3d.
#pragma once

#include "../common/box_layout.h"
#include "../common/tiling.h"

namespace ms_ops {

// For suppression.h: `boxes_tile` is the most rows that are dealt to one unit.
struct SuppressionTiling : Tiling {
  using Tiling::Tiling;

  int64_t batch = SizeOr("B", 1);
  int64_t boxes = Size("N");
  int64_t boxes_tile = chip.EvenTile(boxes, boxes, 1, batch);
  const Launch launch = Launch(batch * CeilDiv(boxes, boxes_tile));
};

// For walk.h: each core has a bit for each box in the workspace.
inline Launch WalkLaunch(int64_t units, int64_t boxes, const Chip& chip) {
  return Launch(units, chip.CoresFor(units) * RoundUp(boxes, kPairColumns) / 8);
}

}  // namespace ms_ops
