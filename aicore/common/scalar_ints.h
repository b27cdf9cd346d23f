// An input of int32 or int64, read by the scalar unit.
#pragma once

#include "core.h"

namespace ms_ops {

class ScalarInts {
 public:
  __aicore__ inline ScalarInts(GM_ADDR tensor, int32_t type) : type_(type) {
    narrow_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(tensor));
    wide_.SetGlobalBuffer(reinterpret_cast<__gm__ int64_t*>(tensor));
  }

  __aicore__ inline int64_t At(int64_t index) const {
    return type_ == kInt64 ? wide_.GetValue(index) : narrow_.GetValue(index);
  }

 private:
  GlobalTensor<int32_t> narrow_;
  GlobalTensor<int64_t> wide_;
  int32_t type_;
};

}  // namespace ms_ops
