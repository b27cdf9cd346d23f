// Points are radix-sorted along a Morton curve, and a range is split at the highest bit in which
// its codes differ. A range that fills only one cell is sorted again within its own bounds, so an
// outlier or a dense cluster costs one more pass, and empty space costs nothing.
#include "cpu/point_tree.h"

#include <cmath>
#include <utility>

namespace ms_ops {
namespace {

// A radix pass sorts by three bits of each axis.
constexpr int kDigitBits = 9, kDigits = 1 << kDigitBits, kMaxPasses = 3;
// Deeper ranges are halved by count, which bounds the recursion whatever the coordinates.
constexpr int kMaxSpatialDepth = 48;

// Each number's bits, with two zeros put after each.
struct SpreadBits {
  constexpr SpreadBits() {
    for (int value = 1; value < kDigits; ++value) of[value] = of[value / 2] << 3 | (value & 1);
  }
  uint32_t of[kDigits] = {};
};
constexpr SpreadBits kSpread;

// The radix passes for a range: enough that its cells are about as small as leaves. A range too
// large for the cache gets only one, after which each cell fits the cache and is sorted by itself.
int PassesFor(int32_t count) {
  if (count < 256 || count > 65536) return 1;
  return count < 2048 ? 2 : kMaxPasses;
}

template <class Real>
class Builder {
 public:
  Builder(const Cloud<Real>& cloud, int64_t leaf_size, PointTree<Real>& tree)
      : cloud_(cloud), leaf_size_(leaf_size), tree_(tree), entries_(cloud.count) {}

  void Run() {
    int32_t count = 0;
    for (int32_t index = 0; index < cloud_.count; ++index) {
      const Real x = cloud_.at(index, 0), y = cloud_.at(index, 1), z = cloud_.at(index, 2);
      if (std::isfinite(x) && std::isfinite(y) && std::isfinite(z)) entries_[count++] = {0, index};
    }
    if (count > leaf_size_) spare_.resize(count);
    tree_.points.resize(count);
    AddNode({0, count}, 0);
  }

 private:
  using Tree = PointTree<Real>;
  using Range = typename Tree::Leaf;

  struct Entry {
    uint32_t code;
    int32_t index;
  };

  struct Bounds {
    void Add(const Bounds& other) {
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = simd::Min(low[axis], other.low[axis]);
        high[axis] = simd::Max(high[axis], other.high[axis]);
      }
      lowest_index = std::min(lowest_index, other.lowest_index);
    }
    Real low[3] = {kInfinity<Real>, kInfinity<Real>, kInfinity<Real>};
    Real high[3] = {-kInfinity<Real>, -kInfinity<Real>, -kInfinity<Real>};
    int32_t lowest_index = INT32_MAX;
  };

  static int32_t Size(Range range) { return range.end - range.begin; }

  // Also copies the range's points to their present places in the tree.
  Bounds Collect(Range range) {
    Bounds bounds;
    for (int32_t at = range.begin; at < range.end; ++at) {
      const int32_t index = entries_[at].index;
      const Real x = cloud_.at(index, 0), y = cloud_.at(index, 1), z = cloud_.at(index, 2);
      tree_.points[at] = {x, y, z, index};
      bounds.Add({{x, y, z}, {x, y, z}, index});
    }
    return bounds;
  }

  Bounds AddNode(Range whole, int depth) {
    Range parts[Tree::kFanOut] = {whole};
    int count = Size(whole) > 0;
    for (; count > 0 && count < Tree::kFanOut; ++count) {
      Range* largest = std::max_element(parts, parts + count,
                                        [](Range a, Range b) { return Size(a) < Size(b); });
      if (Size(*largest) <= leaf_size_) break;
      std::copy_backward(largest, parts + count, parts + count + 1);
      largest[0].end = largest[1].begin = Split(*largest, depth);
    }

    const size_t position = tree_.nodes.size();
    tree_.nodes.emplace_back().count = count;
    Bounds all;
    for (int lane = 0; lane < count; ++lane) {
      const bool is_leaf = Size(parts[lane]) <= leaf_size_;
      const int32_t child = is_leaf ? ~int32_t(tree_.leaves.size()) : int32_t(tree_.nodes.size());
      if (is_leaf) tree_.leaves.push_back(parts[lane]);
      const Bounds bounds = is_leaf ? Collect(parts[lane]) : AddNode(parts[lane], depth + 1);
      all.Add(bounds);
      typename Tree::Node& node = tree_.nodes[position];
      node.children[lane] = child;
      node.lowest_index[lane] = bounds.lowest_index;
      SetLane(node.boxes.low, lane, bounds.low);
      SetLane(node.boxes.high, lane, bounds.high);
    }
    return all;
  }

