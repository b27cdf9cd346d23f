// The host side of the three stages of nms3d. Their tensors have a batch axis or none.
#include "../common/host.h"

#include "../nms3d_mask/plan.h"
#include "record.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsNms3dSortTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, boxes_tile);
TILING_DATA_FIELD_DEF(int32_t, box_type);
TILING_DATA_FIELD_DEF(int32_t, score_type);
TILING_DATA_FIELD_DEF(int32_t, label_type);
TILING_DATA_FIELD_DEF(int32_t, use_labels);
TILING_DATA_FIELD_DEF(int64_t, use_yaw);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsNms3dSort, MsOpsNms3dSortTiling)

BEGIN_TILING_DATA_DEF(MsOpsNms3dPairsTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, boxes_tile);
TILING_DATA_FIELD_DEF(int64_t, use_labels);
TILING_DATA_FIELD_DEF(int32_t, box_type);
TILING_DATA_FIELD_DEF(float, iou_threshold);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsNms3dPairs, MsOpsNms3dPairsTiling)

BEGIN_TILING_DATA_DEF(MsOpsNms3dWalkTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, batch_tile);
TILING_DATA_FIELD_DEF(int64_t, boxes);
TILING_DATA_FIELD_DEF(int64_t, max_output);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsNms3dWalk, MsOpsNms3dWalkTiling)
REGISTER_TILING_DATA_CLASS(MsOpsNms3dWalkPadded, MsOpsNms3dWalkTiling)

}  // namespace optiling

namespace ms_ops {

// The sizes of a tensor that has a row of `items` for each box.
struct Scenes {
  Scenes(const Call& call, int64_t items) {
    each = call.Input(0, call.Input(0).size() == 3 ? Shape{kAny, kAny, items} : Shape{kAny, items});
    each.pop_back();
  }

  int64_t Batch() const { return Product(each, 0, each.size() - 1); }
  int64_t Boxes() const { return each.back(); }
  Shape Rows(int64_t items) const {
    Shape shape = each;
    shape.push_back(items);
    return shape;
  }
  Shape Bits() const { return Rows(Boxes() == kAny ? kAny : RoundUp(Boxes(), kPairColumns) / 32); }

  Shape each;
};

struct Nms3dSort {
  using Tiling = optiling::MsOpsNms3dSortTiling;

  static Signature Describe() {
    return {{Floats("boxes"), Floats("scores"), Ints("labels")},
            {Float32("sorted")},
            {IntAttr("use_labels"), IntAttr("use_yaw")}};
  }

  static Shapes Infer(const Call& call) {
    Scenes scenes(call, kBoxItems);
    scenes.each = call.Input(1, scenes.each);
    if (call.Int(0, 0, 1)) scenes.each = call.Input(2, scenes.each);
    return {scenes.Rows(kRecordItems)};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Scenes scenes(call, kBoxItems);
    t.set_batch(scenes.Batch());
    t.set_boxes(scenes.Boxes());
    t.set_boxes_tile(chip.EvenTile(scenes.Boxes(), kPairColumns, 1, scenes.Batch()));
    t.set_box_type(call.Type(0));
    t.set_score_type(call.Type(1));
    t.set_label_type(call.Type(2));
    t.set_use_labels(call.Int(0));
    t.set_use_yaw(call.Int(1, 0, 1));
    return Launch(scenes.Batch() * CeilDiv(scenes.Boxes(), t.get_boxes_tile()));
  }
};

struct Nms3dPairs {
  using Tiling = optiling::MsOpsNms3dPairsTiling;

  static Signature Describe() {
    return {
        {Float32("sorted")}, {Int32("bits")}, {FloatAttr("iou_threshold"), IntAttr("use_labels")}};
  }

  static Shapes Infer(const Call& call) { return {Scenes(call, kRecordItems).Bits()}; }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Scenes scenes(call, kRecordItems);
    t.set_use_labels(call.Int(1, 0, 1));
    return TileSuppression(call, scenes.Batch(), scenes.Boxes(), chip, t);
  }
};

// An OpDef picks its outputs' types by its inputs', so each type of `keep` is an op type.
template <bool kPadded>
struct Nms3dWalk {
  using Tiling = optiling::MsOpsNms3dWalkTiling;

  static Signature Describe() {
    return {{Float32("sorted"), Int32("bits")},
            {Typed("keep", {kPadded ? ge::DT_INT32 : ge::DT_INT64}), Int32("count")},
            {IntAttr("max_output")}};
  }

  static Shapes Infer(const Call& call) {
    const Scenes scenes(call, kRecordItems);
    call.Input(1, scenes.Bits());
    Shape keep = scenes.each;
    if (kPadded) keep.back() = call.Int(0);
    return {keep, Shape{keep.size() == 2 ? keep[0] : 1}};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Scenes scenes(call, kRecordItems);
    t.set_batch(scenes.Batch());
    // 310P stores a count by the scalar unit, and 16 of them share a cache line.
    t.set_batch_tile(chip.exact_dma ? 1 : 16);
    t.set_boxes(scenes.Boxes());
    t.set_max_output(call.Int(0));
    return WalkLaunch(CeilDiv(scenes.Batch(), t.get_batch_tile()), scenes.Boxes(), chip);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsNms3dSort, ms_ops::Nms3dSort);
OP_ADD(MsOpsNms3dSort);
MS_OPS_DEFINE(MsOpsNms3dPairs, ms_ops::Nms3dPairs);
OP_ADD(MsOpsNms3dPairs);
MS_OPS_DEFINE(MsOpsNms3dWalk, ms_ops::Nms3dWalk<false>);
OP_ADD(MsOpsNms3dWalk);
MS_OPS_DEFINE(MsOpsNms3dWalkPadded, ms_ops::Nms3dWalk<true>);
OP_ADD(MsOpsNms3dWalkPadded);
}  // namespace ops
