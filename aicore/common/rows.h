// Moves rows that an index picks between GM and UB, where each takes whole blocks. Not for 310P.
#pragma once

#include "kernel.h"

namespace ms_ops {

// A load into a plain buffer, ordered after and before all vector work.
template <typename T>
__aicore__ inline void LoadNow(Dma& dma, const LocalTensor<T>& target, const Gm& source,
                               const Runs& runs) {
  Sync<HardEvent::V_MTE2>();
  dma.Load(target, source, runs);
  Sync<HardEvent::MTE2_V>();
}

// Likewise a store. A later `LoadNow` sees it.
template <typename T>
__aicore__ inline void StoreNow(Dma& dma, const Gm& target, const Runs& runs,
                                const LocalTensor<T>& source) {
  Sync<HardEvent::V_MTE3>();
  dma.Store(target, runs, source);
  Sync<HardEvent::MTE3_V>();
}

// One element of an int32 input, by the scalar unit.
__aicore__ inline int64_t IntAt(GM_ADDR tensor, int64_t index) {
  GlobalTensor<int32_t> values;
  values.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(tensor));
  return values.GetValue(index);
}

// This core's share of a range.
__aicore__ inline Range ShareOf(const Range& range) {
  const Range share = ShareOf(range.Size());
  return {range.begin + share.begin, range.begin + share.end};
}

// Tile `index` of an axis, which is empty if it lies past the end.
__aicore__ inline Range TileWithin(int64_t index, int64_t size, int64_t tile) {
  return {Least(index * tile, size), Least((index + 1) * tile, size)};
}

// Some columns of a matrix with `width` columns. In UB their rows lie `pitch` elements apart.
struct Strip {
  __aicore__ inline Runs Rows(int64_t first, int64_t count) const {
    return Runs(first * width + columns.begin, columns.Size(), count, width, pitch);
  }

  int64_t width;
  Range columns;
  int64_t pitch;
};

// Loads the `count` rows that `picks` names, in order with vector work. A pick that is not from 0
// to `rows` - 1 leaves its place as it was.
template <typename T>
__aicore__ inline void LoadPicked(Dma& dma, const LocalTensor<T>& target, const Gm& source,
                                  const Strip& strip, const LocalTensor<int32_t>& picks,
                                  int64_t count, int64_t rows) {
  Sync<HardEvent::V_S>();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = picks.GetValue(i);
    if (row < 0 || row >= rows) continue;
    dma.Load(As<uint8_t>(target)[i * strip.pitch * source.item_bytes], source, strip.Rows(row, 1));
  }
  Sync<HardEvent::MTE2_V>();
}

// Stores `count` rows that have the target's type. Whole rows are first packed into one run, since
// each run that ends within a block is slow.
template <typename T>
__aicore__ inline void StoreRows(Writer& writer, const Gm& target, const Strip& strip,
                                 int64_t first, int64_t count, const LocalTensor<T>& source) {
  if (strip.columns.Size() < strip.width) {
    return writer.Items(target, strip.Rows(first, count), source);
  }
  constexpr uint8_t kEveryLane = 7;
  const GatherMaskParams params(1, count, strip.pitch / target.Block(), 0);
  uint64_t kept = 0;
  GatherMask(As<uint16_t>(writer.Begin()), As<uint16_t>(source), kEveryLane, true,
             strip.width * target.item_bytes / 2, params, kept);
  Fence();
  writer.Write(target, Runs(first * strip.width, count * strip.width));
}

}  // namespace ms_ops
