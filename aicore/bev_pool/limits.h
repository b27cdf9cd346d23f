// What the host and the kernels of the bird's-eye poolings agree on.
#pragma once

#include "../common/types.h"

namespace ms_ops {

// `overlaps` has a block for each core, of at most this many.
constexpr int64_t kOverlapBlocks = 64;

// The elements of the rows that bev_dots loads at a time, from either side.
constexpr int64_t kDotItems = 6144;

}  // namespace ms_ops
