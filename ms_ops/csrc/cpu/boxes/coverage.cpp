#include "cpu/boxes/coverage.h"

#include <algorithm>

namespace ms_ops {

template <class Real>
Coverage<Real>::Coverage(const std::vector<Bounds<Real>>& boxes) {
  // With cells a third of the root-mean-square size, boxes cover at most 25 each on average.
  constexpr double kCellsPerSize = 3;
  constexpr size_t kCellsPerBox = 512;
  constexpr int kMaxSideBits = 12;
  while (side_bits_ < kMaxSideBits && size_t{1} << 2 * side_bits_ < kCellsPerBox * boxes.size())
    ++side_bits_;
  double squares = 0;
  for (const Bounds<Real>& box : boxes) {
    const double size =
        std::max(double{box.high[0]} - box.low[0], double{box.high[1]} - box.low[1]);
    squares += size * size;
  }
  const double ideal = kCellsPerSize * std::sqrt(boxes.size() / squares);
  cells_per_unit_ = simd::Min(simd::Max(ideal, 1e-30), 1e30);

  const int32_t side = 1 << side_bits_, mask = side - 1;
  words_.resize(side * side / 64);
  for (const Bounds<Real>& box : boxes) {
    const int32_t left = Cell(box.low[0]), right = std::min(Cell(box.high[0]), left + mask);
    const int32_t bottom = Cell(box.low[1]), top = std::min(Cell(box.high[1]), bottom + mask);
    // A 64-bit word of each row at a time, with the bits from `column` to `last` set.
    for (int32_t column = left; column <= right; column = (column | 63) + 1) {
      const int last = std::min(right, column | 63) & 63;
      const uint64_t bits = ~uint64_t{0} << (column & 63) & ~uint64_t{0} >> (63 - last);
      for (int32_t row = bottom; row <= top; ++row) {
        words_[((row & mask) << side_bits_ | (column & mask)) / 64] |= bits;
      }
    }
  }
}

template <class Real>
int32_t* Coverage<Real>::List(const Real* xyz, int64_t begin, int64_t end, int32_t* list) const {
  constexpr int kBlock = 256;
  const int32_t mask = (1 << side_bits_) - 1;
  const uint64_t* words = words_.data();
  for (; begin < end; begin += kBlock) {
    const int count = std::min<int64_t>(kBlock, end - begin);
    const Real* rows = xyz + 3 * begin;
    uint32_t cells[kBlock];  // A loop of its own, which the compiler vectorises.
    for (int i = 0; i < count; ++i) {
      cells[i] = (Cell(rows[3 * i + 1]) & mask) << side_bits_ | (Cell(rows[3 * i]) & mask);
    }
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      *list = begin + i;
      list += words[cells[i] / 64] >> cells[i] % 64 & 1;
    }
  }
  return list;
}

template class Coverage<float>;
template class Coverage<double>;

}  // namespace ms_ops
