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

// One row of a tensor of five-column boxes.
template <class Real>
struct FlatBox {
  static const FlatBox* Rows(const Real* values) {
    return reinterpret_cast<const FlatBox*>(values);
  }

  // `clockwise` is meant for an image, whose y points down, so there the angle is a box's yaw.
  Box<double> AsBox(bool clockwise) const { return {x, y, 0, w, h, 0, clockwise ? angle : -angle}; }

  Real x, y, w, h, angle;
};

// A closed range on each axis. It starts out holding nothing.
template <class Real, int kAxes = 3>
struct Bounds {
  Bounds() {
    for (int axis = 0; axis < kAxes; ++axis) low[axis] = kInfinity, high[axis] = -kInfinity;
  }

  void Include(const Bounds& other) {
    for (int axis = 0; axis < kAxes; ++axis) {
      low[axis] = simd::Min(other.low[axis], low[axis]);
      high[axis] = simd::Max(other.high[axis], high[axis]);
    }
  }

  // Rounding to Real keeps the order of values, so ranges that met before it still do.
  void Set(int axis, double from, double to) { low[axis] = Real(from), high[axis] = Real(to); }

  static constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  Real low[kAxes], high[kAxes];
};

}  // namespace ms_ops
