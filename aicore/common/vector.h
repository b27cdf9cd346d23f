// Vector steps that differ between chips or take several instructions. Each ends with a fence,
// and expects that earlier vector work on its operands has been fenced.
//
// Vector calls take scalars by reference, and on 310P a global constant has no address. `+kName`
// makes a copy.
#pragma once

#include "core.h"

namespace ms_ops {

constexpr float kLargestFloat = 3.40282347e38f;
constexpr float kInfinity = __builtin_huge_valf();
constexpr int32_t kNanBits = 0x7fc00000;

// Copies bit for bit, rounding up to two bytes.
template <typename To, typename From>
__aicore__ inline void CopyBytes(const LocalTensor<To>& target, const LocalTensor<From>& source,
                                 int64_t bytes) {
  Adds(As<int16_t>(target), As<int16_t>(source), static_cast<int16_t>(0), CeilDiv(bytes, 2));
  Fence();
}

// Zeroes, rounding up to four bytes.
template <typename T>
__aicore__ inline void ZeroBytes(const LocalTensor<T>& target, int64_t bytes) {
  Duplicate(As<int32_t>(target), 0, CeilDiv(bytes, 4));
  Fence();
}

__aicore__ inline void Widen(const LocalTensor<float>& target, const LocalTensor<uint8_t>& source,
                             int32_t type, int64_t count) {
  if (type == kFloat32) return CopyBytes(target, source, count * sizeof(float));
  if (type == kFloat16) Cast(target, As<half>(source), RoundMode::CAST_NONE, count);
#if __CCE_AICORE__ != 200
  if (type == kBfloat16) Cast(target, As<bfloat16_t>(source), RoundMode::CAST_NONE, count);
#endif
  Fence();
}

// Rounds to nearest even.
__aicore__ inline void Narrow(const LocalTensor<uint8_t>& target, int32_t type,
                              const LocalTensor<float>& source, int64_t count) {
  if (type == kFloat32) return CopyBytes(target, source, count * sizeof(float));
  if (type == kFloat16) Cast(As<half>(target), source, RoundMode::CAST_NONE, count);
#if __CCE_AICORE__ != 200
  if (type == kBfloat16) Cast(As<bfloat16_t>(target), source, RoundMode::CAST_RINT, count);
#endif
  Fence();
}

__aicore__ inline void IntToFloat(const LocalTensor<float>& target,
                                  const LocalTensor<int32_t>& source, int64_t count) {
#if __CCE_AICORE__ == 200
  Cast(target, source, RoundMode::CAST_NONE, count);
#else
  Cast(target, source, RoundMode::CAST_RINT, count);
#endif
  Fence();
}

// Added to a magnitude below 2^22, this leaves the nearest integer in the low bits. That needs no
// Cast that 310P's manual lacks.
constexpr float kRounder = 12582912.0f;

// Rounds to nearest even, for magnitudes below 2^22; may work in place.
__aicore__ inline void RoundToInt(const LocalTensor<int32_t>& target,
                                  const LocalTensor<float>& source, int64_t count) {
  Adds(As<float>(target), source, +kRounder, count);
  Fence();
  Adds(target, target, -0x4b400000, count);
  Fence();
}

// The same, as floats.
__aicore__ inline void RoundFloats(const LocalTensor<float>& target,
                                   const LocalTensor<float>& source, int64_t count) {
  Adds(target, source, +kRounder, count);
  Fence();
  Adds(target, target, -kRounder, count);
  Fence();
}

// Division rounded down, of whole numbers from 0 to 2^16; may work in place. It is the nearest
// integer to a value that lies half a step inside.
__aicore__ inline void Quotient(const LocalTensor<float>& target, const LocalTensor<float>& source,
                                float divisor, int64_t count) {
  Adds(target, source, 0.5f - 0.5f * divisor, count);
  Fence();
  Muls(target, target, 1.0f / divisor, count);
  Fence();
  RoundFloats(target, target, count);
}

// May work in place.
template <typename T>
__aicore__ inline void Clip(const LocalTensor<T>& target, const LocalTensor<T>& source, T low,
                            T high, int64_t count) {
  Maxs(target, source, low, count);
  Fence();
  Mins(target, target, high, count);
  Fence();
}

// Gather for any count; `offsets` are in bytes. Its repeat counter is only eight bits wide.
template <typename T>
__aicore__ inline void GatherAll(const LocalTensor<T>& target, const LocalTensor<T>& source,
                                 const LocalTensor<int32_t>& offsets, int64_t count,
                                 uint32_t base_bytes = 0) {
  constexpr int64_t kPiece = 8192;
  for (int64_t done = 0; done < count; done += kPiece) {
    Gather(target[done], source, As<uint32_t>(offsets[done]), base_bytes,
           Least(count - done, kPiece));
  }
  Fence();
}

// The same for elements of 2 or 4 bytes, decided at run time.
__aicore__ inline void GatherItems(const LocalTensor<uint8_t>& target,
                                   const LocalTensor<uint8_t>& source, int64_t item_bytes,
                                   const LocalTensor<int32_t>& offsets, int64_t count,
                                   uint32_t base_bytes = 0) {
  if (item_bytes == 2) {
    GatherAll(As<uint16_t>(target), As<uint16_t>(source), offsets, count, base_bytes);
  } else {
    GatherAll(As<uint32_t>(target), As<uint32_t>(source), offsets, count, base_bytes);
  }
}

// first, first + 1, ... CreateVecIndex writes its first block from the scalar unit, and does not
// itself wait for vector work on the buffer.
template <typename T>
__aicore__ inline void Iota(const LocalTensor<T>& target, T first, int64_t count) {
  Sync<HardEvent::V_S>();
  CreateVecIndex(target, first, count);
  Fence();
}

// Builds Gather offsets for a walk over nested axes, in a table of at most 2^16 entries:
// `StridedTable(table, scratch, count, first, step).Every(columns, row_step)` holds
// first + row * row_step + column * step, and each further `Every` adds a slower axis.
class StridedTable {
 public:
  __aicore__ inline StridedTable(const LocalTensor<int32_t>& table,
                                 const LocalTensor<int32_t>& scratch, int64_t count, int32_t first,
                                 int32_t step)
      : table_(table), scratch_(scratch), count_(count), step_(step) {
    Iota(table_, 0, count_);
    Muls(table_, table_, step, count_);
    Fence();
    Adds(table_, table_, first, count_);
    Fence();
  }

