// Suppression by the distance between centres, on nms3d_suppression.h.
//
// Each centre stands for an upright square whose side is the radius, so the squares of two centres
// within the radius meet. Kept centres are further apart than that, so only a few of them can find
// any one row, and the searches take linear time however the rows crowd. The squares are
// float32, so that does not hold for a radius below what float32 resolves at the centres.
#include <limits>

#include "cpu/kernels/nms3d_suppression.h"

namespace ms_ops {
namespace {

template <class Real>
struct Centre {
  Real x, y, score;
};

template <class Real>
class WithinRadius {
 public:
  static constexpr double iou_threshold = 0;

  // A distance that overflows is never within the limit. The side leaves room for a square that
  // is rounded down, or that underflows to 0.
  explicit WithinRadius(double radius_sq)
      : radius_sq_(std::min<double>(radius_sq, std::numeric_limits<Real>::max())),
        side_(std::sqrt(radius_sq_ + std::numeric_limits<Real>::min()) * (1 + 1e-6)) {}

  Box<double> BoxOf(const Centre<Real>& row) const { return {row.x, row.y, 0, side_, side_, 0, 0}; }

  void KeepSuppressed(FootprintIndex::Search& search, const FootprintIndex& index,
                      const Footprint& kept) const {
    search.KeepOnly([&](int32_t slot) {
      const Footprint& other = index.footprint(slot);
      const Real dx = Real(other.x) - Real(kept.x), dy = Real(other.y) - Real(kept.y);
      return dx * dx + dy * dy <= radius_sq_;
    });
  }

 private:
  double radius_sq_, side_;
};

}  // namespace

MS_OPS_KERNEL(circle_nms) {
  const Tensor dets = call.Input(0);
  int32_t& count = *call.Output(1).as<int32_t>();
  count = 0;
  if (dets.dim(0) == 0) return;
  WithRealType({dets}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> values(dets);
    count = Suppression(reinterpret_cast<const Centre<Real>*>(values.data()),
                        WithinRadius<Real>(call.Real("thresh")),
                        RankByScore(values.data() + 2, dets.dim(0), 3), std::nullopt,
                        call.Int("post_max_size"))
                .Run(call.Output(0).as<int64_t>());
  });
}

}  // namespace ms_ops
