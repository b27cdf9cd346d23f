// The host's half of neighbours.h.
#pragma once

#include "matrix_plan.h"
#include "neighbours_limits.h"

namespace ms_ops {

struct Search {
  const char* cloud;    // The input that is searched, as [batch, 3, points].
  const char* centres;  // The other one: [batch, centres, 3], or like the cloud if `transposed`.
  bool transposed;
  int64_t slots;  // The length of each centre's list.
  // Smaller groups of centres even out the cores, but each loads the cloud. This is how far to go.
  int64_t least_group;
};

struct SearchTiling : Tiling {
  SearchTiling(const Arguments& call, const Chip& chip, const Search& search)
      : Tiling(call, chip), search(search) {}

  const Search search;
  const bool stacked = ShapeOf(search.cloud).size() == 2;  // Then neither input has a batch axis.
  int64_t batch = stacked ? 1 : Size("B");
  int64_t points = ShapeOf(search.cloud).back();
  int64_t points_step = Chip::LongestTile(points, kMaxSearchStep, kLanes);
  int64_t slots = search.slots;
  int64_t slots_step = Chip::LongestTile(slots, kMaxSlots, 16);
  int64_t centres = ShapeOf(search.centres)[stacked ? 0 : search.transposed ? 2 : 1];
  const int64_t all_centres = batch * centres;
  const int64_t largest_group = InTurns(chip, all_centres, search.least_group,
                                        Least(kMaxCentres, kMaxSearchStep / slots_step));
  int64_t centres_tile = WrittenTile(chip, centres, largest_group, batch, sizeof(int32_t));
  int32_t point_type = TypeOf(search.cloud);
  int32_t centre_type = TypeOf(search.centres);
  int32_t transposed = search.transposed;
  const Launch launch = chip.Storing(centres * slots * sizeof(int32_t),
                                     slots == 0 ? 0 : batch * CeilDiv(centres, centres_tile));
};

}  // namespace ms_ops
