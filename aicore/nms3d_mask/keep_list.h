// Collects the indices that a walk keeps, and writes them padded with -1, and then their count.
#pragma once

#include "../common/kernel.h"

namespace ms_ops {

class KeepList {
 public:
  // `keep` is int32 or int64, with `length` entries for each scene.
  __aicore__ inline KeepList(Dma& dma, const Gm& keep, int64_t length, const Gm& counts)
      : writer_(dma, kWriteBytes),
        keep_(keep),
        counts_(counts),
        length_(length),
        words_(Allocate<int32_t>(kWriteBytes / sizeof(int32_t))) {}

  __aicore__ inline void Start(int64_t scene) {
    scene_ = scene;
    count_ = 0;
    Clear();
  }

  __aicore__ inline int64_t Count() const { return count_; }

  __aicore__ inline void Add(int32_t index) {
    keep_.type == kInt64 ? As<int64_t>(words_).SetValue(count_ % kTile, static_cast<int64_t>(index))
                         : words_.SetValue(count_ % kTile, index);
    if (++count_ % kTile == 0) Flush({count_ - kTile, count_});
  }

  __aicore__ inline void Finish() {
    const int64_t written = count_ / kTile * kTile;
    const Range last = {written, Least(written + kTile, length_)};
    if (last.Size() > 0) Flush(last);
    writer_.Fill(keep_, {scene_ * length_ + last.end, (scene_ + 1) * length_}, -1);
    Duplicate(As<int32_t>(writer_.Begin()), static_cast<int32_t>(count_), 1);
    writer_.Write(counts_, Runs(scene_, 1));
  }

 private:
  static constexpr int64_t kWriteBytes = 4096;
  static constexpr int64_t kTile = kWriteBytes / sizeof(int64_t);

  __aicore__ inline void Clear() {
    Duplicate(words_, -1, kWriteBytes / sizeof(int32_t));
    Fence();
    Sync<HardEvent::V_S>();
  }

  __aicore__ inline void Flush(const Range& entries) {
    Sync<HardEvent::S_V>();
    writer_.Items(keep_, Runs(scene_ * length_ + entries.begin, entries.Size()), words_);
    Clear();
  }

  Writer writer_;
  Gm keep_;
  Gm counts_;
  int64_t length_;
  LocalTensor<int32_t> words_;
  int64_t scene_ = 0;
  int64_t count_ = 0;
};

}  // namespace ms_ops
