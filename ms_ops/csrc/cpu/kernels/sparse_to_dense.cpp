// Sites are visited in the order of their cells, so that each channel's plane is walked forward.
#include <algorithm>

#include "cpu/sparse/sites.h"

namespace ms_ops {
namespace {

// Calls `move(row's element, cell's element)`, with offsets in their tensors, on all threads.
template <class Move>
void ForEachElement(const Call& call, const Move& move) {
  const Grid grid(call.Int("batch_size"),
                  {call.Int("depth"), call.Int("height"), call.Int("width")});
  const SortedSites sites(call.Input(1), "indices", grid);
  const int64_t channels = call.Input(0).dim(1), plane = grid.Key(1, 0, 0, 0);
  const bool first = call.Int("channels_first");
  // With more planes at once than this, their lines would evict each other.
  const int64_t together = first ? 8 : channels, step = first ? plane : 1;
  ParallelFor(sites.count(), GrainFor(2.0 * channels + 2), [&](int64_t begin, int64_t end) {
    for (int64_t low = 0; low < channels; low += together) {
      const int64_t high = std::min(channels, low + together);
      for (int64_t place = begin; place < end; ++place) {
        const int64_t row = sites.rows[place], key = sites.keys[place];
        const int64_t batch = sites.by_row[row][0];
        const int64_t cell = first ? key + batch * plane * (channels - 1) : key * channels;
        for (int64_t c = low; c < high; ++c) move(row * channels + c, cell + c * step);
      }
    }
  });
}

}  // namespace

MS_OPS_KERNEL(sparse_to_dense) {
  FillBytes(call.Output(0), 0);
  WithFloatType(call.Input(0), [&](auto tag) {
    using T = decltype(tag);
    const T* features = call.Input(0).as<T>();
    T* dense = call.Output(0).as<T>();
    ForEachElement(call, [=](int64_t row, int64_t cell) { dense[cell] = features[row]; });
  });
}

MS_OPS_KERNEL(sparse_to_dense_grad) {
  WithFloatType(call.Input(0), [&](auto tag) {
    using T = decltype(tag);
    const T* grad = call.Input(2).as<T>();
    T* result = call.Output(0).as<T>();
    ForEachElement(call, [=](int64_t row, int64_t cell) { result[row] = grad[cell]; });
  });
}

}  // namespace ms_ops
