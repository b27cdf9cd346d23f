// Small matrix products whose rows lie anywhere in memory.
//
// A block of sums stays in registers while the factors are read where they lie. A library's product
// takes only evenly spaced rows, so they would first be gathered, and its result scattered.
// Every sum is one chain of multiply-adds in a fixed order, however the blocks are cut.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cpu/simd.h"

namespace ms_ops {

// A panel is as many columns as a block of sums has. This many vectors of them leave registers for
// six rows.
inline constexpr int kPanelVectors = simd::kRegisters / 8;

template <class W>
inline constexpr int64_t kPanelColumns = kPanelVectors* simd::kLanes<W>;

// Calls `body(vectors)` with a panel's width in vectors, as a compile-time constant.
template <int kMost = kPanelVectors, class Body>
MS_OPS_INLINE void WithPanelVectors(int64_t vectors, const Body& body) {
  if constexpr (kMost > 1) {
    if (vectors < kMost) return WithPanelVectors<kMost - 1>(vectors, body);
  }
  body(std::integral_constant<int, kMost>());
}

// `sums(r)[j] += left(r, i) * right(i)[j]` for kRows rows r, kVectors vectors of columns j, and
// each i below `depth` in turn.
template <int kRows, int kVectors, class W, class Sums, class Left, class Right>
MS_OPS_INLINE void AddProducts(int64_t depth, const Sums& sums, const Left& left,
                               const Right& right) {
  constexpr int kLanes = simd::kLanes<W>;
  simd::Vec<W> block[kRows][kVectors];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) block[r][v] = simd::Load(sums(r) + v * kLanes);
  }
#pragma GCC unroll 2
  for (int64_t i = 0; i < depth; ++i) {
    simd::Vec<W> factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) factors[v] = simd::Load(right(i) + v * kLanes);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const simd::Vec<W> factor = simd::Broadcast<W>(left(r, i));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        block[r][v] = simd::MulAdd(factor, factors[v], block[r][v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) simd::Store(sums(r) + v * kLanes, block[r][v]);
  }
}

// The entries of a run of a table that hold a row.
template <int kMost>
struct Pairs {
  // Lists those of `table[0]` to `table[length - 1]`, for a `length` of at most kMost.
  void Find(const int32_t* table, int length) {
    constexpr int kLanes = simd::kLanes<int32_t>;
    int at = 0;
    for (count = 0; at + kLanes <= length; at += kLanes) {
      const auto entries = simd::Load(table + at);
      const simd::Packer<int32_t> packer(entries >= 0);
      packer.Store(rows + count, entries);
      packer.Store(columns + count, simd::Iota<int32_t>() + at);
      count += packer.count();
    }
    for (; at < length; ++at) {
      rows[count] = table[at];
      columns[count] = at;
      count += table[at] >= 0;
    }
  }

  static constexpr int kSlack = 32;
  int count = 0;
  int32_t rows[kMost + kSlack], columns[kMost + kSlack];
};

}  // namespace ms_ops
