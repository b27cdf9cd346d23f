// The tiling of furthest_point_sample: from points, which come from axis_to_end as [batch, 3,
// points]; from those and their features; or from a distance matrix.
#include "../common/tiling.h"

namespace ms_ops {

// What a metric of sampler.h needs of UB.
struct MetricSize {
  int64_t max_step;
  int64_t bytes_per_point;  // Of a tile.
  int64_t other_bytes;
};

// For sampler.h. A unit is a cloud, which is swept in tiles of `points_step`. What UB has left
// holds whole tiles from pick to pick: their gaps first, which would be both loaded and stored.
struct SamplerTiling : Tiling {
  SamplerTiling(const Arguments& call, const Chip& chip, const char* input,
                const MetricSize& metric)
      : Tiling(call, chip), metric(metric), type(TypeOf(input)) {}

  // The least UB of any chip, less the sampler's small buffers.
  static constexpr int64_t kUbBytes = 176 * 1024;

  const MetricSize metric;
  int64_t batch = Size("B");
  int64_t picks = Int("num_points");
  int64_t points = Size("N");
  int64_t points_step = Chip::LongestTile(points, metric.max_step, kLanes);
  const int64_t tiles = CeilDiv(points, points_step);
  // Counted in vectors, each a float for every point of a tile. Stored gaps pass through four.
  const int64_t room =
      (kUbBytes - metric.other_bytes - metric.bytes_per_point * points_step) / (4 * points_step);
  int64_t held_gaps = (tiles <= room ? tiles : room - 4) * points_step;
  int64_t stored_gaps = Most(RoundUp(points, kLanes) - held_gaps, 0);
  int64_t held_points = Least(Most(room - tiles, 0) / 3, tiles) * points_step;
  int32_t type;
  const int64_t clouds = picks > 0 ? batch : 0;
  const Launch launch = chip.Storing(picks * sizeof(int32_t), clouds,
                                     chip.CoresFor(clouds) * stored_gaps * sizeof(float));
};

// Three coordinates, in two buffers of the queue and one to work in.
constexpr int64_t kCloudBytesPerPoint = 36;

struct FurthestPointSampleTiling : SamplerTiling {
  FurthestPointSampleTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_xyz", {2048, kCloudBytesPerPoint, 0}) {}
};

struct FurthestPointSampleWithDistTiling : SamplerTiling {
  FurthestPointSampleWithDistTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_dist", {4096, 12, 16 * 1024}) {}
};

struct FurthestPointSampleWithFeaturesTiling : SamplerTiling {
  FurthestPointSampleWithFeaturesTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_xyz",
                      {kMaxStep, kCloudBytesPerPoint, 12 * kValuesAtOnce + 8 * 1024}) {}

  // A feature value takes 12 bytes of UB, so tiles are shorter. One has at least 64 points, so a
  // step has at most the 128 channels that the kernel allows.
  static constexpr int64_t kMaxStep = 1024;
  static constexpr int64_t kValuesAtOnce = 8192;

  int64_t channels = Size("C");
  int64_t channels_step = kValuesAtOnce / points_step;
  int32_t features_type = TypeOf("features");
};

}  // namespace ms_ops
