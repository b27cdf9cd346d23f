// Which boxes hold which points. Threads share the points, and take them through a sieve of all the
// boxes a block at a time, so that the lists stay in cache.
#include <algorithm>

#include "cpu/boxes/sieve.h"
#include "cpu/boxes/sparse_output.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

constexpr double kPointNs = 3;

// `first` is indexed by point. As unsigned, the -1 of "no box" is above every box.
template <class Real>
void MarkFirstBox(const Sieve<Real>& sieve, int64_t boxes, const PointList<Real>& block,
                  uint32_t* first) {
  int64_t hits = 0;

  const auto visit = [&](const BoxFrame<Real>& frame, const PointList<Real>& held) {
    const uint32_t box = frame.box;
    for (int64_t i = 0; i < held.size; ++i)
      first[held.index[i]] = std::min(first[held.index[i]], box);
    hits += held.size;
  };
  // Where boxes pile up, a point that is in an earlier box need not meet the later ones.
  const auto prune = [&](uint32_t lowest_box, const PointList<Real>& points, int32_t* positions,
                         int64_t count) {
    if (hits <= block.size) return count;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t position = positions[kept] = positions[i];
      kept += first[points.index[position]] > lowest_box;
    }
    return kept;
  };
  sieve.Sift(block, 0, boxes, {visit, prune});
}

template <class Real>
void MarkAllBoxes(const Sieve<Real>& sieve, int64_t boxes, const PointList<Real>& block,
                  uint32_t* inside) {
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
  // Each block pays for every box, so blocks grow with the boxes to keep the total linear.
  const int64_t block_size = all_boxes ? 2048 : std::max<int64_t>(8192, 16 * boxes);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> xyz(call.Input(0)), box_values(call.Input(1));
    ForEachScene(batch, points * (kPointNs + 0.2 * width) + 50 * boxes, [&](int64_t scene) {
      const Sieve<Real> sieve(box_values.data() + scene * boxes * 7, boxes, z_center);
      uint32_t* marks = result.as<uint32_t>() + scene * points * width;
      const int64_t grain = std::max(block_size, GrainFor(kPointNs + 0.2 * width));
      ParallelFor(points, grain, [&](int64_t begin, int64_t end) {
        const Writer writer(result);
        for (; begin < end; begin += block_size) {
          const int64_t count = std::min(block_size, end - begin);
          FillBackground(writer, marks + begin * width, all_boxes ? 0 : 0xff, count * width * 4);
          const PointList<Real> block =
              sieve.Admit(xyz.data() + scene * points * 3, begin, begin + count);
          (all_boxes ? MarkAllBoxes<Real> : MarkFirstBox<Real>)(sieve, boxes, block, marks);
        }
      });
    });
  });
}

}  // namespace ms_ops
