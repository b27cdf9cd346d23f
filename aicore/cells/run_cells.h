// Copies the cell of each run's first row.
#pragma once

#include "../common/rows.h"

namespace ms_ops {

class RunCells {
 public:
  // The writer that it needs.
  static constexpr int64_t kBytes = 512 * kBlockBytes;

  __aicore__ inline RunCells(Dma& dma, Writer& writer)
      : dma_(dma),
        writer_(writer),
        picks_(Allocate<int32_t>(kStep)),
        cells_(Allocate<uint8_t>(kBytes)) {}

  __aicore__ inline void Copy(const Gm& target, const Gm& coors, int64_t rows, int64_t axes,
                              const Gm& firsts, const Range& runs) {
    const Strip strip = {axes, {0, axes}, coors.Block()};
    for (int64_t first = runs.begin; first < runs.end; first += kStep) {
      const int64_t count = Least(runs.end - first, kStep);
      LoadNow(dma_, picks_, firsts, Runs(first, count));
      LoadPicked(dma_, cells_, coors, strip, picks_, count, rows);
      StoreRows(writer_, target, strip, first, count, cells_);
    }
  }

 private:
  static constexpr int64_t kStep = kBytes / kBlockBytes;

  Dma& dma_;
  Writer& writer_;
  LocalTensor<int32_t> picks_;
  LocalTensor<uint8_t> cells_;
};

}  // namespace ms_ops
