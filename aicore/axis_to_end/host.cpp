// The host side of axis_to_end, the first launch of the operators that read a tensor in the other
// layout: an image with its channels last, or points as three rows of coordinates.
#include "../common/host.h"

#include "../common/matrix_plan.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsAxisToEndTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int32_t, type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsAxisToEnd, MsOpsAxisToEndTiling)

}  // namespace optiling

namespace ms_ops {

struct AxisToEnd {
  using Tiling = optiling::MsOpsAxisToEndTiling;

  static Signature Describe() { return {{Floats("source")}, {Like("moved", 0)}, {}}; }

  static Shapes Infer(const Call& call) {
    Shape moved = call.Input(0, Shape(Max(call.Input(0).size(), 3), kAny));
    moved.push_back(moved[1]);
    moved.erase(moved.begin() + 1);
    return {moved};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Shape& source = call.Input(0);
    return TileCopy(chip, source[0], Product(source, 2), source[1], call.Type(0), t);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsAxisToEnd, ms_ops::AxisToEnd);
OP_ADD(MsOpsAxisToEnd);
}  // namespace ops
