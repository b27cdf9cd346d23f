// What an operator's host.cpp includes. For the kernel `my_op` it defines
//
//   struct MyOpTiling : Tiling {
//     using Tiling::Tiling;
//     int64_t points = Size("N");
//     int64_t points_tile = chip.EvenTile(points, 2048, kLanes);
//     int32_t type = TypeOf("xyz");
//     const Launch launch = Launch(CeilDiv(points, points_tile));
//   };
//
// Members are worked out from top to bottom, once the call is known to fit a form of the spec. Each
// int64_t, int32_t, float or std::array of those, declared on a line of its own here or in a base,
// is a field of the kernel's tiling data, and so is the launch's `units`. Whatever is const stays
// on the host.
#pragma once

#include "arguments.h"
#include "split.h"

namespace ms_ops {

struct Tiling : Arguments {
  Tiling(const Arguments& call, const Chip& chip) : Arguments(call), chip(chip) {}

  const Chip chip;
};

}  // namespace ms_ops
