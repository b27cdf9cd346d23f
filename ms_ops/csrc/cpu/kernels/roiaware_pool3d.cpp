// RoI-aware pooling, the indices behind it, and its gradient.
//
// Threads share the boxes. A box's output is cleared, and its few occupied voxels are pooled into
// it, with the channels across vector lanes. The gradient finds the voxels again instead of storing
// them. There threads share the channels, since boxes share points: each sum then runs over the
// boxes in one fixed order.
#include <algorithm>
#include <vector>

#include "cpu/boxes/sparse_output.h"
#include "cpu/kernel.h"
#include "cpu/kernels/roiaware_pool3d_voxels.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

// N channels of the features of one voxel's points.
template <class T, int N>
struct Channels {
  using Real = Wide<T>;
  using V = simd::Vec<Real, N>;
  static constexpr int kCount = N;

  static MS_OPS_INLINE V Load(const T* values) { return simd::LoadWide<T, N>(values); }
  MS_OPS_INLINE V Of(int32_t k) const { return Load(features + voxel.points[k] * stride); }

  MS_OPS_INLINE V Mean() const {
    V sum = Of(0);
    for (int32_t k = 1; k < voxel.count; ++k) sum += Of(k);
    return sum / Real(voxel.count);
  }

  // NaN only where every value is.
  MS_OPS_INLINE V Largest() const {
    V best = Of(0);
    for (int32_t k = 1; k < voxel.count; ++k) best = best == best ? simd::Max(Of(k), best) : Of(k);
    return best;
  }

  // Calls `visit(point, mask)` with the channels in which the point is the first to be largest.
  template <class Visit>
  MS_OPS_INLINE void ForEachWinner(const Visit& visit) const {
    V sought = Largest();
    for (int32_t k = 0; k < voxel.count; ++k) {
      const auto wins = Of(k) == sought;
      visit(voxel.points[k], wins);
      sought = wins ? std::numeric_limits<Real>::quiet_NaN() : sought;
    }
  }

  const Voxel& voxel;
  const T* features;
  int64_t stride;
};

// Covers channels [begin, end) with `body(channels, first)`, in the widest vectors that fit.
template <class T, int N = simd::kLanes<Wide<T>>, class Body>
MS_OPS_INLINE void ForEachVector(const Voxel& voxel, const T* features, int64_t stride,
                                 int64_t begin, int64_t end, const Body& body) {
  for (; begin + N <= end; begin += N) body(Channels<T, N>{voxel, features + begin, stride}, begin);
  if constexpr (N > 1) ForEachVector<T, (N > 4 ? 4 : 1)>(voxel, features, stride, begin, end, body);
}

struct Problem {
  explicit Problem(const Call& call)
      : features(call.Input(2)),
        rois(call.Input(0).dim(0)),
        points(features.dim(0)),
        channels(features.dim(1)),
        average(call.Int("mode") == 1) {}

  // For boxes that each write `bytes`.
  int64_t Grain(int64_t bytes) const { return GrainFor(200 + 0.05 * bytes + 0.05 * points); }

  Tensor features;
  int64_t rois, points, channels;
  bool average;
};

template <class T>
void Pool(const Problem& problem, const std::vector<Voxel>& voxels, T* pooled) {
  const int64_t channels = problem.channels;
  const T* features = problem.features.as<T>();
  for (const Voxel& voxel : voxels) {
    T* row = pooled + voxel.place * channels;
    if (problem.average) {
      ForEachVector(voxel, features, channels, 0, channels, [&](auto values, int64_t first) {
        simd::StoreNarrow(row + first, values.Mean());
      });
    } else {
      ForEachVector(voxel, features, channels, 0, channels, [&](auto values, int64_t first) {
        const auto best = values.Largest();
        simd::StoreNarrow(row + first, simd::KeepIf(best == best, best));
      });
    }
  }
}

template <class T>
void FindArgmax(const Problem& problem, const Voxel& voxel, int32_t* row) {
  const int64_t channels = problem.channels;
  ForEachVector(voxel, problem.features.as<T>(), channels, 0, channels,
                [&](auto values, int64_t first) {
                  auto argmax = simd::Broadcast<int32_t, values.kCount>(-1);
                  values.ForEachWinner([&](int32_t point, auto wins) {
                    argmax = simd::Convert<int32_t>(wins) ? point : argmax;
                  });
                  simd::Store(row + first, argmax);
                });
}

