// group_points: grouped[b, c, p] = features[b, c, indices[b, p]], or the same with channels last.
// An index that is out of range gives zeros.
//
// The features either pass through UB (resident.h), or each pick is copied (copied.h). The host
// takes whichever it expects to cost less.
#include "copied.h"
#include "resident.h"

extern "C" __global__ __aicore__ void ms_ops_group_points(GM_ADDR features, GM_ADDR indices,
                                                          GM_ADDR grouped, GM_ADDR workspace,
                                                          GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  if (t.segment > 0) {
    ResidentGrouping<decltype(t)>(dma, t, features, indices, grouped).Run();
    return;
  }
  CopiedGrouping<decltype(t)> kernel(dma, t, features, indices, grouped);
  if (t.channels_last) {
    kernel.ChannelsLast();
  } else {
    kernel.ChannelsFirst();
  }
}
