// The two stages of suppression. A row of the mask is filled with ones, and a spatial index then
// gives the few entries to clear; threads share the rows. The gather reads only the kept rows.
#include <algorithm>
#include <vector>

#include "cpu/boxes/footprint_index.h"
#include "cpu/boxes/sparse_output.h"
#include "cpu/kernel.h"

namespace ms_ops {

MS_OPS_KERNEL(nms3d_mask) {
  const Tensor mask = call.Output(0);
  const int64_t count = mask.dim(0), width = mask.dim(1);
  const Reals<double> boxes(call.Input(0));
  FootprintIndex index(Box<double>::Rows(boxes.data()), count, call.Real("iou_threshold"));
  index.PrepareFor(count);
  const std::vector<int32_t> slots = index.Slots(count);
  ParallelFor(count, GrainFor(200 + 0.1 * width), [&](int64_t begin, int64_t end) {
    FootprintIndex::Search search(index);
    WriteSparseRows<int16_t>(mask, begin, end, 1, [&](int64_t box, int16_t* row) {
      if (slots[box] < 0) return;
      const Footprint& footprint = index.footprint(slots[box]);
      search.FindCandidates(footprint);
      search.KeepOnly([&](int32_t slot) { return index.box(slot) > box; });
      search.KeepAboveThreshold(footprint);
      for (const int32_t slot : search) row[index.box(slot)] = 0;
    });
  });
}

MS_OPS_KERNEL(gather_nms3d_mask) {
  const Tensor mask = call.Input(0);
  const int64_t count = mask.dim(0), width = mask.dim(1);
  int32_t* keep = call.Output(0).as<int32_t>();
  std::vector<int16_t> suppressed(count);
  int32_t kept = 0;
  for (int64_t box = 0; box < count; ++box) {
    if (suppressed[box]) continue;
    keep[kept++] = box;
    const int16_t* row = mask.as<int16_t>() + box * width;
    for (int64_t later = box + 1; later < count; ++later) suppressed[later] |= row[later] == 0;
  }
  std::fill(keep + kept, keep + count, -1);
  *call.Output(1).as<int32_t>() = kept;
}

}  // namespace ms_ops
