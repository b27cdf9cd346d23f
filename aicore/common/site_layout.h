// What the hosts and the kernels of the sparse operators agree on. Plain C++11.
//
// A key numbers a cell of a grid, whose first axis is the batch. It has from one to four digits,
// the lowest first. A digit holds as many whole axes as fit `kDigitBits`, as the flat index within
// those. So a step on the grid adds the same numbers to the digits of every key, and keeps their
// order. A site off its grid is dropped: its top digit is `kDroppedDigit`, and its others are 0.
//
// A list is int32 [digits + 2, N], and its columns are called places. Its planes hold
//
//   the digits   of the keys, in rising order; equal keys come in the order of their rows
//   the rows     that they belong to
//   marks        as float32: 1 at the first of equal keys, 0 at the others, -1 if dropped
#pragma once

#include "cell_layout.h"

namespace ms_ops {

// The batch and three coordinates. Each may need a digit of its own.
constexpr int64_t kMostSiteAxes = 4;

}  // namespace ms_ops
