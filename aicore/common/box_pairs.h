// The pairs of a tile that may overlap. Four comparisons of upright bounds reject nearly all pairs,
// and the rest are gathered into full vectors, so the exact overlap is spent on them alone.
#pragma once

#include "box_overlap.h"
#include "box_table.h"

namespace ms_ops {

class NearPairs {
 public:
  // Takes 26 KB of UB.
  __aicore__ inline explicit NearPairs(BoxTable& table)
      : table_(table),
        near_(Allocate<int32_t>(2 * kMostWords)),
        bounds_(Allocate<float>(kPairRows * kSumLanes)),
        offsets_(Allocate<int32_t>(2 * kPairColumns)),
        planes_(Allocate<float>(kOwnPlanes * kPlaneLanes)),
        words_(kMostWords) {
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
    height_ = RoundUp(rows, kSumLanes);
    const int64_t words = CeilDiv(columns, kLanes) * height_ * 2;
    for (int64_t bound = 0; bound < 4; ++bound) {
      CompareBounds(near_[bound > 0 ? kMostWords : 0], bound);
      if (bound == 0) continue;
      And(As<uint16_t>(near_), As<uint16_t>(near_), As<uint16_t>(near_[kMostWords]), 2 * words);
      Fence();
    }
    words_.Start(near_, words);
  }

  // Makes the batch each of `count` rows with its own column.
  __aicore__ inline int64_t Align(int64_t count) {
    for (int64_t group = 0; group < 2; ++group) {
      Muls(offsets_[group * kPairColumns], table_.pool.Numbers(), 4, RoundUp(count, kLanes));
    }
    Fence();
    table_.pool.Use(count);
    return count;
  }

  // Moves on to the next batch, and returns how many pairs it has.
  __aicore__ inline int64_t Next() {
    Sync<HardEvent::V_S>();
    int64_t count = 0;
    for (; count < kPairColumns && (pending_ != 0 || NextWord()); pending_ &= pending_ - 1) {
      const int64_t column = column_ + ScalarGetSFFValue<1>(pending_);
      offsets_.SetValue(count, static_cast<int32_t>(row_ * sizeof(float)));
      offsets_.SetValue(kPairColumns + count++, static_cast<int32_t>(column * sizeof(float)));
    }
    Sync<HardEvent::S_V>();
    table_.pool.Use(count);
    return count;
  }

  // The row or the column of one of the batch's pairs.
  __aicore__ inline int64_t Place(BoxTable::Group group, int64_t pair) const {
    return offsets_.GetValue(group * kPairColumns + pair) / sizeof(float);
  }

  // Finds the batch's overlaps, and then evaluates `more` on the same planes (box_overlap.h).
  __aicore__ inline void Measure(const Steps& more, bool with_heights) {
    constexpr auto kOverlap = OverlapFormula();
    for (int64_t plane = 0; plane < kOwnPlanes; ++plane) {
      const int64_t group = plane / kSecondBox;
      const int64_t field = plane % kSecondBox;
      if (!with_heights && (field == kFieldZ || field == kFieldDz)) continue;
      Gather(PlaneAt(plane), table_.At(group, field), As<uint32_t>(offsets_[group * kPairColumns]),
             0, table_.pool.Count());
    }
    Fence();
    for (int32_t turn = 0; turn < 2; ++turn) {
      Evaluate(turn == 0 ? kOverlap.All() : more, planes_, table_.scratch, table_.pool.Count());
    }
  }

  __aicore__ inline LocalTensor<float> PlaneAt(int64_t plane) const {
    return planes_[plane * kPlaneLanes];
  }

 private:
  static constexpr int64_t kWordColumns = 32;
  static constexpr int64_t kMostWords = kPairRows * kPairColumns / kWordColumns;

  // Each repeat holds 64 columns' bounds against the opposite one of a row, which fills a block.
  // So the bits come by groups of 64 columns, and within a group by rows.
  __aicore__ inline void CompareBounds(const LocalTensor<int32_t>& bits, int64_t bound) {
    const LocalTensor<float> columns = table_.At(BoxTable::kColumns, kFieldLeft + bound);
    Brcb(bounds_, table_.At(BoxTable::kRows, kFieldLeft + (bound + 2) % 4), height_ / kSumLanes,
         BrcbRepeatParams(1, 8));
    Fence();
    for (int64_t group = 0; group * kLanes < columns_; ++group) {
      Compare(As<uint8_t>(bits[group * height_ * 2]), columns[group * kLanes], bounds_,
              bound < 2 ? CMPMODE::LE : CMPMODE::GE, static_cast<uint64_t>(kLanes), height_,
              BinaryRepeatParams(1, 1, 0, 8, 0, 1));
    }
    Fence();
  }

  // Leaves the next word's pairs in `pending_`, less those that are not wanted.
  __aicore__ inline bool NextWord() {
    uint32_t word = 0;
    for (int64_t place = 0; pending_ == 0;) {
      if (!words_.Next(place, word)) return false;
      row_ = place / 2 % height_;
      column_ = place / 2 / height_ * kLanes + place % 2 * kWordColumns;
      const int64_t below = Least(Most(first_column_ + row_ * slope_ - column_, 0), kWordColumns);
      const int64_t end = row_ < rows_ ? Least(Most(columns_ - column_, 0), kWordColumns) : 0;
      pending_ = word & ~0ULL << below & ~(~0ULL << end);
    }
    return true;
  }

  BoxTable& table_;
  LocalTensor<int32_t> near_;
  LocalTensor<float> bounds_;
  LocalTensor<int32_t> offsets_;  // Of each pair's row, and then of its column, in bytes.
  LocalTensor<float> planes_;
  SetWords words_;
  int64_t rows_ = 0;
  int64_t height_ = 0;  // The rows that are compared.
  int64_t columns_ = 0;
  int64_t first_column_ = 0;
  int64_t slope_ = 0;
  uint64_t pending_ = 0;  // Bits for the pairs of `row_` with the columns from `column_` on.
  int64_t row_ = 0;
  int64_t column_ = 0;
};

}  // namespace ms_ops
