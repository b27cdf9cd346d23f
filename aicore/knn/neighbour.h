// What both kinds of `NearestLists` need to go on from one pass to the next.
#pragma once

#include "../common/neighbours.h"

namespace ms_ops {

struct Neighbour {
  float square;
  int32_t index;
};

struct ListState {
  int32_t filled;  // In this pass.
  bool exhausted;
  Neighbour last;  // Of the pass before.
};

// Moves the lists' spare slots from 0 to the first point of their scan. No neighbour is below that.
__aicore__ inline void RaiseSpareSlots(const LocalTensor<int32_t>& lists, int32_t stride,
                                       int32_t centres, const Candidates& candidates) {
  bool raised = false;
  for (int32_t centre = 0, end = 0; centre < centres; centre = end) {
    const int32_t first = candidates.scan_begins[centre];
    while (end < centres && candidates.scan_begins[end] == first) ++end;
    if (first == 0) continue;
    Maxs(lists[centre * stride], lists[centre * stride], first, (end - centre) * stride);
    raised = true;
  }
  if (raised) Fence();
}

class LaterTest {
 public:
  __aicore__ inline explicit LaterTest(const Candidates& candidates)
      : candidates_(candidates), later_(candidates.NewMask()), other_(candidates.NewMask()) {}

  // Leaves in `mask` only the points that rank after `last`.
  __aicore__ inline void Apply(const Candidates::Mask& mask, const Neighbour& last) const {
    candidates_.Test(later_, CMPMODE::EQ, last.square);
    candidates_.TestFrom(other_, static_cast<int64_t>(last.index) + 1);
    candidates_.Intersect(later_, other_);
    candidates_.Test(other_, CMPMODE::GT, last.square);
    candidates_.Unite(later_, other_);
    candidates_.Intersect(mask, later_);
  }

 private:
  const Candidates& candidates_;
  Candidates::Mask later_;
  Candidates::Mask other_;
};

}  // namespace ms_ops