// Adds one box's share to channels [begin, end) of `sums`.
template <class T>
void AddGradient(const Problem& problem, const std::vector<Voxel>& voxels, const T* grad,
                 int64_t begin, int64_t end, Wide<T>* sums) {
  const int64_t channels = problem.channels;
  for (const Voxel& voxel : voxels) {
    ForEachVector(
        voxel, problem.features.as<T>(), channels, begin, end, [&](auto values, int64_t first) {
          const auto upstream = values.Load(grad + voxel.place * channels + first);
          const auto add = [&](int32_t point, auto share) {
            Wide<T>* sum = sums + point * channels + first;
            simd::Store(sum, simd::Load<Wide<T>, decltype(values)::kCount>(sum) + share);
          };
          if (problem.average) {
            const auto share = upstream / Wide<T>(voxel.count);
            for (int32_t k = 0; k < voxel.count; ++k) add(voxel.points[k], share);
          } else {
            values.ForEachWinner(
                [&](int32_t point, auto wins) { add(point, simd::KeepIf(wins, upstream)); });
          }
        });
  }
}

template <class T>
void Gradient(const Call& call, const Problem& problem) {
  const Tensor grad = call.Input(3);
  T* result = call.Output(0).as<T>();
  constexpr bool kNarrow = !std::is_same_v<T, Wide<T>>;
  std::vector<Wide<T>> wide(kNarrow ? problem.features.size() : 0);
  Wide<T>* sums = kNarrow ? wide.data() : call.Output(0).as<Wide<T>>();
  if (!kNarrow) FillBytes(call.Output(0), 0);

  // Each share of the channels repeats the search for the voxels, so a thread gets at most one.
  // It is at least a few cache lines wide, so that threads seldom write to the same line.
  constexpr int64_t kLeastShare = 32;
  const int64_t share = ((problem.channels - 1) / (kLeastShare * NumThreads()) + 1) * kLeastShare;
  const VoxelFinder finder(call);
  ParallelFor(problem.channels, share, [&](int64_t begin, int64_t end) {
    finder.ForEachBox(0, problem.rois, [&](int64_t roi, const std::vector<Voxel>& voxels) {
      AddGradient(problem, voxels, grad.as<T>() + roi * grad.size(1, 5), begin, end, sums);
    });
  });

  ParallelFor(wide.size(), GrainFor(0.3), [&](int64_t begin, int64_t end) {
    constexpr int kLanes = simd::kLanes<Wide<T>>;
    for (; begin + kLanes <= end; begin += kLanes)
      simd::StoreNarrow(result + begin, simd::Load(sums + begin));
    for (; begin < end; ++begin) result[begin] = T(sums[begin]);
  });
}

}  // namespace

MS_OPS_KERNEL(roiaware_pool3d) {
  const Tensor pooled = call.Output(0);
  if (pooled.size() == 0) return;
  const Problem problem(call);
  const VoxelFinder finder(call);
  const int64_t box_bytes = pooled.size(1, 5) * pooled.item_bytes;
  ParallelFor(problem.rois, problem.Grain(box_bytes), [&](int64_t begin, int64_t end) {
    const Writer writer(pooled);
    finder.ForEachBox(begin, end, [&](int64_t roi, const std::vector<Voxel>& voxels) {
      void* own = pooled.as<char>() + roi * box_bytes;
      FillBackground(writer, own, 0, box_bytes);
      WithFloatType(pooled,
                    [&](auto tag) { Pool(problem, voxels, static_cast<decltype(tag)*>(own)); });
    });
  });
}

MS_OPS_KERNEL(roiaware_pool3d_indices) {
  const Tensor argmax = call.Output(0), lists = call.Output(1);
  if (lists.size() == 0) return;
  const Problem problem(call);
  const VoxelFinder finder(call);
  const int64_t argmax_size = argmax.size(1, 5), lists_size = lists.size(1, 5);
  ParallelFor(problem.rois, problem.Grain(4 * (argmax_size + lists_size)),
              [&](int64_t begin, int64_t end) {
                finder.ForEachBox(begin, end, [&](int64_t roi, const std::vector<Voxel>& voxels) {
                  int32_t* own_argmax = argmax.as<int32_t>() + roi * argmax_size;
                  int32_t* own_lists = lists.as<int32_t>() + roi * lists_size;
                  FillBackground(Writer(argmax), own_argmax, 0xff, 4 * argmax_size);
                  FillBackground(Writer(lists), own_lists, 0, 4 * lists_size);
                  for (const Voxel& voxel : voxels) {
                    int32_t* list = own_lists + voxel.place * lists.dim(4);
                    list[0] = voxel.count;
                    std::copy_n(voxel.points, voxel.count, list + 1);
                    if (problem.average) continue;
                    WithFloatType(problem.features, [&](auto tag) {
                      FindArgmax<decltype(tag)>(problem, voxel,
                                                own_argmax + voxel.place * problem.channels);
                    });
                  }
                });
              });
}

MS_OPS_KERNEL(roiaware_pool3d_grad) {
  if (call.Output(0).size() == 0) return;
  const Problem problem(call);
  if (problem.rois == 0) return FillBytes(call.Output(0), 0);
  WithFloatType(problem.features, [&](auto tag) { Gradient<decltype(tag)>(call, problem); });
}

}  // namespace ms_ops
