// Orderings in linear time. Both are stable, and depend on nothing but their input.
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

}  // namespace ms_ops
