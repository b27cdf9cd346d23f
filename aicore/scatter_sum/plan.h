// The host's half of sums.h.
#pragma once

#include "../common/tiling.h"
#include "limits.h"

namespace ms_ops {

// For a `ScatterSum`. Each sample has `picks` indices.
struct ScatterTiling : Tiling {
  ScatterTiling(const Arguments& call, const Chip& chip, int64_t spare_rows, int32_t weight_type)
      : Tiling(call, chip), spare_rows(spare_rows), weight_type(weight_type) {}

  // A further core pays for its set-up if it has about this many rows to add or to store.
  static constexpr int64_t kLeastRows = 64;

  int64_t spare_rows;
  int32_t weight_type;  // 0 without weights.
  int32_t index_type = TypeOf("indices");
  int32_t grad_type = TypeOf("grad");
  int64_t batch = SizeOr("B", 1);  // Stacked scans, with global indices, are one sample.
  const size_t batch_axes = SizeOr("B", kUnknown) == kUnknown ? 0 : 1;
  int64_t points = Product(ShapeOf("sums"), batch_axes, 2);
  int64_t picks = Product(ShapeOf("indices"), batch_axes);
  int64_t picks_step = weight_type == 0 && index_type == kInt32 ? 2048 : 1024;
  int64_t channels = Size("C");
  int64_t channels_tile = Chip::LongestTile(channels, kMaxSumChannels, 16);
  const int64_t copies = batch * CeilDiv(channels, channels_tile);
  int64_t parts = Parts();
  int64_t parts_tile = 1;
  const bool may_crowd = parts > 1 && picks >= 4 * kCrowdDraws;
  int64_t most_crowded = may_crowd ? Least(spare_rows / (batch * parts), kMaxCrowded) : 0;
  // A point counts as crowded from about half of a part's share of the picks.
  int64_t crowded_draws = Most(kCrowdDraws / parts / 2, 2);
  const Launch launch = Launch(copies * parts);

  // Each part reads all the indices, so fewer are better. An odd number of them also shares out
  // indices that go in steps of a power of two.
  int64_t Parts() const {
    if (copies == 0) return 1;
    const int64_t most = Least(Least(chip.cores, kMaxParts), (picks + points) / kLeastRows);
    int64_t best = 1;
    for (int64_t each = 3; each <= most; each += 2) {
      if (Length(each) * kEvenEnough < Length(best)) best = each;
    }
    return best;
  }

  // The busiest core's work, where adding a row counts 1 and looking at an index `kLook`.
  double Length(int64_t parts) const {
    constexpr double kLook = 0.01;
    return CeilDiv(copies * parts, chip.cores) * (1.0 / parts + kLook);
  }
};

}  // namespace ms_ops
