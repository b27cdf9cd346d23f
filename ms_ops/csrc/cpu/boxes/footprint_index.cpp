#include "cpu/boxes/footprint_index.h"

#include <algorithm>
#include <complex>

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

  LayOutLevels();
  nodes_ = Pack(std::move(bounds));
}

void FootprintIndex::LayOutLevels() {
  level_starts_.clear();
  present_.clear();
  for (int64_t children = size(); children > 0;) {
    level_starts_.push_back(present_.size());
    for (int64_t first = 0; first < children; first += kWidth) {
      present_.push_back((1u << std::min<int64_t>(kWidth, children - first)) - 1);
    }
    children = children <= kWidth ? 0 : present_.size() - level_starts_.back();
  }
}

template <int kAxes>
auto FootprintIndex::Pack(std::vector<Bounds<float, kAxes>> bounds) const
    -> std::vector<Node<kAxes>> {
  std::vector<Node<kAxes>> nodes;
  nodes.reserve(present_.size());
  for (int64_t children = size(); nodes.size() < present_.size();) {
    int64_t parents = 0;
    for (int64_t first = 0; first < children; first += kWidth) {
      const int width = std::min<int64_t>(kWidth, children - first);
      Node<kAxes>& node = nodes.emplace_back();
      Bounds<float, kAxes> all;
      for (int lane = 0; lane < width; ++lane) {
        const Bounds<float, kAxes>& child = bounds[first + lane];
        for (int axis = 0; axis < kAxes; ++axis) {
          node.low[axis][lane] = child.low[axis];
          node.high[axis][lane] = child.high[axis];
        }
        all.Include(child);
      }
      bounds[parents++] = all;
    }
    children = parents;
  }
  return nodes;
}

void FootprintIndex::PrepareFor(int64_t searches) {
  constexpr int64_t kTrials = 8, kCrowd = 256;
  if (size() < 4 * kCrowd) return;
  Search search(*this);
  int64_t found = 0;
  for (int64_t trial = 0; trial < kTrials; ++trial) {
    search.FindCandidates(footprints_[(2 * trial + 1) * size() / (2 * kTrials)]);
    found += search.end() - search.begin();
  }
  const int64_t each = found / kTrials;
  if (each > kCrowd && each * searches > 2 * kRebuildCost * size()) RebuildForCrowd();
}

void FootprintIndex::RebuildForCrowd() {
  int32_t held = 0;
  for (int32_t slot = 0; slot < size(); ++slot) {
    if (Holds(slot)) footprints_[held] = footprints_[slot], boxes_[held++] = boxes_[slot];
  }
  footprints_.resize(held);
  boxes_.resize(held);
  LayOutLevels();

  // Headings a quarter turn apart suit the same frame, so it is their fourfolds that are averaged.
  std::complex<double> fourfold = 0;
  for (const Footprint& box : footprints_) {
    const double cos = box.cos * box.cos - box.sin * box.sin, sin = 2 * box.cos * box.sin;
    const double weight = FiniteFloat(std::abs(box.half_x - box.half_y));
    fourfold += weight * std::complex<double>(cos * cos - sin * sin, 2 * cos * sin);
  }
  frame_cos_ = std::cos(std::arg(fourfold) / 4), frame_sin_ = std::sin(std::arg(fourfold) / 4);
  crowded_ = true;

  std::vector<Bounds<float>> reaches(size());
  std::vector<Bounds<float, 4>> details(size());
  std::vector<Ranges> order(size());
  ParallelFor(size(), GrainFor(40), [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const auto& reach = reaches[slot] = Reach(footprints_[slot]);
      const auto& detail = details[slot] = Detail(footprints_[slot]);
      for (int axis : {0, 1, 2}) order[slot].Set(axis, reach.low[axis], reach.high[axis]);
      for (int axis : {2, 3}) order[slot].Set(axis + 1, detail.low[axis], detail.high[axis]);
      order[slot].item = slot;
    }
  });
  SortByHalving(order.data(), size(), kWidth);
  const auto reordered = [&](const auto& by_slot) {
    std::decay_t<decltype(by_slot)> result;
    result.reserve(size());
    for (const Ranges& each : order) result.push_back(by_slot[each.item]);
    return result;
  };
  nodes_ = Pack(reordered(reaches));
  details_ = Pack(reordered(details));
  footprints_ = reordered(footprints_);
  boxes_ = reordered(boxes_);
}

