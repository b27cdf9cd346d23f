// The host's half of long_sort.h.
#pragma once

#include "split.h"

namespace ms_ops {

// The keys that a `LongSort` of `count` takes at a time. Each costs 16 bytes of UB.
inline int64_t SortStep(int64_t count, int64_t limit = 8064) {
  return Chip::LongestTile(count, limit, 2 * kLanes);
}

// The workspace of one core's `LongSort`: two copies of the records, unless they fit in UB.
inline int64_t SortWorkspaceBytes(int64_t count, int64_t step) {
  return count > step ? 2 * RoundUp(count, step) * sizeof(uint64_t) : 0;
}

}  // namespace ms_ops
