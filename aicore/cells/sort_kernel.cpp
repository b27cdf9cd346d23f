// cell_sort: the rows in the order of their keys, and for each place a mark: 1 where a run begins,
// -1 for a dropped row, and else 0. cell_list gives the sorted keys too, and all in one tensor.
//
// Every core sorts the same sample of rows, and takes two of its quantiles as the bounds of its
// part (part_sort.h). A part also lists the last row of the one before, to compare its first with.
#include "part_sort.h"

namespace ms_ops {

constexpr int64_t kSamplesPerPart = 8;

// The bound just before entry `entry` of the sorted list.
__aicore__ inline Bound BoundAt(PartSort& part, GM_ADDR keys, int64_t rows, int64_t digits,
                                int64_t entry) {
  part.ReadRows(part.Scratch(0), entry, 1);
  Sync<HardEvent::V_S>();
  Bound bound = {{}, part.Scratch(0).GetValue(0)};
  for (int64_t digit = 0; digit < digits; ++digit) {
    bound.digits[digit] = IntAt(keys, digit * rows + bound.row);
  }
  return bound;
}

class RunMarker {
 public:
  __aicore__ inline RunMarker()
      : following_(Allocate<int32_t>(PartSort::kStep)),
        marks_(Allocate<float>(PartSort::kStep)),
        bits_(Allocate<uint8_t>(PartSort::kStep / 8)) {
    StridedTable(following_, As<int32_t>(marks_), PartSort::kStep, 0, 4);
  }

  // Stores the rows and marks of `count` entries from `begin` on. All but entry 0 are compared with
  // the one before, so that one must come alone. Their keys go to `sorted`, unless that is empty.
  __aicore__ inline void Store(Dma& dma, PartSort& part, int64_t digits, int64_t begin,
                               const Runs& places, const Gm& order, const Gm& marks,
                               const Gm& sorted) {
    const LocalTensor<int32_t> rows = part.Scratch(0), keys = part.Scratch(1),
                               own = part.Scratch(2);
    const int64_t count = places.count, earlier = begin > 0 ? 1 : 0;
    part.ReadRows(rows, begin - earlier, count + earlier);
    Duplicate(marks_, earlier ? 0.0f : 1.0f, count);
    Fence();
    for (int64_t digit = 0; digit < digits; ++digit) {
      part.ReadDigit(keys, digit, rows, begin - earlier, count + earlier);
      GatherAll(own, keys, following_, count, 4 * earlier);
      MarkWhere(bits_, own, CMPMODE::EQ, keys, count);
      KeepWhere(marks_, bits_, marks_, 1.0f, count);
      if (sorted.size_bytes > 0) {
        StoreNow(dma, sorted, Runs(digit * order.size_bytes / 4 + places.offset, count), own);
      }
    }
    Adds(own, own, -kDroppedDigit, count);
    Fence();
    IntToFloat(As<float>(keys), own, count);
    MarkWhere(bits_, As<float>(keys), CMPMODE::LT, 0.0f, count);
    KeepWhere(marks_, bits_, marks_, -1.0f, count);
    GatherAll(own, rows, following_, count, 4 * earlier);
    StoreNow(dma, order, places, own);
    StoreNow(dma, marks, places, marks_);
  }

 private:
  LocalTensor<int32_t> following_;
  LocalTensor<float> marks_;
  Bits bits_;
};

// For keys of `length` digits.
template <typename Tiling>
__aicore__ inline void SortCells(Dma& dma, const Tiling& t, PartSort& part, RunMarker& marker,
                                 GM_ADDR keys, int64_t length, GM_ADDR order, GM_ADDR marks,
                                 const Gm& sorted) {
  const int64_t unit = GetBlockIdx();
  const int64_t borrowed = unit > 0 ? 1 : 0;
  Bound low = {{}, 0}, high = {{}, 0};
  high.digits[length - 1] = kDroppedDigit + 1;
  part.Start(length);
  Range listed = {0, 0};
  // The sample and then the part, in a loop so that the sort's code is there once.
  for (int32_t round = t.units > 1 ? 0 : 1; round < 2; ++round) {
    if (round == 0) part.ListSample(t.units * kSamplesPerPart);
    if (round == 1) listed = part.ListBetween(low, high);
    part.Sort(listed.begin + unit);
    if (round == 0 && unit > 0) low = BoundAt(part, keys, t.rows, length, unit * kSamplesPerPart);
    if (round == 0 && unit + 1 < t.units) {
      high = BoundAt(part, keys, t.rows, length, (unit + 1) * kSamplesPerPart);
      ++high.row;
    }
  }
  const Gm rows(order, t.rows, kInt32), flags(marks, t.rows, kFloat32);
  for (int64_t begin = borrowed; begin < listed.Size();) {
    const int64_t count = begin == 0 ? 1 : Least(listed.Size() - begin, PartSort::kStep - 1);
    marker.Store(dma, part, length, begin, Runs(listed.begin + begin, count), rows, flags, sorted);
    begin += count;
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_cell_sort(GM_ADDR keys, GM_ADDR digits, GM_ADDR order,
                                                       GM_ADDR marks, GM_ADDR workspace,
                                                       GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PartSort part(dma, t.rows, keys, workspace);
  RunMarker marker;
  if (t.units == 0 || t.rows == 0) return;

  SortCells(dma, t, part, marker, keys, IntAt(digits, 0), order, marks, Gm());
}

extern "C" __global__ __aicore__ void ms_ops_cell_list(GM_ADDR keys, GM_ADDR list,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  PartSort part(dma, t.rows, keys, workspace);
  RunMarker marker;
  if (t.units == 0 || t.rows == 0) return;

  const Gm sorted(list, t.digits * t.rows, kInt32);
  GM_ADDR order = list + sorted.size_bytes;
  SortCells(dma, t, part, marker, keys, t.digits, order, order + t.rows * 4, sorted);
}
