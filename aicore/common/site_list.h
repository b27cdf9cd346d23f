// A list of sites in GM, as site_layout.h describes it.
#pragma once

#include "rows.h"
#include "site_layout.h"

namespace ms_ops {

struct SiteList {
  __aicore__ inline SiteList(GM_ADDR address, int64_t size, int64_t digits)
      : address(address), size(size), digits(digits), words(address, Planes() * size, kInt32) {}

  __aicore__ inline int64_t Planes() const { return digits + 2; }
  __aicore__ inline int64_t RowPlane() const { return digits; }
  __aicore__ inline int64_t MarkPlane() const { return digits + 1; }

  // Every plane of some places, to lie `pitch` apart in UB.
  __aicore__ inline Runs At(int64_t first, int64_t count, int64_t pitch) const {
    return Runs(first, count, Planes(), size, pitch);
  }

  // By the scalar unit.
  __aicore__ inline int64_t Digit(int64_t place, int64_t digit) const {
    return IntAt(address, digit * size + place);
  }

  // Narrows down the first place that is not `before`, or else `size`. It is one of the result's
  // ends or between them, and they are at most `slack` apart. Every search probes the same places
  // first, so that the scalar unit's cache serves all but the first.
  template <typename Before>
  __aicore__ inline Range Bisect(const Before& before, int64_t slack = 0) const {
    Range places = {0, size};
    while (places.Size() > slack) {
      const int64_t middle = places.begin + places.Size() / 2;
      if (before(middle)) {
        places.begin = middle + 1;
      } else {
        places.end = middle;
      }
    }
    return places;
  }

  GM_ADDR address;
  int64_t size;
  int64_t digits;
  Gm words;
};

}  // namespace ms_ops
