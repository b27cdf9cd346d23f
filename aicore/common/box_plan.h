// How the hosts of the box operators cut an axis.
#pragma once

#include "box_layout.h"
#include "tiling.h"

namespace ms_ops {

// For tiles whose many vector calls cost much the same at any length. Each core gets as few as
// `limit` allows, and they are then as short as that allows. See `Chip::EvenTile` for the rest.
inline int64_t FewTiles(const Chip& chip, int64_t size, int64_t limit, int64_t step,
                        int64_t copies) {
  if (size == 0 || copies == 0) return step;
  const int64_t rounds = CeilDiv(CeilDiv(size, RoundDown(limit, step)) * copies, chip.cores);
  return RoundUp(CeilDiv(size, rounds * chip.cores / copies), step);
}

}  // namespace ms_ops
