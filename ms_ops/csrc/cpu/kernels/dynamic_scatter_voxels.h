// Which rows share a voxel, found with no table of the grid.
#pragma once

#include <cstdint>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"

namespace ms_ops {

// The rows of voxel v are `rows[starts[v]]` up to `rows[starts[v + 1]]`, rising.
struct VoxelRows {
  // `rows` ends in this many zeros, so that a reader may look ahead.
  static constexpr int kSlack = 16;

  int64_t count() const { return starts.size() - 1; }

  BulkVector<int32_t> starts, rows;
};

// The voxels in lexicographic order. Also fills `voxel_coors` and `inverse`.
VoxelRows VoxelRowsFromCoors(const Tensor& coors, const Tensor& voxel_coors, const Tensor& inverse);

VoxelRows VoxelRowsFromInverse(const Indices& inverse, int64_t rows);

// The same for `count` groups, where a row is in group `keys[row] >> shift` unless that is
// negative.
VoxelRows RowsByKey(const int32_t* keys, int64_t rows, int64_t count, int shift = 0);

}  // namespace ms_ops
