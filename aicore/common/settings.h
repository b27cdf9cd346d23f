// Reads the last input of an op type `<kernel>_with_settings`, which holds what would have been its
// float attributes. See ms_ops/backends/npu/settings.py.
#pragma once

#include "core.h"

namespace ms_ops {

// No host has seen the value, so a kernel must stay inside its tensors whatever it is.
template <typename Tiling>
__aicore__ inline float Setting(const Tiling& t, GM_ADDR settings, int32_t index) {
  if (t.units == 0) return 0.0f;  // A launch without work touches no GM.
  GlobalTensor<float> values;
  values.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(settings));
  return values.GetValue(index);
}

}  // namespace ms_ops
