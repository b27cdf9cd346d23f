// One core's part of a stable sort that all cores share.
//
// The core reads all keys once, and lists the rows that lie between two bounds. The number of rows
// before its lower bound is where its part begins, so it needs nothing from the other cores. It
// then sorts its list with common/long_sort.h, a digit at a time and the lowest first.
#pragma once

#include "../common/cell_layout.h"
#include "../common/compact.h"
#include "../common/long_sort.h"
#include "../common/lookup.h"
#include "../common/masks.h"

namespace ms_ops {

// A point in the order. The row decides among equal keys, so a bound can cut a run of any length.
struct Bound {
  int32_t digits[kMostDigits];
  int64_t row;
};

class PartSort {
 public:
  // The most entries of the list that are handled at once.
  static constexpr int64_t kStep = 2048;

  __aicore__ inline PartSort(Dma& dma, int64_t rows, GM_ADDR keys, GM_ADDR workspace)
      : dma_(dma),
        rows_(rows),
        keys_(keys, kMostDigits * rows, kInt32),
        records_(workspace + GetBlockNum() * rows * 8),
        listed_rows_(workspace + GetBlockIdx() * rows * 8, rows, kInt32),
        listed_keys_(workspace + GetBlockIdx() * rows * 8 + rows * 4, rows, kInt32),
        reader_(dma, kScanStep * 4),
        sort_(dma, workspace, 0, kStep),
        lookup_(dma, kStep),
        packer_(kScanStep),
        lanes_(Allocate<int32_t>(kScanStep)),
        scratch_(Allocate<int32_t>(2 * kScanStep)),
        bits_(Allocate<uint8_t>(3 * kScanStep / 8)) {}

  // Comes first. `keys` has a plane of this many digits, each below `kIntegerKeys`.
  __aicore__ inline void Start(int64_t digits) {
    digits_ = digits;
    Iota(lanes_, 0, Least(rows_, kScanStep));
  }

  // Lists rows from all over the input, at most `kStep`: one of each `rows / count`. Their places
  // within those stretches vary, so that a periodic input is not sampled in one phase.
  __aicore__ inline void ListSample(int64_t count) {
    Sync<HardEvent::V_S>();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = i * rows_ / count, end = (i + 1) * rows_ / count;
      const uint32_t scattered = static_cast<uint32_t>(i * i) * 2654435761u;
      scratch_.SetValue(i, begin + (scattered * (end - begin) >> 32));
    }
    Sync<HardEvent::S_V>();
    StoreNow(dma_, listed_rows_, Runs(0, count), scratch_);
    count_ = count;
    listed_digit_ = -1;
  }

  // Lists the rows from `low` up to, but without, `high`. Returns their places in the whole order.
  __aicore__ inline Range ListBetween(const Bound& low, const Bound& high) {
    const Bits below = bits_, chosen = bits_[kScanStep / 8];
    const LocalTensor<int32_t> packed_keys = scratch_[kScanStep];
    // The sort begins with the lowest digit. Reading that again costs less than looking it up.
    const int64_t reads = digits_ > 1 ? digits_ + 1 : 1;
    int64_t before = 0;
    count_ = 0;
    reader_.Request(keys_, ScanRuns(0, 0));
    for (int64_t first = 0; first < rows_; first += kScanStep) {
      const int64_t count = Least(rows_ - first, kScanStep);
      IntToFloat(As<float>(scratch_), lanes_, count);
      MarkEarlier(below, low.row - first, count);
      MarkEarlier(chosen, high.row - first, count);
      LocalTensor<int32_t> keys;
      for (int64_t digit = 0; digit < reads; ++digit) {
        if (digit > 0) reader_.Release();
        keys = As<int32_t>(reader_.Take());
        const Runs next = digit + 1 == reads ? ScanRuns(0, first + count)
                                             : ScanRuns((digit + 1) % digits_, first);
        if (!next.Empty()) reader_.Request(keys_, next);
        if (digit == digits_) break;
        RisingKeys(As<float>(scratch_), keys, count);
        MarkLower(below, low.digits[digit], count);
        MarkLower(chosen, high.digits[digit], count);
      }
      before += packer_.Pack(scratch_, lanes_, below, count);
      FlipBits(below, count);
      AndBits(chosen, below, count);
      const int64_t found = packer_.Pack(scratch_, lanes_, chosen, count);
      if (found > 0) {
        packer_.Pack(packed_keys, keys, chosen, count);
        Adds(scratch_, scratch_, static_cast<int32_t>(first), found);
        Fence();
        Append(count_, found, scratch_, packed_keys);
        count_ += found;
      }
      reader_.Release();
    }
    listed_digit_ = 0;
    return {before, before + count_};
  }

