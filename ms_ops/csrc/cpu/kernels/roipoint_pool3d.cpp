// The first points of each box, with their features. Threads share the boxes. A sieve finds a box's
// points; their rows are written once, and the rest of the cycle is copied from those.
#include <algorithm>
#include <cstring>

#include "cpu/boxes/sieve.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

template <class T, class Real>
void WriteRows(const PointList<Real>& held, const T* features, int64_t channels, int64_t slots,
               T* rows) {
  const int64_t width = 3 + channels, total = slots * width, count = std::min(held.size, slots);
  if (count == 0) return void(std::memset(static_cast<void*>(rows), 0, total * sizeof(T)));
  for (int64_t i = 0; i < count; ++i) {
    T* row = rows + i * width;
    row[0] = T(held.x[i]), row[1] = T(held.y[i]), row[2] = T(held.z[i]);
    std::copy_n(features + held.index[i] * channels, channels, row + 3);
  }
  for (int64_t done = count * width; done < total; done *= 2) {
    std::copy_n(rows, std::min(done, total - done), rows + done);
  }
}

}  // namespace

MS_OPS_KERNEL(roipoint_pool3d) {
  const Tensor features = call.Input(1), pooled = call.Output(0);
  if (pooled.size() == 0) return;
  const int64_t points = features.dim(1), channels = features.dim(2);
  const int64_t boxes = pooled.dim(1), slots = pooled.dim(2), box_size = pooled.size(2, 4);
  const double box_ns = 200 + 0.2 * box_size + 0.05 * points;
  const bool z_center = call.Int("z_center");
  int32_t* empty_flag = call.Output(1).as<int32_t>();
  WithRealType({call.Input(0), call.Input(2)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> xyz(call.Input(0)), box_values(call.Input(2));
    ForEachScene(pooled.dim(0), boxes * box_ns + points, [&](int64_t scene) {
      const Sieve<Real> sieve(box_values.data() + scene * boxes * 7, boxes, z_center);
      const PointList<Real> cloud = sieve.Admit(xyz.data() + scene * points * 3, 0, points);
      const auto visit = [&](const BoxFrame<Real>& frame, const PointList<Real>& held) {
        const int64_t box = scene * boxes + frame.box;
        empty_flag[box] = held.size == 0;
        WithFloatType(features, [&](auto tag) {
          using T = decltype(tag);
          WriteRows(held, features.as<T>() + scene * points * channels, channels, slots,
                    pooled.as<T>() + box * box_size);
        });
      };
      ParallelFor(boxes, GrainFor(box_ns), [&](int64_t begin, int64_t end) {
        sieve.Sift(cloud, begin, end, {visit, nullptr, slots});
      });
    });
  });
}

}  // namespace ms_ops
