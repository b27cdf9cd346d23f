// Keeps the 32-bit lanes whose bits a comparison set, on every chip.
#pragma once

#include "vector.h"

namespace ms_ops {

class Packer {
 public:
  // For up to `most` lanes, a multiple of `kLanes`.
  __aicore__ inline explicit Packer(int64_t most) {
#if __CCE_AICORE__ == 200
    const int64_t words = RoundUp(most / 8, kLanes);
    spread_ = Allocate<uint32_t>(words);
    spreading_ = Allocate<int32_t>(words);
    StridedTable(spreading_, As<int32_t>(spread_), words, 0, 0).Every(kSumLanes, kLanes / 8);
    uint64_t odd_lanes[2] = {0xaaaaaaaaaaaaaaaaULL, 0};
    Adds(spreading_, spreading_, 4, odd_lanes, words / kLanes, UnaryRepeatParams());
    Fence();
#endif
  }

  // Packs those of `count` lanes whose bit is set, and returns how many they are.
  template <typename T>
  __aicore__ inline int64_t Pack(const LocalTensor<T>& target, const LocalTensor<T>& source,
                                 const LocalTensor<uint8_t>& bits, int64_t count) const {
    uint64_t kept = 0;
#if __CCE_AICORE__ == 200
    // On 310P a count is cut into repeats of 64, and each repeat's bits start a block of their own.
    GatherAll(spread_, As<uint32_t>(bits), spreading_, CeilDiv(count, kLanes) * kSumLanes);
    GatherMask(target, source, spread_, true, count, GatherMaskParams(1, 1, 8, 1), kept);
#else
    GatherMask(target, source, As<uint32_t>(bits), true, count, GatherMaskParams(1, 1, 0, 0), kept);
#endif
    Fence();
    return kept;
  }

 private:
#if __CCE_AICORE__ == 200
  LocalTensor<uint32_t> spread_;
  LocalTensor<int32_t> spreading_;
#endif
};

// A `Packer` with bits of its own.
class Compactor {
 public:
  __aicore__ inline explicit Compactor(int64_t most)
      : bits_(Allocate<uint8_t>(most / 8)), more_(Allocate<uint8_t>(most / 8)), packer_(most) {}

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
    const int64_t kept = packer_.Pack(target, source, bits_, count_);
    Sync<HardEvent::V_S>();
    return kept;
  }

 private:
  LocalTensor<uint8_t> bits_;
  LocalTensor<uint8_t> more_;
  Packer packer_;
  int64_t count_ = 0;
};

}  // namespace ms_ops
