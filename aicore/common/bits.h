// Reads the bits that Compare leaves in UB, on the scalar unit, 64 at a time. Boxes meet few other
// boxes and hold few of the points, so the scalar unit visits only the lanes that passed a test.
#pragma once

#include "core.h"

namespace ms_ops {

using Words = LocalTensor<uint64_t>;
constexpr int64_t kWordBits = 64;

// A word, less its bits outside the range of positions, which must overlap it.
__aicore__ inline uint64_t WordWithin(const Words& words, int64_t word, const Range& range) {
  const int64_t below = Most(range.begin - word * kWordBits, 0);
  const int64_t above = Most((word + 1) * kWordBits - range.end, 0);
  return words.GetValue(word) & ~0ULL << below & ~0ULL >> above;
}

__aicore__ inline int64_t CountBits(const Words& words, const Range& range) {
  if (range.Size() <= 0) return 0;
  int64_t count = 0;
  for (int64_t word = range.begin / kWordBits; word * kWordBits < range.end; ++word) {
    count += ScalarGetCountOfValue<1>(WordWithin(words, word, range));
  }
  return count;
}

// The positions of the set bits in a range, in rising order. Of each word, only the bits of
// `pattern` count.
class SetBits {
 public:
  __aicore__ inline SetBits() {}
  __aicore__ inline SetBits(const Words& words, const Range& range, uint64_t pattern = ~0ULL)
      : words_(words), range_(range), pattern_(pattern), word_(range.begin / kWordBits - 1) {}

  __aicore__ inline bool Next(int64_t& position) {
    while (pending_ == 0) {
      if (range_.Size() <= 0 || (word_ + 1) * kWordBits >= range_.end) return false;
      pending_ = WordWithin(words_, ++word_, range_) & pattern_;
    }
    position = word_ * kWordBits + ScalarGetSFFValue<1>(pending_);
    pending_ &= pending_ - 1;
    return true;
  }

 private:
  Words words_;
  Range range_ = {0, 0};
  uint64_t pattern_ = 0;
  int64_t word_ = 0;
  uint64_t pending_ = 0;
};

}  // namespace ms_ops
