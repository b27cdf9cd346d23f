// The tiling that nms3d_mask and gather_nms3d_mask share with the stages of nms3d.
#pragma once

#include "../common/box_layout.h"
#include "../common/call.h"
#include "../common/split.h"

namespace ms_ops {

// For suppression.h: `boxes_tile` is the most rows that are dealt to one unit.
template <typename Tiling>
Launch TileSuppression(const Call& call, int64_t batch, int64_t boxes, const Chip& chip,
                       Tiling& t) {
  Require(call.Float(0) >= 0 && call.Float(0) <= 1, "iou_threshold is out of range");
  t.set_batch(batch);
  t.set_boxes(boxes);
  t.set_boxes_tile(chip.EvenTile(boxes, boxes, 1, batch));
  t.set_box_type(call.Type(0));
  t.set_iou_threshold(call.Float(0));
  return Launch(batch * CeilDiv(boxes, t.get_boxes_tile()));
}

// For walk.h: each core has a bit for each box in the workspace.
inline Launch WalkLaunch(int64_t units, int64_t boxes, const Chip& chip) {
  return Launch(units, chip.CoresFor(units) * RoundUp(boxes, kPairColumns) / 8);
}

}  // namespace ms_ops
