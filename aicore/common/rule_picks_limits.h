// What rule_picks.h and the tilings that use it agree on. Plain C++11.
#pragma once

#include <cstdint>

namespace ms_ops {

constexpr int64_t kMostRulePicks = 4096;

}  // namespace ms_ops
