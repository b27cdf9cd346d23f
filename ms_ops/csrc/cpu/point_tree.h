// A tree of bounding boxes over a cloud's finite points, with one child to a vector lane.
//
// Pruning by it is exact. Rounding is monotonic, so a squared distance to a box, computed with the
// same operations as one to a point, is never above that to any point in the box.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/simd.h"

namespace ms_ops {

template <class Real>
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// An integer as wide as Real, so that a vector of them pairs with a vector of coordinates.
template <class Real>
using IndexFor = simd::Lane<simd::Mask<Real>>;

// One cloud of a batch that is [B, N, 3] or, transposed, [B, 3, N].
template <class Real>
struct Cloud {
  Cloud(const Reals<Real>& batch, int64_t position, int64_t count, bool transposed = false)
      : data(batch.data() + position * count * 3),
        count(count),
        point_stride(transposed ? 1 : 3),
        axis_stride(transposed ? count : 1) {}
  Real at(int64_t point, int axis) const { return data[point * point_stride + axis * axis_stride]; }

  const Real* data;
  int64_t count, point_stride, axis_stride;
};

// Every backend sums in this order.
template <class V>
MS_OPS_INLINE V SquaredLength(V dx, V dy, V dz) {
  return (dx * dx + dy * dy) + dz * dz;
}

// A point or a box in each lane.
template <class Real>
struct PointLanes {
  static MS_OPS_INLINE PointLanes Broadcast(Real x, Real y, Real z) {
    return {simd::Broadcast(x), simd::Broadcast(y), simd::Broadcast(z)};
  }
  MS_OPS_INLINE PointLanes Repeat(int lane) const { return Broadcast(x[lane], y[lane], z[lane]); }

  simd::Vec<Real> x, y, z;
};

template <class Real>
struct BoxLanes {
  MS_OPS_INLINE BoxLanes Repeat(int lane) const { return {low.Repeat(lane), high.Repeat(lane)}; }

  PointLanes<Real> low, high;
};

template <class Real>
MS_OPS_INLINE simd::Vec<Real> SquaredDistance(const PointLanes<Real>& a,
                                              const PointLanes<Real>& b) {
  return SquaredLength(a.x - b.x, a.y - b.y, a.z - b.z);
}

template <class Real>
MS_OPS_INLINE simd::Vec<Real> SquaredDistance(const PointLanes<Real>& point,
                                              const BoxLanes<Real>& box) {
  const auto outside = [](auto at, auto low, auto high) {
    return at - simd::Min(simd::Max(at, low), high);
  };
  return SquaredLength(outside(point.x, box.low.x, box.high.x),
                       outside(point.y, box.low.y, box.high.y),
                       outside(point.z, box.low.z, box.high.z));
}

template <class Real>
struct PointTree {
  static constexpr int kFanOut = simd::kLanes<Real>;

  struct Point {
    MS_OPS_INLINE PointLanes<Real> Broadcast() const {
      return PointLanes<Real>::Broadcast(x, y, z);
    }
    Real x, y, z;
    int32_t index;
  };
  // A range of `points`.
  struct Leaf {
    int32_t begin, end;
  };
  // Lanes from `count` on hold nothing.
  struct Node {
    BoxLanes<Real> boxes;
    int32_t children[kFanOut];  // A position in `nodes`, or the complement of one in `leaves`.
    int32_t lowest_index[kFanOut];
    int count;
  };

  // Leaves hold from 1 to `leaf_size` points. A cloud that fits one leaf is not sorted.
  void Build(const Cloud<Real>& cloud, int64_t leaf_size);

  BulkVector<Point> points;
  std::vector<Leaf> leaves;
  std::vector<Node> nodes;  // The root comes first, and is there even without points.
};

// Calls `body(position)` for each cloud of a batch. Threads take whole clouds where there are
// enough, since building a tree is serial; otherwise they are left for the body's own loops.
template <class Body>
void ForEachCloud(int64_t batch, double cloud_ns, const Body& body) {
  const bool enough = batch >= std::min(NumThreads(), 4);
  ParallelFor(batch, enough ? GrainFor(cloud_ns) : batch, [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) body(position);
  });
}

}  // namespace ms_ops
