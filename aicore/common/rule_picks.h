// Loads the rows that a sparse layer's rules pick. Most picks are -1, so the vector unit marks the
// others, and the scalar unit visits only those. Not for 310P.
#pragma once

#include "bits.h"
#include "masks.h"
#include "rows.h"
#include "rule_picks_limits.h"

namespace ms_ops {

class RulePicks {
 public:
  __aicore__ inline explicit RulePicks(Dma& dma)
      : dma_(dma),
        picks_(Allocate<int32_t>(kMostRulePicks)),
        marks_(Allocate<uint8_t>(kMostRulePicks / 8)) {
    ZeroBytes(picks_, kMostRulePicks * sizeof(int32_t));  // Compare runs on past the last pick.
  }

  // The caller fills these, and then marks them.
  __aicore__ inline const LocalTensor<int32_t>& Picks() const { return picks_; }

  __aicore__ inline void Mark(int64_t count, const LocalTensor<float>& scratch) {
    IntToFloat(scratch, picks_, RoundUp(count, kLanes));
    MarkWhere(marks_, scratch, CMPMODE::GE, 0.0f, count);
    Sync<HardEvent::V_S>();
  }

  __aicore__ inline bool Any(const Range& places) const {
    return CountBits(As<uint64_t>(marks_), places) > 0;
  }

  // Gives each of `places` a row of `target`, as MTE2 work that the caller orders. A pick that is
  // not from 0 to `rows` - 1 leaves its row as it was. Starting a copy costs more than a short row
  // does, so picks that rise in equal steps, as any two rising ones do, share a copy.
  __aicore__ inline void Request(const LocalTensor<uint8_t>& target, const Gm& source,
                                 const Strip& strip, const Range& places, int64_t rows) {
    SetBits marked(As<uint64_t>(marks_), places);
    Runs runs = strip.Rows(0, 0);
    int64_t start = 0;  // Where `runs` go in UB.
    for (int64_t place = 0; marked.Next(place);) {
      const int64_t row = picks_.GetValue(place);
      if (row >= rows) continue;
      const Runs next = strip.Rows(row, 1);
      const int64_t at = (place - places.begin) * strip.pitch;
      if (runs.rows == 1 && next.offset > runs.offset) {
        runs = Runs(runs.offset, runs.count, 2, next.offset - runs.offset, at - start);
      } else if (runs.rows > 1 && next.offset == runs.offset + runs.rows * runs.gm_stride &&
                 at == start + runs.rows * runs.ub_stride) {
        ++runs.rows;
      } else {
        dma_.Load(target[start * source.item_bytes], source, runs);
        runs = next;
        start = at;
      }
    }
    dma_.Load(target[start * source.item_bytes], source, runs);
  }

 private:
  Dma& dma_;
  LocalTensor<int32_t> picks_;
  Bits marks_;
};

}  // namespace ms_ops
