// Turns cells into the shortest keys that keep their order. A unit is a tile of rows.
//
// cell_bits finds the bits that each 32-bit word of a cell uses in a tile. cell_keys gathers those
// of all tiles, and lays each row's used bits end to end, the last axis lowest. Most grids then fit
// one digit, and none needs its size to be known.
#include "../common/cell_layout.h"
#include "cell_words.h"

namespace ms_ops {

// A tile's row of `used` has a block for each word, whose lanes are still to be joined.
constexpr int64_t kUsedLanes = kMostCellWords * kSumLanes;

// Joins the bits of `count` rows, `pitch` apart, in the first of them.
__aicore__ inline void JoinRows(const LocalTensor<int32_t>& rows, int64_t count, int64_t pitch) {
  for (; count > 1; count -= count / 2) {
    OrWords(rows, rows, rows[(count - count / 2) * pitch], count / 2 * pitch);
  }
}

class KeyPacker {
 public:
  __aicore__ inline KeyPacker()
      : digits_(Allocate<int32_t>(kMostDigits * kCellStep)),
        piece_(Allocate<uint32_t>(kCellStep)) {}

  // Finds each word's width, and returns how many digits a key has.
  __aicore__ inline int32_t Measure(Dma& dma, const Gm& used, int64_t tiles, int64_t words) {
    LoadNow(dma, digits_, used, Runs(0, tiles * kUsedLanes));
    JoinRows(digits_, tiles, kUsedLanes);
    Sync<HardEvent::V_S>();
    int64_t total = 0;
    for (int64_t word = 0; word < words; ++word) {
      uint32_t bits = 0;
      for (int64_t i = 0; i < kSumLanes; ++i) bits |= digits_.GetValue(word * kSumLanes + i);
      for (widths_[word] = 0; bits != 0; bits >>= 1) ++widths_[word];
      total += widths_[word];
    }
    top_ = Most(total - 1, 0) / kDigitBits;
    return top_ + 1;
  }

  // A plane for each digit, the lowest first. Those above the top one are 0.
  __aicore__ inline const LocalTensor<int32_t>& Pack(const CellWords& cells, int64_t count) {
    ZeroBytes(digits_, kMostDigits * kCellStep * 4);
    const LocalTensor<int32_t> top = digits_[top_ * kCellStep];
    Adds(top, cells.Kept(), 1, count);
    Fence();
    Muls(top, top, +kDroppedDigit, count);
    Fence();
    for (int64_t word = 0, at = 0; word < cells.Count(); ++word) {
      for (uint32_t done = 0; done < widths_[word];) {
        const uint32_t shift = at % kDigitBits;
        const uint32_t length = Least(widths_[word] - done, kDigitBits - shift);
        ShiftLeft(piece_, As<uint32_t>(cells.Plane(word)), 32 - done - length, count);
        Fence();
        ShiftRight(piece_, piece_, 32 - length, count);
        Fence();
        ShiftLeft(piece_, piece_, shift, count);
        Fence();
        const LocalTensor<int32_t> digit = digits_[at / kDigitBits * kCellStep];
        OrWords(digit, digit, As<int32_t>(piece_), count);
        done += length;
        at += length;
      }
    }
    return digits_;
  }

 private:
  LocalTensor<int32_t> digits_;
  LocalTensor<uint32_t> piece_;
  uint32_t widths_[kMostCellWords] = {};
  int64_t top_ = 0;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_cell_bits(GM_ADDR coors, GM_ADDR used,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  CellWords cells(dma, t, coors);
  Writer writer(dma, kMostRowTiles * kUsedLanes * 4);
  const LocalTensor<int32_t> seen = Allocate<int32_t>(kMostCellWords * kCellStep);
  if (t.units == 0) return;

  const Range tile = TileWithin(GetBlockIdx(), t.rows, t.places_tile);
  ZeroBytes(seen, kMostCellWords * kCellStep * 4);
  for (int64_t first = tile.begin; first < tile.end; first += kCellStep) {
    const int64_t count = Least(tile.end - first, kCellStep);
    cells.Read(first, count);
    for (int64_t word = 0; word < cells.Count(); ++word) {
      OrWords(seen[word * kCellStep], seen[word * kCellStep], cells.Plane(word), count);
    }
  }
  for (int64_t word = 0; word < cells.Count(); ++word) {
    JoinRows(seen[word * kCellStep], CeilDiv(Least(tile.Size(), kCellStep), kSumLanes), kSumLanes);
  }
  const Gm target(used, kMostRowTiles * kUsedLanes, kInt32);
  const Runs blocks(GetBlockIdx() * kUsedLanes, kSumLanes, kMostCellWords, kSumLanes, kCellStep);
  StoreNow(dma, target, blocks, seen);
  writer.Fill(target, ShareOf({t.units * kUsedLanes, kMostRowTiles * kUsedLanes}), 0);
}

extern "C" __global__ __aicore__ void ms_ops_cell_keys(GM_ADDR coors, GM_ADDR used, GM_ADDR keys,
                                                       GM_ADDR digits, GM_ADDR workspace,
                                                       GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  CellWords cells(dma, t, coors);
  KeyPacker packer;
  Writer writer(dma, 4);
  if (t.units == 0) return;

  const Gm bits(used, kMostRowTiles * kUsedLanes, kInt32);
  const int32_t length = packer.Measure(dma, bits, t.units, cells.Count());
  if (GetBlockIdx() == 0) writer.Fill(Gm(digits, 1, kInt32), {0, 1}, length);
  const Gm target(keys, kMostDigits * t.rows, kInt32);
  const Range tile = TileWithin(GetBlockIdx(), t.rows, t.places_tile);
  for (int64_t first = tile.begin; first < tile.end; first += kCellStep) {
    const int64_t count = Least(tile.end - first, kCellStep);
    cells.Read(first, count);
    StoreNow(dma, target, Runs(first, count, kMostDigits, t.rows, kCellStep),
             packer.Pack(cells, count));
  }
}
