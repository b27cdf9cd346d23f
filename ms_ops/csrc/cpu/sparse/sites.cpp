#include "cpu/sparse/sites.h"

#include <algorithm>
#include <cinttypes>
#include <string>

#include "cpu/radix_sort.h"

namespace ms_ops {
namespace {

template <class Number>
std::string Listed(const Number* numbers, int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) text += (i ? ", " : "(") + std::to_string(numbers[i]);
  return text + ")";
}

std::string RowText(const Tensor& tensor, int64_t row) {
  const int64_t columns = tensor.dim(1);
  return tensor.dtype == DType::kInt32 ? Listed(tensor.as<int32_t>() + row * columns, columns)
                                       : Listed(tensor.as<int64_t>() + row * columns, columns);
}

template <class Index>
void ReadSites(const Tensor& tensor, const char* name, const Grid& grid, Site* sites) {
  const int64_t axes = tensor.dim(1) - 1;
  ParallelFor(tensor.dim(0), GrainFor(2), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const Index* given = tensor.as<Index>() + row * (1 + axes);
      const int64_t site[] = {given[0], axes == 3 ? given[1] : 0, given[axes - 1], given[axes]};
      for (int axis = 0; axis < 4; ++axis) {
        if (site[axis] < 0 || site[axis] >= grid.sizes[axis]) {
          Fail("%s[%" PRId64 "] is %s, out of range for batch_size %" PRId64
               " and spatial_shape %s",
               name, row, RowText(tensor, row).c_str(), grid.sizes[0],
               Listed(grid.sizes.data() + 4 - axes, axes).c_str());
        }
        sites[row][axis] = site[axis];
      }
    }
  });
}

}  // namespace

SortedSites::SortedSites(const Tensor& tensor, const char* name, const Grid& grid)
    : grid(grid), by_row(tensor.dim(0)), rows(tensor.dim(0)), keys(tensor.dim(0) + 1) {
  const auto read = tensor.dtype == DType::kInt32 ? ReadSites<int32_t> : ReadSites<int64_t>;
  read(tensor, name, grid, by_row.data());
  const auto key_of = [&](uint32_t row) {
    const Site& site = by_row[row];
    return grid.Key(site[0], site[1], site[2], site[3]);
  };

  // An item is half of a key, above its row. Real grids need only the lower half.
  BulkVector<uint64_t> items(count());
  for (int low = 0; low < grid.key_bits(); low += 32) {
    for (int64_t i = 0; i < count(); ++i) {
      const uint32_t row = low == 0 ? i : items[i];
      items[i] = uint64_t(key_of(row)) >> low << 32 | row;
    }
    RadixSort(items, 32, std::min(32, grid.key_bits() - low));
  }
  for (int64_t i = 0; i < count(); ++i) {
    rows[i] = uint32_t(items[i]);
    keys[i] = key_of(rows[i]);
    if (i > 0 && keys[i] == keys[i - 1]) {
      Fail("%s[%d] and %s[%d] are both %s, but a site may not be repeated", name, rows[i - 1], name,
           rows[i], RowText(tensor, rows[i]).c_str());
    }
  }
  keys.back() = INT64_MAX;
}

}  // namespace ms_ops
