// The host's half of scatter.h.
#pragma once

#include "matrix_plan.h"

namespace ms_ops {

// For a `ScatterSum` of `rows` rows of `grad` in each sample, into the output `sums`.
struct ScatterTiling : Tiling {
  ScatterTiling(const Arguments& call, const Chip& chip, int64_t rows)
      : Tiling(call, chip), rows(rows) {}

  static std::string ClearedOutput() { return "sums"; }

  // A row is one repeat of an instruction, which has 255 at most.
  static constexpr int64_t kMaxRows = 240;
  static constexpr int64_t kMaxValues = 4096;

  int64_t batch = Size("B");
  int64_t points = ShapeOf("sums")[1];
  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, kLanes, 16);
  int64_t lanes = Least(channels_tile, RoundUp(Most(channels, 1), kSumLanes));
  const int64_t copies = batch * CeilDiv(channels, channels_tile);
  const int64_t most_rows = Least(RoundDown(kMaxValues / lanes, 16), kMaxRows);
  int64_t rows;
  const int64_t all_rows = rows * copies;
  int64_t rows_tile = chip.EvenTile(rows, InTurns(chip, all_rows, kLanes, most_rows), 1, copies);
  int32_t index_type = TypeOf("indices");
  int32_t grad_type = TypeOf("grad");
  const Launch launch = Launch(copies * CeilDiv(rows, rows_tile));
};

}  // namespace ms_ops
