// The host side of rotate, which is its own gradient.
#include "../common/host.h"

#include <utility>

#include "axes.h"

namespace optiling {

// Sizes are the output's, and `inner` counts words.
BEGIN_TILING_DATA_DEF(MsOpsRotateTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, outer);
TILING_DATA_FIELD_DEF(int64_t, outer_tile);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, middle);
TILING_DATA_FIELD_DEF(int64_t, middle_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int64_t, inner);
TILING_DATA_FIELD_DEF(int64_t, inner_tile);
TILING_DATA_FIELD_DEF(int64_t, tile_words);
TILING_DATA_FIELD_DEF(int32_t, word_bytes);
TILING_DATA_FIELD_DEF(int32_t, turns);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsRotate, MsOpsRotateTiling)

}  // namespace optiling

namespace ms_ops {

// Chooses a tile whose runs are long in the input and in the output, and that loads cores evenly.
class RotateTile {
 public:
  RotateTile(const Shape& sizes, int64_t word_bytes, bool transposes, const Chip& chip)
      : tile(kAxes, 1), sizes_(sizes), word_bytes_(word_bytes), chip_(chip), input_(output_) {
    if (transposes) std::swap(input_[kRows], input_[kColumns]);
    if (Product(sizes) == 0) return;
    // Two blocks, so that a short last tile can borrow one.
    Lengthen(output_, 2);
    Lengthen(input_, 1);
    const Shape smallest = tile;
    // Larger tiles cost less to start, but smaller ones share out more evenly.
    Shape best = smallest;
    double least = Cost();
    for (Shape grown = smallest; Double(input_) | Double(output_); tile = grown) {
      grown = tile;
      Trim(smallest);
      if (Cost() > least && Cost() > 1.08) continue;
      least = Cost();
      best = tile;
    }
    tile = best;
  }

  int64_t Units() const {
    int64_t units = 1;
    for (int64_t axis : output_) units *= CeilDiv(sizes_[axis], tile[axis]);
    return units;
  }

  // The most that a tile takes in UB, where each run is padded to whole blocks.
  int64_t Words() const { return Max(PaddedWords(input_), PaddedWords(output_)); }

  Shape tile;

 private:
  static constexpr int64_t kMaxWords = 6144;

  // The place in `order` of the axis where a tile's runs end.
  size_t Cut(const Shape& order) const {
    size_t place = kAxes - 1;
    while (place > 0 && tile[order[place]] >= sizes_[order[place]]) --place;
    return place;
  }

  int64_t PaddedWords(const Shape& order) const {
    int64_t words = 1;
    for (size_t place = kAxes; place-- > 0;) {
      words *= tile[order[place]];
      if (place == Cut(order)) words = RoundUp(words, kBlockBytes / word_bytes_);
    }
    return words;
  }

  void Lengthen(const Shape& order, int64_t blocks) {
    int64_t stride = word_bytes_;
    for (size_t place = kAxes; place-- > 0; stride *= sizes_[order[place]]) {
      const int64_t axis = order[place];
      const int64_t wanted = stride < kBlockBytes ? blocks * CeilDiv(kBlockBytes, stride) : 1;
      tile[axis] = Max(tile[axis], Min(sizes_[axis], wanted));
    }
  }

  bool Double(const Shape& order) {
    const int64_t axis = order[Cut(order)];
    const int64_t before = tile[axis];
    tile[axis] = Min(2 * before, sizes_[axis]);
    if (Words() > kMaxWords || Units() < chip_.cores) tile[axis] = before;
    return tile[axis] > before;
  }

  double Imbalance() const {
    return 1.0 * CeilDiv(Units(), chip_.cores) * chip_.cores * Product(tile) / Product(sizes_);
  }

  // The busiest core's time over the ideal, given that DMA and the Gather work in whole blocks.
  double Cost() const {
    return Imbalance() * (PaddedWords(input_) + PaddedWords(output_)) / (2 * Product(tile));
  }

  // Shortens one axis at a time, for as long as that clearly pays.
  void Trim(const Shape& smallest) {
    for (Shape before; before != tile;) {
      before = tile;
      for (int64_t axis : output_) {
        int64_t best = tile[axis];
        double least = Cost();
        const int64_t shortest = Max(smallest[axis], best / 2);
        while (least > 1.04 && --tile[axis] >= shortest) {
          if (Cost() * 1.005 > least || Words() > kMaxWords) continue;
          least = Cost();
          best = tile[axis];
        }
        tile[axis] = best;
      }
    }
  }

  Shape sizes_;
  int64_t word_bytes_;
  Chip chip_;
  Shape output_ = {kOuter, kRows, kMiddle, kColumns, kInner};
  Shape input_;
};

struct Rotate {
  using Tiling = optiling::MsOpsRotateTiling;

  static Signature Describe() {
    const Types types = {ge::DT_BOOL,     ge::DT_INT8,    ge::DT_UINT8, ge::DT_INT16,
                         ge::DT_UINT16,   ge::DT_FLOAT16, ge::DT_BF16,  ge::DT_INT32,
                         ge::DT_UINT32,   ge::DT_FLOAT,   ge::DT_INT64, ge::DT_UINT64,
                         ge::DT_COMPLEX64};
    return {{Typed("image", types)},
            {Like("rotated", 0)},
            {IntAttr("turns"), IntAttr("row_axis"), IntAttr("column_axis")}};
  }

  static Shapes Infer(const Call& call) {
    Shape shape = call.Input(0);
    const int64_t row_axis = call.Int(1);
    const int64_t column_axis = call.Int(2, row_axis + 1, static_cast<int64_t>(shape.size()) - 1);
    if (call.Int(0, 0, 3) % 2 == 1) std::swap(shape[row_axis], shape[column_axis]);
    return {shape};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Shape shape = Infer(call)[0];
    const int64_t turns = call.Int(0);
    const size_t row_axis = call.Int(1);
    const size_t column_axis = call.Int(2);
    Shape sizes = {Product(shape, 0, row_axis), shape[row_axis],
                   Product(shape, row_axis + 1, column_axis), shape[column_axis],
                   Product(shape, column_axis + 1) * call.ItemBytes(0)};
    if (turns == 0) sizes = {1, 1, 1, 1, Product(sizes)};
    const int64_t word_bytes = sizes[kInner] % 4 == 0 ? 4 : sizes[kInner] % 2 == 0 ? 2 : 1;
    sizes[kInner] /= word_bytes;

    const RotateTile chosen(sizes, word_bytes, turns % 2 == 1, chip);
    t.set_outer(sizes[kOuter]);
    t.set_outer_tile(chosen.tile[kOuter]);
    t.set_rows(sizes[kRows]);
    t.set_rows_tile(chosen.tile[kRows]);
    t.set_middle(sizes[kMiddle]);
    t.set_middle_tile(chosen.tile[kMiddle]);
    t.set_columns(sizes[kColumns]);
    t.set_columns_tile(chosen.tile[kColumns]);
    t.set_inner(sizes[kInner]);
    t.set_inner_tile(chosen.tile[kInner]);
    t.set_tile_words(chosen.Words());
    t.set_word_bytes(word_bytes);
    t.set_turns(turns);
    return Launch(chosen.Units());
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsRotate, ms_ops::Rotate);
OP_ADD(MsOpsRotate);
}  // namespace ops
