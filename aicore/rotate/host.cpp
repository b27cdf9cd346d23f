// The tiling of rotate, which is its own gradient.
#include <utility>

#include "../common/planes_plan.h"
#include "../common/tiling.h"
#include "axes.h"

namespace ms_ops {

// Chooses the tile for gathered.h, by trying lengths for its runs in the input and in the output.
class GatheredTile {
 public:
  GatheredTile(const Shape& sizes, int64_t word_bytes, int32_t turns, const Chip& chip)
      : best(Shape(kAxes, 1)), sizes_(sizes), word_bytes_(word_bytes), turns_(turns), chip_(chip) {
    if (turns % 2 == 1) std::swap(input_[kRows], input_[kColumns]);
    if (Product(sizes) == 0) return;
    // Two blocks, so that a short last tile can borrow one.
    Shape smallest = best.choice;
    for (size_t place = kAxes, stride = word_bytes; place-- > 0 && stride < kBlockBytes;) {
      smallest[place] = Least(sizes[place], 2 * CeilDiv(kBlockBytes, stride));
      stride *= sizes[place];
    }
    const int64_t block = kBlockBytes / word_bytes;
    const int64_t longest = Least(2 * Product(sizes) + block, kMaxWords);
    for (int64_t stored = block; stored <= longest; stored = NextTry(stored, block)) {
      const Shape storing = Lengthened(smallest, output_, stored);
      const int64_t limit = input_ == output_ ? 1 : longest;
      for (int64_t loaded = 1; loaded <= limit; loaded = NextTry(loaded, block)) {
        const Shape tile = Lengthened(storing, input_, loaded);
        if (Words(tile) > kMaxWords) break;
        best.Offer(tile, Cycles(tile));
      }
    }
  }

  int64_t Units(const Shape& tile) const {
    int64_t units = 1;
    for (int64_t axis : output_) units *= CeilDiv(sizes_[axis], tile[axis]);
    return units;
  }

  // The most that a tile takes in UB, where each run is padded to whole blocks.
  int64_t Words(const Shape& tile) const {
    return Most(PaddedWords(tile, input_), PaddedWords(tile, output_));
  }

  Cheapest<Shape> best;

 private:
  static constexpr int64_t kMaxWords = 7168;

  // How a tile lies in one of the tensors.
  struct Side {
    int64_t run_words = 1, runs = 1;
    int64_t runs_in_a_copy = 1;
    bool ragged = false;
  };

  Side SideOf(const Shape& tile, const Shape& order) const {
    Side side;
    size_t place = kAxes - 1;
    while (place > 0 && tile[order[place]] >= sizes_[order[place]]) {
      side.run_words *= sizes_[order[place--]];
    }
    const int64_t line_words = side.run_words * sizes_[order[place]];
    side.run_words *= tile[order[place]];
    side.ragged = (line_words | side.run_words) * word_bytes_ % kBlockBytes != 0;
    while (place-- > 0) {
      side.runs *= tile[order[place]];
      side.runs_in_a_copy = Most(side.runs_in_a_copy, tile[order[place]]);
    }
    return side;
  }

  int64_t PaddedWords(const Shape& tile, const Shape& order) const {
    const Side side = SideOf(tile, order);
    return side.runs * RoundUp(side.run_words, kBlockBytes / word_bytes_);
  }

  // With runs of about `words`, cut so that an axis's tiles are about equally long.
  Shape Lengthened(Shape tile, const Shape& order, int64_t words) const {
    for (size_t place = kAxes; place-- > 0 && words > 1; words /= sizes_[order[place]]) {
      const int64_t axis = order[place];
      const int64_t step = words >= 2 * kBlockBytes ? kBlockBytes / word_bytes_ : 1;
      const int64_t even = Chip::LongestTile(sizes_[axis], words, step);
      tile[axis] = Most(tile[axis], Least(even, sizes_[axis]));
    }
    return tile;
  }

  double Cycles(const Shape& tile) const {
    const Side from = SideOf(tile, input_), to = SideOf(tile, output_);
    const int64_t words = PaddedWords(tile, output_);
    StepCost cost;
    cost.Load(from.runs_in_a_copy, from.run_words * word_bytes_, from.ragged,
              from.runs / from.runs_in_a_copy);
    cost.Store(to.runs_in_a_copy, to.run_words * word_bytes_, to.ragged,
               to.runs / to.runs_in_a_copy);
    if (turns_ == 0) return LaunchCycles(chip_, Units(tile), cost);
    cost.Gather(1, words).Vector(word_bytes_ == 1 ? 2 : 0, 2 * words);
    const int64_t axes = kAxes - std::count(tile.begin(), tile.end(), 1);
    return TableCycles(words, 2 * axes) + LaunchCycles(chip_, Units(tile), cost);
  }

  Shape sizes_;
  int64_t word_bytes_;
  int32_t turns_;
  Chip chip_;
  Shape output_ = {kOuter, kRows, kMiddle, kColumns, kInner};
  Shape input_ = output_;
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
  const GatheredTile gathered =
      GatheredTile({outer, rows, middle, columns, inner}, word_bytes, turns, chip);
  const Cheapest<TileShape> planes = PlanPlanes(
      {outer * middle, rows, columns, in_bytes[kInner], word_bytes, turns % 2 == 1, middle == 1},
      chip);
  int32_t by_planes = turns != 0 && planes.cycles < gathered.best.cycles;
  const Shape tile = by_planes ? Shape{1, planes.choice.rows, 1, planes.choice.columns, inner}
                               : gathered.best.choice;
  int64_t outer_tile = tile[kOuter];
  int64_t rows_tile = tile[kRows];
  int64_t middle_tile = tile[kMiddle];
  int64_t columns_tile = tile[kColumns];
  int64_t inner_tile = tile[kInner];
  int64_t tile_words = gathered.Words(gathered.best.choice);
  const Launch launch = Launch(gathered.Units(tile));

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
