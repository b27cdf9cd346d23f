// The spare rows of grid_sample's gradient, one for each region of each sample. A region that is a
// later slice of a crowded pixel sums into its row, and the last launch adds that to the pixel.
#pragma once

#include "../common/kernel.h"
#include "grid_options.h"

namespace ms_ops {

struct SpareRows {
  // None, for the op types without them.
  __aicore__ inline SpareRows() {}
  __aicore__ inline SpareRows(GM_ADDR spare, GM_ADDR spare_pixels, int64_t batch, int64_t channels)
      : address(spare),
        count(RoundUp(batch, kSpareRows)),
        lanes(RoundUp(channels, kSumLanes)),
        rows(spare, count * lanes, kFloat32),
        pixels(spare_pixels, count * kSumLanes, kInt32) {}

  // Notes the pixel of some rows, counted through the whole batch, or -1 for none.
  __aicore__ inline void Record(Writer& writer, const Range& which, int32_t pixel) const {
    writer.Fill(pixels, {which.begin * kSumLanes, which.end * kSumLanes}, pixel);
  }

  GM_ADDR address = nullptr;
  int64_t count = 0;
  int64_t lanes = 0;
  Gm rows;
  Gm pixels;  // A block for each row, which is the least that 310P stores.
};

}  // namespace ms_ops
