// Keeps the 32-bit lanes whose bits a comparison set, on every chip.
#pragma once

#include "vector.h"

namespace ms_ops {

class Compactor {
 public:
  // For up to `most` lanes, a multiple of `kLanes`.
  __aicore__ inline explicit Compactor(int64_t most)
      : bits_(Allocate<uint8_t>(most / 8)), more_(Allocate<uint8_t>(most / 8)) {
#if __CCE_AICORE__ == 200
    spread_ = Allocate<uint32_t>(most / 8);
    spreading_ = Allocate<int32_t>(most / 8);
    StridedTable(spreading_, As<int32_t>(spread_), most / 8, 0, 0).Every(kSumLanes, kLanes / 8);
    uint64_t odd_lanes[2] = {0xaaaaaaaaaaaaaaaaULL, 0};
    Adds(spreading_, spreading_, 4, odd_lanes, most / 8 / kLanes, UnaryRepeatParams());
    Fence();
#endif
  }

  // Starts a choice among `count` lanes. Each comparison reads them rounded up to `kLanes`.
  __aicore__ inline void Where(const LocalTensor<float>& values, CMPMODE mode, float bound,
                               int64_t count) {
    count_ = count;
    CompareScalar(bits_, values, bound, mode, RoundUp(count, kLanes));
    Fence();
  }

  __aicore__ inline void AndWhere(const LocalTensor<float>& values, CMPMODE mode, float bound) {
    CompareScalar(more_, values, bound, mode, RoundUp(count_, kLanes));
    Fence();
    And(As<uint16_t>(bits_), As<uint16_t>(bits_), As<uint16_t>(more_), CeilDiv(count_, 16));
    Fence();
  }

  __aicore__ inline void OrWhere(const LocalTensor<float>& values, CMPMODE mode, float bound) {
    CompareScalar(more_, values, bound, mode, RoundUp(count_, kLanes));
    Fence();
    Or(As<uint16_t>(bits_), As<uint16_t>(bits_), As<uint16_t>(more_), CeilDiv(count_, 16));
    Fence();
  }

  // Sets the lanes that were not chosen.
  __aicore__ inline void SetOthers(const LocalTensor<float>& values, float value) const {
    Select(values, bits_, values, value, SELMODE::VSEL_TENSOR_SCALAR_MODE, count_);
    Fence();
  }

  // Packs the chosen lanes, and returns how many they are once the scalar unit can read them.
  template <typename T>
  __aicore__ inline int64_t Keep(const LocalTensor<T>& target, const LocalTensor<T>& source) const {
    uint64_t kept = 0;
#if __CCE_AICORE__ == 200
    // On 310P a count is cut into repeats of 64, and each repeat's bits start a block of their own.
    GatherAll(spread_, As<uint32_t>(bits_), spreading_, CeilDiv(count_, kLanes) * kSumLanes);
    GatherMask(target, source, spread_, true, count_, GatherMaskParams(1, 1, 8, 1), kept);
#else
    GatherMask(target, source, As<uint32_t>(bits_), true, count_, GatherMaskParams(1, 1, 0, 0),
               kept);
#endif
    Fence();
    Sync<HardEvent::V_S>();
    return kept;
  }

 private:
  LocalTensor<uint8_t> bits_;
  LocalTensor<uint8_t> more_;
  int64_t count_ = 0;
#if __CCE_AICORE__ == 200
  LocalTensor<uint32_t> spread_;
  LocalTensor<int32_t> spreading_;
#endif
};

}  // namespace ms_ops
