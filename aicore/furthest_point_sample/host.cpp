// The tiling of furthest_point_sample: from points, which come from axis_to_end as [batch, 3,
// points]; from those and their features; or from a distance matrix.
#include "../common/tiling.h"

namespace ms_ops {

// For sampler.h. A unit is a cloud, which passes through UB in tiles of up to `max_step` points.
struct SamplerTiling : Tiling {
  SamplerTiling(const Arguments& call, const Chip& chip, const char* input, int64_t max_step)
      : Tiling(call, chip),
        points_step(Chip::LongestTile(points, max_step, kLanes)),
        type(TypeOf(input)) {}

  int64_t batch = Size("B");
  int64_t picks = Int("num_points");
  int64_t points = Size("N");
  int64_t points_step;
  // A cloud of several tiles keeps each point's distance to the picks in the workspace.
  int64_t gap_stride = points > points_step ? RoundUp(points, kLanes) : 0;
  int32_t type;
  const int64_t clouds = picks > 0 ? batch : 0;
  const Launch launch = chip.Storing(picks * sizeof(int32_t), clouds,
                                     chip.CoresFor(clouds) * gap_stride * sizeof(float));
};

// A point of a tile takes 64 bytes of UB.
constexpr int64_t kMaxSamplerStep = 2560;

struct FurthestPointSampleTiling : SamplerTiling {
  FurthestPointSampleTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_xyz", kMaxSamplerStep) {}
};

struct FurthestPointSampleWithDistTiling : SamplerTiling {
  FurthestPointSampleWithDistTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_dist", kMaxSamplerStep) {}
};

struct FurthestPointSampleWithFeaturesTiling : SamplerTiling {
  FurthestPointSampleWithFeaturesTiling(const Arguments& call, const Chip& chip)
      : SamplerTiling(call, chip, "points_xyz", kMaxStep) {}

  // A feature value takes 12 bytes of UB, so tiles are shorter. One has at least 64 points, so a
  // step has at most the 128 channels that the kernel allows.
  static constexpr int64_t kMaxStep = 1024;
  static constexpr int64_t kValuesAtOnce = 8192;

  int64_t channels = Size("C");
  int64_t channels_step = kValuesAtOnce / points_step;
  int32_t features_type = TypeOf("features");
};

}  // namespace ms_ops
