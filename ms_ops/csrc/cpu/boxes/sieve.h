// Finds the points of each box, in index order, in memory linear in the points.
//
// A bitmap first drops the points that are near no box. The boxes are put in spatial order. A run
// of them is cut into a few shorter runs, and each is handed only the points within its bounds,
// down to single boxes and the exact test. Every step streams through a list with whole vectors,
// and keeps its order. Nothing is built over the points, so how they are spread does not matter.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "cpu/boxes/box.h"
#include "cpu/boxes/coverage.h"
#include "cpu/parallel.h"

namespace ms_ops {

// Points by column, with their indices. Coordinates are padded to whole vectors with NaN.
template <class Real>
class PointList {
 public:
  // The points with these indices, from an array of `x, y, z`.
  void Assign(const Real* xyz, const int32_t* indices, int64_t count);
  // The points at these positions of another list.
  void Assign(const PointList& source, const int32_t* positions, int64_t count);

  int64_t size = 0;
  Real *x = nullptr, *y = nullptr, *z = nullptr;
  int32_t* index = nullptr;

 private:
  void Reserve(int64_t count);
  void Finish(int64_t count);

  int64_t capacity_ = -1;
  std::unique_ptr<Real[]> coordinates_;
  std::unique_ptr<int32_t[]> indices_;
};

// A box's own frame. The order of operations is part of the operators' definition.
template <class Real>
struct BoxFrame {
  using V = simd::Vec<Real>;
  // x and y count from the middle, and z from the bottom.
  struct Local {
    V x, y, z;
  };

  MS_OPS_INLINE Local Locate(const PointList<Real>& points, int64_t first) const {
    const V east = simd::Load(points.x + first) - x, north = simd::Load(points.y + first) - y;
    return {east * cos + north * sin, north * cos - east * sin,
            (simd::Load(points.z + first) - z) + below};
  }
  MS_OPS_INLINE simd::Mask<Real> Holds(const Local& local) const {
    return (simd::Abs(local.x) < dx / 2) & (simd::Abs(local.y) < dy / 2) & (local.z >= 0) &
           (local.z <= dz);
  }

  Real x, y, z, dx, dy, dz, cos, sin;
  Real below;  // How far the box reaches below z.
  int32_t box;
};

template <class Real>
class Sieve {
 public:
  struct Visitor {
    // Called once for each box, also an empty one, with the points that it holds.
    std::function<void(const BoxFrame<Real>&, const PointList<Real>&)> visit;
    // Optional. Of the `count` points at `positions`, keeps those that boxes from `lowest_box` on
    // still have to see, and returns how many they are.
    std::function<int64_t(int32_t lowest_box, const PointList<Real>&, int32_t* positions,
                          int64_t count)>
        prune = nullptr;
    // The search of a box may stop once it has found this many points.
    int64_t enough = INT64_MAX;
  };

  Sieve(const Real* boxes, int64_t count, bool z_center);

  // Of points [begin, end) of an array of `x, y, z`, those that are worth sifting.
  PointList<Real> Admit(const Real* xyz, int64_t begin, int64_t end) const;

  // Visits the boxes at places [begin, end) of an order that depends only on the boxes.
  void Sift(const PointList<Real>& points, int64_t begin, int64_t end,
            const Visitor& visitor) const;

 private:
  class Descent;

  std::vector<BoxFrame<Real>> frames_;
  std::vector<Bounds<Real>> bounds_;
  Coverage<Real> coverage_;
  int64_t solid_count_;  // Empty boxes come last.
};

// Calls `body(scene)` for each scene of a batch: side by side if there are enough to share out
// evenly, else in turn, so that `body` has the threads.
template <class Body>
void ForEachScene(int64_t batch, double scene_ns, const Body& body) {
  const bool enough = batch >= 4 * int64_t{NumThreads()} || batch % NumThreads() == 0;
  ParallelFor(batch, enough ? GrainFor(scene_ns) : batch, [&](int64_t begin, int64_t end) {
    for (int64_t scene = begin; scene < end; ++scene) body(scene);
  });
}

}  // namespace ms_ops
