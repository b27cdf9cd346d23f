// Transposes a matrix in UB with TransDataTo5HD, which moves 16 blocks in a repeat and so is many
// times as fast as Gather. It takes single bytes too.
#pragma once

#include "core.h"

namespace ms_ops {

// Rows in UB, `pitch` bytes apart, which is whole blocks.
struct UbRows {
  LocalTensor<uint8_t> first;
  int64_t pitch;
};

// Column c of the source's `rows` rows becomes row c of the target, backwards if `reversed`. Both
// buffers must hold the rows and the columns rounded up to 16 and to whole blocks.
__aicore__ inline void TransposeRows(const UbRows& target, const UbRows& source, int64_t rows,
                                     int64_t columns, int64_t item_bytes, bool reversed) {
  // A repeat takes a cell of 16 rows. Of bytes a cell is half a block each way, so that repeats
  // visit every other one; of 32-bit items each of its 8 columns becomes two blocks.
  constexpr int64_t kCellRows = 16;
  const int64_t blocks_per_column = item_bytes == 4 ? 2 : 1;
  const int64_t cell_columns = kCellRows / blocks_per_column;
  const int64_t skip = item_bytes == 1 ? 2 : 1;
  const int64_t down = CeilDiv(rows, kCellRows), across = CeilDiv(columns, cell_columns);
  // Repeats go the longer way, but cannot step backwards.
  const bool repeats_down = down > across && !reversed;
  const int64_t source_step = repeats_down ? skip * kCellRows * source.pitch / kBlockBytes : 1;
  const int64_t target_step =
      repeats_down ? blocks_per_column : skip * cell_columns * target.pitch / kBlockBytes;
  const uint64_t from = (uint64_t)source.first.GetPhyAddr();
  const uint64_t to = (uint64_t)target.first.GetPhyAddr();

  for (int64_t i = 0; i < (repeats_down ? Least(down, skip) : down); ++i) {
    for (int64_t j = 0; j < (repeats_down ? across : Least(across, skip)); ++j) {
      uint64_t sources[kCellRows], targets[kCellRows];
      for (int64_t entry = 0; entry < kCellRows; ++entry) {
        const int64_t row = i * kCellRows + entry;
        const int64_t column = j * cell_columns + (item_bytes == 4 ? entry >> 1 : entry);
        const int64_t block = item_bytes == 4 ? 2 * i + (entry & 1) : i >> (skip - 1);
        sources[entry] = from + (reversed ? Most(rows - 1 - row, 0) : row) * source.pitch +
                         (j >> (skip - 1)) * kBlockBytes;
        targets[entry] = to + column * target.pitch + block * kBlockBytes;
      }
      const int64_t repeats = CeilDiv(repeats_down ? down - i : across - j, skip);
      // A lone repeat would add the steps before it starts.
      const TransDataTo5HDParams params(i % skip == 1, j % skip == 1, repeats,
                                        repeats > 1 ? target_step : 0,
                                        repeats > 1 ? source_step : 0);
      if (item_bytes == 1) {
        TransDataTo5HD<uint8_t>(targets, sources, params);
      } else if (item_bytes == 2) {
        TransDataTo5HD<half>(targets, sources, params);
      } else {
        TransDataTo5HD<float>(targets, sources, params);
      }
    }
  }
}

}  // namespace ms_ops
