// `dst = a + b` and the like, over whole tensors. An operator only notes its operands; the
// assignment makes the call.
#pragma once

#include "tensor.h"

namespace ms_ops::emu {

// An operator can take no defaulted parameter, but this conversion of its operand can.
template <typename T>
struct Located {
  Located(const AscendC::LocalTensor<T>& tensor, MS_OPS_SITE)
      : tensor(Tensor(tensor)), site(site) {}
  Operand tensor;
  Site site;
};

template <typename T>
struct Deferred {
  using Type = Located<T>;
};

}  // namespace ms_ops::emu

namespace AscendC {

#define MS_OPS_OPERATOR(symbol, op, mode, compares)                           \
  template <typename T>                                                       \
  emu::Expression operator symbol(const LocalTensor<T>& a,                    \
                                  const typename emu::Deferred<T>::Type& b) { \
    return {"operator" #symbol, emu::Op::op, CMPMODE::mode, compares,         \
            emu::Tensor(a),     b.tensor,    b.site};                         \
  }
#define MS_OPS_ARITHMETIC(symbol, op) MS_OPS_OPERATOR(symbol, op, EQ, false)
#define MS_OPS_COMPARISON(symbol, mode) MS_OPS_OPERATOR(symbol, kSub, mode, true)

MS_OPS_ARITHMETIC(+, kAdd)
MS_OPS_ARITHMETIC(-, kSub)
MS_OPS_ARITHMETIC(*, kMul)
MS_OPS_ARITHMETIC(/, kDiv)
MS_OPS_ARITHMETIC(&, kAnd)
MS_OPS_ARITHMETIC(|, kOr)
MS_OPS_COMPARISON(<, LT)
MS_OPS_COMPARISON(>, GT)
MS_OPS_COMPARISON(<=, LE)
MS_OPS_COMPARISON(>=, GE)
MS_OPS_COMPARISON(==, EQ)
MS_OPS_COMPARISON(!=, NE)
#undef MS_OPS_OPERATOR
#undef MS_OPS_ARITHMETIC
#undef MS_OPS_COMPARISON

}  // namespace AscendC
