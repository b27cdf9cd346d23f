// What the host and the kernel of voxel_query agree on, in plain C++11.
#pragma once

#include "../common/types.h"

namespace ms_ops {

// As many centres have a 64-byte line of `empty`, and whole lines of `idx`. So on 310P a full tile
// shares no line with another core's.
constexpr int64_t kWindowCentres = 64;
// The slots of each list that are in UB at a time.
constexpr int64_t kWindowSlots = 128;
// The most cells of a window's row that one copy takes.
constexpr int64_t kWindowWidth = 256;

}  // namespace ms_ops
