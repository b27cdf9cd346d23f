// The second stage of nms3d: a bit for each pair of sorted records, set where the first suppresses
// the second. nms3d_mask/suppression.h has the algorithm and the work split.
#include "../nms3d_mask/suppression.h"
#include "record.h"

extern "C" __global__ __aicore__ void ms_ops_nms3d_pairs(GM_ADDR sorted, GM_ADDR bits,
                                                         GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Suppression<BitEntries>(dma, t, sorted, kRecordItems, t.use_labels, bits)
      .Process(ShareOf(t.units));
}
