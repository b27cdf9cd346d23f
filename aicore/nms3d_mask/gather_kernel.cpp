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
  Reader reader(dma, GreedyWalk::kReadBytes);
  Writer writer(dma, KeepList::kWriteBytes);
  const Gm matrix(mask, t.boxes * RoundUp(t.boxes, 16), kInt16);
  GreedyWalk walk(reader, writer, matrix, t.boxes, workspace);
  KeepList list(writer, Gm(keep, t.boxes, kInt32), t.boxes, Gm(count, 1, kInt32));
  if (t.units == 0) return;

  walk.Start(0);
  list.Start(0);
  while (walk.Next(t.boxes)) {
    for (int64_t index = 0; index < walk.KeptCount(); ++index) {
      list.Add(walk.Band().begin + walk.Kept(index));
    }
  }
  list.Finish();
}
