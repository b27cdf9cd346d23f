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

#define MS_OPS_INLINE_LAMBDA __attribute__((always_inline))
#define MS_OPS_UNROLL _Pragma("GCC unroll 16")

namespace ms_ops::grid_sample {

using simd::kLanes;
using simd::Vec;

// How many samples ahead scattered ones are prefetched: fewer where each has more to load.
constexpr int SamplesAhead(int64_t channels) { return 1 + 192 / std::max<int64_t>(channels, 16); }

enum class Method { kAcrossSamples, kAcrossChannels, kAcrossTiles };

// Depends on the arguments alone, never on the thread count.
Method ChooseMethod(const Sampling& job);

template <class W>
struct SampleBlock : Block {
  const Windows<W>& windows;
  // The next block's corners, to prefetch: a slanted path through an image defeats the processor's
  // own prefetcher. Only the first `count` mean anything, and only as hints.
  const int64_t* next_corners;
  const Writer& writer;
};

// Calls `body` on every block of samples of every batch item, in parallel.
template <class W>
void ForEachBlock(const Sampling& job, const Tensor& output, bool with_slopes,
                  const std::function<void(const SampleBlock<W>&)>& body) {
  const int64_t samples = job.sampled.positions;
  const double sample_ns = 1 + 0.15 * job.slots * job.image.channels;
  // Few samples of many channels are worth threads too.
  const int64_t size = samples * job.image.batch >= 8 * kBlock ? kBlock : kBlock / 8;
  const int64_t blocks = CeilDiv(samples, size);
  const auto block_at = [&](int64_t index) {
    const int64_t begin = index % blocks * size;
    return Block{index / blocks, 0, begin, int(std::min(size, samples - begin))};
  };
  const int64_t grain = GrainFor(std::min(size, samples) * sample_ns);
  ParallelFor(job.image.batch * blocks, grain, [&](int64_t first, int64_t last) {
    const Writer writer(output);
    Windows<W> both[2];
    job.FindWindows(block_at(first), with_slopes, both[first % 2]);
    for (int64_t index = first; index < last; ++index) {
      const Block block = block_at(index), next = block_at(index + 1);
      Windows<W>&now = both[index % 2], &then = both[1 - index % 2];
      if (index + 1 < last) job.FindWindows(next, with_slopes, then);
      const bool follows = index + 1 < last && next.item == block.item && next.count == size;
      body({block, now, follows ? then.corner : now.corner, writer});
    }
  });
}

// Slot offsets in elements, held by value so that stores cannot be thought to change them.
template <class S>
struct Offsets {
  Offsets(const Sampling& job, int64_t step) : step(step), row(job.size[0] * step) {
    for (int slot = 0; slot < S::kSlots; ++slot) slots[slot] = job.slot_offset[slot] * step;
  }
  int64_t step, row, slots[S::kSlots];
};

// The same for the corners of a vector's windows.
template <class W>
struct Corners {
  MS_OPS_INLINE Corners(const Windows<W>& windows, int first, int64_t step) {
    MS_OPS_UNROLL
    for (int lane = 0; lane < kLanes<W>; ++lane) lanes[lane] = windows.corner[first + lane] * step;
  }
  int64_t lanes[kLanes<W>];
};

// Whether a window's row is a run of neighbouring elements.
inline bool RowsAreRuns(const Sampling& job) {
  return job.image.position_step == 1 && job.size[0] >= job.side;
}

// One row of each of a vector's windows, from one channel's `plane`. It also prefetches that row of
// the window at `ahead`; on a smooth grid, its neighbours are in the same lines or the ones below.
template <class S, bool kRuns, class T>
MS_OPS_INLINE void LoadRow(const T* plane, const Offsets<S>& offsets,
                           const Corners<Wide<T>>& corners, int64_t ahead, int row,
                           Vec<Wide<T>>* values) {
  constexpr int kRun = kRuns ? S::kSide : 1;
  simd::Prefetch(plane + offsets.slots[row * S::kSide], ahead);
  if (row % S::kSide == S::kSide - 1)
    simd::Prefetch(plane + offsets.slots[row * S::kSide], ahead + offsets.row);
#pragma GCC unroll 1
  for (int k = 0; k < S::kSide; k += kRun) {
    const T* start = simd::Opaque(plane + offsets.slots[row * S::kSide + k]);
    simd::LoadRuns<kRun, T>(values + k, [&](int lane) { return start + corners.lanes[lane]; });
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
  const auto sum = [&](int axis, const Value* terms) MS_OPS_INLINE_LAMBDA {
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
