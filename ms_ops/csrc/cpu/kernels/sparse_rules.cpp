// The rules come from a merge. As the outputs go by in the order of their keys, the cells that they
// read at one offset rise too, so a cursor in the sorted inputs only moves forward. Offsets that
// are neighbours along x share a cursor. Each entry of a table has one pair that writes it, so
// threads take ranges of outputs and need no atomics.
#include <algorithm>
#include <cinttypes>

#include "cpu/radix_sort.h"
#include "cpu/sparse/sites.h"

namespace ms_ops {
namespace {

struct Window {
  explicit Window(const Call& call)
      : size(call.IntList("kernel_size")),
        stride(call.IntList("stride")),
        padding(call.IntList("padding")),
        dilation(call.IntList("dilation")) {}

  int64_t offsets() const { return size[0] * size[1] * size[2]; }
  // From an output's coordinate times the stride, to the input's at that offset.
  int64_t Step(int axis, int64_t offset) const { return offset * dilation[axis] - padding[axis]; }

  std::vector<int64_t> size, stride, padding, dilation;
};

Grid GridOf(const Call& call, const char* shape) {
  return Grid(call.Int("batch_size"), call.IntList(shape));
}

// Calls `pair(offset, output row, input row)` on every pair whose offset is below `offsets`.
template <class Pair>
void ForEachPair(const SortedSites& inputs, const SortedSites& outputs, const Window& window,
                 int64_t offsets, const Pair& pair) {
  const Grid grid = inputs.grid;
  const int64_t shared = window.dilation[2] == 1 ? window.size[2] : 1;
  const int64_t stride[] = {window.stride[0], window.stride[1], window.stride[2]};
  const int64_t* keys = inputs.keys.data();
  ParallelFor(outputs.count(), GrainFor(2.0 * offsets), [&](int64_t begin, int64_t end) {
    for (int64_t first = 0; first < offsets; first += shared) {
      const int64_t run = std::min(shared, offsets - first), line = first / window.size[2];
      const int64_t step_z = window.Step(0, line / window.size[1]);
      const int64_t step_y = window.Step(1, line % window.size[1]);
      const int64_t step_x = window.Step(2, first % window.size[2]);
      const int64_t* cursor = nullptr;
      for (int64_t place = begin; place < end; ++place) {
        const int32_t row = outputs.rows[place];
        const Site& site = outputs.by_row[row];
        const int64_t z = site[1] * stride[0] + step_z, y = site[2] * stride[1] + step_y;
        if (z < 0 || z >= grid.sizes[1] || y < 0 || y >= grid.sizes[2]) continue;
        const int64_t x = site[3] * stride[2] + step_x, start = grid.Key(site[0], z, y, 0);
        const int64_t low = start + std::clamp<int64_t>(x, 0, grid.sizes[3]);
        const int64_t high = start + std::clamp<int64_t>(x + run, 0, grid.sizes[3]);
        if (cursor == nullptr) cursor = std::lower_bound(keys, keys + inputs.count(), low);
        // Most moves are this short, and a branch on them would be mispredicted.
        cursor += *cursor < low;
        cursor += *cursor < low;
        while (*cursor < low) ++cursor;
        for (const int64_t* key = cursor; *key < high; ++key) {
          pair(first + (*key - start - x), row, inputs.rows[key - keys]);
        }
      }
    }
  });
}

// Lists the outputs' coordinates along an axis that read this one, and returns how many they are.
int Readers(const Window& window, int axis, int32_t coordinate, int64_t side, int32_t* readers) {
  const uint32_t stride = window.stride[axis];
  int count = 0;
  for (int64_t offset = 0; offset < window.size[axis]; ++offset) {
    const int64_t origin = coordinate - window.Step(axis, offset);
    readers[count] = uint32_t(origin) / stride;
    count += (origin >= 0) & (uint32_t(origin) % stride == 0) & (readers[count] < side);
  }
  return count;
}

// The keys of the outputs that read each input, with repeats.
BulkVector<uint64_t> ReachedKeys(const SortedSites& inputs, const Window& window,
                                 const Grid& grid) {
  std::vector<int32_t> along[3];
  for (int axis = 0; axis < 3; ++axis) along[axis].resize(window.size[axis]);
  BulkVector<uint64_t> keys;
  keys.reserve(4 * inputs.count());
  int counts[3] = {};
  Site last = {-1, -1, -1, -1};
  for (const int32_t row : inputs.rows) {
    const Site& site = inputs.by_row[row];
    for (int axis = 0; axis < 3; ++axis) {
      if (site[1 + axis] == last[1 + axis]) continue;
      counts[axis] =
          Readers(window, axis, site[1 + axis], grid.sizes[1 + axis], along[axis].data());
    }
    last = site;
    for (int z = 0; z < counts[0]; ++z) {
      for (int y = 0; y < counts[1]; ++y) {
        const int64_t start = grid.Key(site[0], along[0][z], along[1][y], 0);
        for (int x = 0; x < counts[2]; ++x) keys.push_back(start + along[2][x]);
      }
    }
  }
  return keys;
}

}  // namespace

MS_OPS_KERNEL(sparse_sites) {
  const Tensor sites = call.Output(0);
  if (sites.dim(0) > INT32_MAX) Fail("the sites could reach more than %d outputs", INT32_MAX);
  const SortedSites inputs(call.Input(0), "indices", GridOf(call, "spatial_shape"));
  const Grid grid = GridOf(call, "out_shape");
  BulkVector<uint64_t> keys = ReachedKeys(inputs, Window(call), grid);
  RadixSort(keys, 0, grid.key_bits());
  const int64_t count = std::unique(keys.begin(), keys.end()) - keys.begin();
  const int64_t axes = sites.dim(1) - 1;
  ParallelFor(count, GrainFor(10), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int32_t* site = sites.as<int32_t>() + row * (1 + axes);
      uint64_t rest = keys[row];
      for (int64_t column = axes; column > 0; --column) {
        const uint64_t side = grid.sizes[column + 3 - axes];
        site[column] = rest % side;
        rest /= side;
      }
      site[0] = rest;
    }
  });
  *call.Output(1).as<int32_t>() = count;
}

