// What the host side and the kernels agree on. Both compile this file, so it is plain C++11.
#pragma once

#include <cstdint>

namespace ms_ops {

// Element types travel in the tiling data, so that the same code serves them all. The low four bits
// of a code are the element's size in bytes; types that are only ever copied have no other bits.
constexpr int32_t kItemBytesMask = 0x0f;
constexpr int32_t kFloat32 = 0x14;
constexpr int32_t kFloat16 = 0x12;
constexpr int32_t kBfloat16 = 0x22;
constexpr int32_t kInt16 = 0x32;
constexpr int32_t kInt32 = 0x34;
constexpr int32_t kInt64 = 0x38;

// The unit of UB addresses, and of every DMA on 310P.
constexpr int32_t kBlockBytes = 32;
// The 32-bit elements of one vector repeat. Compare needs a multiple of it.
constexpr int32_t kLanes = 64;
// Gradients are summed in float32 rows of whole blocks, the only kind that 310P adds atomically.
constexpr int64_t kSumLanes = kBlockBytes / sizeof(float);

}  // namespace ms_ops
