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

// A point is one repeat of an instruction, and an instruction has 255 at most.
constexpr int64_t kMaxTilePoints = 192;
// Points times channels. The gradient keeps nine float buffers of this size.
constexpr int64_t kMaxTileValues = 3072;
// The most channels for which taps are picked out of patches, and the bytes of a tile's patches.
constexpr int64_t kPatchLanes = 8;
constexpr int64_t kMaxPatchBytes = 24 * 1024;

}  // namespace ms_ops
