// What the host and the kernels of nms_rotated's rows agree on, in plain C++11.
#pragma once

#include "../common/box_layout.h"

namespace ms_ops {

// A kept row is a five-column box, and then its score.
constexpr int64_t kKeptItems = kFlatItems + 1;
constexpr int64_t kKeptRowsTile = 512;
// A block of the narrowest floats. No shorter tile could be stored by DMA on 310P.
constexpr int64_t kKeptRowsLeast = 16;

}  // namespace ms_ops
