// What the cycle model charges, in cycles of a 910B. docs/cycles.md gives each figure's source.
#pragma once

#include "chip.h"

namespace ms_ops::emu {

// A call on the vector pipe: the vendor's fits, per repeat unless the name says otherwise.
struct VectorCost {
  constexpr Int operator()(Int repeats) const { return fixed + (repeats * per_hundred + 99) / 100; }

  Int fixed, per_hundred;
};

constexpr VectorCost kUnaryCost{21, 100}, kBinaryCost{22, 133}, kDivideCost{29, 290};
constexpr VectorCost kRootCost{29, 200}, kPeriodicCost{460, 3860};
constexpr VectorCost kCompareCost{21, 200}, kCompareScalarCost{22, 100}, kSelectCost{44, 147};
constexpr VectorCost kMoveCost{13, 100}, kFillCost{17, 100}, kTransposeCost{15, 400};
constexpr VectorCost kCompactCost{14, 200}, kIndexedCostPerLane{15, 19};
constexpr VectorCost kBlockReduceCost{17, 127}, kExtremeCost{20, 700}, kSumCost{32, 700};
constexpr VectorCost kSortCostPerRecord{14, 50};

// The scalar unit issues every call. The vendor publishes none of these, so they are guesses.
constexpr Int kIssueCycles = 8, kFlagCycles = 2, kQueueCycles = 8, kUbElementCycles = 8;
constexpr Int kCachedElementCycles = 4, kScalarCacheLines = 256;

// From the end of a call until another pipe may rely on it, in the order of Pipe. Later calls on
// the same pipe do not wait for that, unless a barrier makes them.
constexpr Int kLatency[] = {0, 16, 450, 300};
constexpr Int kSyncAllCycles = kLatency[kLoad] + kLatency[kStore];

// A copy between GM and UB, on its own core.
struct CopyCost {
  Int fixed, per_row, bytes_per_cycle;
};

constexpr CopyCost kLoadCost{19, 8, 40}, kStoreCost{4, 8, 62};
constexpr Int kPartialStoreCycles = 100;  // for a row that begins or ends within a block of GM
constexpr double kGmBytesPerCycle = 886;  // for all cores and both directions together

constexpr Int SetUpCycles(Int cores) { return 1500 + 100 * cores; }

}  // namespace ms_ops::emu
