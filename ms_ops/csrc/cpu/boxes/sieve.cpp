#include "cpu/boxes/sieve.h"

#include <algorithm>

#include "cpu/boxes/order.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

// Testing a point costs a fraction of copying it, so a run is cut into several at once.
constexpr int64_t kFanOut = 6;
constexpr int kMaxDepth = 16;  // kFanOut to this power is above any count of boxes.

// Holds every point that passes the exact test, whatever that test's rounding.
template <class Real>
Bounds<Real> BoundsOf(const BoxFrame<Real>& box) {
  constexpr double kMargin = 1e-5, kTiny = 8 * double{std::numeric_limits<Real>::denorm_min()};
  const double cos = std::abs(box.cos) + kMargin, sin = std::abs(box.sin) + kMargin;
  const double reach_x = box.dx / 2 * cos + box.dy / 2 * sin + kTiny;
  const double reach_y = box.dx / 2 * sin + box.dy / 2 * cos + kTiny;
  const double margin_z = box.dz * kMargin;
  Bounds<Real> bounds;
  bounds.Set(0, box.x - reach_x, box.x + reach_x);
  bounds.Set(1, box.y - reach_y, box.y + reach_y);
  bounds.Set(2, box.z - (box.below + margin_z), box.z + (box.dz + margin_z - box.below));
  return bounds;
}

}  // namespace

template <class Real>
void PointList<Real>::Reserve(int64_t count) {
  if (count <= capacity_) return;
  capacity_ = std::max(count, 2 * capacity_);
  const int64_t stride = capacity_ + simd::kLanes<Real>;
  coordinates_ = Scratch<Real>(3 * stride);
  indices_ = Scratch<int32_t>(capacity_);
  x = coordinates_.get(), y = x + stride, z = y + stride;
  index = indices_.get();
}

template <class Real>
void PointList<Real>::Finish(int64_t count) {
  size = count;
  for (Real* column : {x, y, z}) {
    simd::Store(column + count, simd::Broadcast(std::numeric_limits<Real>::quiet_NaN()));
  }
}

template <class Real>
void PointList<Real>::Assign(const Real* xyz, const int32_t* indices, int64_t count) {
  Reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const Real* point = xyz + int64_t{3} * indices[i];
    x[i] = point[0], y[i] = point[1], z[i] = point[2];
  }
  std::copy_n(indices, count, index);
  Finish(count);
}

template <class Real>
void PointList<Real>::Assign(const PointList& source, const int32_t* positions, int64_t count) {
  Reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t at = positions[i];
    x[i] = source.x[at], y[i] = source.y[at], z[i] = source.z[at];
    index[i] = source.index[at];
  }
  Finish(count);
}

template <class Real>
Sieve<Real>::Sieve(const Real* values, int64_t count, bool z_center) {
  const Box<Real>* boxes = Box<Real>::Rows(values);
  const auto is_solid = [&](int32_t i) { return boxes[i].HasArea() && boxes[i].HasHeight(); };
  std::vector<Site> sites;
  sites.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    const Box<Real>& box = boxes[i];
    if (is_solid(i)) sites.emplace_back(box.x, box.y, std::max(box.dx, box.dy) / 2, i);
  }
  SortSpatially(sites);
  solid_count_ = sites.size();
  frames_.reserve(count);
  bounds_.reserve(solid_count_);
  for (const Site& site : sites) {
    const Box<Real>& box = boxes[site.item];
    const double yaw = box.yaw;
    frames_.push_back({box.x, box.y, box.z, box.dx, box.dy, box.dz, Real(std::cos(yaw)),
                       Real(std::sin(yaw)), z_center ? box.dz / 2 : 0, site.item});
    bounds_.push_back(BoundsOf(frames_.back()));
  }
  for (int32_t i = 0; i < count; ++i) {
    if (!is_solid(i)) frames_.emplace_back().box = i;
  }
  coverage_ = Coverage<Real>(bounds_);
}

