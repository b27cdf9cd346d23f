// The first stage of nms3d: boxes as records (record.h), by falling score. A tie goes to the
// earlier box, and NaN ranks after everything else and ties with NaN. A unit is a tile of one
// scene.
#if __CCE_AICORE__ == 200
#include "counted_order.h"
#else
#include "sorted_order.h"
#endif

extern "C" __global__ __aicore__ void ms_ops_nms3d_sort(GM_ADDR boxes, GM_ADDR scores,
                                                        GM_ADDR labels, GM_ADDR sorted,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  RecordWriter records(dma, t, boxes, labels, sorted);
  ScoreOrder order(dma, t, scores, workspace, records);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t scene = unit;
    const Range tile = NextAxis(scene, t.boxes, t.boxes_tile);
    order.Process(scene * t.boxes, tile);
  }
}
