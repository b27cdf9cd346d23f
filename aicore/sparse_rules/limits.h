// What the host and the kernels agree on. Plain C++11.
#pragma once

#include "../common/types.h"

namespace ms_ops {

// The sites and the offsets whose rules a core holds at a time. A transposition takes cells of 16.
constexpr int64_t kRuleSites = 336;
constexpr int64_t kRuleOffsets = 32;
constexpr int64_t kRuleCell = 16;

}  // namespace ms_ops
