// What the hosts and the kernels of the steps in aicore/cells/ agree on. Plain C++11.
//
// A cell is a row's integer coordinates. The steps sort N rows by cell, stably, and give
//
//   order    [N]    the rows in sorted order; an index into it is called a place
//   numbers  [N]    for each place, the number of its run of equal cells
//   starts   [N+1]  for each run, its first place; then the end of the last run, repeated
//   firsts   [N]    for each run, its lowest row; then N, repeated
//   count    [1]    how many runs there are
//
// Rows with a negative coordinate come last, are in no run, and have the number -1.
#pragma once

#include "types.h"

namespace ms_ops {

// The most tiles that the rows are cut into. Some tensors have a row for each.
constexpr int64_t kMostRowTiles = 64;

// Four int64 coordinates, as 32-bit words.
constexpr int64_t kMostCellWords = 8;

// A key is a cell's used bits in a row, cut into digits that the sort can tell apart.
constexpr int32_t kDigitBits = 30;
constexpr int64_t kMostDigits = 9;
// The top digit of a row with a negative coordinate.
constexpr int32_t kDroppedDigit = 1 << kDigitBits;

}  // namespace ms_ops
