// rotate sees any tensor as five axes: the two that turn, and all those before, between and after.
#pragma once

namespace ms_ops {

enum RotateAxis { kOuter, kRows, kMiddle, kColumns, kInner, kAxes };

}  // namespace ms_ops
