// What the host and the kernels of scatter_sum agree on.
#pragma once

#include "../common/types.h"

namespace ms_ops {

// The most channels that a unit sums, and the most parts that a sample's points are dealt into.
constexpr int64_t kMaxSumChannels = 512;
constexpr int64_t kMaxParts = 64;

// A sample's record in `crowds`: three fields, then the crowded points.
enum CrowdField { kCrowdCount, kCrowdParts, kCrowdSpareRows, kCrowdPoints = 8, kCrowdWords = 32 };
constexpr int64_t kMaxCrowded = kCrowdWords - kCrowdPoints;
// How many indices are looked at to find them.
constexpr int64_t kCrowdDraws = kLanes;

// The elements of the rows that are loaded at a time, and of a window of sums: the rest of UB.
constexpr int64_t kStageItems = 4096;
constexpr int64_t kWindowItems = 14848;

}  // namespace ms_ops
