// Reads the bits that Compare leaves in UB, on the scalar unit, 64 at a time. Boxes meet few other
// boxes and hold few of the points, so the scalar unit visits only the lanes that passed a test.
#pragma once

#include "vector.h"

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

__aicore__ inline int64_t CountBits(uint32_t word) { return ScalarGetCountOfValue<1>(word); }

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

// Finds the few 32-bit words that are not 0. The vector unit first reduces each word to one bit.
class SetWords {
 public:
  // For up to `most` words, a multiple of `kLanes`.
  __aicore__ inline explicit SetWords(int64_t most)
      : floats_(Allocate<float>(most)), occupied_(Allocate<uint8_t>(most / 8)) {
    // Compare runs on past the last word.
    ZeroBytes(floats_, most * sizeof(float));
  }

  // Of each 64 words, only those whose bit is set in `pattern` count.
  __aicore__ inline void Start(const LocalTensor<int32_t>& words, int64_t count,
                               uint64_t pattern = ~0ULL) {
    words_ = words;
    IntToFloat(floats_, words, count);
    CompareScalar(occupied_, floats_, 0.0f, CMPMODE::NE, RoundUp(count, kLanes));
    Fence();
    Sync<HardEvent::V_S>();
    pending_ = SetBits(As<uint64_t>(occupied_), {0, count}, pattern);
  }

  __aicore__ inline bool Next(int64_t& place, uint32_t& word) {
    if (!pending_.Next(place)) return false;
    word = words_.GetValue(place);
    return true;
  }

  __aicore__ inline void Stop() { pending_ = SetBits(); }

 private:
  LocalTensor<int32_t> words_;
  LocalTensor<float> floats_;
  LocalTensor<uint8_t> occupied_;
  SetBits pending_;
};

}  // namespace ms_ops
