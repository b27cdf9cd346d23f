#include "cpu/boxes/footprint_index.h"

#include <algorithm>

#include "cpu/boxes/order.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

constexpr double kMargin = 1 + 1e-6;  // Far above the rounding of the bounds and of an IoU.

double SafeThreshold(double iou_threshold) { return std::max(iou_threshold / kMargin, 1e-300); }

}  // namespace

// Above an IoU of t, each box's centre lies in the other box scaled by 1/t - 1: rectangles are
// convex and symmetric, and further out too little of one can lie in the other. So they still meet
// when both are scaled by half of that, which is an eighth at t = 0.8.
double FootprintIndex::CentreReach(double iou_threshold) {
  return std::min(1.0, (1 / SafeThreshold(iou_threshold) - 1) / 2) * kMargin;
}

FootprintIndex::FootprintIndex(const Box<double>* boxes, int64_t count, double iou_threshold)
    : threshold_(iou_threshold),
      centre_reach_(CentreReach(iou_threshold)),
      area_reach_(1 / std::sqrt(SafeThreshold(iou_threshold))) {
  std::vector<Site> sites;
  sites.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    const Box<double>& box = boxes[i];
    if (box.HasArea()) sites.emplace_back(box.x, box.y, std::max(box.dx, box.dy) / 2, i);
  }
  SortSpatially(sites);

  boxes_.resize(sites.size());
  footprints_.resize(sites.size());
  std::vector<Bounds<float>> bounds(sites.size());
  ParallelFor(size(), GrainFor(20), [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      boxes_[slot] = sites[slot].item;
      footprints_[slot] = FootprintOfBox(boxes[boxes_[slot]]);
    }
    // In a loop of its own, this need not wait for each sine.
    for (int64_t slot = begin; slot < end; ++slot) bounds[slot] = Reach(footprints_[slot]);
  });

  nodes_.reserve(size() / (kWidth - 1) + 1);
  for (int64_t children = size(); children > 0;) {
    level_starts_.push_back(nodes_.size());
    int64_t parents = 0;
    for (int64_t first = 0; first < children; first += kWidth) {
      const int width = std::min<int64_t>(kWidth, children - first);
      Node& node = nodes_.emplace_back();
      Bounds<float> all;
      for (int lane = 0; lane < width; ++lane) {
        const Bounds<float>& child = bounds[first + lane];
        for (int axis = 0; axis < 3; ++axis) {
          node.low[axis][lane] = child.low[axis];
          node.high[axis][lane] = child.high[axis];
        }
        all.Include(child);
      }
      present_.push_back((1u << width) - 1);
      bounds[parents++] = all;
    }
    children = parents == 1 ? 0 : parents;
  }
}

Bounds<float> FootprintIndex::Reach(const Footprint& box) const {
  const double cos = std::abs(box.cos), sin = std::abs(box.sin);
  const double reach_x = (box.half_x * cos + box.half_y * sin) * centre_reach_;
  const double reach_y = (box.half_x * sin + box.half_y * cos) * centre_reach_;
  Bounds<float> reach;
  reach.Set(0, box.x - reach_x, box.x + reach_x);
  reach.Set(1, box.y - reach_y, box.y + reach_y);
  // The third axis is area: the smaller of two must be more than the threshold times the larger.
  reach.Set(2, box.Area() / area_reach_, box.Area() * area_reach_);
  return reach;
}

std::vector<int32_t> FootprintIndex::Slots(int64_t count) const {
  std::vector<int32_t> slots(count, -1);
  for (int32_t slot = 0; slot < size(); ++slot) slots[boxes_[slot]] = slot;
  return slots;
}

void FootprintIndex::Remove(int32_t slot) {
  uint32_t child = slot;
  for (const int32_t start : level_starts_) {
    if ((present_[start + child / kWidth] &= ~(1u << child % kWidth)) != 0) return;
    child /= kWidth;
  }
}

FootprintIndex::Search::Search(const FootprintIndex& index)
    : index_(index),
      slots_(Scratch<int32_t>(int64_t{index.size()} + simd::kAppendSlack)),
      next_(Scratch<int32_t>(int64_t{index.size()} + simd::kAppendSlack)),
      shared_(Scratch<double>(int64_t{index.size()} + kSharedSlack)) {}

// A level at a time, which unlike a depth-first walk has no branch that depends on a comparison.
void FootprintIndex::Search::FindCandidates(const Footprint& one) {
  count_ = 0;
  if (index_.size() == 0 || index_.threshold_ >= 1) return;
  const Bounds<float> reach = index_.Reach(one);
  slots_[count_++] = 0;
  for (size_t level = index_.level_starts_.size(); level-- > 0;) {
    const Node* nodes = index_.nodes_.data() + index_.level_starts_[level];
    const uint32_t* present = index_.present_.data() + index_.level_starts_[level];
    int32_t* next = next_.get();
    for (const int32_t parent : *this) {
      const Node& node = nodes[parent];
      const auto meets = [&](int axis) {
        return (node.low[axis] <= reach.high[axis]) & (node.high[axis] >= reach.low[axis]);
      };
      const uint32_t hits = simd::Bits(meets(0) & meets(1) & meets(2)) & present[parent];
      next = simd::AppendSetBits(next, hits, parent * kWidth);
    }
    count_ = next - next_.get();
    slots_.swap(next_);
  }
}

void FootprintIndex::Search::KeepAboveThreshold(const Footprint& one) {
  const double area = one.Area(), threshold = index_.threshold_;
  int32_t kept = 0;
  Measure(one, [&](int32_t slot, double shared) {
    slots_[kept] = slot;
    kept += Iou(shared, area, index_.footprint(slot).Area()) > threshold;
  });
  count_ = kept;
}

}  // namespace ms_ops
