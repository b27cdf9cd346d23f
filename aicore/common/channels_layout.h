// What channels.h and its tiling agree on. Plain C++11.
#pragma once

#include <cstdint>

namespace ms_ops {

// The elements of a tile of rows.
constexpr int64_t kRowTileItems = 3072;
// A tensor of partial sums has this many rows for each sum.
constexpr int64_t kMostParts = 64;

}  // namespace ms_ops
