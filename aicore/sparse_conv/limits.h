// What the convolution's kernels and their tilings agree on. Plain C++11.
#pragma once

#include <cstdint>

namespace ms_ops {

// The elements of columns, or of a weight, that pass through UB at a time.
constexpr int64_t kConvStepItems = 4096;
// The matrices that one launch adds or joins.
constexpr int64_t kConvMatrices = 4;

}  // namespace ms_ops