MS_OPS_KERNEL(sparse_rules) {
  const SortedSites inputs(call.Input(0), "indices", GridOf(call, "spatial_shape"));
  const SortedSites outputs(call.Input(1), "sites", GridOf(call, "out_shape"));
  const Window window(call);
  FillBytes(call.Output(0), 0xff);
  FillBytes(call.Output(1), 0xff);
  int32_t *sources = call.Output(0).as<int32_t>(), *targets = call.Output(1).as<int32_t>();
  const int64_t written = outputs.count(), read = inputs.count();
  ForEachPair(inputs, outputs, window, window.offsets(),
              [=](int64_t offset, int32_t output, int32_t input) {
                sources[offset * written + output] = input;
                targets[offset * read + input] = output;
              });
}

// If one site reads another at an offset, that one reads it at the opposite offset. So only the
// offsets before the centre are searched.
MS_OPS_KERNEL(submanifold_rules) {
  const SortedSites sites(call.Input(0), "indices", GridOf(call, "spatial_shape"));
  const Window window(call);
  FillBytes(call.Output(0), 0xff);
  int32_t* sources = call.Output(0).as<int32_t>();
  const int64_t rows = sites.count(), centre = window.offsets() / 2;
  for (int64_t row = 0; row < rows; ++row) sources[centre * rows + row] = row;
  ForEachPair(sites, sites, window, centre, [=](int64_t offset, int32_t output, int32_t input) {
    sources[offset * rows + output] = input;
    sources[(2 * centre - offset) * rows + input] = output;
  });
}

MS_OPS_KERNEL(same_sites) {
  const Tensor indices = call.Input(0), others = call.Input(1);
  for (int64_t i = 0, count = indices.size(); i < count; ++i) {
    if (indices.integer(i) == others.integer(i)) continue;
    Fail("a sum needs the same sites, in the same order, but row %" PRId64 " differs",
         i / indices.dim(1));
  }
  *call.Output(0).as<int32_t>() = 1;
}

}  // namespace ms_ops
