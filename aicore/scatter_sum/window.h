// The sums that a core is adding to, while they are in UB.
#pragma once

#include "../common/kernel.h"

namespace ms_ops {

class SumWindow {
 public:
  __aicore__ inline SumWindow(Dma& dma, int64_t items)
      : items(items), sums(Allocate<float>(items)), dma_(dma) {}

  // Turns to other sums. `fresh` ones start as zeros, and others as what was stored.
  __aicore__ inline void MoveTo(const Gm& target, const Runs& runs, bool fresh) {
    target_ = &target;
    runs_ = runs;
    fresh_ = fresh;
  }

  // Comes as late as it can before the first addition, since it waits for the last store.
  __aicore__ inline void Open() {
    if (open_) return;
    open_ = true;
    if (fresh_) {
      Sync<HardEvent::MTE3_V>();
      ZeroBytes(sums, runs_.Extent() * sizeof(float));
    } else {
      Sync<HardEvent::MTE3_MTE2>();
      dma_.Load(sums, *target_, runs_);
      Sync<HardEvent::MTE2_V>();
    }
  }

  __aicore__ inline void Close() {
    if (!open_ && !fresh_) return;
    Open();
    Sync<HardEvent::V_MTE3>();
    dma_.Store(*target_, runs_, sums);
    open_ = false;
  }

  const int64_t items;
  const LocalTensor<float> sums;

 private:
  Dma& dma_;
  const Gm* target_ = nullptr;
  Runs runs_ = Runs(0, 0);
  bool fresh_ = false;
  bool open_ = false;
};

}  // namespace ms_ops
