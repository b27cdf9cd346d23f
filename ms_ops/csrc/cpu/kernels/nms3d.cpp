// Greedy suppression, in memory linear in the boxes.
//
// A radix sort ranks the boxes by score. They all go into a spatial index; then each box that is
// still there, in rank order, is kept and removes those that it suppresses. So a suppressed box
// costs no search, and no pair is measured twice.
//
// The walk is serial. Scenes of a batch, and the labels of a scene, run side by side.
#include <algorithm>
#include <vector>

#include "cpu/boxes/footprint_index.h"
#include "cpu/boxes/order.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

constexpr double kBoxNs = 100;

struct Settings {
  double iou_threshold;
  int64_t max_output;
  bool use_yaw;
};

// Rises as the score falls. The two zeros tie, and NaN comes last.
template <class Real>
uint64_t RankKey(Real score) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  constexpr Bits kMagnitude = ~Bits{0} >> 1;
  if (score != score) return ~Bits{0};
  const Bits bits = BitCast<Bits>(score + Real{0});
  return score < 0 ? bits : bits ^ kMagnitude;
}

template <class Real>
std::vector<Keyed> RankByScore(const Real* scores, int32_t count) {
  std::vector<Keyed> ranked(count);
  for (int32_t box = 0; box < count; ++box) ranked[box] = {RankKey(scores[box]), box};
  SortByKey(ranked);
  return ranked;
}

// Sets `kept[box]` for the first `max_output` survivors of `ranked`.
template <class Real>
void Suppress(const Box<Real>* scene, const Keyed* ranked, int32_t count, const Settings& settings,
              uint8_t* kept) {
  const auto boxes = Scratch<Box<double>>(count);
  for (int32_t rank = 0; rank < count; ++rank) {
    const Box<Real>& box = scene[ranked[rank].item];
    boxes[rank] = {box.x, box.y, 0, box.dx, box.dy, 0, settings.use_yaw ? box.yaw : 0};
  }
  FootprintIndex index(boxes.get(), count, settings.iou_threshold);
  FootprintIndex::Search search(index);
  const std::vector<int32_t> slots = index.Slots(count);
  int64_t room = settings.max_output;
  for (int32_t rank = 0; rank < count && room > 0; ++rank) {
    const int32_t slot = slots[rank];
    if (slot >= 0) {
      if (!index.Holds(slot)) continue;
      index.Remove(slot);
      search.FindCandidates(index.footprint(slot));
      search.KeepAboveThreshold(index.footprint(slot));
      for (const int32_t suppressed : search) index.Remove(suppressed);
    }
    kept[ranked[rank].item] = 1;
    --room;
  }
}

template <class Real>
void SuppressByLabel(const Box<Real>* scene, std::vector<Keyed> ranked, const Tensor& labels,
                     int64_t first_label, const Settings& settings, uint8_t* kept) {
  for (Keyed& each : ranked) {
    const int64_t at = first_label + each.item;
    each.key =
        labels.dtype == DType::kInt32 ? labels.as<uint32_t>()[at] : labels.as<uint64_t>()[at];
  }
  SortByKey(ranked);
  std::vector<int32_t> starts;
  for (size_t i = 0; i < ranked.size(); ++i) {
    if (i == 0 || ranked[i].key != ranked[i - 1].key) starts.push_back(i);
  }
  const int64_t groups = starts.size();
  starts.push_back(ranked.size());
  ParallelFor(groups, GrainFor(kBoxNs * ranked.size() / std::max<int64_t>(groups, 1)),
              [&](int64_t begin, int64_t end) {
                for (int64_t group = begin; group < end; ++group) {
                  const int32_t count = starts[group + 1] - starts[group];
                  Suppress(scene, &ranked[starts[group]], count, settings, kept);
                }
              });
}

// Returns how many boxes it listed.
template <class Index>
int32_t ListKept(const std::vector<Keyed>& ranked, const uint8_t* kept, int64_t max_output,
                 Index* keep, int64_t width) {
  const int64_t limit = std::min(max_output, width);
  int32_t count = 0;
  for (size_t rank = 0; rank < ranked.size() && count < limit; ++rank) {
    keep[count] = ranked[rank].item;
    count += kept[ranked[rank].item];
  }
  std::fill(keep + count, keep + width, -1);
  return count;
}

}  // namespace

MS_OPS_KERNEL(nms3d) {
  const Tensor keep = call.Output(0), counts = call.Output(1);
  const Settings settings{call.Real("iou_threshold"), call.Int("max_output"),
                          call.Int("use_yaw") != 0};
  const bool use_labels = call.Int("use_labels"), padded = call.Int("padded");
  const int64_t size = call.Input(1).dim(-1), width = keep.dim(-1);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> boxes(call.Input(0)), scores(call.Input(1));
    ParallelFor(counts.size(), GrainFor(kBoxNs * size + width), [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) {
        const Box<Real>* scene = Box<Real>::Rows(boxes.data()) + b * size;
        const std::vector<Keyed> ranked = RankByScore(scores.data() + b * size, size);
        std::vector<uint8_t> kept(size);
        if (use_labels) {
          SuppressByLabel(scene, ranked, call.Input(2), b * size, settings, kept.data());
        } else {
          Suppress(scene, ranked.data(), size, settings, kept.data());
        }
        const auto list = [&](auto* rows) {
          return ListKept(ranked, kept.data(), settings.max_output, rows + b * width, width);
        };
        counts.as<int32_t>()[b] = padded ? list(keep.as<int32_t>()) : list(keep.as<int64_t>());
      }
    });
  });
}

}  // namespace ms_ops
