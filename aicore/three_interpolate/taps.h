// The three features that each target point is made from. In GM a target's three indices lie
// together; in UB they are three planes of `targets_tile`, so that arithmetic runs along targets.
#pragma once

#include "../common/columns.h"

namespace ms_ops {

class Taps {
 public:
  template <typename Tiling>
  __aicore__ inline Taps(Dma& dma, const Tiling& t, GM_ADDR features, GM_ADDR indices)
      : plane(t.targets_tile),
        row(3 * plane),
        values(Allocate<float>(t.channels_step * row)),
        features_(features, t.batch * t.channels * t.points, t.feature_type),
        indices_(indices, t.batch * t.targets * 3, t.index_type),
        points_(t.points),
        index_reader_(dma),
        gather_(dma, features_, t.points, t.channels_step, row, t.whole_rows, As<int32_t>(values)),
        raw_(Allocate<uint8_t>(t.channels_step * row * features_.item_bytes)),
        picked_(Allocate<int32_t>(row)),
        valid_(Allocate<int32_t>(row)),
        every_third_(Allocate<int32_t>(plane)) {
    StridedTable(every_third_, picked_, plane, 0, 3 * sizeof(float));
  }

  // Turns to `count` targets from `first` on, counting through the batch. It overwrites `values`.
  __aicore__ inline void Pick(int64_t first, int64_t count) {
    count_ = count;
    index_reader_.Read(As<int32_t>(values), indices_, 3 * first, 3 * count, points_);
    Duplicate(picked_, -1, row);
    Fence();
    ToPlanes(picked_, As<int32_t>(values));
    Mins(valid_, picked_, 0, row);
    Fence();
    Not(As<uint16_t>(valid_), As<uint16_t>(valid_), 2 * row);
    Fence();
    gather_.Pick(picked_, 2 * plane + count);
  }

  // Fills `values` with a row of three planes for each of `rows` rows of the features.
  __aicore__ inline void Read(int64_t first_row, int64_t rows) {
    gather_.Block(raw_, first_row, rows);
    Widen(values, raw_, features_.type, rows * row);
  }

  template <typename T>
  __aicore__ inline void ToPlanes(const LocalTensor<T>& planes, const LocalTensor<T>& triples) {
    for (int64_t tap = 0; tap < 3; ++tap) {
      GatherAll(planes[tap * plane], triples, every_third_, count_, tap * sizeof(T));
    }
  }

  // Zeroes the taps whose index is out of range, whatever they hold.
  __aicore__ inline void DropInvalid(const LocalTensor<float>& planes) {
    And(As<uint16_t>(planes), As<uint16_t>(planes), As<uint16_t>(valid_), 2 * row);
    Fence();
  }

  const int64_t plane;
  const int64_t row;
  const LocalTensor<float> values;

 private:
  Gm features_;
  Gm indices_;
  int32_t points_;
  IndexReader index_reader_;
  ColumnGather gather_;
  LocalTensor<uint8_t> raw_;
  LocalTensor<int32_t> picked_;
  LocalTensor<int32_t> valid_;  // All bits set where the index is in range.
  LocalTensor<int32_t> every_third_;
  int64_t count_ = 0;
};

}  // namespace ms_ops
