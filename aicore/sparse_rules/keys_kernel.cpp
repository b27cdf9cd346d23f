// site_keys: for each site, the keys (common/site_layout.h) of the cells whose window holds it. A
// window of one cell gives the site's own key. A unit is a tile of rows.
//
// Along an axis, cell o reads the padded coordinate u at offset k if o * stride + k * dilation = u.
// That has at most one answer in each period of offsets. A slot chooses a period for every axis,
// and has N columns of the output. Where it has no answer on the grid, its key is dropped.
#include "../cells/cell_words.h"
#include "../common/masks.h"
#include "../common/site_layout.h"
#include "divide.h"

namespace ms_ops {

template <typename Tiling>
class SiteKeys {
 public:
  __aicore__ inline SiteKeys(Dma& dma, const Tiling& t, GM_ADDR sites)
      : t_(t),
        words_(dma, t, sites),
        quotients_(Allocate<int32_t>(kMostSiteAxes * kCellStep)),
        digits_(Allocate<int32_t>(kMostSiteAxes * kCellStep)),
        off_grid_(Allocate<int32_t>(kCellStep)),
        dropped_(Allocate<int32_t>(kCellStep)),
        cells_(Allocate<int32_t>(kCellStep)),
        scratch_(Allocate<int32_t>(kCellStep)),
        bits_(Allocate<uint8_t>(kCellStep / 8)) {}

  // Leaves each padded coordinate as a quotient and a remainder by its stride.
  __aicore__ inline void Read(int64_t first, int64_t count) {
    count_ = count;
    words_.Read(first, count);
    Not(As<uint16_t>(off_grid_), As<uint16_t>(words_.Kept()), 2 * count);
    Fence();
    for (int64_t axis = 0; axis < t_.axes; ++axis) {
      const Words low = Word(axis, 0);
      if (t_.axis_words > 1) MarkOutside(off_grid_, Word(axis, 1), 1);
      MarkOutside(off_grid_, low, t_.shape[axis]);
      Muls(low, low, static_cast<int32_t>(t_.scale[axis]), count);
      Fence();
      Adds(low, low, static_cast<int32_t>(t_.padding[axis]), count);
      Fence();
      if (t_.stride[axis] > 1) Divide(Quotients(axis), low, scratch_, t_.stride[axis], count);
    }
  }

  // A plane for each digit.
  __aicore__ inline const LocalTensor<int32_t>& OfSlot(int64_t slot) {
    CopyBytes(dropped_, off_grid_, count_ * 4);
    ZeroBytes(digits_, ((t_.digits - 1) * kCellStep + count_) * 4);
    for (int64_t axis = 0; axis < t_.axes; ++axis) {
      const int64_t period = t_.periods[axis], slots = CeilDiv(t_.kernel_size[axis], period);
      FindCells(axis, TileWithin(slot % slots, t_.kernel_size[axis], period));
      slot /= slots;
      MarkOutside(dropped_, cells_, t_.sides[axis]);
      Muls(cells_, cells_, static_cast<int32_t>(t_.weights[axis]), count_);
      Fence();
      Add(Digit(t_.digit_of[axis]), Digit(t_.digit_of[axis]), cells_, count_);
      Fence();
    }
    IntToFloat(As<float>(dropped_), dropped_, count_);
    MarkWhere(bits_, As<float>(dropped_), CMPMODE::GE, 0.0f, count_);
    for (int64_t digit = 0; digit < t_.digits; ++digit) {
      const LocalTensor<float> plane = As<float>(Digit(digit));
      KeepWhere(plane, bits_, plane, digit + 1 == t_.digits ? kDroppedBits : 0.0f, count_);
    }
    return digits_;
  }

 private:
  using Words = LocalTensor<int32_t>;

  // Select takes only floats. This one has the bits of `kDroppedDigit`.
  static constexpr float kDroppedBits = 2.0f;

  __aicore__ inline Words Word(int64_t axis, int64_t word) const {
    return words_.Plane((t_.axes - 1 - axis) * t_.axis_words + word);
  }
  __aicore__ inline Words Quotients(int64_t axis) const { return quotients_[axis * kCellStep]; }
  __aicore__ inline Words Digit(int64_t digit) const { return digits_[digit * kCellStep]; }

  // Sets the sign bit of `flags` where a value is not from 0 to `size` - 1.
  __aicore__ inline void MarkOutside(const Words& flags, const Words& values, int64_t size) const {
    Adds(scratch_, values, static_cast<int32_t>(-size), count_);
    Fence();
    Not(As<uint16_t>(scratch_), As<uint16_t>(scratch_), 2 * count_);
    OrWords(flags, flags, values, count_);
    OrWords(flags, flags, scratch_, count_);
  }

  // The cells that read each site at one of these offsets. They are negative where none does.
  __aicore__ inline void FindCells(int64_t axis, const Range& offsets) const {
    const int64_t stride = t_.stride[axis], dilation = t_.dilation[axis];
    if (stride == 1) {
      Adds(cells_, Word(axis, 0), static_cast<int32_t>(-offsets.begin * dilation), count_);
      return Fence();
    }
    Duplicate(cells_, -1, count_);
    for (int64_t offset = offsets.begin; offset < offsets.end; ++offset) {
      const int32_t whole = offset * dilation / stride, rest = offset * dilation % stride;
      CompareScalar(bits_, Word(axis, 0), rest, CMPMODE::EQ, RoundUp(count_, kLanes));
      Adds(scratch_, Quotients(axis), -whole, count_);
      Fence();
      TakeWhere(cells_, bits_, scratch_, count_);
    }
  }

  const Tiling& t_;
  CellWords words_;
  Words quotients_;
  Words digits_;
  Words off_grid_;  // Negative for a site off its own grid.
  Words dropped_;   // Also for one that has no cell in the slot.
  Words cells_;
  Words scratch_;
  Bits bits_;
  int64_t count_ = 0;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_site_keys(GM_ADDR sites, GM_ADDR keys,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  SiteKeys<decltype(t)> maker(dma, t, sites);
  if (t.units == 0) return;

  const int64_t columns = t.rows * t.reach;
  const Gm target(keys, t.digits * columns, kInt32);
  const Range tile = TileWithin(GetBlockIdx(), t.rows, t.rows_tile);
  for (int64_t first = tile.begin; first < tile.end; first += kCellStep) {
    const int64_t count = Least(tile.end - first, kCellStep);
    maker.Read(first, count);
    for (int64_t slot = 0; slot < t.reach; ++slot) {
      const Runs planes(slot * t.rows + first, count, t.digits, columns, kCellStep);
      StoreNow(dma, target, planes, maker.OfSlot(slot));
    }
  }
}
