// The tiling of rotate, which is its own gradient.
#include <utility>

#include "../common/tiling.h"
#include "axes.h"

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
      if (Cost() > least && Cost() > kGoodCost) continue;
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
  int64_t Words() const { return Most(PaddedWords(input_), PaddedWords(output_)); }

  Shape tile;

 private:
  static constexpr int64_t kMaxWords = 6144;
  // Values of `Cost`. A larger tile is taken if it is good, even where a smaller one is better, and
  // one that is about ideal is trimmed no further. A trim must lower the cost by `kClearGain`.
  static constexpr double kGoodCost = 1.08;
  static constexpr double kIdealCost = 1.04;
  static constexpr double kClearGain = 1.005;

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
      tile[axis] = Most(tile[axis], Least(sizes_[axis], wanted));
    }
  }

  bool Double(const Shape& order) {
    const int64_t axis = order[Cut(order)];
    const int64_t before = tile[axis];
    tile[axis] = Least(2 * before, sizes_[axis]);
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
        const int64_t shortest = Most(smallest[axis], best / 2);
        while (least > kIdealCost && --tile[axis] >= shortest) {
          if (Cost() * kClearGain > least || Words() > kMaxWords) continue;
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

// Sizes are the output's, and `inner` counts words.
struct RotateTiling : Tiling {
  using Tiling::Tiling;

  int32_t turns = Int("turns", 0, 3);
  const Shape in_bytes = FiveAxes();
  int32_t word_bytes = WidestWord(in_bytes[kInner]);
  int64_t outer = in_bytes[kOuter];
  int64_t rows = in_bytes[kRows];
  int64_t middle = in_bytes[kMiddle];
  int64_t columns = in_bytes[kColumns];
  int64_t inner = in_bytes[kInner] / word_bytes;
  const RotateTile chosen =
      RotateTile({outer, rows, middle, columns, inner}, word_bytes, turns % 2 == 1, chip);
  int64_t outer_tile = chosen.tile[kOuter];
  int64_t rows_tile = chosen.tile[kRows];
  int64_t middle_tile = chosen.tile[kMiddle];
  int64_t columns_tile = chosen.tile[kColumns];
  int64_t inner_tile = chosen.tile[kInner];
  int64_t tile_words = chosen.Words();
  const Launch launch = Launch(chosen.Units());

  // The output as the axes of axes.h, the last one in bytes. With no turn it is all one run.
  Shape FiveAxes() const {
    const Shape& shape = ShapeOf("rotated");
    if (turns == 0) return {1, 1, 1, 1, Product(shape) * ItemBytes("image")};
    const size_t row_axis = Int("row_axis");
    const size_t column_axis = Int("column_axis");
    return {Product(shape, 0, row_axis), shape[row_axis], Product(shape, row_axis + 1, column_axis),
            shape[column_axis], Product(shape, column_axis + 1) * ItemBytes("image")};
  }

  static int32_t WidestWord(int64_t run_bytes) {
    if (run_bytes % 4 == 0) return 4;
    return run_bytes % 2 == 0 ? 2 : 1;
  }
};

}  // namespace ms_ops
