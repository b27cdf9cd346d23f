// A stable sort of 64-bit items by some of their bits, lowest digit first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/bulk_vector.h"

namespace ms_ops {

// By `bits` bits from bit `low`. All bits above those must be 0.
inline void RadixSort(BulkVector<uint64_t>& items, int low, int bits) {
  const auto by_bits = [low](uint64_t a, uint64_t b) { return a >> low < b >> low; };
  if (std::is_sorted(items.begin(), items.end(), by_bits)) return;
  constexpr int kMostDigitBits = 11;  // The counts then stay in the L1 cache.
  const int passes = (bits - 1) / kMostDigitBits + 1, digit_bits = (bits - 1) / passes + 1;
  const uint32_t mask = (1 << digit_bits) - 1;
  BulkVector<uint64_t> sorted(items.size());
  for (int shift = low; shift < low + bits; shift += digit_bits) {
    int32_t places[1 << kMostDigitBits], total = 0;
    std::fill_n(places, mask + 1, 0);
    for (const uint64_t item : items) ++places[item >> shift & mask];
    for (uint32_t digit = 0; digit <= mask; ++digit) total += std::exchange(places[digit], total);
    for (const uint64_t item : items) sorted[places[item >> shift & mask]++] = item;
    items.swap(sorted);
  }
}

}  // namespace ms_ops
