// rotate: quarter turns, clockwise, of a tensor of any type, seen as five axes (axes.h) of words.
//
// Large planes of small pixels are transposed in UB (common/planes.h). Any other shape goes through
// Gather (gathered.h). The host takes whichever it expects to cost less.
#include "../common/planes.h"
#include "gathered.h"

extern "C" __global__ __aicore__ void ms_ops_rotate(GM_ADDR image, GM_ADDR rotated,
                                                    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  if (t.by_planes) {
    const Planes planes = {t.outer,
                           t.rows,
                           t.middle,
                           t.columns,
                           t.inner,
                           t.rows_tile,
                           t.columns_tile,
                           t.word_bytes,
                           t.turns % 2 == 1,
                           FlipsRows(t.turns),
                           FlipsColumns(t.turns)};
    PlaneMover(dma, planes, image, rotated).Run(t.units);
  } else {
    GatheredTurn turn(dma, t, image, rotated);
    const Range share = ShareOf(t.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) turn.Process(unit);
  }
}
