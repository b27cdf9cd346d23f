// The geometry of RoI-aware pooling: which points count in which voxel of each box.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/kernel.h"

namespace ms_ops {

// A voxel that is not empty.
struct Voxel {
  int64_t place;          // Among the voxels of its box.
  const int32_t* points;  // Rising.
  int32_t count;
};

class VoxelFinder {
 public:
  using Visit = std::function<void(int64_t roi, const std::vector<Voxel>& voxels)>;

  // For the tensors and attributes of any of the three kernels.
  explicit VoxelFinder(const Call& call);

  // Visits the boxes at places [begin, end) of an order that depends only on the boxes. Several
  // threads may do so at once.
  void ForEachBox(int64_t begin, int64_t end, const Visit& visit) const {
    find_(begin, end, visit);
  }

 private:
  std::function<void(int64_t, int64_t, const Visit&)> find_;
};

}  // namespace ms_ops
