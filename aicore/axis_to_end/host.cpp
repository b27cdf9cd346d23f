// The tiling of axis_to_end, the first launch of the operators that read a tensor in the other
// layout: an image with its channels last, or points as three rows of coordinates.
#include "../common/matrix_plan.h"

namespace ms_ops {

// Each operator has a name of its own for the input, so here it goes by its place. A stacked tensor
// has two axes and no batch.
struct AxisToEndTiling : CopyTiling {
  AxisToEndTiling(const Arguments& call, const Chip& chip)
      : CopyTiling(call, chip,
                   Product(call.ShapeOf("input0"), call.ShapeOf("input0").size() > 2 ? 2 : 1),
                   call.Size("C"), call.TypeOf("input0"), kSource) {}
};

}  // namespace ms_ops
