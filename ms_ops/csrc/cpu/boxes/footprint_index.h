// Finds the boxes whose bird's-eye IoU with a given box may be above a threshold.
//
// It is a packed R-tree. The boxes that have an area get slots in spatial order, and each node
// holds the bounds of a vector's worth of children, so one comparison per side tests them all.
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
  // For each of the `count` boxes its slot, or -1 if it is empty.
  std::vector<int32_t> Slots(int64_t count) const;

  bool Holds(int32_t slot) const { return present_[slot / kWidth] >> slot % kWidth & 1; }
  void Remove(int32_t slot);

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
    const FootprintIndex& index_;
    std::unique_ptr<int32_t[]> slots_, next_;
    std::unique_ptr<double[]> shared_;
    int32_t count_ = 0;
  };

 private:
  static constexpr int kWidth = simd::kLanes<float>;
  struct Node {
    simd::Vec<float> low[3], high[3];
  };

  Bounds<float> Reach(const Footprint& footprint) const;

  double threshold_, centre_reach_, area_reach_;
  std::vector<Footprint> footprints_;
  std::vector<int32_t> boxes_;
  // The leaves, then their parents, and so on to the root.
  std::vector<Node> nodes_;
  std::vector<int32_t> level_starts_;
  // For each node, a bit for each child that still has a box under it.
  std::vector<uint32_t> present_;
};

}  // namespace ms_ops
