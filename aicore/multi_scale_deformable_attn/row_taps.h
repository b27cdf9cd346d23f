// Reads the taps of a tile of rows with grid_sample's parts: what the result and the gradients to
// the locations and the weights share. One sample of all the rows is located at once, and its taps
// are then fetched for a step of rows at a time, straight from the value.
#pragma once

#include "../grid_sample/grid_values.h"
#include "levels.h"
#include "samples.h"

namespace ms_ops {

template <typename Tiling>
class RowTaps {
 public:
  __aicore__ inline RowTaps(Dma& dma, const Tiling& t, const AttentionInputs& inputs,
                            bool with_slopes)
      : layout{1, {t.rows, t.rows_tile}, {t.samples, t.samples_step}},
        value(inputs.value, t.items * t.pixels * t.heads * t.channels, t.value_type),
        tile(dma, t, inputs, layout),
        patches(LevelFilter(), tile.length, with_slopes),
        reader(dma, 2 * t.rows_step * t.lanes * value.item_bytes),
        values(dma, value, reader, patches, t.rows_step, t.lanes, false, 0),
        t_(t),
        levels_(t, inputs.shapes, inputs.starts) {}

  __aicore__ inline void Read(const Range& rows, const Range& samples) {
    rows_ = rows;
    first_sample_ = samples.begin;
    tile.Read(0, rows, samples);
  }

  // For one of the samples that were read, counted from their first. That destroys its coordinates,
  // and zeroes its weight in the rows where it touches no pixel. Returns false, and does neither,
  // if its level is empty.
  __aicore__ inline bool Locate(int32_t sample) {
    level_ = levels_.At((first_sample_ + sample) / t_.points);
    if (level_.Pixels() == 0) return false;
    patches.Resize(level_.width, level_.height);
    patches.Locate<Frame::kUnit>(tile.Coordinates(sample), level_.Whole());
    Sync<HardEvent::V_S>();
    patches.ClearUnused(tile.Weights(sample));
    return true;
  }

  // Call it for each tap of a step in order. `step` counts from the tile's first row.
  __aicore__ inline void Fetch(int32_t tap, const Range& step, const Range& channels) {
    const int64_t pixel = t_.heads * t_.channels, row = rows_.begin + step.begin;
    const int64_t line = level_.start + tap / patches.Span(0) * level_.width;
    const int64_t item = row / t_.heads / t_.queries;
    const Starts starts = {t_, (item * t_.pixels + line) * pixel + channels.begin,
                           row / t_.heads % t_.queries, row % t_.heads};
    values.Choose(tap, step.begin, channels.Size());
    values.FetchRows(tap, step, pixel, starts);
  }

  const SampleLayout layout;
  const Gm value;
  SampleTile tile;
  GridPatches patches;
  Reader reader;  // Free between steps.
  TapValues values;

 private:
  // Follows the rows through the heads and the batch, without a division for each.
  struct Starts {
    __aicore__ inline int64_t Next() {
      const int64_t start = item_start + head * t.channels;
      if (++head < t.heads) return start;
      head = 0;
      if (++query < t.queries) return start;
      query = 0;
      item_start += t.pixels * t.heads * t.channels;
      return start;
    }

    const Tiling& t;
    int64_t item_start;
    int64_t query;
    int64_t head;
  };

  const Tiling& t_;
  Levels levels_;
  Range rows_ = {0, 0};
  int64_t first_sample_ = 0;
  Level level_ = {0, 0, 0};
};

}  // namespace ms_ops
