// A stable sort of keys with their indices, in UB. long_sort.h takes it to any length. 310P lacks
// the instructions, so neither compiles there.
//
// The result is a list of records, each a float32 key and then a 32-bit index, by falling key.
// Equal keys stay in the order that they came in. The manual promises no more than that, so a key
// may not be NaN, and one sort may not hold both 0 and -0. Adding 0 turns -0 into 0.
//
// Integers are not converted, which would round them above 2^24. `RisingKeys` uses their bits as a
// float's, which keeps every value below `kIntegerKeys` apart. Sort a wider key in digits of 30
// bits, lowest first, giving each sort the order and the indices that the last one left.
#pragma once

#include "vector.h"

namespace ms_ops {

using SortRecords = LocalTensor<uint64_t>;

// Sort32 sorts groups of this many, and buffers hold whole groups.
constexpr int64_t kSortGroup = 32;
// The most keys that are sorted in UB. Sort32 has up to 255 repeats, and MrgSort shorter lists.
constexpr int64_t kMaxSortKeys = 255 * kSortGroup;

constexpr int32_t kIntegerKeys = 0x7f000000;
// The bits of the negative normal float nearest to 0. Each next integer is the next lower float.
constexpr int32_t kFirstIntegerKey = INT32_MIN + 0x00800000;

// Keys that sort integers from 0 up to `kIntegerKeys` in rising order; may work in place.
__aicore__ inline void RisingKeys(const LocalTensor<float>& keys,
                                  const LocalTensor<int32_t>& integers, int64_t count) {
  Adds(As<int32_t>(keys), integers, +kFirstIntegerKey, count);
  Fence();
}

// The reverse.
__aicore__ inline void IntegersOf(const LocalTensor<int32_t>& integers,
                                  const LocalTensor<float>& keys, int64_t count) {
  Adds(integers, As<int32_t>(keys), -kFirstIntegerKey, count);
  Fence();
}

// Both targets hold `count` rounded up to whole groups.
__aicore__ inline void SplitRecords(const LocalTensor<float>& keys,
                                    const LocalTensor<int32_t>& indices, const SortRecords& records,
                                    int64_t count) {
  Extract(keys, As<uint32_t>(indices), As<float>(records), CeilDiv(count, kSortGroup));
  Fence();
}

// Up to four sorted lists, to be merged into one. On ties, the list that was added first wins.
class Merger {
 public:
  static constexpr int32_t kLists = 4;

  // A list may start at any record, unless it stays alone. An empty one is left out.
  __aicore__ inline void Add(const SortRecords& list, int64_t length) {
    if (length <= 0) return;
    lists_[count_] = As<float>(list);
    lengths_[count_++] = length;
  }

  // Needs a list, and ends with no fence. A repeat goes on to the next four lists of that length.
  __aicore__ inline void Into(const SortRecords& target, int64_t repeats = 1) const {
    Merge(target, false, repeats);
  }

  // Stops when a list runs out, and waits to say how many records each has given.
  __aicore__ inline void UntilOneEnds(const SortRecords& target, uint16_t (&taken)[kLists]) const {
    Merge(target, true, 1);
    Sync<HardEvent::V_S>();
    taken[0] = lengths_[0];
    if (count_ > 1) GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
  }

 private:
  __aicore__ inline void Merge(const SortRecords& target, bool suspends, int64_t repeats) const {
    if (count_ == 1) return Adds(As<int32_t>(target), As<int32_t>(lists_[0]), 0, 2 * lengths_[0]);
    // The device takes the address of every list, used or not.
    const MrgSortSrcList<float> lists(lists_[0], lists_[1], lists_[Least(2, count_ - 1)],
                                      lists_[count_ - 1]);
    MrgSort(As<float>(target), lists, MrgSort4Info(lengths_, suspends, (1 << count_) - 1, repeats));
  }

  LocalTensor<float> lists_[kLists];
  uint16_t lengths_[kLists] = {};
  int32_t count_ = 0;
};

// Sorts from 1 to `kMaxSortKeys` keys, and returns whichever of `first` and `second` holds the
// result. Only its first `wanted` records are made, which costs less. `keys` is overwritten from
// `count` to the end of its group. `second` may be the memory of `keys` and `indices`.
__aicore__ inline SortRecords SortInUb(SortRecords first, SortRecords second,
                                       const LocalTensor<float>& keys,
                                       const LocalTensor<int32_t>& indices, int64_t count,
                                       int64_t wanted) {
  const int64_t spare = count % kSortGroup;
  if (spare > 0) {
    // Padding comes last even among keys that are -infinity, since the sort is stable.
    uint64_t padding[2] = {UINT32_MAX & ~0ULL << spare, 0};
    Duplicate(keys[count - spare], -kInfinity, padding, 1, 1, 8);
    Fence();
  }
  Sort32(As<float>(first), keys, As<uint32_t>(indices), CeilDiv(count, kSortGroup));
  Fence();
  for (int64_t run = kSortGroup; run < count; run *= Merger::kLists) {
    const int64_t merged = Merger::kLists * run;
    for (int64_t begin = 0; begin < count;) {
      Merger merger;
      for (int64_t at = begin; at < Least(begin + merged, count); at += run) {
        merger.Add(first[at], Least(Least(run, wanted), count - at));
      }
      const int64_t repeats = wanted < run ? 1 : Most((count - begin) / merged, 1);
      merger.Into(second[begin], repeats);
      begin += repeats * merged;
    }
    Fence();
    const SortRecords sorted = second;
    second = first;
    first = sorted;
  }
  return first;
}

}  // namespace ms_ops
