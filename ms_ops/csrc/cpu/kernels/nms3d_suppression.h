// Greedy suppression, in memory linear in the boxes.
//
// A radix sort ranks the boxes by score, and they are cut into groups that cannot affect one
// another. A group goes into a spatial index; then each box that is still there, in rank order, is
// kept and removes those that it suppresses. So a suppressed box costs no search, and no pair is
// measured twice. Threads share the scenes of a batch, or the groups of a scene.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/boxes/footprint_index.h"
#include "cpu/boxes/order.h"
#include "cpu/kernel.h"
#include "cpu/kernels/nms3d_groups.h"

namespace ms_ops {

inline constexpr double kBoxNs = 150;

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
std::vector<Keyed> RankByScore(const Real* scores, int32_t count, int64_t step = 1) {
  std::vector<Keyed> ranked(count);
  for (int32_t box = 0; box < count; ++box) ranked[box] = {RankKey(scores[box * step]), box};
  SortByKey(ranked);
  return ranked;
}

// A scene's labels, which start at element `first` of a tensor of integers or floats.
struct Labels {
  uint64_t KeyOf(int32_t box) const {
    if (tensor.dtype == DType::kInt32) return tensor.as<uint32_t>()[first + box];
    if (tensor.dtype == DType::kInt64) return tensor.as<uint64_t>()[first + box];
    uint64_t key = 0;
    WithFloatType(tensor, [&](auto stored) {
      using T = decltype(stored);
      key = RankKey<Wide<T>>(tensor.as<T>()[first + box]);
    });
    return key;
  }

  Tensor tensor;
  int64_t first;
};

// They are the third input of the kernels that have them.
inline std::optional<Labels> LabelsOf(const Call& call, int64_t first = 0) {
  if (!call.Int("use_labels")) return std::nullopt;
  return Labels{call.Input(2), first};
}

// What the rules that go by IoU share.
struct AboveIou {
  void KeepSuppressed(FootprintIndex::Search& search, const FootprintIndex&,
                      const Footprint& kept) const {
    search.KeepAboveThreshold(kept);
  }

  double iou_threshold;
};

// One scene of a batch. `rule.BoxOf(row)` is a row's box. A kept row can suppress only those whose
// boxes have an IoU above `rule.iou_threshold` with its own, or at 0 meet it, and
// `rule.KeepSuppressed` narrows a search for such boxes to those that it does suppress.
template <class Row, class Rule>
class Suppression {
 public:
  Suppression(const Row* rows, const Rule& rule, std::vector<Keyed> ranked,
              const std::optional<Labels>& labels, int64_t max_output)
      : size_(ranked.size()),
        boxes_(rows),
        rule_(rule),
        labels_(labels),
        max_output_(std::min(max_output, size_)),
        ranked_(std::move(ranked)),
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
  void SuppressAmongBest(int64_t count) {
    const double reach = FootprintIndex::CentreReach(rule_.iou_threshold) / 2;
    // A tight loop of its own keeps many of these scattered reads in flight.
    const auto ranked_boxes = Scratch<Row>(count);
    for (int64_t rank = 0; rank < count; ++rank) ranked_boxes[rank] = boxes_[ranked_[rank].item];
    std::vector<BoundingSquare> squares(count);
    std::vector<Keyed> labels;
    int32_t solid = 0;
    for (int32_t rank = 0; rank < count; ++rank) {
      const Box<double> box = rule_.BoxOf(ranked_boxes[rank]);
      kept_[rank] = !box.HasArea();
      if (kept_[rank]) continue;
      if (labels_) labels.push_back({labels_->KeyOf(ranked_[rank].item), solid});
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
  void SuppressGroup(const Row* ranked_boxes, const BoundingSquare* members, int32_t count) {
    kept_[members[0].rank] = true;
    if (count == 1) return;
    const auto boxes = Scratch<Box<double>>(count);
    for (int32_t i = 0; i < count; ++i) boxes[i] = rule_.BoxOf(ranked_boxes[members[i].rank]);
    FootprintIndex index(boxes.get(), count, rule_.iou_threshold);
    FootprintIndex::Search search(index);
    std::vector<int32_t> slots = index.Slots(count);
    int64_t candidates = 0;
    for (int32_t i = 0, survivors = 0; i < count && survivors < max_output_; ++i) {
      if (slots[i] < 0 || !index.Holds(slots[i])) continue;
      // A few survivors may clear a whole crowd, so it gets its tree only once it has cost as much.
      if (2 * candidates > FootprintIndex::kRebuildCost * count && !index.crowded()) {
        index.RebuildForCrowd();
        slots = index.Slots(count);
      }
      kept_[members[i].rank] = true;
      ++survivors;
      index.Remove(slots[i]);
      search.FindCandidates(index.footprint(slots[i]));
      candidates += search.end() - search.begin();
      rule_.KeepSuppressed(search, index, index.footprint(slots[i]));
      for (const int32_t suppressed : search) index.Remove(suppressed);
    }
  }

  int64_t size_;
  const Row* boxes_;
  Rule rule_;
  std::optional<Labels> labels_;
  int64_t max_output_;
  std::vector<Keyed> ranked_;
  std::vector<uint8_t> kept_;  // By rank.
};

}  // namespace ms_ops
