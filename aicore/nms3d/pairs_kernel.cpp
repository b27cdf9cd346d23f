// The second stage of nms3d: a bit for each pair of sorted records, set where the first suppresses
// the second. nms3d_mask/suppression.h has the algorithm and the work split.
#include "../common/settings.h"
#include "../nms3d_mask/suppression.h"
#include "record.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void MarkPairs(const Tiling& t, float threshold, GM_ADDR sorted, GM_ADDR bits) {
  Dma dma;
  Suppression<BitEntries>(dma, t, threshold, sorted, kRecordItems, t.use_labels, bits)
      .Process(ShareOf(t.units));
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_nms3d_pairs(GM_ADDR sorted, GM_ADDR bits,
                                                         GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::MarkPairs(t, t.iou_threshold, sorted, bits);
}

extern "C" __global__ __aicore__ void ms_ops_nms3d_pairs_with_settings(
    GM_ADDR sorted, GM_ADDR settings, GM_ADDR bits, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::MarkPairs(t, ms_ops::Setting(t, settings, 0), sorted, bits);
}
