// What every box operator agrees on: the columns of a box, and when it is empty.
#pragma once

#include <cmath>
#include <limits>

#include "cpu/simd.h"

namespace ms_ops {

// One row of a tensor of boxes.
template <class Real>
struct Box {
  static const Box* Rows(const Real* values) { return reinterpret_cast<const Box*>(values); }

  static bool IsSize(Real size) { return size > 0 && std::isfinite(size); }
  bool HasArea() const {
    return std::isfinite(x) && std::isfinite(y) && IsSize(dx) && IsSize(dy) && std::isfinite(yaw);
  }
  bool HasHeight() const { return std::isfinite(z) && IsSize(dz); }

  Real x, y, z, dx, dy, dz, yaw;
};

// A closed range on each of three axes. It starts out holding nothing.
template <class Real>
struct Bounds {
  void Include(const Bounds& other) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = simd::Min(other.low[axis], low[axis]);
      high[axis] = simd::Max(other.high[axis], high[axis]);
    }
  }

  // Rounding to Real keeps the order of values, so ranges that met before it still do.
  void Set(int axis, double from, double to) { low[axis] = Real(from), high[axis] = Real(to); }

  static constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  Real low[3] = {kInfinity, kInfinity, kInfinity};
  Real high[3] = {-kInfinity, -kInfinity, -kInfinity};
};

}  // namespace ms_ops
