// nms3d_mask: int16 [N, N rounded up to 16], 0 where a box suppresses a later one and else 1.
// suppression.h has the algorithm and the work split.
#include "../common/settings.h"
#include "suppression.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void MarkMask(const Tiling& t, float threshold, GM_ADDR boxes, GM_ADDR mask) {
  Dma dma;
  Suppression<Int16Entries>(dma, t, threshold, boxes, kBoxItems, false, mask)
      .Process(ShareOf(t.units));
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_nms3d_mask(GM_ADDR boxes, GM_ADDR mask,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::MarkMask(t, t.iou_threshold, boxes, mask);
}

extern "C" __global__ __aicore__ void ms_ops_nms3d_mask_with_settings(
    GM_ADDR boxes, GM_ADDR settings, GM_ADDR mask, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::MarkMask(t, ms_ops::Setting(t, settings, 0), boxes, mask);
}
