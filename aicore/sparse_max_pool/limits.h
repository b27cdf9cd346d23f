// What the pooling kernels and their tiling agree on. Plain C++11.
#pragma once

#include <cstdint>

namespace ms_ops {

// The elements of a tile of sites and channels.
constexpr int64_t kWindowTileItems = 4096;

}  // namespace ms_ops
