// A bitmap of where boxes are, seen from above. Most of a scan lies near no box, and one look-up
// says so.
//
// The cells are a fraction of the boxes' size, and the map wraps around in both directions. So its
// memory follows the number of boxes, and neither a far outlier nor a wide scene coarsens it.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/boxes/box.h"

namespace ms_ops {

template <class Real>
class Coverage {
 public:
  Coverage() = default;
  explicit Coverage(const std::vector<Bounds<Real>>& boxes);

  // Lists, of points [begin, end) of an array of `x, y, z`, those that may be within some bounds.
  // Returns the end of the list.
  int32_t* List(const Real* xyz, int64_t begin, int64_t end, int32_t* list) const;

 private:
  // Never falls as the position rises. The cell at 0 is twice as wide as the others.
  MS_OPS_INLINE int32_t Cell(Real position) const {
    constexpr Real kLimit = 1 << 29;
    return int32_t(simd::Min(simd::Max(position * cells_per_unit_, -kLimit), kLimit));
  }

  Real cells_per_unit_ = 1;
  int side_bits_ = 6;
  std::vector<uint64_t> words_;
};

}  // namespace ms_ops
