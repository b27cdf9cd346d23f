// The pairs of a tile that may overlap. Four comparisons of upright bounds reject nearly all pairs,
// and the rest are gathered into full vectors, so the exact overlap is spent on them alone.
#pragma once

#include "box_table.h"

namespace ms_ops {

class NearPairs {
 public:
  // Takes 10 KB of UB.
  __aicore__ inline explicit NearPairs(BoxTable& table)
      : table_(table),
        near_(Allocate<uint8_t>(4 * kPlaneBytes)),
        offsets_(Allocate<int32_t>(2 * kPairColumns)) {
    // Spare lanes of a batch gather the first boxes, or an earlier batch's.
    ZeroBytes(offsets_, 2 * kPairColumns * sizeof(int32_t));
  }

  // Row r is paired with the columns from `first_column + r * slope` on.
  __aicore__ inline void Start(int64_t rows, int64_t columns, int64_t first_column = 0,
                               int64_t slope = 0) {
    rows_ = rows;
    columns_ = columns;
    first_column_ = first_column;
    slope_ = slope;
    row_ = -1;
    pending_ = SetBits();

    Sync<HardEvent::V_S>();
    CompareBounds(0, BoxTable::kLeft, CMPMODE::LE, BoxTable::kRight);
    CompareBounds(1, BoxTable::kRight, CMPMODE::GE, BoxTable::kLeft);
    CompareBounds(2, BoxTable::kBottom, CMPMODE::LE, BoxTable::kTop);
    CompareBounds(3, BoxTable::kTop, CMPMODE::GE, BoxTable::kBottom);
    for (int64_t plane = 1; plane < 4; ++plane) {
      Fence();
      And(As<uint16_t>(near_), As<uint16_t>(near_), As<uint16_t>(near_[plane * kPlaneBytes]),
          rows * kBlockBytes / 2);
    }
    Fence();
  }

  // Moves on to the next batch, and returns how many pairs it has.
  __aicore__ inline int64_t Next() {
    Sync<HardEvent::V_S>();
    int64_t count = 0;
    for (int64_t column = 0; count < kPairColumns && row_ < rows_;) {
      if (pending_.Next(column)) {
        offsets_.SetValue(count, static_cast<int32_t>(row_ * sizeof(float)));
        offsets_.SetValue(kPairColumns + count++, static_cast<int32_t>(column * sizeof(float)));
      } else if (++row_ < rows_) {
        const Range wanted = {Most(first_column_ + row_ * slope_, 0), columns_};
        pending_ = SetBits(As<uint64_t>(near_[row_ * kBlockBytes]), wanted);
      }
    }
    Sync<HardEvent::S_V>();
    table_.pool.Use(count);
    return count;
  }

  // The row or the column of one of the batch's pairs.
  __aicore__ inline int64_t Place(BoxTable::Group group, int64_t pair) const {
    return offsets_.GetValue(group * kPairColumns + pair) / sizeof(float);
  }

  __aicore__ inline Vec Field(BoxTable::Group group, BoxTable::Item item) {
    Vec values(table_.pool);
    GatherAll(values.data, table_.At(group, item), offsets_[group * kPairColumns],
              table_.pool.Count());
    return values;
  }

 private:
  static constexpr int64_t kPlaneBytes = kPairRows * kBlockBytes;

  __aicore__ inline void CompareBounds(int64_t plane, BoxTable::Item of_columns, CMPMODE mode,
                                       BoxTable::Item of_rows) {
    const LocalTensor<float> columns = table_.At(BoxTable::kColumns, of_columns);
    const LocalTensor<float> rows = table_.At(BoxTable::kRows, of_rows);
    for (int64_t row = 0; row < rows_; ++row) {
      CompareScalar(near_[plane * kPlaneBytes + row * kBlockBytes], columns, rows.GetValue(row),
                    mode, RoundUp(columns_, kLanes));
    }
  }

  BoxTable& table_;
  LocalTensor<uint8_t> near_;
  LocalTensor<int32_t> offsets_;  // Of each pair's row, and then of its column, in bytes.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t first_column_ = 0;
  int64_t slope_ = 0;
  int64_t row_ = 0;
  SetBits pending_;
};

}  // namespace ms_ops
