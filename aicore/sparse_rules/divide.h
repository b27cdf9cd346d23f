// Integer division by a constant, which the vector unit lacks.
#pragma once

#include "../common/vector.h"

namespace ms_ops {

// For numbers from 0 to 2^30, which become the remainders, and a divisor up to 2^30.
//
// A product in float32 gives the quotient to about 22 bits, and a second one, of what that leaves,
// gives the nearest integer. The last round takes 1 off where the remainder is negative.
__aicore__ inline void Divide(const LocalTensor<int32_t>& quotients,
                              const LocalTensor<int32_t>& numbers,
                              const LocalTensor<int32_t>& scratch, int32_t divisor, int64_t count) {
  ZeroBytes(quotients, count * 4);
  for (int32_t round = 0; round < 3; ++round) {
    if (round < 2) {
      IntToFloat(As<float>(scratch), numbers, count);
      Muls(As<float>(scratch), As<float>(scratch), 1.0f / static_cast<float>(divisor), count);
      Fence();
      Cast(scratch, As<float>(scratch), RoundMode::CAST_RINT, count);
    } else {
      ShiftRight(scratch, numbers, 31, count);
    }
    Fence();
    Add(quotients, quotients, scratch, count);
    Fence();
    Muls(scratch, scratch, divisor, count);
    Fence();
    Sub(numbers, numbers, scratch, count);
    Fence();
  }
}

}  // namespace ms_ops
