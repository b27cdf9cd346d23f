// Overlap and IoU. Most pairs of a matrix are apart, so the second set goes into a spatial index: a
// row is cleared, and while it is in cache the pairs that the index finds are measured into it.
// Threads share the rows.
#include <algorithm>

#include "cpu/boxes/footprint_index.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

class Measure {
 public:
  explicit Measure(const Call& call)
      : kind_(static_cast<Kind>(call.Int("measure"))),
        centre_height_(call.Int("z_center") ? 0 : 0.5) {}

  double operator()(double shared_area, const Box<double>& a, const Box<double>& b) const {
    if (kind_ == kOverlapBev) return shared_area;
    if (kind_ == kIouBev) return Iou(shared_area, a.dx * a.dy, b.dx * b.dy);
    if (!a.HasHeight() || !b.HasHeight()) return 0;
    // From differences, since a thin box's top could round to its bottom.
    const double rise = std::abs((b.z - a.z) + (b.dz - a.dz) * centre_height_);
    const double height = std::clamp((a.dz + b.dz) / 2 - rise, 0.0, std::min(a.dz, b.dz));
    return Iou(shared_area * height, a.dx * a.dy * a.dz, b.dx * b.dy * b.dz);
  }

 private:
  enum Kind { kOverlapBev, kIouBev, kIou3d };
  Kind kind_;
  double centre_height_;  // Above z, in heights.
};

template <class Out>
void MeasureAll(const Box<double>* a, int64_t rows, const Box<double>* b, int64_t columns,
                const Measure& measure, Out* result) {
  const FootprintIndex index(b, columns, 0);
  ParallelFor(rows, GrainFor(100 + 0.3 * columns), [&](int64_t begin, int64_t end) {
    FootprintIndex::Search search(index);
    for (int64_t i = begin; i < end; ++i) {
      Out* row = result + i * columns;
      std::fill_n(row, columns, Out{0});
      if (!a[i].HasArea()) continue;
      const Footprint footprint = FootprintOfBox(a[i]);
      search.FindCandidates(footprint);
      search.Measure(footprint, [&](int32_t slot, double shared) {
        row[index.box(slot)] = measure(shared, a[i], b[index.box(slot)]);
      });
    }
  });
}

template <class Out>
void MeasureAligned(const Box<double>* a, const Box<double>* b, int64_t count,
                    const Measure& measure, Out* result) {
  ParallelFor(count, GrainFor(60), [&](int64_t begin, int64_t end) {
    constexpr int kBlock = 64;
    Footprint side_a[kBlock], side_b[kBlock];
    int64_t pairs[kBlock];
    double shared[kBlock + kSharedSlack];
    for (int64_t i = begin; i < end;) {
      int found = 0;
      for (; i < end && found < kBlock; ++i) {
        result[i] = 0;
        if (!a[i].HasArea() || !b[i].HasArea()) continue;
        side_a[found] = FootprintOfBox(a[i]);
        side_b[found] = FootprintOfBox(b[i]);
        pairs[found++] = i;
      }
      if (found > 0) SharedAreas(side_a, side_b, found, shared);
      for (int k = 0; k < found; ++k)
        result[pairs[k]] = measure(shared[k], a[pairs[k]], b[pairs[k]]);
    }
  });
}

}  // namespace

MS_OPS_KERNEL(boxes_iou) {
  const Tensor result = call.Output(0);
  if (result.size() == 0) return;
  const Reals<double> values_a(call.Input(0)), values_b(call.Input(1));
  const Box<double>* a = Box<double>::Rows(values_a.data());
  const Box<double>* b = Box<double>::Rows(values_b.data());
  const Measure measure(call);
  WithRealType({result}, [&](auto real) {
    auto* values = result.as<decltype(real)>();
    if (call.Int("aligned")) return MeasureAligned(a, b, result.dim(0), measure, values);
    MeasureAll(a, result.dim(0), b, result.dim(1), measure, values);
  });
}

}  // namespace ms_ops
