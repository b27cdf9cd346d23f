// What the host side and the kernels of the box operators agree on, in plain C++11.
#pragma once

#include "types.h"

namespace ms_ops {

// The columns of a box, and of a point the first three.
enum BoxItem { kBoxX, kBoxY, kBoxZ, kBoxDx, kBoxDy, kBoxDz, kBoxYaw, kBoxItems };
constexpr int64_t kPointItems = 3;
// The columns of a five-column box, and of a row of circle_nms.
enum FlatItem { kFlatX, kFlatY, kFlatW, kFlatH, kFlatAngle, kFlatItems };
enum CircleItem { kCircleX, kCircleY, kCircleScore, kCircleItems };

// Pairs of boxes are handled in tiles of at most this size. A tile's row of bits is one block.
constexpr int64_t kPairRows = 64;
constexpr int64_t kPairColumns = 256;

// The points that are tested against a box at a time.
constexpr int64_t kPointTile = 1024;
// The boxes whose bits for such a tile are in UB together.
constexpr int64_t kBoxTile = 128;

// The census finds which points lie in which boxes, in two tensors. `members` has a row for each
// box with a bit for each point, and zeros after them; one block of a row is a window. `box_counts`
// has a block of float32 for each box, which opens with two counts: of its points, and of the
// windows that hold any. Next comes what the first lost by rounding, which is 0 up to 2^24.
constexpr int64_t kWindowPoints = 8 * kBlockBytes;
// A row of bits is read in words of this many points.
constexpr int64_t kWordPoints = 32;
constexpr int64_t kWindowWords = kWindowPoints / kWordPoints;
enum BoxCountItem {
  kCountOfMembers,
  kCountOfWindows,
  kCountRemainder,
  kCountItems = kBlockBytes / sizeof(float)
};

}  // namespace ms_ops
