// What the host side and the kernels of roiaware_pool3d agree on, in plain C++11.
#pragma once

#include "../common/box_layout.h"

namespace ms_ops {

// Rows of fewer elements are packed before they are stored, and on 310P go this many at a time.
constexpr int64_t kNarrowRow = 16;
// Cells are numbered in float32.
constexpr int64_t kMaxSide = 1 << 22;

// A core's list in the workspace has room for the index and the voxel of every point.
constexpr int64_t kListItems = 2;

}  // namespace ms_ops
