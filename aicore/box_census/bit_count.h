// Counts the set bits of the census's windows on the vector unit. Each bit selects a half-precision
// 1 or 0, and two sums over blocks of 16 leave a count for each window.
#pragma once

#include "../common/box_layout.h"
#include "../common/kernel.h"

namespace ms_ops {

struct BitCount {
  int64_t bits;
  int64_t windows;  // That have any.
};

class BitCounter {
 public:
  __aicore__ inline BitCounter(Dma& dma, const Gm& words)
      : words_(words),
        reader_(dma, kAtOnce * kBlockBytes),
        ones_(Allocate<half>(kHalfLanes)),
        flags_(Allocate<half>(kAtOnce * kWindowPoints)),
        sixteenths_(Allocate<half>(kAtOnce * kHalfBlock)),
        counts_(Allocate<float>(kAtOnce)),
        sums_(Allocate<float>(2 * kAtOnce)) {
    Duplicate(ones_, static_cast<half>(1.0f), kHalfLanes);
  }

  __aicore__ inline BitCount Count(const Range& windows) {
    BitCount total = {0, 0};
    for (int64_t first = windows.begin; first < windows.end; first += kExact) {
      const int64_t end = Least(first + kExact, windows.end);
      ZeroBytes(sums_, 2 * kAtOnce * sizeof(float));
      for (int64_t at = first; at < end; at += kAtOnce) AddWindows(at, Least(end - at, kAtOnce));
      WholeReduceSum(counts_, sums_, static_cast<int32_t>(kAtOnce), 2, 1, 1, 8);
      Fence();
      Sync<HardEvent::V_S>();
      total.bits += static_cast<int32_t>(counts_.GetValue(0));
      total.windows += static_cast<int32_t>(counts_.GetValue(1));
    }
    return total;
  }

 private:
  static constexpr int64_t kHalfBlock = kBlockBytes / sizeof(half);
  static constexpr int32_t kHalfLanes = 2 * kLanes;
  // A window for each lane of `sums_`, and as many as float32 can count the bits of.
  static constexpr int64_t kAtOnce = kLanes;
  static constexpr int64_t kExact = (1 << 24) / kWindowPoints;

  __aicore__ inline void AddWindows(int64_t first, int64_t count) {
    const int32_t repeats = count * kWindowPoints / kHalfLanes;
    Select(flags_, reader_.Read(words_, Runs(first, count).Scaled(kWindowWords)), ones_,
           static_cast<half>(0.0f), SELMODE::VSEL_TENSOR_SCALAR_MODE,
           static_cast<uint64_t>(kHalfLanes), repeats, BinaryRepeatParams(1, 1, 1, 8, 0, 0));
    Fence();
    reader_.Release();
    BlockReduceSum(sixteenths_, flags_, repeats, +kHalfLanes, 1, 1, 8);
    Fence();
    BlockReduceSum(flags_, sixteenths_, CeilDiv(count * kHalfBlock, kHalfLanes), +kHalfLanes, 1, 1,
                   8);
    Fence();
    Cast(counts_, flags_, RoundMode::CAST_NONE, count);
    Fence();
    Add(sums_, sums_, counts_, count);
    Fence();
    Mins(counts_, counts_, 1.0f, count);
    Fence();
    Add(sums_[kAtOnce], sums_[kAtOnce], counts_, count);
    Fence();
  }

  Gm words_;
  Reader reader_;
  LocalTensor<half> ones_;
  LocalTensor<half> flags_;
  LocalTensor<half> sixteenths_;
  LocalTensor<float> counts_;
  LocalTensor<float> sums_;  // Of the bits, and then of the windows with any.
};

}  // namespace ms_ops