  // A list of over `kStep` rows needs room for its records, from record `first` of the workspace.
  __aicore__ inline void Sort(int64_t first) {
    sort_.MoveTo(records_ + first * 16, count_);
    for (int64_t digit = 0; digit < digits_ && count_ > 0; ++digit) {
      sort_.Start(count_);
      for (int64_t begin = 0; begin < count_; begin += kStep) {
        const int64_t count = Least(count_ - begin, kStep);
        ReadRows(sort_.Indices(), begin, count);
        ReadDigit(As<int32_t>(sort_.Keys()), digit, sort_.Indices(), begin, count);
        RisingKeys(sort_.Keys(), As<int32_t>(sort_.Keys()), count);
        sort_.Add();
      }
      sort_.Finish();
      for (int64_t begin = 0; begin < count_; begin += kStep) {
        const int64_t count = Least(count_ - begin, kStep);
        const LocalTensor<int32_t> keys = scratch_[kStep];
        SplitRecords(As<float>(keys), scratch_, sort_.Read({begin, begin + count}), count);
        IntegersOf(keys, As<float>(keys), count);
        Append(begin, count, scratch_, keys);
      }
      listed_digit_ = digit;
    }
  }

  __aicore__ inline void ReadRows(const LocalTensor<int32_t>& target, int64_t begin,
                                  int64_t count) {
    LoadNow(dma_, target, listed_rows_, Runs(begin, count));
  }

  // One digit of the same entries, given their `rows`.
  __aicore__ inline void ReadDigit(const LocalTensor<int32_t>& target, int64_t digit,
                                   const LocalTensor<int32_t>& rows, int64_t begin, int64_t count) {
    if (digit == listed_digit_) return LoadNow(dma_, target, listed_keys_, Runs(begin, count));
    lookup_.Into(target, keys_, {digit * rows_, (digit + 1) * rows_}, rows, count);
  }

  __aicore__ inline Lookup& Lookups() { return lookup_; }
  // Four buffers of `kStep` words, which are the caller's between listing and sorting.
  __aicore__ inline LocalTensor<int32_t> Scratch(int64_t index) const {
    return scratch_[index * kStep];
  }

 private:
  static constexpr int64_t kScanStep = 2 * kStep;

  __aicore__ inline Runs ScanRuns(int64_t digit, int64_t first) const {
    return Runs(digit * rows_ + first, Least(rows_ - first, kScanStep));
  }

  // With the lanes' numbers in `scratch_`.
  __aicore__ inline void MarkEarlier(const Bits& bits, int64_t lane, int64_t count) {
    const int32_t limit = Least(Most(lane, 0), count);
    MarkWhere(bits, As<float>(scratch_), CMPMODE::LT, static_cast<float>(limit), count);
  }

  // With a digit's `RisingKeys` in `scratch_`. Where it ties, the lower digits have decided.
  __aicore__ inline void MarkLower(const Bits& bits, int32_t digit, int64_t count) {
    union {
      int32_t word;
      float key;
    } bound = {digit + kFirstIntegerKey};
    const Bits other = bits_[2 * kScanStep / 8];
    MarkWhere(other, As<float>(scratch_), CMPMODE::EQ, bound.key, count);
    AndBits(bits, other, count);
    MarkWhere(other, As<float>(scratch_), CMPMODE::GT, bound.key, count);
    OrBits(bits, other, count);
  }

  __aicore__ inline void Append(int64_t begin, int64_t count, const LocalTensor<int32_t>& rows,
                                const LocalTensor<int32_t>& keys) {
    Sync<HardEvent::V_MTE3>();
    dma_.Store(listed_rows_, Runs(begin, count), rows);
    StoreNow(dma_, listed_keys_, Runs(begin, count), keys);
  }

  Dma& dma_;
  int64_t rows_;
  Gm keys_;
  GM_ADDR records_;
  Gm listed_rows_;
  Gm listed_keys_;  // One digit of each listed row, which saves looking it up.
  Reader reader_;
  LongSort sort_;
  Lookup lookup_;
  Packer packer_;
  LocalTensor<int32_t> lanes_;  // 0, 1, 2 and so on.
  LocalTensor<int32_t> scratch_;
  Bits bits_;
  int64_t digits_ = 1;
  int64_t listed_digit_ = -1;
  int64_t count_ = 0;
};

// For keys of one digit that name distinct rows: sorts those that lie in `tile`.
__aicore__ inline Range SortNamedRows(PartSort& part, const Range& tile) {
  part.Start(1);
  const Range places = part.ListBetween({{static_cast<int32_t>(tile.begin)}, 0},
                                        {{static_cast<int32_t>(tile.end)}, 0});
  part.Sort(places.begin);
  return places;
}

}  // namespace ms_ops
