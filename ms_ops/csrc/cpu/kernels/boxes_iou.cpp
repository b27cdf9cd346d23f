// Overlap and IoU. Most pairs of a matrix are apart, so the second set goes into a spatial index: a
// row is cleared, and while it is in cache the pairs that the index finds are measured into it.
// Threads share the rows.
#include <vector>

#include "cpu/boxes/footprint_index.h"
#include "cpu/boxes/sparse_output.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

struct Extent {
  double size;  // Area or volume.
  double z, dz;
};

class Measure {
 public:
  enum Kind { kOverlapBev, kIouBev, kIou3d, kIofBev };

  explicit Measure(Kind kind, bool z_center = true)
      : kind_(kind), centre_height_(z_center ? 0 : 0.5) {}

  Extent ExtentOf(const Box<double>& box) const {
    if (kind_ != kIou3d) return {box.dx * box.dy, 0, 0};
    return box.HasHeight() ? Extent{box.dx * box.dy * box.dz, box.z, box.dz} : Extent{};
  }

  double operator()(double shared_area, const Extent& a, const Extent& b) const {
    if (kind_ == kOverlapBev) return shared_area;
    if (kind_ == kIouBev) return Iou(shared_area, a.size, b.size);
    if (kind_ == kIofBev) return simd::Min(simd::Max(shared_area / a.size, 0.0), 1.0);
    const double rise = std::abs((b.z - a.z) + (b.dz - a.dz) * centre_height_);
    return Iou(shared_area * SharedHeight(rise, a.dz, b.dz), a.size, b.size);
  }

 private:
  Kind kind_;
  double centre_height_;  // Above z, in heights.
};

template <class Out>
void MeasureAll(const Box<double>* a, const Box<double>* b, const Measure& measure,
                const Tensor& result) {
  FootprintIndex index(b, result.dim(1), 0);
  index.PrepareFor(result.dim(0));
  // In slot order, a row's candidates share cache lines.
  std::vector<Extent> extents(index.size());
  for (int32_t slot = 0; slot < index.size(); ++slot)
    extents[slot] = measure.ExtentOf(b[index.box(slot)]);
  ParallelFor(result.dim(0), GrainFor(100 + 0.3 * result.dim(1)), [&](int64_t begin, int64_t end) {
    FootprintIndex::Search search(index);
    WriteSparseRows<Out>(result, begin, end, 0, [&](int64_t i, Out* row) {
      if (!a[i].HasArea()) return;
      const Footprint footprint = FootprintOfBox(a[i]);
      const Extent extent = measure.ExtentOf(a[i]);
      search.FindCandidates(footprint);
      search.Measure(footprint, [&, measure](int32_t slot, double shared) {
        row[index.box(slot)] = measure(shared, extent, extents[slot]);
      });
    });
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
      for (int k = 0; k < found; ++k) {
        const int64_t pair = pairs[k];
        result[pair] = measure(shared[k], measure.ExtentOf(a[pair]), measure.ExtentOf(b[pair]));
      }
    }
  });
}

void MeasurePairs(const Call& call, const Box<double>* a, const Box<double>* b,
                  const Measure& measure) {
  const Tensor result = call.Output(0);
  WithRealType({result}, [&](auto real) {
    using Out = decltype(real);
    if (call.Int("aligned")) return MeasureAligned(a, b, result.dim(0), measure, result.as<Out>());
    MeasureAll<Out>(a, b, measure, result);
  });
}

std::unique_ptr<Box<double>[]> FromFiveColumns(const Tensor& tensor, bool clockwise) {
  auto boxes = Scratch<Box<double>>(tensor.dim(0));
  WithFloatType(tensor, [&](auto stored) {
    using T = decltype(stored);
    ParallelFor(tensor.dim(0), GrainFor(4), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const FlatBox<T>& row = FlatBox<T>::Rows(tensor.as<T>())[i];
        boxes[i] = FlatBox<Wide<T>>{row.x, row.y, row.w, row.h, row.angle}.AsBox(clockwise);
      }
    });
  });
  return boxes;
}

}  // namespace

MS_OPS_KERNEL(boxes_iou) {
  if (call.Output(0).size() == 0) return;
  const Reals<double> a(call.Input(0)), b(call.Input(1));
  MeasurePairs(call, Box<double>::Rows(a.data()), Box<double>::Rows(b.data()),
               Measure(static_cast<Measure::Kind>(call.Int("measure")), call.Int("z_center")));
}

MS_OPS_KERNEL(box_iou_rotated) {
  if (call.Output(0).size() == 0) return;
  const auto a = FromFiveColumns(call.Input(0), call.Int("clockwise"));
  const auto b = FromFiveColumns(call.Input(1), call.Int("clockwise"));
  MeasurePairs(call, a.get(), b.get(),
               Measure(call.Int("iof") ? Measure::kIofBev : Measure::kIouBev));
}

}  // namespace ms_ops
