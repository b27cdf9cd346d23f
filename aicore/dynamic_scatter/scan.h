// A running reduction, in UB, of rows that lie in runs. It starts anew with each run, so a run's
// last row ends up with its result. Each step doubles how far back a row has looked, with a few
// vector calls for all the rows, however many runs they form.
//
// Each value has an int32 tag: for a maximum the row that it came from, and else how many rows it
// is the sum of. Row 0 carries over the last row of the batch before.
#pragma once

#include "../common/compact.h"
#include "../common/masks.h"

namespace ms_ops {

enum Reduction : int32_t { kReduceMax, kReduceSum, kReduceMean };

// The elements of a batch of rows.
constexpr int64_t kBatchItems = 4096;

class RunScan {
 public:
  // Rows lie `pitch` elements apart. Unless `tagged`, the tags mean nothing.
  __aicore__ inline RunScan(int64_t pitch, bool is_max, bool tagged)
      : pitch_(pitch),
        is_max_(is_max),
        tagged_(tagged),
        values_(Allocate<float>(kRoom)),
        tags_(Allocate<int32_t>(kRoom)),
        runs_(Allocate<int32_t>(kRoom)),
        scratch_(Allocate<float>(kRoom)),
        spreading_(Allocate<int32_t>(kBatchItems)),
        chosen_(Allocate<uint8_t>(kBatchItems / 8)),
        other_(Allocate<uint8_t>(kBatchItems / 8)),
        packer_(kBatchItems) {
    StridedTable(spreading_, runs_, kBatchItems, 0, 0).Every(pitch, 4);
  }

  // The most rows of a batch. The carried row comes before them, and the next run's number after.
  __aicore__ inline int64_t Batch() const { return kBatchItems / pitch_ - 2; }
  __aicore__ inline LocalTensor<float> Values() const { return values_[pitch_]; }
  __aicore__ inline LocalTensor<int32_t> Tags() const { return tags_[pitch_]; }
  __aicore__ inline const LocalTensor<float>& CarriedValues() const { return values_; }
  __aicore__ inline const LocalTensor<int32_t>& CarriedTags() const { return tags_; }

  __aicore__ inline void Clear() {
    ZeroBytes(values_, pitch_ * 4);
    ZeroBytes(tags_, pitch_ * 4);
  }

  // Gives all the elements of each row its word, from `words[first]` on.
  __aicore__ inline void Spread(const LocalTensor<int32_t>& target,
                                const LocalTensor<int32_t>& words, int64_t first, int64_t rows) {
    GatherAll(target, words, spreading_, rows * pitch_, first * 4);
  }

  // From `first` on, `numbers` has the runs of the carried row, the batch's, and the row after.
  __aicore__ inline void Reduce(const LocalTensor<int32_t>& numbers, int64_t first, int64_t rows) {
    Spread(runs_, numbers, first, rows + 2);
    for (int64_t back = 1; back <= rows; back *= 2) {
      const int64_t shift = back * pitch_, count = (rows + 1) * pitch_ - shift;
      MarkWhere(chosen_, runs_, CMPMODE::EQ, runs_[shift], count);
      if (packer_.Pack(As<int32_t>(scratch_), runs_, chosen_, count) == 0) break;
      is_max_ ? TakeLarger(shift, count) : AddEarlier(shift, count);
    }
    CopyBytes(values_, values_[rows * pitch_], pitch_ * 4);
    CopyBytes(tags_, tags_[rows * pitch_], pitch_ * 4);
  }

  // Moves the results of the runs that have ended to the front of the batch, and counts them.
  __aicore__ inline int64_t KeepResults(int64_t rows) {
    const int64_t count = rows * pitch_;
    MarkWhere(chosen_, runs_[pitch_], CMPMODE::EQ, runs_[2 * pitch_], count);
    FlipBits(chosen_, count);
    if (tagged_) packer_.Pack(Tags(), Tags(), chosen_, count);
    return packer_.Pack(Values(), Values(), chosen_, count) / pitch_;
  }

 private:
  // Compare reads on to the end of a repeat.
  static constexpr int64_t kRoom = kBatchItems + kLanes;

  // The earlier row wins a tie, and NaN loses to everything.
  __aicore__ inline void TakeLarger(int64_t shift, int64_t count) {
    MarkWhere(other_, values_, CMPMODE::EQ, values_, count);
    AndBits(chosen_, other_, count);
    MarkWhere(other_, values_[shift], CMPMODE::GT, values_, count);
    FlipBits(other_, count);
    AndBits(chosen_, other_, count);
    TakeEarlier(values_, shift, count);
    if (tagged_) TakeEarlier(As<float>(tags_), shift, count);
  }

  __aicore__ inline void TakeEarlier(const LocalTensor<float>& rows, int64_t shift, int64_t count) {
    Select(scratch_, chosen_, rows, rows[shift], SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
    Fence();
    CopyBytes(rows[shift], scratch_, count * 4);
  }

  __aicore__ inline void AddEarlier(int64_t shift, int64_t count) {
    KeepWhere(scratch_, chosen_, values_, 0.0f, count);
    Add(values_[shift], values_[shift], scratch_, count);
    Fence();
    if (!tagged_) return;
    KeepWhere(scratch_, chosen_, As<float>(tags_), 0.0f, count);
    Add(tags_[shift], tags_[shift], As<int32_t>(scratch_), count);
    Fence();
  }

  int64_t pitch_;
  bool is_max_;
  bool tagged_;
  LocalTensor<float> values_;
  LocalTensor<int32_t> tags_;
  LocalTensor<int32_t> runs_;  // The number of each element's run.
  LocalTensor<float> scratch_;
  LocalTensor<int32_t> spreading_;
  Bits chosen_;
  Bits other_;
  Packer packer_;
};

}  // namespace ms_ops
