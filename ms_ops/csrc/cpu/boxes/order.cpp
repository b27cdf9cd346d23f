#include "cpu/boxes/order.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "cpu/kernel.h"

namespace ms_ops {
namespace {

constexpr int kBuckets = 256;

// One pass of a counting sort. On return `ends[b]` is where bucket b ends in `target`.
template <class T, class BucketOf>
void Distribute(const T* source, int32_t count, T* target, int32_t (&ends)[kBuckets],
                const BucketOf& bucket_of) {
  std::fill_n(ends, kBuckets, 0);
  int32_t total = 0;
  if (count >= 2 * kBuckets) {
    // A step that falls in the same bucket as the last must wait for it, so two run side by side:
    // the first half fills each bucket from its start, and the second from its end.
    int32_t fronts[kBuckets] = {}, backs[kBuckets];
    const int32_t half = count / 2, last = count - 1;
    for (int32_t i = 0; i < half; ++i) ++fronts[bucket_of(i)], ++ends[bucket_of(last - i)];
    if (count % 2) ++fronts[bucket_of(half)];
    for (int bucket = 0; bucket < kBuckets; ++bucket) {
      const int32_t size = std::exchange(fronts[bucket], total) + ends[bucket];
      total += size;
      ends[bucket] = backs[bucket] = total;
    }
    for (int32_t i = 0; i < half; ++i) {
      target[fronts[bucket_of(i)]++] = source[i];
      target[--backs[bucket_of(last - i)]] = source[last - i];
    }
    if (count % 2) target[fronts[bucket_of(half)]] = source[half];
    return;
  }
  for (int32_t i = 0; i < count; ++i) ++ends[bucket_of(i)];
  for (int32_t& end : ends) total += std::exchange(end, total);
  for (int32_t i = 0; i < count; ++i) target[ends[bucket_of(i)]++] = source[i];
}

// The place of each cell of a square grid along a Hilbert curve.
struct Curve {
  static constexpr int kSide = 16;
  constexpr Curve() {
    for (int cell = 0; cell < kBuckets; ++cell) {
      int x = cell % kSide, y = cell / kSide;
      for (int half = kSide / 2; half > 0; half /= 2) {
        const bool right = x & half, top = y & half;
        place[cell] += half * half * (right ? 3 - top : top);
        if (top) continue;
        const int old_x = x;
        x = right ? kSide - 1 - y : y;
        y = right ? kSide - 1 - old_x : old_x;
      }
    }
  }
  uint8_t place[kBuckets]{};
};
constexpr Curve kCurve;

// Sorts sites by their cell of a grid over them. A crowded cell gets a grid of its own, so a far
// outlier, which crowds all the others into one cell, costs only one more pass.
class CurveSort {
 public:
  explicit CurveSort(int64_t count)
      : spare_(Scratch<Site>(count)), places_(Scratch<uint8_t>(count)) {}

  template <class BucketOf>
  void Split(Site* sites, int32_t count, const BucketOf& bucket_of) {
    int32_t ends[kBuckets];
    std::copy_n(sites, count, spare_.get());
    Distribute(spare_.get(), count, sites, ends, bucket_of);
    int32_t begin = 0;
    for (const int32_t end : ends) {
      if (end - begin > kCrowded) SplitByCell(sites + begin, end - begin);
      begin = end;
    }
  }

  static constexpr int kCrowded = 16;

 private:
  void SplitByCell(Site* sites, int32_t count) {
    float low_x = FLT_MAX, low_y = FLT_MAX, high_x = -FLT_MAX, high_y = -FLT_MAX;
    for (int32_t i = 0; i < count; ++i) {
      low_x = std::min(low_x, sites[i].x), high_x = std::max(high_x, sites[i].x);
      low_y = std::min(low_y, sites[i].y), high_y = std::max(high_y, sites[i].y);
    }
    const double side = std::max(double{high_x} - low_x, double{high_y} - low_y);
    if (side == 0) return;
    const double scale = (Curve::kSide - 0.001) / side;
    uint8_t* places = places_.get();
    for (int32_t i = 0; i < count; ++i) {
      const int column = (double{sites[i].x} - low_x) * scale;
      const int row = (double{sites[i].y} - low_y) * scale;
      places[i] = kCurve.place[row * Curve::kSide + column];
    }
    Split(sites, count, ByPlace{places});
  }

  struct ByPlace {
    int operator()(int32_t i) const { return places[i]; }
    const uint8_t* places;
  };

  std::unique_ptr<Site[]> spare_;
  std::unique_ptr<uint8_t[]> places_;
};

// Judged by a few pairs: how far apart they are, in their own widths.
int AxisOfLeastOverlap(const Ranges* items, int64_t count) {
  constexpr int kPairs = 8;
  double apart[Ranges::kAxes] = {};
  for (int pair = 0; pair < kPairs; ++pair) {
    const int64_t first = count / 2 * pair / kPairs;
    const Ranges &a = items[first], &b = items[first + count / 2];
    for (int axis = 0; axis < Ranges::kAxes; ++axis) {
      apart[axis] += std::abs(double{a.middle[axis]} - b.middle[axis]) /
                     (double{a.radius[axis]} + b.radius[axis] + FLT_MIN);
    }
  }
  return std::max_element(apart, apart + Ranges::kAxes) - apart;
}

}  // namespace

void SortByKey(std::vector<Keyed>& items) {
  uint64_t varying = 0;
  for (const Keyed& each : items) varying |= each.key ^ items[0].key;
  std::vector<Keyed> sorted(items.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 0xff) == 0) continue;
    int32_t ends[kBuckets];
    const Keyed* source = items.data();
    Distribute(source, items.size(), sorted.data(), ends,
               [=](int32_t i) { return source[i].key >> shift & 0xff; });
    items.swap(sorted);
  }
}

// Bits 23 to 30 of a float are its exponent. A class spans four exponents, a factor of 16.
Site::Site(double x, double y, double radius, int32_t item)
    : x(FiniteFloat(x)),
      y(FiniteFloat(y)),
      size_class(((BitCast<uint32_t>(float(radius)) >> 23 & 0xff) + 3) / 4),
      item(item) {}

void SortSpatially(std::vector<Site>& sites) {
  if (sites.size() <= CurveSort::kCrowded) return;
  std::vector<uint8_t> classes(sites.size());
  for (size_t i = 0; i < sites.size(); ++i) classes[i] = sites[i].size_class;
  CurveSort(sites.size()).Split(sites.data(), sites.size(), [&](int32_t i) { return classes[i]; });
}

void SortByHalving(Ranges* items, int64_t count, int fan_out) {
  if (count <= fan_out) return;
  int64_t child = fan_out;
  while (child * fan_out < count) child *= fan_out;
  const int64_t cut = (count + child - 1) / child / 2 * child;
  const int axis = AxisOfLeastOverlap(items, count);
  std::nth_element(items, items + cut, items + count, [axis](const Ranges& a, const Ranges& b) {
    return a.middle[axis] < b.middle[axis];
  });
  SortByHalving(items, cut, fan_out);
  SortByHalving(items + cut, count - cut, fan_out);
}

}  // namespace ms_ops
