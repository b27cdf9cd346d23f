// A row's key is its coordinates side by side, each in as many bits as its axis uses. A stable
// radix sort takes the key in words of 32 bits, lowest first; on a real grid there is just one. The
// gradient gets the same lists from the forward's `inverse`, by counting.
#include "cpu/kernels/dynamic_scatter_voxels.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <numeric>
#include <utility>

#include "cpu/radix_sort.h"

namespace ms_ops {
namespace {

constexpr int kMaxAxes = 4, kWordBits = 32;

// A word of a row's key, above the row's number.
using Item = uint64_t;
int32_t RowOf(Item item) { return uint32_t(item); }
uint32_t WordOf(Item item) { return item >> kWordBits; }

template <class Index, int kAxes>
class RowSort {
 public:
  using Cell = std::array<Index, kAxes>;

  // Sorts the rows that have no negative coordinate.
  explicit RowSort(const Tensor& coors) : cells_(coors.as<Cell>()), items_(coors.dim(0)) {
    const Cell used_bits = KeepRows();
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      offsets_[axis] = key_bits_;
      key_bits_ += used_bits[axis] == 0 ? 0 : 64 - __builtin_clzll(used_bits[axis]);
    }
    for (int low = 0; low < key_bits_; low += kWordBits) {
      LoadWords(low);
      RadixSort(items_, kWordBits, std::min(kWordBits, key_bits_ - low));
    }
  }

  VoxelRows Group(Cell* voxel_cells, int32_t* inverse) const {
    const int64_t kept = items_.size();
    VoxelRows voxels;
    voxels.starts.resize(kept + 1);
    voxels.rows.resize(kept + VoxelRows::kSlack);
    std::fill_n(&voxels.rows[kept], VoxelRows::kSlack, 0);
    int32_t count = 0;
    for (int64_t i = 0; i < kept; ++i) {
      voxels.starts[count] = i;
      count += i == 0 || Differ(items_[i - 1], items_[i]);
      voxels.rows[i] = RowOf(items_[i]);
      inverse[RowOf(items_[i])] = count - 1;
    }
    voxels.starts[count] = kept;
    voxels.starts.resize(count + 1);
    ParallelFor(count, GrainFor(3), [&](int64_t begin, int64_t end) {
      for (int64_t v = begin; v < end; ++v) voxel_cells[v] = cells_[voxels.rows[voxels.starts[v]]];
    });
    return voxels;
  }

 private:
  // Returns the bits that the kept rows set along each axis.
  Cell KeepRows() {
    Cell used_bits{};
    const int64_t rows = items_.size();
    int64_t kept = 0;
    for (int64_t row = 0; row < rows; ++row) {
      Index signs = 0;
      for (const Index each : cells_[row]) signs |= each;
      if (signs < 0) continue;
      for (int axis = 0; axis < kAxes; ++axis) used_bits[axis] |= cells_[row][axis];
      items_[kept++] = row;
    }
    items_.resize(kept);
    return used_bits;
  }

  // Gives each item the word of its key that starts at bit `low`.
  void LoadWords(int low) {
    // A shift of 63 leaves nothing of a coordinate in the word, and so stands for any longer one.
    std::array<int, kAxes> up, down;
    for (int axis = 0; axis < kAxes; ++axis) {
      up[axis] = std::clamp(offsets_[axis] - low, 0, 63);
      down[axis] = std::clamp(low - offsets_[axis], 0, 63);
    }
    ParallelFor(items_.size(), GrainFor(1), [&, up, down](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int32_t row = RowOf(items_[i]);
        uint64_t word = 0;
        for (int axis = 0; axis < kAxes; ++axis) {
          word |= uint64_t(cells_[row][axis]) >> down[axis] << up[axis];
        }
        items_[i] = word << kWordBits | row;
      }
    });
  }

  bool Differ(Item a, Item b) const {
    return key_bits_ <= kWordBits ? WordOf(a) != WordOf(b) : cells_[RowOf(a)] != cells_[RowOf(b)];
  }

  const Cell* cells_;
  BulkVector<Item> items_;
  int offsets_[kAxes], key_bits_ = 0;
};

template <class Index, int kAxes = kMaxAxes>
VoxelRows FindVoxels(const Tensor& coors, const Tensor& voxel_coors, int32_t* inverse) {
  if constexpr (kAxes > 1) {
    if (coors.dim(1) < kAxes) return FindVoxels<Index, kAxes - 1>(coors, voxel_coors, inverse);
  }
  return RowSort<Index, kAxes>(coors).Group(voxel_coors.as<std::array<Index, kAxes>>(), inverse);
}

}  // namespace

VoxelRows VoxelRowsFromCoors(const Tensor& coors, const Tensor& voxel_coors,
                             const Tensor& inverse) {
  // Python has checked this, unless the shapes were dynamic.
  if (coors.dim(1) < 1 || coors.dim(1) > kMaxAxes) {
    Fail("coors must have shape (N, D) with D from 1 to %d, got (%" PRId64 ", %" PRId64 ")",
         kMaxAxes, coors.dim(0), coors.dim(1));
  }
  std::fill_n(inverse.as<int32_t>(), inverse.size(), -1);
  const auto find = coors.dtype == DType::kInt32 ? FindVoxels<int32_t> : FindVoxels<int64_t>;
  return find(coors, voxel_coors, inverse.as<int32_t>());
}

VoxelRows VoxelRowsFromInverse(const Indices& inverse, int64_t rows) {
  int32_t last = -1;
  for (int64_t row = 0; row < rows; ++row) last = std::max(last, inverse[row]);
  return RowsByKey(inverse.data(), rows, int64_t{last} + 1);
}

VoxelRows RowsByKey(const int32_t* keys, int64_t rows, int64_t count, int shift) {
  // Each part of the rows counts for itself, which pays only if it has many rows for each group.
  constexpr int64_t kRowsPerGroup = 16;
  const int64_t parts =
      std::clamp<int64_t>(rows / std::max(kRowsPerGroup * count, GrainFor(1)), 1, NumThreads());
  BulkVector<int32_t> places(parts * count, 0);
  const auto for_each_row = [&](const auto& body) {
    ParallelFor(parts, 1, [&](int64_t first, int64_t last) {
      for (int64_t part = first; part < last; ++part) {
        int32_t* const own = places.data() + part * count;
        const int bits =
            shift;  // A store to the lists might change `shift`, for all the compiler knows.
        for (int64_t row = rows * part / parts, end = rows * (part + 1) / parts; row < end; ++row) {
          if (keys[row] >= 0) body(row, own[keys[row] >> bits]);
        }
      }
    });
  };
  for_each_row([](int64_t, int32_t& size) { ++size; });

  VoxelRows groups;
  groups.starts.resize(count + 1);
  int32_t total = 0;
  for (int64_t group = 0; group < count; ++group) {
    groups.starts[group] = total;
    for (int64_t part = 0; part < parts; ++part) {
      total += std::exchange(places[part * count + group], total);
    }
  }
  groups.starts[count] = total;
  groups.rows.resize(int64_t{total} + VoxelRows::kSlack);
  std::fill_n(&groups.rows[total], VoxelRows::kSlack, 0);
  for_each_row([listed = groups.rows.data()](int64_t row, int32_t& at) { listed[at++] = row; });
  return groups;
}

}  // namespace ms_ops
