// Finds the boxes whose bird's-eye IoU with a given box may be above a threshold.
//
// It is a packed R-tree. The boxes that have an area get slots in spatial order, and each node
// holds the bounds of a vector's worth of children, so one comparison per side tests them all.
//
// Bounds along x and y say little of long slanted boxes, or of many in one place. For such a crowd
// the tree can be built again: in a frame turned to the boxes' common heading, with bounds on their
// shapes and centres too, and in an order that serves all of these.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/boxes/footprint.h"

namespace ms_ops {

class FootprintIndex {
 public:
  FootprintIndex(const Box<double>* boxes, int64_t count, double iou_threshold);

  // Two boxes with an IoU above the threshold still meet when both are scaled by this.
  static double CentreReach(double iou_threshold);

  int32_t size() const { return static_cast<int32_t>(boxes_.size()); }
  const Footprint& footprint(int32_t slot) const { return footprints_[slot]; }
  int32_t box(int32_t slot) const { return boxes_[slot]; }
  // For each of the `count` boxes its slot, or -1 if it is empty or was dropped.
  std::vector<int32_t> Slots(int64_t count) const;

  bool Holds(int32_t slot) const { return present_[slot / kWidth] >> slot % kWidth & 1; }
  void Remove(int32_t slot);

  // Drops the removed boxes, and gives the others new slots. For each, it costs about as much as
  // measuring this many candidates.
  static constexpr int64_t kRebuildCost = 32;
  void RebuildForCrowd();
  // Does so if a few trials show that it would repay this many searches.
  void PrepareFor(int64_t searches);
  bool crowded() const { return crowded_; }

  // One thread's buffers. Each step leaves its result in them.
  class Search {
   public:
    explicit Search(const FootprintIndex& index);

    // Lists the slots that cheap bounds cannot rule out.
    void FindCandidates(const Footprint& one);
    template <class Predicate>
    void KeepOnly(const Predicate& wanted) {
      int32_t kept = 0;
      for (int32_t i = 0; i < count_; ++i) {
        const int32_t slot = slots_[kept] = slots_[i];
        kept += wanted(slot);
      }
      count_ = kept;
    }
    // Calls `visit(slot, shared_area)` for each candidate.
    template <class Visit>
    void Measure(const Footprint& one, const Visit& visit) {
      SharedAreas(one, index_.footprints_.data(), slots_.get(), count_, shared_.get());
      for (int32_t i = 0; i < count_; ++i) visit(slots_[i], shared_[i]);
    }
    // Lists, of the candidates, those whose IoU is above the threshold.
    void KeepAboveThreshold(const Footprint& one);

    const int32_t* begin() const { return slots_.get(); }
    const int32_t* end() const { return slots_.get() + count_; }

   private:
    // `meets(node)` has a bit for each child of that node that is worth entering.
    template <class Meets>
    void Descend(const Meets& meets);

    const FootprintIndex& index_;
    std::unique_ptr<int32_t[]> slots_, next_;
    std::unique_ptr<double[]> shared_;
    int32_t count_ = 0;
  };

 private:
  static constexpr int kWidth = simd::kLanes<float>;
  template <int kAxes>
  struct Node {
    MS_OPS_INLINE simd::Mask<float> Meets(const Bounds<float, kAxes>& other, int axis) const {
      return (low[axis] <= other.high[axis]) & (high[axis] >= other.low[axis]);
    }
    simd::Vec<float> low[kAxes], high[kAxes];
  };

  // Along the frame's two axes, and in area.
  Bounds<float> Reach(const Footprint& footprint) const;
  // The centre's x and y, and two measures of shape.
  Bounds<float, 4> Detail(const Footprint& footprint) const;
  template <int kAxes>
  std::vector<Node<kAxes>> Pack(std::vector<Bounds<float, kAxes>> bounds) const;
  void LayOutLevels();

  double threshold_, centre_reach_, area_reach_;
  bool crowded_ = false;
  double frame_cos_ = 1, frame_sin_ = 0;
  std::vector<Footprint> footprints_;
  std::vector<int32_t> boxes_;
  // The leaves, then their parents, and so on to the root.
  std::vector<Node<3>> nodes_;
  std::vector<Node<4>> details_;  // The same nodes, in a crowd.
  std::vector<int32_t> level_starts_;
  // For each node, a bit for each child that still has a box under it.
  std::vector<uint32_t> present_;
};

}  // namespace ms_ops
