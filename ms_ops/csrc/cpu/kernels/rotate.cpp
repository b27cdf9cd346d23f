// The image is seen as [outer, rows, middle, columns] of items; an item is the bytes of all later
// axes, so the element type does not matter. A half turn reverses runs of a row. A quarter turn
// transposes tiles, reading or writing the rows in reverse. Each run or tile is put together in the
// L1 cache and then copied out in whole cache lines. Threads take ranges of runs or tiles.
#include <algorithm>
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

using simd::kLanes;
using simd::kPieceLanes;
using simd::Vec;

constexpr int kRunBytes = 4096;
constexpr int64_t kTileHeightBytes = 512, kTileWidthBytes = 512;
// Items up to this size are moved in one or two registers; larger ones are runs of their own.
constexpr int kSmallItemBytes = 64;

struct Image {
  explicit Image(const Call& call) : output(call.Output(0)) {
    const Tensor input = call.Input(0);
    const int row_axis = call.Int("row_axis"), column_axis = call.Int("column_axis");
    outer = input.size(0, row_axis);
    rows = input.dim(row_axis);
    middle = input.size(row_axis + 1, column_axis);
    columns = input.dim(column_axis);
    item = input.size(column_axis + 1, input.rank) * input.item_bytes;
    source = input.as<char>();
    source_end = source + input.size() * input.item_bytes;
  }

  Tensor output;
  int64_t outer, rows, middle, columns, item;
  const char *source, *source_end;
};

// Moves `count` items that lie `step` bytes apart into a row. A move is kMove bytes, at least an
// item: the next move overwrites the excess, and the stage has room for the last one's.
template <int kMove>
void MoveItems(const char* source, int64_t step, int64_t count, int64_t item, char* row) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) std::memcpy(row + i * item, source + i * step, kMove);
}

void CollectItems(const Image& image, const char* source, int64_t step, int64_t count, char* row) {
  const int64_t item = image.item;
  const char* highest = std::max(source, source + (count - 1) * step);
  if (image.source_end - highest < kSmallItemBytes) {  // The excess would be read past the image.
    for (int64_t i = 0; i < count; ++i) std::memcpy(row + i * item, source + i * step, item);
    return;
  }
  if (item <= 4) return MoveItems<4>(source, step, count, item, row);
  if (item <= 8) return MoveItems<8>(source, step, count, item, row);
  if (item <= 16) return MoveItems<16>(source, step, count, item, row);
  if (item <= 32) return MoveItems<32>(source, step, count, item, row);
  MoveItems<kSmallItemBytes>(source, step, count, item, row);
}

// Calls `body(T{})` if items are the size of an integer type T, so that a vector holds whole ones.
template <class Body>
void IfItemsAreLanes(const Image& image, const Body& body) {
  if (image.item == 1) body(uint8_t{});
  if (image.item == 2) body(uint16_t{});
  if (image.item == 4) body(uint32_t{});
  if (image.item == 8) body(uint64_t{});
}

// Items that are only aligned to their elements may not be read through a T*.
template <class T>
MS_OPS_INLINE void StoreItems(char* target, Vec<T> items) {
  simd::Store(target, (Vec<char>)items);
}

void ReverseRun(const Image& image, const char* run, int64_t count, char* stage) {
  int64_t done = 0;
  IfItemsAreLanes(image, [&](auto tag) {
    using T = decltype(tag);
    for (; done + kLanes<T> <= count; done += kLanes<T>) {
      const auto items = (Vec<T>)simd::Load(run + (count - done - kLanes<T>)*sizeof(T));
      StoreItems<T>(stage + done * sizeof(T), simd::Reverse(items));
    }
  });
  if (done == count) return;
  const int64_t item = image.item;
  CollectItems(image, run + (count - done - 1) * item, -item, count - done, stage + done * item);
}

// Row c of the stage gets column c of the source.
void TransposeTile(const Image& image, const char* source, int64_t row_step, int64_t rows,
                   int64_t columns, char* stage, int64_t stage_step) {
  bool done = false;
  IfItemsAreLanes(image, [&](auto tag) {
    using T = decltype(tag);
    constexpr int kAcross = kPieceLanes<T>, kDown = kLanes<T>;
    done = rows >= kDown && columns >= kAcross;
    // The last square of each direction steps back to fit, and repeats some work.
    for (int64_t down = 0; done && down < rows; down += kDown) {
      const int64_t row = std::min(down, rows - kDown);
      for (int64_t across = 0; across < columns; across += kAcross) {
        const int64_t column = std::min(across, columns - kAcross);
        const char* corner = source + row * row_step + column * sizeof(T);
        Vec<T> square[kAcross];
        simd::LoadColumns<T>(square, [&](int lane) { return corner + lane * row_step; });
#pragma GCC unroll 16
        for (int k = 0; k < kAcross; ++k) {
          StoreItems<T>(stage + (column + k) * stage_step + row * sizeof(T), square[k]);
        }
      }
    }
  });
  for (int64_t column = 0; !done && column < columns; ++column) {
    CollectItems(image, source + column * image.item, row_step, rows, stage + column * stage_step);
  }
}

