// box_iou_rotated: the measures of five-column boxes. pair_tiles.h has the algorithm and the work
// split.
#include "pair_tiles.h"

namespace ms_ops {

// Follows `OverlapFormula`: the shared area over the first box's, within [0, 1]; 0 if it has none.
__aicore__ constexpr Formula<6> IofFormula() {
  Recorder planes;
  const Term iof = Lesser(planes[kShared], planes[kFirstArea]) / planes[kFirstArea];
  planes.Keep(kShared, Where(iof > 0.0f, iof, 0.0f));
  return planes.Finish<6>();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_box_iou_rotated(GM_ADDR bboxes1, GM_ADDR bboxes2,
                                                             GM_ADDR overlap, GM_ADDR workspace,
                                                             GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr auto kIou = IouFormula();
  constexpr auto kIof = IofFormula();
  MeasurePairs(t, bboxes1, bboxes2, overlap, kFlatItems, t.iof ? kIof.All() : kIou.All(), false,
               !t.clockwise);
}