  static void SetLane(PointLanes<Real>& corners, int lane, const Real (&corner)[3]) {
    corners.x[lane] = corner[0];
    corners.y[lane] = corner[1];
    corners.z[lane] = corner[2];
  }

  // Where the range's second part begins.
  int32_t Split(Range range, int depth) {
    if (depth > kMaxSpatialDepth) return range.begin + Size(range) / 2;
    const Entry *first = &entries_[range.begin], *last = &entries_[range.end - 1];
    if (first->code == last->code) Sort(range);
    // The highest bit in which the codes differ.
    const uint32_t bit = 0x80000000u >> __builtin_clz(first->code ^ last->code);
    // A binary search without branches, which here could not be predicted.
    for (int32_t length = Size(range); length > 1; length -= length / 2) {
      first += first[length / 2].code & bit ? 0 : length / 2;
    }
    return first + 1 - entries_.data();
  }

  // Gives the range rising codes, not all equal.
  void Sort(Range range) {
    const int32_t count = Size(range);
    Entry* const entries = &entries_[range.begin];
    const Bounds bounds = Collect(range);
    // Halves, since the difference of two finite coordinates can overflow.
    Real origin[3], extent = 0;
    for (int axis = 0; axis < 3; ++axis) {
      origin[axis] = bounds.low[axis] / 2;
      extent = std::max(extent, bounds.high[axis] / 2 - origin[axis]);
    }
    const int passes = PassesFor(count);
    const Real scale = (Real(1 << 3 * passes) - Real(0.5)) / extent;
    if (!std::isfinite(scale)) {  // The points coincide, or all their distances round to 0.
      for (int32_t at = 0; at < count; ++at) entries[at].code = at;
      return;
    }

    int32_t starts[kMaxPasses][kDigits];
    for (int pass = 0; pass < passes; ++pass) std::fill_n(starts[pass], kDigits, 0);
    for (int32_t at = 0; at < count; ++at) {
      const typename Tree::Point& point = tree_.points[range.begin + at];
      const auto spread = [&](Real value, int axis) {
        return kSpread.of[int((value / 2 - origin[axis]) * scale)];
      };
      const uint32_t code = spread(point.x, 0) << 2 | spread(point.y, 1) << 1 | spread(point.z, 2);
      entries[at].code = code;
      for (int pass = 0; pass < passes; ++pass) ++starts[pass][Digit(code, pass)];
    }
    Entry *from = entries, *to = spare_.data();
    for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
      int32_t total = 0;
      for (int32_t& start : starts[pass]) total += std::exchange(start, total);
      for (int32_t at = 0; at < count; ++at) {
        to[starts[pass][Digit(from[at].code, pass)]++] = from[at];
      }
    }
    if (from != entries) std::copy_n(from, count, entries);
  }

  static uint32_t Digit(uint32_t code, int pass) { return (code >> pass * kDigitBits) % kDigits; }

  const Cloud<Real> cloud_;
  const int64_t leaf_size_;
  Tree& tree_;
  BulkVector<Entry> entries_, spare_;
};

}  // namespace

template <class Real>
void PointTree<Real>::Build(const Cloud<Real>& cloud, int64_t leaf_size) {
  Builder<Real>(cloud, leaf_size, *this).Run();
}

template struct PointTree<float>;
template struct PointTree<double>;

}  // namespace ms_ops