void Copy(const Image& image) {
  ParallelFor(image.source_end - image.source, 1 << 19, [&](int64_t begin, int64_t end) {
    Writer(image.output).Copy(image.output.as<char>() + begin, image.source + begin, end - begin);
  });
}

void TurnLargeItems(const Image& image, int turns) {
  const int64_t item = image.item, middle = image.middle;
  const int64_t rows = turns == 2 ? image.rows : image.columns;
  const int64_t columns = turns == 2 ? image.columns : image.rows;
  const int64_t row_step = middle * image.columns * item;
  // How far the source moves with each row and each column of the output.
  const int64_t down = turns == 1 ? item : turns == 2 ? -row_step : -item;
  const int64_t across = turns == 1 ? -row_step : turns == 2 ? -item : row_step;
  const int64_t origin = std::max(-down, {}) * (rows - 1) + std::max(-across, {}) * (columns - 1);
  const int64_t items = image.outer * rows * middle * columns;
  ParallelFor(items, GrainFor(5 + 0.1 * item), [&](int64_t begin, int64_t end) {
    const Writer writer(image.output);
    while (begin < end) {
      const int64_t line = begin / columns, plane = line / middle;
      const char* source = image.source + plane / rows * image.rows * row_step + origin +
                           plane % rows * down + line % middle * image.columns * item;
      for (int64_t column = begin % columns; column < columns && begin < end; ++column, ++begin) {
        writer.Copy(image.output.as<char>() + begin * item, source + column * across, item);
      }
    }
  });
}

void TurnHalf(Image image) {
  if (image.middle == 1) image.columns *= std::exchange(image.rows, 1);
  const int64_t item = image.item, columns = image.columns, middle = image.middle;
  const int64_t run = std::min(columns, kRunBytes / item), runs = CeilDiv(columns, run);
  const int64_t lines = image.outer * image.rows * middle;
  ParallelFor(lines * runs, GrainFor(20 + 0.1 * run * item), [&](int64_t begin, int64_t end) {
    const Writer writer(image.output);
    alignas(simd::kLineBytes) char stage[kRunBytes + kSmallItemBytes];
    for (int64_t index = begin; index < end; ++index) {
      const int64_t line = index / runs, column = index % runs * run;
      const int64_t count = std::min(run, columns - column), row = line / middle % image.rows;
      const int64_t mirrored = line + (image.rows - 1 - 2 * row) * middle;
      ReverseRun(image, image.source + ((mirrored + 1) * columns - column - count) * item, count,
                 stage);
      writer.Copy(image.output.as<char>() + (line * columns + column) * item, stage, count * item);
    }
  });
}

void TurnQuarter(const Image& image, bool clockwise) {
  const int64_t item = image.item, rows = image.rows, columns = image.columns;
  const int64_t source_step = image.middle * columns * item;
  const int64_t target_step = image.middle * rows * item;
  // A tile is `height` rows of the source by `width` columns.
  const int64_t height = std::min(rows, kTileHeightBytes / item);
  const int64_t width = std::min(columns, kTileWidthBytes / item);
  const int64_t tiles_down = CeilDiv(rows, height), tiles = tiles_down * CeilDiv(columns, width);
  const int64_t count = image.outer * image.middle * tiles;
  ParallelFor(count, GrainFor(30 + 0.2 * height * width * item), [&](int64_t begin, int64_t end) {
    const Writer writer(image.output);
    // An odd number of lines, so that the rows do not compete for the same cache sets.
    const int64_t stage_step =
        (CeilDiv(height * item + kSmallItemBytes, simd::kLineBytes) | 1) * simd::kLineBytes;
    const Tile<char> stage(width * stage_step);
    for (int64_t index = begin; index < end; ++index) {
      const int64_t plane = index / tiles, middle = plane % image.middle;
      const int64_t start = plane / image.middle * rows * source_step;
      // Rows count from the bottom in a clockwise turn.
      const int64_t row = index % tiles % tiles_down * height;
      const int64_t column = index % tiles / tiles_down * width;
      const int64_t tile_rows = std::min(height, rows - row);
      const int64_t tile_columns = std::min(width, columns - column);
      const char* source = image.source + start + (middle * columns + column) * item +
                           (clockwise ? rows - 1 - row : row) * source_step;
      TransposeTile(image, source, clockwise ? -source_step : source_step, tile_rows, tile_columns,
                    stage.data(), stage_step);
      char* target = image.output.as<char>() + start + (middle * rows + row) * item;
      for (int64_t c = 0; c < tile_columns; ++c) {
        const int64_t target_row = clockwise ? column + c : columns - 1 - column - c;
        writer.Copy(target + target_row * target_step, stage.data() + c * stage_step,
                    tile_rows * item);
      }
    }
  });
}

}  // namespace

MS_OPS_KERNEL(rotate) {
  if (call.Input(0).size() == 0) return;
  const Image image(call);
  const int turns = call.Int("turns");
  if (turns == 0) return Copy(image);
  if (image.item > kSmallItemBytes) return TurnLargeItems(image, turns);
  if (turns == 2) return TurnHalf(image);
  TurnQuarter(image, turns == 1);
}

}  // namespace ms_ops
