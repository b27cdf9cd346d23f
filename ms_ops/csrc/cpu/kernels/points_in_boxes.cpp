// Which boxes hold which points. Threads share the points, and take them through a sieve of all the
// boxes a block at a time, so that the lists stay in cache.
#include <algorithm>
#include <vector>

#include "cpu/boxes/sieve.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

constexpr double kPointNs = 4;

// `first` is indexed by point. As unsigned, the -1 of "no box" is above every box.
template <class Real>
void MarkFirstBox(const Sieve<Real>& sieve, int64_t boxes, const PointList<Real>& block,
                  uint32_t* first) {
  std::fill_n(first + block.index[0], block.size, ~0u);
  int64_t hits = 0;
  std::vector<int32_t> undecided;
  const auto visit = [&](const BoxFrame<Real>& frame, const PointList<Real>& held) {
    const uint32_t box = frame.box;
    for (int64_t i = 0; i < held.size; ++i)
      first[held.index[i]] = std::min(first[held.index[i]], box);
    hits += held.size;
  };
  // Where boxes pile up, a point that an earlier box has claimed need not meet the later ones.
  const auto thin = [&](int32_t lowest_box, PointList<Real>& near) {
    if (hits <= block.size) return;
    undecided.resize(block.size);
    int64_t count = 0;
    for (int64_t i = 0; i < near.size; ++i) {
      undecided[count] = i;
      count += first[near.index[i]] > uint32_t(lowest_box);
    }
    near.Assign(near, undecided.data(), count);
  };
  sieve.Sift(block, 0, boxes, {visit, thin});
}

template <class Real>
void MarkAllBoxes(const Sieve<Real>& sieve, int64_t boxes, const PointList<Real>& block,
                  uint32_t* inside) {
  std::fill_n(inside + block.index[0] * boxes, block.size * boxes, 0);
  const auto visit = [&](const BoxFrame<Real>& frame, const PointList<Real>& held) {
    for (int64_t i = 0; i < held.size; ++i) inside[held.index[i] * boxes + frame.box] = 1;
  };
  sieve.Sift(block, 0, boxes, {visit});
}

}  // namespace

MS_OPS_KERNEL(points_in_boxes) {
  const Tensor result = call.Output(0);
  if (result.size() == 0) return;
  const int64_t batch = result.dim(0), points = result.dim(1), boxes = call.Input(1).dim(1);
  const bool all_boxes = call.Int("all_boxes"), z_center = call.Int("z_center");
  const int64_t width = all_boxes ? boxes : 1;
  // A block pays for every box. For the first box, it grows with them to keep the total linear.
  const int64_t block_size = all_boxes ? 512 : std::max<int64_t>(4096, 16 * boxes);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> xyz(call.Input(0)), box_values(call.Input(1));
    ForEachScene(batch, points * (kPointNs + 0.2 * width) + 50 * boxes, [&](int64_t scene) {
      const Sieve<Real> sieve(box_values.data() + scene * boxes * 7, boxes, z_center);
      uint32_t* marks = result.as<uint32_t>() + scene * points * width;
      const int64_t grain = std::max(block_size, GrainFor(kPointNs + 0.2 * width));
      ParallelFor(points, grain, [&](int64_t begin, int64_t end) {
        PointList<Real> block;
        for (; begin < end; begin += block_size) {
          block.Assign(xyz.data() + scene * points * 3, begin, std::min(end, begin + block_size));
          (all_boxes ? MarkAllBoxes<Real> : MarkFirstBox<Real>)(sieve, boxes, block, marks);
        }
      });
    });
  });
}

}  // namespace ms_ops
