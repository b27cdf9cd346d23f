// Suppression of five-column boxes (nms3d_suppression.h), and a copy of the kept ones with their
// scores. The gradient of that copy goes back to the rows that it came from.
#include <cinttypes>

#include "cpu/kernels/nms3d_suppression.h"

namespace ms_ops {
namespace {

constexpr int64_t kColumns = 5;
constexpr int64_t kKeptColumns = kColumns + 1;

struct InImage : AboveIou {
  template <class Real>
  Box<double> BoxOf(const FlatBox<Real>& box) const {
    return box.AsBox(clockwise);
  }

  bool clockwise;
};

}  // namespace

MS_OPS_KERNEL(nms_rotated) {
  const Tensor dets = call.Input(0);
  const int64_t size = dets.dim(0);
  int64_t* keep = call.Output(1).as<int64_t>();
  int32_t& count = *call.Output(2).as<int32_t>();
  const InImage rule{{call.Real("iou_threshold")}, call.Int("clockwise") != 0};
  WithRealType({dets, call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> boxes(dets), scores(call.Input(1));
    count = Suppression(FlatBox<Real>::Rows(boxes.data()), rule, RankByScore(scores.data(), size),
                        LabelsOf(call), size)
                .Run(keep);
    WithFloatType(dets, [&](auto stored) {
      using T = decltype(stored);
      T* row = call.Output(0).as<T>();
      for (int32_t i = 0; i < count; ++i, row += kKeptColumns) {
        std::copy_n(dets.as<T>() + keep[i] * kColumns, kColumns, row);
        row[kColumns] = T(Wide<T>(scores[keep[i]]));
      }
    });
  });
}

MS_OPS_KERNEL(nms_rotated_grad) {
  const Tensor grad = call.Input(5), grad_dets = call.Output(0), grad_scores = call.Output(1);
  const int64_t* keep = call.Input(3).as<int64_t>();
  const int64_t count = std::min<int64_t>(*call.Input(4).as<int32_t>(), grad.dim(0));
  FillBytes(grad_dets, 0);
  FillBytes(grad_scores, 0);
  WithFloatType(grad, [&](auto stored) {
    WithFloatType(grad_scores, [&](auto score) {
      using T = decltype(stored);
      using Score = decltype(score);
      const T* row = grad.as<T>();
      for (int64_t i = 0; i < count; ++i, row += kKeptColumns) {
        if (keep[i] < 0 || keep[i] >= grad_dets.dim(0)) {
          Fail("keep[%" PRId64 "] is %" PRId64 ", which is no row of dets", i, keep[i]);
        }
        std::copy_n(row, kColumns, grad_dets.as<T>() + keep[i] * kColumns);
        grad_scores.as<Score>()[keep[i]] = Score(Wide<Score>(Wide<T>(row[kColumns])));
      }
    });
  });
}

}  // namespace ms_ops
