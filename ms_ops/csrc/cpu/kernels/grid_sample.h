// What grid_sample and its gradient share: reading windows, and the choice of what a vector holds.
//
// Across samples, a vector holds neighbouring samples of one channel, and each row of a window is
// one short load. That suits few channels, and grids that move smoothly through the image.
// Across channels, a vector holds neighbouring channels of one sample, and each slot is one full
// load. That suits channels last; for scattered samples it even repays interleaving the channels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/kernels/grid_sample_windows.h"

#define MS_OPS_UNROLL _Pragma("GCC unroll 16")

namespace ms_ops::grid_sample {

using simd::kLanes;
using simd::Vec;

enum class Method { kAcrossSamples, kAcrossChannels, kAcrossTiles };

// Depends on the arguments alone, never on the thread count.
Method ChooseMethod(const Sampling& job);

// Calls `body(block)` on every block of samples of every batch item, in parallel. `body` gets the
// output's writer too.
void ForEachBlock(const Sampling& job, const Tensor& output,
                  const std::function<void(const Block&, const Writer&)>& body);

// Slot offsets in elements, held by value so that stores cannot be thought to change them.
template <class S>
struct Offsets {
  Offsets(const Sampling& job, int64_t step) : step(step) {
    for (int slot = 0; slot < S::kSlots; ++slot) slots[slot] = job.slot_offset[slot] * step;
  }
  int64_t step, slots[S::kSlots];
};

// Whether a window's row is a run of neighbouring elements.
inline bool RowsAreRuns(const Sampling& job) {
  return job.image.position_step == 1 && job.size[0] >= job.side;
}

// One row of each of a vector of windows, from one channel's `plane`.
template <class S, bool kRuns, class T>
MS_OPS_INLINE void LoadRow(const T* plane, const Offsets<S>& offsets, const int64_t* corners,
                           int row, Vec<Wide<T>>* values) {
  if constexpr (kRuns) {
    const T* start = plane + offsets.slots[row * S::kSide];
    simd::LoadRuns<S::kSide, T>(values, [&](int lane) { return start + corners[lane]; });
  } else {
#pragma GCC unroll 1
    for (int k = 0; k < S::kSide; ++k) {
      const T* start = plane + offsets.slots[row * S::kSide + k];
      simd::LoadRuns<1, T>(values + k,
                           [&](int lane) { return start + corners[lane] * offsets.step; });
    }
  }
}

// `values` in the lanes whose windows use the slot, and 0 in the others.
template <class S, class W>
MS_OPS_INLINE Vec<W> IfUsed(simd::Ints<W> used, int slot, Vec<W> values) {
  const auto mask = (used & S::Bits(slot)) == S::Bits(slot);
  return simd::KeepIf(simd::Convert<simd::Lane<simd::Mask<W>>>(mask), values);
}

// Sums a window's slots, given `load(row, values)` and `weight(axis, k)`: along x, then y, then z.
// Every method goes through here, so they all round alike.
template <class S, class Value, class Load, class Weight>
MS_OPS_INLINE Value Blend(const Load& load, const Weight& weight) {
  const auto sum = [&](int axis, const Value* terms) __attribute__((always_inline)) {
    if constexpr (S::kSide == 1) return terms[0];
    Value total = terms[0] * weight(axis, 0);
    MS_OPS_UNROLL
    for (int k = 1; k < S::kSide; ++k) total = total + terms[k] * weight(axis, k);
    return total;
  };
  Value rows[S::kRows];
  MS_OPS_UNROLL
  for (int row = 0; row < S::kRows; ++row) {
    Value values[S::kSide];
    load(row, values);
    rows[row] = sum(0, values);
  }
  if constexpr (S::kAxes == 2 || S::kSide == 1) {
    return sum(1, rows);
  } else {
    const Value planes[] = {sum(1, rows), sum(1, rows + 2)};
    return sum(2, planes);
  }
}

}  // namespace ms_ops::grid_sample
