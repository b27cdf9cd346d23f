// What grid_sample's host side and kernels agree on.
#pragma once

#include <cstdint>

namespace ms_ops {

// The values of the attributes `mode` and `padding_mode`.
constexpr int32_t kBilinear = 0;
constexpr int32_t kNearest = 1;
constexpr int32_t kBicubic = 2;
constexpr int32_t kZeros = 0;
constexpr int32_t kBorder = 1;
constexpr int32_t kReflection = 2;

// The points of a group: one block of each vector over the points.
constexpr int32_t kGroupPoints = 8;
// A tile has a repeat of groups at most.
constexpr int64_t kMaxTilePoints = 512;
// No tile or step is stored shorter than this, which is a block of the narrowest type.
constexpr int64_t kShortestCut = 16;
// The spare rows are the batch rounded up to this, and only the first so many are ever used.
constexpr int64_t kSpareRows = 64;

}  // namespace ms_ops
