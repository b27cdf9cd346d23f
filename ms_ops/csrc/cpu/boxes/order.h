// Orderings, which depend on nothing but their input. The first two are stable, and take linear
// time.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <vector>

namespace ms_ops {

struct Keyed {
  uint64_t key;
  int32_t item;
};

// By rising key.
void SortByKey(std::vector<Keyed>& items);

inline float FiniteFloat(double value) { return std::clamp<double>(value, -FLT_MAX, FLT_MAX); }

// Where a box is and roughly how large, for sorting. `item` says which box it is.
struct Site {
  Site() = default;
  Site(double x, double y, double radius, int32_t item);

  float x, y;
  int32_t size_class;
  int32_t item;
};

// Puts sites that are close, and of roughly one size, next to each other, so that any run of them
// has small bounds.
void SortSpatially(std::vector<Site>& sites);

// A range on each of several axes, whose units need not agree.
struct Ranges {
  static constexpr int kAxes = 5;
  void Set(int axis, float low, float high) {
    low = FiniteFloat(low) / 2, high = FiniteFloat(high) / 2;
    middle[axis] = high + low, radius[axis] = high - low;
  }

  float middle[kAxes], radius[kAxes];
  int32_t item;
};

// Orders them for a packed tree with `fan_out` children to a node. Each run is halved along the
// axis where its ranges overlap least.
void SortByHalving(Ranges* items, int64_t count, int fan_out);

}  // namespace ms_ops
