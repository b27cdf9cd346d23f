// Each neighbour's offset from its centre, and then its features, written straight into one result.
#include <numeric>

#include "cpu/kernels/group_points.h"

namespace ms_ops {
namespace {

constexpr int kAxes = 3;

template <class Real>
void WriteOffsets(const Call& call, const Indices& indices, const Features& grouped) {
  const Reals<Real> points(call.Input(0)), centers(call.Input(1));
  const int64_t count = call.Input(0).dim(1), slots = call.Input(2).dim(2);
  const int64_t blocks = CeilDiv(grouped.positions, kBlock);
  const Real divisor = call.Real("divisor");
  ParallelFor(grouped.batch * blocks, GrainFor(2 * kBlock), [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t item = block / blocks, begin = block % blocks * kBlock;
      const int64_t size = std::min<int64_t>(kBlock, grouped.positions - begin);
      const int64_t start = item * grouped.positions + begin;
      const Real* cloud = points.data() + item * count * kAxes;
      const Real* center = centers.data() + start / slots * kAxes;
      const int32_t* picks = indices.data() + start;
      Real rows[kAxes][kBlock];
      for (int64_t i = 0, end = slots - start % slots; i < size; end += slots, center += kAxes) {
        const Real x = center[0], y = center[1], z = center[2];
        for (end = std::min(end, size); i < end; ++i) {
          const Real* point = cloud + int64_t{picks[i]} * kAxes;
          rows[0][i] = point[0] - x, rows[1][i] = point[1] - y, rows[2][i] = point[2] - z;
        }
      }
      for (int axis = 0; axis < kAxes; ++axis) {
        for (int64_t i = 0; i < size && divisor != 1; ++i) rows[axis][i] /= divisor;
        WriteValues(rows[axis], size, grouped.tensor, grouped.Offset(item, axis, begin));
      }
    }
  });
}

template <class Real>
void CenterGradient(const Call& call, const Features& grad) {
  const int64_t groups = call.Input(2).dim(1), slots = call.Input(2).dim(2);
  const Real divisor = call.Real("divisor");
  const int64_t step = std::max<int64_t>(1, kBlock / std::max<int64_t>(slots, 1));
  const int64_t runs = CeilDiv(groups, step);
  ParallelFor(grad.batch * runs, GrainFor(step * (1 + slots)), [&](int64_t first, int64_t last) {
    const auto buffer = Scratch<Real>(step * slots);
    for (int64_t run = first; run < last; ++run) {
      const int64_t item = run / runs, begin = run % runs * step;
      const int64_t size = std::min(step, groups - begin);
      Real sums[kBlock * kAxes];
      for (int axis = 0; axis < kAxes; ++axis) {
        const int64_t offset = grad.Offset(item, axis, begin * slots);
        const Real* values = ReadValues(grad.tensor, offset, size * slots, buffer.get());
        for (int64_t group = 0; group < size; ++group, values += slots) {
          sums[group * kAxes + axis] = -std::accumulate(values, values + slots, Real(0)) / divisor;
        }
      }
      WriteValues(sums, size * kAxes, call.Output(1), (item * groups + begin) * kAxes);
    }
  });
}

}  // namespace

MS_OPS_KERNEL(group_offsets) {
  const Indices indices(call.Input(2), 0, call.Input(0).dim(1));
  if (call.Output(0).size() == 0) return;
  const Features grouped(call.Output(0), false);
  WithRealType({call.Input(0), call.Input(1)},
               [&](auto tag) { WriteOffsets<decltype(tag)>(call, indices, grouped); });
  if (grouped.channels == kAxes) return;
  const Features features(call.Input(3), false);
  Gather({features, grouped.SomeChannels(kAxes, features.channels), indices});
}

MS_OPS_KERNEL(group_offsets_grad) {
  const Indices indices(call.Input(2), 0, call.Input(0).dim(1));
  const Features grad(call.Input(4), false);
  const auto divided = [divisor = call.Real("divisor")](const Block& block, const auto& range) {
    range.Read(block);
    using W = std::decay_t<decltype(*range.values)>;
    for (int64_t i = 0; i < block.count * range.width; ++i) range.values[i] /= W(divisor);
    return range.values;
  };
  Scatter(grad.SomeChannels(0, kAxes), indices.data(), Features(call.Output(0), true), divided);
  WithRealType({call.Input(0), call.Input(1)},
               [&](auto tag) { CenterGradient<decltype(tag)>(call, grad); });
  if (grad.channels == kAxes) return FillBytes(call.Output(2), 0);
  Scatter(grad.SomeChannels(kAxes, grad.channels - kAxes), indices.data(),
          Features(call.Output(2), false));
}

}  // namespace ms_ops
