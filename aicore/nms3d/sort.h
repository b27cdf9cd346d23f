// The first stage of a suppression: rows as records (record.h), by falling score. A tie goes to the
// earlier row, and NaN ranks after everything else and ties with NaN. A unit is a tile of one
// scene.
#pragma once

#if __CCE_AICORE__ == 200
#include "counted_order.h"
#else
#include "sorted_order.h"
#endif

namespace ms_ops {

// `Scores` reads the tensor `scores`, as `ScoreVector` does.
template <typename Scores, typename Tiling>
__aicore__ inline void SortRows(const Tiling& t, const SortedRows& rows, const Gm& scores,
                                GM_ADDR sorted, GM_ADDR workspace) {
  Dma dma;
  RecordWriter records(dma, t, rows, sorted);
  ScoreOrder<Scores> order(dma, t, scores, workspace, records);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t scene = unit;
    const Range tile = NextAxis(scene, t.boxes, t.boxes_tile);
    order.Process(scene * t.boxes, tile);
  }
}

// For boxes of `items` columns, with tensors of scores and labels.
template <typename Tiling>
__aicore__ inline void SortBoxes(const Tiling& t, GM_ADDR boxes, int64_t items, SortedRows::Yaw yaw,
                                 GM_ADDR scores, GM_ADDR labels, GM_ADDR sorted,
                                 GM_ADDR workspace) {
  const int64_t count = t.batch * t.boxes;
  const SortedRows rows = {Gm(boxes, count * items, t.box_type), items, yaw, t.use_labels != 0,
                           Gm(labels, t.use_labels ? count : 0, t.label_type)};
  SortRows<ScoreVector>(t, rows, Gm(scores, count, t.score_type), sorted, workspace);
}

}  // namespace ms_ops
