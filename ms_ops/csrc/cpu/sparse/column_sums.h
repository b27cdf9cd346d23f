// Sums over all rows of a matrix, in double, that do not depend on the thread count.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/tiles.h"

namespace ms_ops {

// Rows go through the L1 cache in blocks of about this many values.
inline int64_t BlockRows(int64_t channels) { return std::max<int64_t>(1, 2048 / (channels + 1)); }

// The total of what `add(begin, count, sums)` adds to `sums[width]` for blocks of rows that cover
// all of them. `make_add` gives each thread its own `add`, which may hold buffers.
template <class MakeAdd>
std::vector<double> SumOverRows(int64_t rows, int64_t channels, int64_t width,
                                const MakeAdd& make_add) {
  constexpr int64_t kMostParts = 64, kLeastBlocks = 16;
  const int64_t block = BlockRows(channels);
  const int64_t part_rows = std::max(kLeastBlocks * block, CeilDiv(rows, kMostParts));
  std::vector<std::vector<double>> parts(CeilDiv(rows, part_rows));
  ParallelFor(parts.size(), GrainFor(0.3 * part_rows * channels), [&](int64_t first, int64_t last) {
    auto add = make_add();
    for (int64_t part = first; part < last; ++part) {
      parts[part].resize(width);
      const int64_t end = std::min(rows, (part + 1) * part_rows);
      for (int64_t row = part * part_rows; row < end; row += block) {
        add(row, std::min(block, end - row), parts[part].data());
      }
    }
  });
  std::vector<double> total(width);
  for (const std::vector<double>& part : parts) {
    for (int64_t i = 0; i < width; ++i) total[i] += part[i];
  }
  return total;
}

// Reads blocks of a matrix's rows as W.
template <class W>
class RowReader {
 public:
  RowReader(const Tensor& matrix, int64_t channels)
      : matrix_(matrix), channels_(channels), buffer_(Scratch<W>(BlockRows(channels) * channels)) {}

  const W* operator()(int64_t begin, int64_t count) const {
    return ReadValues(matrix_, begin * channels_, count * channels_, buffer_.get());
  }

 private:
  Tensor matrix_;
  int64_t channels_;
  std::unique_ptr<W[]> buffer_;
};

// For each column, the sum of `term(value, column)`.
template <class W, class Term>
std::vector<double> SumColumns(const Tensor& matrix, const Term& term) {
  const int64_t channels = matrix.dim(1);
  return SumOverRows(matrix.dim(0), channels, channels, [&] {
    return [&term, channels, read = RowReader<W>(matrix, channels)](int64_t begin, int64_t count,
                                                                    double* __restrict sums) {
      const W* values = read(begin, count);
      for (int64_t row = 0; row < count; ++row, values += channels) {
        for (int64_t c = 0; c < channels; ++c) sums[c] += term(values[c], c);
      }
    };
  });
}

template <class W>
std::vector<double> SumColumns(const Tensor& matrix) {
  return SumColumns<W>(matrix, [](double value, int64_t) { return value; });
}

}  // namespace ms_ops
