// The host's half of planes.h.
#pragma once

#include "estimates.h"

namespace ms_ops {

// The output is `count` planes of `rows` by `columns` pixels.
struct PlanesJob {
  int64_t count, rows, columns, pixel_bytes, word_bytes;
  bool transposes;
  bool rows_adjoin;  // False if other planes' rows lie between.
};

// The best tile. There is none, and the cycles stay huge, if the planes are too small or their
// pixels too large.
inline Cheapest<TileShape> PlanPlanes(const PlanesJob& job, const Chip& chip) {
  const int64_t step = Most(kBlockBytes / job.word_bytes, 16);
  const int64_t most_pixels = kUbBytes / 4 / Most(job.pixel_bytes, 1);
  const int64_t least_columns = chip.exact_dma ? step : 2 * step;
  Cheapest<TileShape> best({0, 0});
  if (job.count * job.rows * job.pixel_bytes == 0) return best;
  if (job.columns * job.pixel_bytes < kBlockBytes) return best;

  // A ragged line makes nearly every run ragged, unless a tile's lines adjoin.
  const auto ragged = [&](int64_t size) { return size * job.pixel_bytes % kBlockBytes != 0; };
  const auto cycles = [&](const TileShape& tile) {
    const int64_t rows = Least(tile.rows, job.rows), columns = Least(tile.columns, job.columns);
    const int64_t lines = job.transposes ? columns : rows, run = job.transposes ? rows : columns;
    const int64_t width = job.transposes ? job.rows : job.columns;
    const int64_t passes = job.pixel_bytes > job.word_bytes ? 3 : 1;
    const double bytes = tile.rows * tile.columns * job.pixel_bytes;
    StepCost cost;
    cost.Load(lines, run * job.pixel_bytes, ragged(width) && !(job.rows_adjoin && run == width));
    cost.Store(rows, columns * job.pixel_bytes,
               ragged(job.columns) && !(job.rows_adjoin && columns == job.columns));
    cost.Vector(passes + (job.transposes ? 0 : 1), bytes * (job.word_bytes == 1 ? 6 : 3));
    return LaunchCycles(
        chip, job.count * CeilDiv(job.rows, tile.rows) * CeilDiv(job.columns, tile.columns), cost);
  };
  for (int64_t rows = step; rows < job.rows + step; rows += step) {
    if (rows * least_columns > most_pixels) break;
    for (int64_t columns = least_columns; rows * columns <= most_pixels; columns += step) {
      best.Offer({rows, columns}, cycles({rows, columns}));
      if (columns >= job.columns) break;
    }
  }
  return best;
}

}  // namespace ms_ops
