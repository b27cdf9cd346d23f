// Logic on the bits that Compare leaves, for `lanes` lanes.
#pragma once

#include "core.h"

namespace ms_ops {

using Bits = LocalTensor<uint8_t>;

__aicore__ inline void AndBits(const Bits& target, const Bits& other, int64_t lanes) {
  And(As<uint16_t>(target), As<uint16_t>(target), As<uint16_t>(other), CeilDiv(lanes, 16));
  Fence();
}

__aicore__ inline void OrBits(const Bits& target, const Bits& other, int64_t lanes) {
  Or(As<uint16_t>(target), As<uint16_t>(target), As<uint16_t>(other), CeilDiv(lanes, 16));
  Fence();
}

__aicore__ inline void FlipBits(const Bits& target, int64_t lanes) {
  Not(As<uint16_t>(target), As<uint16_t>(target), CeilDiv(lanes, 16));
  Fence();
}

// Sets the bits of the lanes in which `a mode b` holds. It reads whole repeats.
template <typename T>
__aicore__ inline void MarkWhere(const Bits& target, const LocalTensor<T>& a, CMPMODE mode,
                                 const LocalTensor<T>& b, int64_t lanes) {
  Compare(target, a, b, mode, RoundUp(lanes, kLanes));
  Fence();
}

__aicore__ inline void MarkWhere(const Bits& target, const LocalTensor<float>& a, CMPMODE mode,
                                 float b, int64_t lanes) {
  CompareScalar(target, a, b, mode, RoundUp(lanes, kLanes));
  Fence();
}

// `target = bits ? source : otherwise`, bit for bit.
__aicore__ inline void KeepWhere(const LocalTensor<float>& target, const Bits& bits,
                                 const LocalTensor<float>& source, float otherwise, int64_t lanes) {
  Select(target, bits, source, otherwise, SELMODE::VSEL_TENSOR_SCALAR_MODE, lanes);
  Fence();
}

// `target = bits ? source : target`, for integers.
__aicore__ inline void TakeWhere(const LocalTensor<int32_t>& target, const Bits& bits,
                                 const LocalTensor<int32_t>& source, int64_t lanes) {
  Select(As<float>(target), bits, As<float>(source), As<float>(target),
         SELMODE::VSEL_TENSOR_TENSOR_MODE, lanes);
  Fence();
}

}  // namespace ms_ops
