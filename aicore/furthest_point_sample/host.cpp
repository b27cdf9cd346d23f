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
      : Tiling(call, chip), metric(metric), input(input), type(TypeOf(input)) {}

  // The least UB of any chip, less the sampler's small buffers.
  static constexpr int64_t kUbBytes = 176 * 1024;

  const MetricSize metric;
  const char* const input;
  const bool stacked =
      ShapeOf(input).size() == 2;  // Then it is one sample, which is all its scans.
  int64_t batch = ShapeOf(stacked ? "xyz_batch_cnt" : input)[0];
  int64_t samples = stacked ? 1 : batch;
  int64_t picks = Int("num_points");
  int64_t all_picks = Product(ShapeOf("indices"));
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

// No scan is longer than all together, so UB and the workspace are laid out for that.
struct StackFarthestPointSampleTiling : SamplerTiling {
  StackFarthestPointSampleTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "xyz", {2048, kCloudBytesPerPoint, 0}) {}

  int32_t counts_type = TypeOf("xyz_batch_cnt");
  int32_t per_scan = Flag("per_scan");
  std::array<int32_t, 256> npoint = PicksOfEachScan();
  const Launch launch = chip.Storing(FewestPicks() * sizeof(int32_t), clouds,
                                     chip.CoresFor(clouds) * stored_gaps * sizeof(float));

  std::array<int32_t, 256> PicksOfEachScan() const {
    std::array<int32_t, 256> each = {};
    if (!per_scan) return each;
    const std::vector<int64_t>& given = Ints("npoint");
    Require(given.size() <= each.size(), "npoint may list at most 256 scans; split the batch");
    Require(batch <= static_cast<int64_t>(given.size()), "npoint needs a number for each scan");
    int64_t sum = 0;
    for (int64_t scan = 0; scan < batch; ++scan) {
      Require(0 <= given[scan] && given[scan] <= picks, "npoint is out of range");
      sum += each[scan] = given[scan];
    }
    Require(sum == picks, "npoint must add up to num_points");
    return each;
  }

  // Of the scans that have any.
  int64_t FewestPicks() const {
    int64_t fewest = picks;
    for (int32_t each : npoint) fewest = each > 0 ? Least(fewest, each) : fewest;
    return fewest;
  }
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