template <class Real>
PointList<Real> Sieve<Real>::Admit(const Real* xyz, int64_t begin, int64_t end) const {
  const auto indices = Scratch<int32_t>(end - begin);
  PointList<Real> admitted;
  admitted.Assign(xyz, indices.get(),
                  coverage_.List(xyz, begin, end, indices.get()) - indices.get());
  return admitted;
}

template <class Real>
class Sieve<Real>::Descent {
 public:
  Descent(const Sieve& sieve, const Visitor& visitor, int64_t points)
      : sieve_(sieve),
        visitor_(visitor),
        positions_(Scratch<int32_t>(points + simd::kAppendSlack)) {}

  void VisitRun(const PointList<Real>& points, int64_t begin, int64_t end, int depth) {
    if (end - begin == 1) {
      const BoxFrame<Real>& frame = sieve_.frames_[begin];
      const int64_t held = Filter(points, visitor_.enough, [frame, &points](int64_t i) {
        return frame.Holds(frame.Locate(points, i));
      });
      lists_[depth].Assign(points, positions_.get(), held);
      return visitor_.visit(frame, lists_[depth]);
    }
    Bounds<Real> bounds;
    int32_t lowest_box = INT32_MAX;
    for (int64_t place = begin; place < end; ++place) {
      bounds.Include(sieve_.bounds_[place]);
      lowest_box = std::min(lowest_box, sieve_.frames_[place].box);
    }
    int64_t passed =
        Filter(points, INT64_MAX, [bounds, x = points.x, y = points.y, z = points.z](int64_t i) {
          const auto within = [&](const Real* column, int axis) {
            const simd::Vec<Real> values = simd::Load(column + i);
            return (values >= bounds.low[axis]) & (values <= bounds.high[axis]);
          };
          return within(x, 0) & within(y, 1) & within(z, 2);
        });
    if (visitor_.prune) passed = visitor_.prune(lowest_box, points, positions_.get(), passed);
    if (passed == 0) return VisitWithoutPoints(begin, end);
    const bool worth_copying = 4 * passed < 3 * points.size;
    if (worth_copying) lists_[depth].Assign(points, positions_.get(), passed);
    const PointList<Real>& near = worth_copying ? lists_[depth] : points;
    const int64_t count = end - begin;
    const int64_t runs = count <= kFanOut ? count : std::min(kFanOut, (count - 1) / kFanOut + 1);
    for (int64_t run = 0; run < runs; ++run) {
      VisitRun(near, begin + count * run / runs, begin + count * (run + 1) / runs, depth + 1);
    }
  }

  void VisitWithoutPoints(int64_t begin, int64_t end) {
    const PointList<Real> none;
    for (int64_t place = begin; place < end; ++place) visitor_.visit(sieve_.frames_[place], none);
  }

 private:
  // Lists in `positions_` the points that pass, and counts them. `passes(i)` tests a whole vector.
  template <class Test>
  int64_t Filter(const PointList<Real>& points, int64_t enough, Test passes) {
    constexpr int kLanes = simd::kLanes<Real>;
    int32_t *const first = positions_.get(), *last = first;
    for (int64_t i = 0, size = points.size; i < size && last - first < enough; i += kLanes) {
      last = simd::AppendSetBits(last, simd::Bits(passes(i)), i);
    }
    return last - first;
  }

  const Sieve& sieve_;
  const Visitor& visitor_;
  std::unique_ptr<int32_t[]> positions_;
  PointList<Real> lists_[kMaxDepth];
};

template <class Real>
void Sieve<Real>::Sift(const PointList<Real>& points, int64_t begin, int64_t end,
                       const Visitor& visitor) const {
  Descent descent(*this, visitor, points.size);
  const int64_t solid_end = std::clamp(solid_count_, begin, end);
  if (begin < solid_end) descent.VisitRun(points, begin, solid_end, 0);
  descent.VisitWithoutPoints(solid_end, end);
}

template class PointList<float>;
template class PointList<double>;
template class Sieve<float>;
template class Sieve<double>;

}  // namespace ms_ops
