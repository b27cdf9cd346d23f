// Suppression of seven-column boxes, in one scene or a batch. nms3d_suppression.h has the
// algorithm.
#include "cpu/kernels/nms3d_suppression.h"

namespace ms_ops {
namespace {

struct FromAbove : AboveIou {
  template <class Real>
  Box<double> BoxOf(const Box<Real>& box) const {
    return {box.x, box.y, 0, box.dx, box.dy, 0, use_yaw ? box.yaw : 0};
  }

  bool use_yaw;
};

}  // namespace

MS_OPS_KERNEL(nms3d) {
  const Tensor keep = call.Output(0), counts = call.Output(1);
  const int64_t size = call.Input(1).dim(-1), width = keep.dim(-1);
  const FromAbove rule{{call.Real("iou_threshold")}, call.Int("use_yaw") != 0};
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> boxes(call.Input(0)), scores(call.Input(1));
    ParallelFor(counts.size(), GrainFor(kBoxNs * size + width), [&](int64_t begin, int64_t end) {
      for (int64_t scene = begin; scene < end; ++scene) {
        const int64_t first = scene * size;
        Suppression suppression(Box<Real>::Rows(boxes.data()) + first, rule,
                                RankByScore(scores.data() + first, size), LabelsOf(call, first),
                                call.Int("max_output"));
        const auto write = [&](auto* row) {
          const int32_t count = suppression.Run(row);
          std::fill(row + count, row + width, -1);
          counts.as<int32_t>()[scene] = count;
        };
        if (call.Int("padded")) {
          write(keep.as<int32_t>() + scene * width);
        } else {
          write(keep.as<int64_t>() + scene * width);
        }
      }
    });
  });
}

}  // namespace ms_ops
