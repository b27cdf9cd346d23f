// nms3d_mask: int16 [N, N rounded up to 16], 0 where a box suppresses a later one and else 1.
// suppression.h has the algorithm and the work split.
#include "suppression.h"

extern "C" __global__ __aicore__ void ms_ops_nms3d_mask(GM_ADDR boxes, GM_ADDR mask,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Suppression<Int16Entries>(dma, t, boxes, kBoxItems, false, mask).Process(ShareOf(t.units));
}
