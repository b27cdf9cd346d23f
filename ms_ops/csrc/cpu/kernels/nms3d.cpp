// Greedy suppression, in memory linear in the boxes.
//
// A radix sort ranks the boxes by score, and they are cut into groups that cannot affect one
// another. A group goes into a spatial index; then each box that is still there, in rank order, is
// kept and removes those that it suppresses. So a suppressed box costs no search, and no pair is
// measured twice. Threads share the scenes of a batch, or the groups of a scene.
#include <algorithm>
#include <vector>

#include "cpu/boxes/footprint_index.h"
#include "cpu/boxes/order.h"
#include "cpu/kernel.h"
#include "cpu/kernels/nms3d_groups.h"

namespace ms_ops {
namespace {

constexpr double kBoxNs = 150;

// Rises as the score falls. The two zeros tie, and NaN comes last.
template <class Real>
uint64_t RankKey(Real score) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  constexpr Bits kMagnitude = ~Bits{0} >> 1;
  if (score != score) return ~Bits{0};
  const Bits bits = BitCast<Bits>(score + Real{0});  // Adding 0 turns -0 into +0.
  return score < 0 ? bits : bits ^ kMagnitude;
}

template <class Real>
std::vector<Keyed> RankByScore(const Real* scores, int32_t count) {
  std::vector<Keyed> ranked(count);
  for (int32_t box = 0; box < count; ++box) ranked[box] = {RankKey(scores[box]), box};
  SortByKey(ranked);
  return ranked;
}

// One scene of a batch.
template <class Real>
class Suppression {
 public:
  Suppression(const Call& call, int64_t scene, const Real* boxes, const Real* scores)
      : size_(call.Input(1).dim(-1)),
        boxes_(Box<Real>::Rows(boxes) + scene * size_),
        labels_(call.Input(2)),
        first_label_(scene * size_),
        threshold_(call.Real("iou_threshold")),
        max_output_(std::min(call.Int("max_output"), size_)),
        use_labels_(call.Int("use_labels")),
        use_yaw_(call.Int("use_yaw")),
        ranked_(RankByScore(scores + scene * size_, size_)),
        kept_(size_) {}

  // Returns how many boxes it listed. `keep` has room for `max_output` or for all.
  template <class Index>
  int32_t Run(Index* keep) {
    // Later boxes cannot change the fate of earlier ones, so the best few may settle the output.
    for (int64_t best = 4 * max_output_;; best *= 4) {
      if (2 * best > size_) best = size_;
      SuppressAmongBest(best);
      int32_t count = 0;
      for (int64_t rank = 0; rank < best && count < max_output_; ++rank) {
        keep[count] = ranked_[rank].item;
        count += kept_[rank];
      }
      if (count == max_output_ || best == size_) return count;
    }
  }

 private:
  Box<double> Flat(const Box<Real>& box) const {
    return {box.x, box.y, 0, box.dx, box.dy, 0, use_yaw_ ? box.yaw : 0};
  }

  uint64_t Label(int32_t box) const {
    if (labels_.dtype == DType::kInt32) return labels_.as<uint32_t>()[first_label_ + box];
    return labels_.as<uint64_t>()[first_label_ + box];
  }

  void SuppressAmongBest(int64_t count) {
    const double reach = FootprintIndex::CentreReach(threshold_) / 2;
    // A tight loop of its own keeps many of these scattered reads in flight.
    const auto ranked_boxes = Scratch<Box<Real>>(count);
    for (int64_t rank = 0; rank < count; ++rank) ranked_boxes[rank] = boxes_[ranked_[rank].item];
    std::vector<BoundingSquare> squares(count);
    std::vector<Keyed> labels;
    int32_t solid = 0;
    for (int32_t rank = 0; rank < count; ++rank) {
      const Box<double> box = Flat(ranked_boxes[rank]);
      kept_[rank] = !box.HasArea();
      if (kept_[rank]) continue;
      if (use_labels_) labels.push_back({Label(ranked_[rank].item), solid});
      BoundingSquare& square = squares[solid++];
      square.rank = rank;
      if (count <= kSplitAbove) continue;
      square = {box.x, box.y, reach * std::sqrt(box.dx * box.dx + box.dy * box.dy), rank};
    }
    squares.resize(solid);
    const std::vector<int32_t> starts = SplitIntoGroups(squares, std::move(labels));
    const int64_t groups = starts.size() - 1;
    ParallelFor(groups, GrainFor(kBoxNs * count / starts.size()), [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        SuppressGroup(ranked_boxes.get(), &squares[starts[group]],
                      starts[group + 1] - starts[group]);
      }
    });
  }

  // Marks the group's first `max_output` survivors.
  void SuppressGroup(const Box<Real>* ranked_boxes, const BoundingSquare* members, int32_t count) {
    kept_[members[0].rank] = true;
    if (count == 1) return;
    const auto boxes = Scratch<Box<double>>(count);
    for (int32_t i = 0; i < count; ++i) boxes[i] = Flat(ranked_boxes[members[i].rank]);
    FootprintIndex index(boxes.get(), count, threshold_);
    FootprintIndex::Search search(index);
    const std::vector<int32_t> slots = index.Slots(count);
    for (int32_t i = 0, survivors = 0; i < count && survivors < max_output_; ++i) {
      if (!index.Holds(slots[i])) continue;
      kept_[members[i].rank] = true;
      ++survivors;
      index.Remove(slots[i]);
      search.FindCandidates(index.footprint(slots[i]));
      search.KeepAboveThreshold(index.footprint(slots[i]));
      for (const int32_t suppressed : search) index.Remove(suppressed);
    }
  }

  int64_t size_;
  const Box<Real>* boxes_;
  Tensor labels_;
  int64_t first_label_;
  double threshold_;
  int64_t max_output_;
  bool use_labels_, use_yaw_;
  std::vector<Keyed> ranked_;
  std::vector<uint8_t> kept_;  // By rank.
};

}  // namespace

MS_OPS_KERNEL(nms3d) {
  const Tensor keep = call.Output(0), counts = call.Output(1);
  const int64_t size = call.Input(1).dim(-1), width = keep.dim(-1);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> boxes(call.Input(0)), scores(call.Input(1));
    ParallelFor(counts.size(), GrainFor(kBoxNs * size + width), [&](int64_t begin, int64_t end) {
      for (int64_t scene = begin; scene < end; ++scene) {
        const auto write = [&](auto* row) {
          const int32_t count =
              Suppression<Real>(call, scene, boxes.data(), scores.data()).Run(row);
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
