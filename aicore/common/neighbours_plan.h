// The host's half of neighbours.h.
#pragma once

#include "call.h"
#include "matrix_plan.h"
#include "neighbours_limits.h"

namespace ms_ops {

// Input `cloud` is [batch, 3, points]. The other one has the centres: the same way if `transposed`,
// else [batch, centres, 3]. Returns {batch, centres}.
inline Shape InferCentres(const Call& call, size_t cloud, bool transposed) {
  const int64_t batch = call.Input(cloud, {kAny, 3, kAny})[0];
  const Shape centres =
      call.Input(1 - cloud, transposed ? Shape{batch, 3, kAny} : Shape{batch, kAny, 3});
  return {centres[0], centres[transposed ? 2 : 1]};
}

// Smaller groups even out the cores, but each loads the cloud: `least_group` says how far to go.
template <typename Tiling>
Launch TileSearch(const Call& call, const Chip& chip, size_t cloud, bool transposed, int64_t slots,
                  int64_t least_group, Tiling& t) {
  const Shape sizes = InferCentres(call, cloud, transposed);
  t.set_batch(sizes[0]);
  t.set_centres(sizes[1]);
  t.set_points(call.Input(cloud)[2]);
  t.set_slots(slots);
  t.set_point_type(call.Type(cloud));
  t.set_centre_type(call.Type(1 - cloud));
  t.set_transposed(transposed);
  t.set_points_step(Chip::LongestTile(t.get_points(), kMaxSearchStep, kLanes));
  t.set_slots_step(Chip::LongestTile(slots, kMaxSlots, 16));
  const int64_t limit = InTurns(chip, sizes[0] * sizes[1], least_group,
                                Min(kMaxCentres, kMaxSearchStep / t.get_slots_step()));
  t.set_centres_tile(WrittenTile(chip, sizes[1], limit, sizes[0], sizeof(int32_t)));
  const int64_t units = slots == 0 ? 0 : sizes[0] * CeilDiv(sizes[1], t.get_centres_tile());
  return MatrixLaunch(chip, units, sizes[1] * slots * sizeof(int32_t));
}

}  // namespace ms_ops
