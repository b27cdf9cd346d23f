// The sites of a sparse tensor, sorted. A site's key is its position in the flattened batch of
// grids, so neighbours along x have neighbouring keys, and no table of the grid is needed.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"

namespace ms_ops {

// The batch, z, y and x. A 2-D site has a z of 0.
using Site = std::array<int32_t, 4>;

struct Grid {
  Grid(int64_t batches, const std::vector<int64_t>& shape)
      : sizes{batches, shape[0], shape[1], shape[2]} {}

  int64_t Key(int64_t batch, int64_t z, int64_t y, int64_t x) const {
    return ((batch * sizes[1] + z) * sizes[2] + y) * sizes[3] + x;
  }
  int64_t cells() const { return Key(sizes[0], 0, 0, 0); }
  int key_bits() const { return 64 - __builtin_clzll(cells() | 1); }

  std::array<int64_t, 4> sizes;
};

// Fails on a site that is off the grid or repeated, and then calls the tensor `name`.
struct SortedSites {
  SortedSites(const Tensor& tensor, const char* name, const Grid& grid);

  int64_t count() const { return rows.size(); }

  Grid grid;
  BulkVector<Site> by_row;
  BulkVector<int32_t> rows;  // In the order of their keys.
  BulkVector<int64_t> keys;  // Rising, and then one above any other.
};

}  // namespace ms_ops
