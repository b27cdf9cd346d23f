// A stable radix sort by coordinates lists each voxel's rows in rising order, with no table of the
// grid. Threads then take whole voxels and reduce their rows in that order, across the channels.
// The gradient gets the same lists from the forward's `inverse`, by counting.
#include <algorithm>
#include <cinttypes>
#include <limits>
#include <numeric>
#include <vector>

#include "cpu/boxes/order.h"
#include "cpu/kernel.h"
#include "cpu/tiles.h"

namespace ms_ops {
namespace {

enum class Reduction { kMax, kSum, kMean };

constexpr int kMaxAxes = 4;

// The rows of voxel v are `rows[starts[v]]` up to `rows[starts[v + 1]]`, rising.
struct Voxels {
  int64_t count() const { return starts.size() - 1; }
  const int32_t* begin(int64_t voxel) const { return rows.data() + starts[voxel]; }
  const int32_t* end(int64_t voxel) const { return begin(voxel + 1); }
  int64_t Grain(int64_t channels) const {
    return GrainFor((5 + 0.3 * channels) * rows.size() / std::max<int64_t>(count(), 1));
  }

  std::vector<int32_t> starts, rows;
};

// The rows that have no negative coordinate, in lexicographic order.
template <class Index>
std::vector<Keyed> SortRows(const Index* coors, int64_t rows, int axes) {
  std::vector<Keyed> sorted;
  sorted.reserve(rows);
  uint64_t used_bits[kMaxAxes] = {};
  for (int64_t row = 0; row < rows; ++row) {
    const Index* cell = coors + row * axes;
    if (*std::min_element(cell, cell + axes) < 0) continue;
    for (int axis = 0; axis < axes; ++axis) used_bits[axis] |= cell[axis];
    sorted.push_back({0, int32_t(row)});
  }
  int widths[kMaxAxes];
  for (int axis = 0; axis < axes; ++axis) widths[axis] = 64 - __builtin_clzll(used_bits[axis] | 1);

  // A key holds as many axes as fit, which for any real grid is all of them. Otherwise the last
  // axes are sorted first, and each later sort keeps that order among its ties.
  for (int end = axes, begin = axes; end > 0; end = begin) {
    for (int bits = 0; begin > 0 && bits + widths[begin - 1] <= 64;) bits += widths[--begin];
    for (Keyed& each : sorted) {
      const Index* cell = coors + int64_t{each.item} * axes;
      each.key = 0;
      for (int axis = begin; axis < end; ++axis) each.key = each.key << widths[axis] | cell[axis];
    }
    SortByKey(sorted);
  }
  return sorted;
}

// Also fills `voxel_coors` and `inverse`.
template <class Index>
Voxels FindVoxels(const Tensor& coors, const Tensor& voxel_coors, const Tensor& inverse) {
  const int axes = coors.dim(1);
  const std::vector<Keyed> sorted = SortRows(coors.as<Index>(), coors.dim(0), axes);
  FillBytes(inverse, 0xff);
  Voxels voxels;
  voxels.rows.reserve(sorted.size());
  Index* next = voxel_coors.as<Index>();
  for (const Keyed& each : sorted) {
    const Index* cell = coors.as<Index>() + int64_t{each.item} * axes;
    if (voxels.rows.empty() || !std::equal(cell, cell + axes, next - axes)) {
      next = std::copy_n(cell, axes, next);
      voxels.starts.push_back(voxels.rows.size());
    }
    inverse.as<int32_t>()[each.item] = voxels.starts.size() - 1;
    voxels.rows.push_back(each.item);
  }
  voxels.starts.push_back(voxels.rows.size());
  return voxels;
}

Voxels VoxelsFromInverse(const Indices& inverse, int64_t rows) {
  const int32_t last = rows == 0 ? -1 : *std::max_element(inverse.data(), inverse.data() + rows);
  Voxels voxels;
  voxels.starts.resize(int64_t{last} + 2);
  for (int64_t row = 0; row < rows; ++row) {
    if (inverse[row] >= 0) ++voxels.starts[inverse[row]];
  }
  // These are now the voxels' ends. Filling each voxel backwards moves its end to its start.
  std::partial_sum(voxels.starts.begin(), voxels.starts.end(), voxels.starts.begin());
  voxels.rows.resize(voxels.starts.back());
  for (int64_t row = rows - 1; row >= 0; --row) {
    if (inverse[row] >= 0) voxels.rows[--voxels.starts[inverse[row]]] = row;
  }
  return voxels;
}

// Reduces one voxel into `result`. That and `buffer` have room for a row.
template <class W>
void ReduceVoxel(const Tensor& feats, const Voxels& voxels, int64_t voxel, Reduction reduction,
                 W* buffer, W* result) {
  const int64_t channels = feats.dim(1);
  const bool is_max = reduction == Reduction::kMax;
  std::fill_n(result, channels, is_max ? -std::numeric_limits<W>::infinity() : 0);
  for (const int32_t* row = voxels.begin(voxel); row < voxels.end(voxel); ++row) {
    const W* values = ReadValues(feats, *row * channels, channels, buffer);
    if (is_max) {
      // A comparison with NaN is false, which skips it.
      for (int64_t c = 0; c < channels; ++c) result[c] = simd::Max(values[c], result[c]);
    } else {
      for (int64_t c = 0; c < channels; ++c) result[c] += values[c];
    }
  }
  if (reduction == Reduction::kMean) {
    const W size = voxels.end(voxel) - voxels.begin(voxel);
    for (int64_t c = 0; c < channels; ++c) result[c] /= size;
  }
}

template <class W>
void Reduce(const Tensor& feats, const Voxels& voxels, Reduction reduction, const Tensor& output) {
  const int64_t channels = feats.dim(1);
  ParallelFor(voxels.count(), voxels.Grain(channels), [&](int64_t begin, int64_t end) {
    const Tile<W> buffer(channels), result(channels);
    for (int64_t voxel = begin; voxel < end; ++voxel) {
      ReduceVoxel(feats, voxels, voxel, reduction, buffer.data(), result.data());
      WriteValues(result.data(), channels, output, voxel * channels);
    }
  });
}

// Writes the gradient of every row that has a voxel.
template <class W>
void Spread(const Tensor& feats, const Voxels& voxels, Reduction reduction, const Tensor& grad,
            const Tensor& output) {
  const int64_t channels = feats.dim(1);
  ParallelFor(voxels.count(), voxels.Grain(channels), [&](int64_t begin, int64_t end) {
    const Tile<W> feats_buffer(channels), grad_buffer(channels);
    const Tile<W> largest_tile(channels), shares_tile(channels);
    W *const largest = largest_tile.data(), *const shares = shares_tile.data();
    for (int64_t voxel = begin; voxel < end; ++voxel) {
      const W* arriving = ReadValues(grad, voxel * channels, channels, grad_buffer.data());
      if (reduction == Reduction::kMax) {
        ReduceVoxel(feats, voxels, voxel, reduction, feats_buffer.data(), largest);
      } else {
        const W size = reduction == Reduction::kMean ? voxels.end(voxel) - voxels.begin(voxel) : 1;
        for (int64_t c = 0; c < channels; ++c) shares[c] = arriving[c] / size;
      }
      for (const int32_t* row = voxels.begin(voxel); row < voxels.end(voxel); ++row) {
        if (reduction == Reduction::kMax) {
          const W* values = ReadValues(feats, *row * channels, channels, feats_buffer.data());
          for (int64_t c = 0; c < channels; ++c) {
            const W share = arriving[c], top = largest[c];
            const bool wins = values[c] == top;
            shares[c] = wins ? share : 0;
            // Nothing equals NaN, so no later row wins a tie.
            largest[c] = wins ? std::numeric_limits<W>::quiet_NaN() : top;
          }
        }
        WriteValues(shares, channels, output, *row * channels);
      }
    }
  });
}

}  // namespace

MS_OPS_KERNEL(dynamic_scatter) {
  const Tensor feats = call.Input(0), coors = call.Input(1);
  // Python has checked this, unless the shapes were dynamic.
  if (coors.dim(1) < 1 || coors.dim(1) > kMaxAxes) {
    Fail("coors must have shape (N, D) with D from 1 to %d, got (%" PRId64 ", %" PRId64 ")",
         kMaxAxes, coors.dim(0), coors.dim(1));
  }
  const auto find = coors.dtype == DType::kInt32 ? FindVoxels<int32_t> : FindVoxels<int64_t>;
  const Voxels voxels = find(coors, call.Output(1), call.Output(2));
  *call.Output(3).as<int32_t>() = voxels.count();
  if (feats.size() == 0) return;
  WithRealType({feats}, [&](auto tag) {
    Reduce<decltype(tag)>(feats, voxels, Reduction(call.Int("reduce_type")), call.Output(0));
  });
}

MS_OPS_KERNEL(dynamic_scatter_grad) {
  const Tensor feats = call.Input(0), grad = call.Input(3), output = call.Output(0);
  if (feats.size() == 0) return;
  const Indices inverse(call.Input(2), -1, grad.dim(0));
  const int64_t rows = feats.dim(0), row_bytes = feats.dim(1) * output.item_bytes;
  for (int64_t row = 0; row < rows; ++row) {
    if (inverse[row] < 0) std::memset(output.as<char>() + row * row_bytes, 0, row_bytes);
  }
  const Voxels voxels = VoxelsFromInverse(inverse, rows);
  WithRealType({feats}, [&](auto tag) {
    Spread<decltype(tag)>(feats, voxels, Reduction(call.Int("reduce_type")), grad, output);
  });
}

}  // namespace ms_ops
