// gather_nms3d_mask: the boxes that survive an int16 mask. walk.h has the algorithm.
#include "keep_list.h"
#include "walk.h"

extern "C" __global__ __aicore__ void ms_ops_gather_nms3d_mask(GM_ADDR mask, GM_ADDR keep,
                                                               GM_ADDR count, GM_ADDR workspace,
                                                               GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  const Gm matrix(mask, t.boxes * RoundUp(t.boxes, 16), kInt16);
  GreedyWalk walk(dma, matrix, t.boxes, workspace);
  KeepList list(dma, Gm(keep, t.boxes, kInt32), t.boxes, Gm(count, 1, kInt32));
  if (t.units == 0) return;

  walk.Start(0);
  list.Start(0);
  while (walk.HasBand()) {
    const int64_t first = walk.NextBand().begin;
    const int64_t kept = walk.Settle();
    walk.Spread();
    for (int64_t index = 0; index < kept; ++index) list.Add(first + walk.NextKept());
  }
  list.Finish();
}
