// Gathers features by index, and scatters their gradient back.
#include <algorithm>
#include <vector>

#include "cpu/kernel.h"

namespace ms_ops {
namespace {

// Features are [batch, planes, points, width]: channels are planes, or with channels last the
// width.
struct Layout {
  explicit Layout(const Call& call) {
    const Tensor features = call.Input(0), indices = call.Input(1);
    const bool last = call.Int("channels_last");
    batch = features.dim(0);
    planes = last ? 1 : features.dim(1);
    points = features.dim(last ? 1 : 2);
    width = last ? features.dim(2) : 1;
    picks = indices.size(1, indices.rank);
  }
  int64_t batch, planes, points, width, picks;
};

}  // namespace

MS_OPS_KERNEL(group_points) {
  const Layout s(call);
  const Indices indices(call.Input(1), -1, s.points);
  WithFloatType(call.Input(0), [&](auto tag) {
    using T = decltype(tag);
    ParallelFor(s.batch * s.planes, GrainFor(s.picks * s.width), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        const T* source = call.Input(0).as<T>() + plane * s.points * s.width;
        T* target = call.Output(0).as<T>() + plane * s.picks * s.width;
        for (int64_t pick = 0; pick < s.picks; ++pick) {
          const int64_t index = indices[plane / s.planes * s.picks + pick];
          for (int64_t c = 0; c < s.width; ++c)
            *target++ = index < 0 ? T{} : source[index * s.width + c];
        }
      }
    });
  });
}

MS_OPS_KERNEL(group_points_grad) {
  const Layout s(call);
  const Indices indices(call.Input(1), -1, s.points);
  WithFloatType(call.Input(0), [&](auto tag) {
    using T = decltype(tag);
    ParallelFor(s.batch * s.planes, GrainFor(s.picks * s.width), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        std::vector<Wide<T>> sums(s.points * s.width);
        const T* grad = call.Input(2).as<T>() + plane * s.picks * s.width;
        for (int64_t pick = 0; pick < s.picks; ++pick, grad += s.width) {
          const int64_t index = indices[plane / s.planes * s.picks + pick];
          for (int64_t c = 0; index >= 0 && c < s.width; ++c) sums[index * s.width + c] += grad[c];
        }
        std::transform(sums.begin(), sums.end(), call.Output(0).as<T>() + plane * sums.size(),
                       [](Wide<T> sum) { return T(sum); });
      }
    });
  });
}

}  // namespace ms_ops
