// The tiling of sort.h.
#pragma once

#include "../common/box_layout.h"
#include "../common/sort_plan.h"
#include "../common/tiling.h"

namespace ms_ops {

struct ScoreSortTiling : Tiling {
  ScoreSortTiling(const Arguments& call, const Chip& chip, int64_t most_keys = 7168)
      : Tiling(call, chip), most_keys(most_keys) {}

  const int64_t most_keys;
  int64_t batch = SizeOr("B", 1);
  int64_t boxes = Size("N");
  // 310P counts the places of a tile in UB. Elsewhere each tile sorts its scene, so few are better.
  const bool sorts = chip.exact_dma;
  int64_t boxes_tile = sorts ? Most(CeilDiv(boxes, Most(chip.cores / Most(batch, 1), 1)), kLanes)
                             : chip.EvenTile(boxes, kPairColumns, 1, batch);
  int64_t boxes_step = SortStep(boxes, most_keys);
  const int64_t tiles = batch * CeilDiv(boxes, boxes_tile);
  const Launch launch =
      Launch(tiles, sorts ? chip.CoresFor(tiles) * SortWorkspaceBytes(boxes, boxes_step) : 0);
};

}  // namespace ms_ops