  // After `length` steps of the slowest axis so far, starts it again `step` further on.
  __aicore__ inline StridedTable& Every(int32_t length, int32_t step) {
    period_ *= length;
    const int32_t jump = step - length * step_;
    step_ = step;
    if (period_ >= count_ || jump == 0) return *this;
    const LocalTensor<float> quotient = As<float>(scratch_);
    Iota(quotient, 0.0f, count_);
    Quotient(quotient, quotient, static_cast<float>(period_), count_);
    RoundToInt(scratch_, quotient, count_);
    Muls(scratch_, scratch_, jump, count_);
    Fence();
    Add(table_, table_, scratch_, count_);
    Fence();
    return *this;
  }

 private:
  LocalTensor<int32_t> table_;
  LocalTensor<int32_t> scratch_;
  int64_t count_;
  int32_t step_;
  int32_t period_ = 1;
};

__aicore__ inline void AndWords(const LocalTensor<int32_t>& target, const LocalTensor<int32_t>& a,
                                const LocalTensor<int32_t>& b, int64_t count) {
  And(As<uint16_t>(target), As<uint16_t>(a), As<uint16_t>(b), 2 * count);
  Fence();
}

__aicore__ inline void OrWords(const LocalTensor<int32_t>& target, const LocalTensor<int32_t>& a,
                               const LocalTensor<int32_t>& b, int64_t count) {
  Or(As<uint16_t>(target), As<uint16_t>(a), As<uint16_t>(b), 2 * count);
  Fence();
}

// Adds `count` rows, `pitch` apart, into the first of them, by halves.
__aicore__ inline void FoldRows(const LocalTensor<float>& rows, int64_t count, int64_t pitch) {
  for (; count > 1; count -= count / 2) {
    Add(rows, rows, rows[(count - count / 2) * pitch], count / 2 * pitch);
    Fence();
  }
}

// The low and the high words of int64s. All buffers hold `count` rounded up to 32 elements.
__aicore__ inline void SplitInt64(const LocalTensor<int32_t>& low, const LocalTensor<int32_t>& high,
                                  const LocalTensor<uint8_t>& source, int64_t count) {
  constexpr int64_t kPerRepeat = kLanes / 2;
  constexpr int64_t kPiece = 128 * kPerRepeat;
  constexpr uint8_t kEvenWords = 1;
  constexpr uint8_t kOddWords = 2;
  const LocalTensor<int32_t> words = As<int32_t>(source);
  for (int64_t done = 0; done < count; done += kPiece) {
    const GatherMaskParams params(1, CeilDiv(Least(count - done, kPiece), kPerRepeat), 8, 0);
    uint64_t kept = 0;
    GatherMask(low[done], words[2 * done], kEvenWords, false, 0, params, kept);
    GatherMask(high[done], words[2 * done], kOddWords, false, 0, params, kept);
  }
  Fence();
}

// Indices as int32. Those of int64, for which 310P has no Cast, go to `target`, and any that is not
// from 0 to 2^31 - 1 becomes negative. That destroys `source`; the sizes are as for `SplitInt64`.
__aicore__ inline LocalTensor<int32_t> NarrowIndices(const LocalTensor<int32_t>& target,
                                                     const LocalTensor<uint8_t>& source,
                                                     int32_t type,
                                                     const LocalTensor<int32_t>& scratch,
                                                     int64_t count) {
  if (type != kInt64) return As<int32_t>(source);
  SplitInt64(target, scratch, source, count);
  // Of a high word and its negative, one has the sign bit, unless both are zero.
  Muls(As<int32_t>(source), scratch, -1, count);
  OrWords(target, target, scratch, count);
  OrWords(target, target, As<int32_t>(source), count);
  return target;
}

}  // namespace ms_ops
