// The host side of nms3d_mask and gather_nms3d_mask.
#include "../common/host.h"

#include "plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsNms3dMaskTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, boxes_tile);
TILING_DATA_FIELD_DEF(int32_t, box_type);
TILING_DATA_FIELD_DEF(float, iou_threshold);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsNms3dMask, MsOpsNms3dMaskTiling)

BEGIN_TILING_DATA_DEF(MsOpsGatherNms3dMaskTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, boxes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGatherNms3dMask, MsOpsGatherNms3dMaskTiling)

}  // namespace optiling

namespace ms_ops {

struct Nms3dMask {
  using Tiling = optiling::MsOpsNms3dMaskTiling;

  static Signature Describe() {
    return {{Floats("boxes")}, {Typed("mask", {ge::DT_INT16})}, {FloatAttr("iou_threshold")}};
  }

  static Shape MaskShape(int64_t boxes) {
    return {boxes, boxes == kAny ? kAny : RoundUp(boxes, 16)};
  }

  static Shapes Infer(const Call& call) { return {MaskShape(call.Input(0, {kAny, kBoxItems})[0])}; }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    return TileSuppression(call, 1, call.Input(0)[0], chip, t);
  }
};

struct GatherNms3dMask {
  using Tiling = optiling::MsOpsGatherNms3dMaskTiling;

  static Signature Describe() {
    return {{Typed("mask", {ge::DT_INT16})}, {Int32("keep"), Int32("count")}, {}};
  }

  static Shapes Infer(const Call& call) {
    const int64_t boxes = call.Input(0, {kAny, kAny})[0];
    call.Input(0, Nms3dMask::MaskShape(boxes));
    return {Shape{boxes}, Shape{1}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_boxes(call.Input(0)[0]);
    return WalkLaunch(1, t.get_boxes(), chip);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsNms3dMask, ms_ops::Nms3dMask);
OP_ADD(MsOpsNms3dMask);
MS_OPS_DEFINE(MsOpsGatherNms3dMask, ms_ops::GatherNms3dMask);
OP_ADD(MsOpsGatherNms3dMask);
}  // namespace ops