Bounds<float> FootprintIndex::Reach(const Footprint& box) const {
  double x = box.x, y = box.y, cos = box.cos, sin = box.sin, slack = 0;
  if (crowded_) {
    // At half the scale, so that no finite coordinate overflows. `slack` covers the rounding.
    const double c = frame_cos_ / 2, s = frame_sin_ / 2;
    x = box.x * c + box.y * s, y = box.y * c - box.x * s;
    cos = box.cos * c + box.sin * s, sin = box.sin * c - box.cos * s;
    slack = 1e-15 * std::max({std::abs(box.x), std::abs(box.y), box.half_x, box.half_y});
  }
  cos = std::abs(cos), sin = std::abs(sin);
  const double reach_x = (box.half_x * cos + box.half_y * sin) * centre_reach_ + slack;
  const double reach_y = (box.half_x * sin + box.half_y * cos) * centre_reach_ + slack;
  Bounds<float> reach;
  reach.Set(0, x - reach_x, x + reach_x);
  reach.Set(1, y - reach_y, y + reach_y);
  // The smaller of two areas must be more than the threshold times the larger.
  reach.Set(2, box.Area() / area_reach_, box.Area() * area_reach_);
  return reach;
}

// The measures of shape are the integrals over a box of the cosine and the sine of twice the angle
// about its centre. Those of two boxes differ by at most the area that they do not share when put
// on one centre, where they share most. Above an IoU of t, that is under (1 - t) / (1 + t) of the
// sum of their areas.
Bounds<float, 4> FootprintIndex::Detail(const Footprint& box) const {
  const double t = SafeThreshold(threshold_), area = std::min(box.Area(), 1e300);
  const double aspect = std::clamp(FiniteFloat(box.half_y / box.half_x), 1e-9f, 1e9f);
  const double integral = area * (std::atan(aspect) / aspect - aspect * std::atan(1 / aspect));
  const double cos = integral * (box.cos * box.cos - box.sin * box.sin);
  const double sin = integral * 2 * box.cos * box.sin;
  const double reach = area * ((1 - t) / (1 + t) + (kMargin - 1));
  Bounds<float, 4> detail;
  detail.Set(0, box.x, box.x);
  detail.Set(1, box.y, box.y);
  detail.Set(2, cos - reach, cos + reach);
  detail.Set(3, sin - reach, sin + reach);
  return detail;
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
template <class Meets>
void FootprintIndex::Search::Descend(const Meets& meets) {
  slots_[count_++] = 0;
  for (size_t level = index_.level_starts_.size(); level-- > 0;) {
    const int32_t start = index_.level_starts_[level];
    const uint32_t* present = index_.present_.data() + start;
    int32_t* next = next_.get();
    for (const int32_t parent : *this) {
      next = simd::AppendSetBits(next, meets(start + parent) & present[parent], parent * kWidth);
    }
    count_ = next - next_.get();
    slots_.swap(next_);
  }
}

void FootprintIndex::Search::FindCandidates(const Footprint& one) {
  count_ = 0;
  if (index_.size() == 0 || index_.threshold_ >= 1) return;
  const auto within_reach = [reach = index_.Reach(one), nodes = index_.nodes_.data()](int32_t at) {
    const Node<3>& node = nodes[at];
    return simd::Bits(node.Meets(reach, 0) & node.Meets(reach, 1) & node.Meets(reach, 2));
  };
  if (!index_.crowded_) return Descend(within_reach);

  // The other's centre must lie in this box scaled by 1/t - 1, however the two are turned.
  const double scale = (1 / SafeThreshold(index_.threshold_) - 1) * kMargin;
  const double extent = std::abs(one.x) + std::abs(one.y) + scale * (one.half_x + one.half_y);
  const double rounding = extent < 1e37 ? 1e-6 * extent + 1e-37 : INFINITY;
  const float along = scale * one.half_x + rounding, across = scale * one.half_y + rounding;
  const float cos = one.cos, sin = one.sin;
  const Bounds<float, 4> detail = index_.Detail(one);
  Descend([=, details = index_.details_.data()](int32_t at) {
    const Node<4>& node = details[at];
    // Whether all of a child's centres are more than `limit` away in the direction (x, y).
    const auto beyond = [&](float x, float y, float limit) {
      return ((x > 0 ? node.low : node.high)[0] - detail.low[0]) * x +
                 ((y > 0 ? node.low : node.high)[1] - detail.low[1]) * y >
             limit;
    };
    const auto outside = beyond(cos, sin, along) | beyond(-cos, -sin, along) |
                         beyond(-sin, cos, across) | beyond(sin, -cos, across);
    return within_reach(at) & simd::Bits(~outside & node.Meets(detail, 2) & node.Meets(detail, 3));
  });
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
