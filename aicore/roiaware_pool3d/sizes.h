// What the host side and the kernels of roiaware_pool3d agree on, in plain C++11.
#pragma once

#include "../common/box_layout.h"

namespace ms_ops {

// Cores share an RoI in runs of this many voxels, which fill a block whatever the channels.
constexpr int64_t kFewestRows = 16;
// Cells are numbered in float32.
constexpr int64_t kMaxSide = 1 << 22;

// A core's list in the workspace has room for the index and the voxel of every point.
constexpr int64_t kListItems = 2;

// An RoI's frame, as float32: what it takes to find a point's voxel. Each of the first three items
// is the first of three, for x, y and z.
enum FrameItem {
  kFrameCentre = 0,
  kFrameShift = 3,  // From the RoI's lowest corner to the centre.
  kFrameCell = 6,   // A voxel's sides.
  kFrameCos = 9,
  kFrameSin,  // For x, and then its negative for y.
  kFrameItems = 16
};

// What the gradient of a mean needs of a voxel: how many points it pools, and the last of them.
enum TallyItem { kTallyCount, kTallyLast, kTallyItems };

// The gradient's sums in UB: the most elements of a tile, and the most columns.
constexpr int64_t kSumItems = 8192;
constexpr int64_t kSumColumns = kSumItems / kWordPoints;

}  // namespace ms_ops
