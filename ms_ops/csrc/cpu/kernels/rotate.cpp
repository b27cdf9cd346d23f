// The image is seen as [outer, rows, middle, columns] of items; an item is the bytes of all later
// axes, so the element type does not matter. A half turn reverses runs of a row. A quarter turn
// transposes strips of rows, each just tall enough to give every output row whole cache lines, so
// that reading and writing go on together as they do in a copy. Threads take runs or strips.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

using simd::kLanes;
using simd::kLineBytes;
using simd::kPieceLanes;
using simd::Vec;

constexpr int kRunBytes = 4096;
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

// How vectors hold items of kItem bytes: one to a lane, and for RGB pixels with a byte to spare.
template <class T, int Item = sizeof(T)>
struct Lanes {
  using Type = T;
  static constexpr int kItem = Item;
  static constexpr bool kPadded = Item != sizeof(T);
  static constexpr int kColumns = kPieceLanes<T>;

  MS_OPS_INLINE static Vec<T> Load(const char* source, int64_t piece_step) {
    const auto bytes = simd::JoinPieces<char>(
        [&](int piece) { return (simd::Piece)simd::Load<char, 16>(source + piece * piece_step); });
    if constexpr (!kPadded) return (Vec<T>)bytes;
    return (Vec<T>)simd::Shuffle(bytes, bytes, [](int i) { return i - i % 16 / 4; });
  }

  // Writes a whole vector's bytes, even if the items are fewer.
  MS_OPS_INLINE static void Store(char* target, Vec<T> items) {
    if constexpr (kPadded) {
      const auto bytes = (Vec<char>)items;
      items = (Vec<T>)simd::Shuffle(bytes, bytes,
                                    [](int i) { return i % 16 < 12 ? i + i % 16 / 3 : i; });
      items = simd::Shuffle(items, items, [](int i) { return (i + i / 3) % kLanes<T>; });
    }
    simd::Store(target, (Vec<char>)items);
  }

  // Row k of the stage gets column k of the source. The last square steps back to fit.
  MS_OPS_INLINE static void Transpose(const Image&, const char* source, int64_t row_step,
                                      int64_t rows, char* stage, int64_t stage_step) {
    for (int64_t next = 0; next < rows; next += kLanes<T>) {
      const int64_t row = std::min(next, rows - kLanes<T>);
      Vec<T> square[kColumns];
#pragma GCC unroll 16
      for (int k = 0; k < kColumns; ++k)
        square[k] = Load(source + (row + k) * row_step, kColumns * row_step);
      simd::TransposePieces<T>(square);
#pragma GCC unroll 16
      for (int k = 0; k < kColumns; ++k) Store(stage + k * stage_step + row * kItem, square[k]);
    }
  }
};

// Stands in for Lanes where there is none, or too few items to fill one.
struct SingleItems {
  static constexpr int kColumns = 1;

  static void Transpose(const Image& image, const char* source, int64_t row_step, int64_t rows,
                        char* stage, int64_t) {
    CollectItems(image, source, row_step, rows, stage);
  }
};

// Calls `body(Lanes())` if there is one for these items. It may read a little past `highest`.
template <class Body>
void IfItemsAreLanes(const Image& image, const char* highest, const Body& body) {
  if (image.item == 1) body(Lanes<uint8_t>());
  if (image.item == 2) body(Lanes<uint16_t>());
  if (image.item == 4) body(Lanes<uint32_t>());
  if (image.item == 8) body(Lanes<uint64_t>());
  if constexpr (simd::kShufflesBytes) {
    if (image.item == 3 && image.source_end - highest >= 8) body(Lanes<uint32_t, 3>());
  }
}

void ReverseRun(const Image& image, const char* run, int64_t count, char* stage) {
  const int64_t item = image.item;
  int64_t done = 0;
  IfItemsAreLanes(image, run + (count - 1) * item, [&](auto lanes) {
    using L = decltype(lanes);
    using T = typename L::Type;
    for (; done + kLanes<T> <= count; done += kLanes<T>) {
      const char* source = run + (count - done - kLanes<T>)*L::kItem;
      simd::Prefetch(source, -kRunBytes);
      L::Store(stage + done * L::kItem, simd::Reverse(L::Load(source, kPieceLanes<T> * L::kItem)));
    }
  });
  if (done == count) return;
  CollectItems(image, run + (count - done - 1) * item, -item, count - done, stage + done * item);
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
        for (int64_t i = 0; i < std::min<int64_t>(item, 4 * kLineBytes); i += kLineBytes)
          simd::Prefetch(source, (column + 8) * across + i);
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

// Some rows and columns of one plane of the source, in the order that they are written in.
struct Strip {
  const char* source;
  char* target;
  int64_t row_step, column_step, rows, columns;
  // An output row need not start on a cache line. The bytes past its last whole line then wait in
  // `carry`, a line for each column, for the strip that continues it.
  char* carry;
  bool continues, is_continued;
};

// `stage` has a row for each of `L::kColumns`, with a line to spare before it.
template <class L>
void TurnStrip(const Image& image, Strip strip, char* stage, int64_t stage_step,
               const Writer& writer) {
  const int64_t item = image.item, bytes = strip.rows * item;
  const bool whole_lines = strip.continues && strip.is_continued && writer.streams();
  int64_t fetch_row = 0, fetch_byte = 0, fetch_due = 0;
  for (int64_t next = 0; next < strip.columns; next += L::kColumns) {
    // The next strip is fetched at the pace that this one is read.
    for (fetch_due += L::kColumns * bytes; fetch_due > 0; fetch_due -= kLineBytes) {
      simd::PrefetchFar(strip.source, (strip.rows + fetch_row) * strip.row_step + fetch_byte);
      if (++fetch_row == strip.rows) fetch_row = 0, fetch_byte += kLineBytes;
    }
    const int64_t first = std::min(next, strip.columns - L::kColumns);
    L::Transpose(image, strip.source + first * item, strip.row_step, strip.rows, stage, stage_step);
    for (int64_t column = next; column < first + L::kColumns; ++column) {
      char* row = stage + (column - first) * stage_step;
      char* target = strip.target + column * strip.column_step;
      char* carry = strip.carry + column * kLineBytes;
      const int64_t before = strip.continues ? BytesIntoLine(target) : 0;
      const int64_t after = strip.is_continued ? BytesIntoLine(target + bytes) : 0;
      if (before > 0) std::memcpy(row - kLineBytes, carry, kLineBytes);
      if (after > 0) std::memcpy(carry, row + bytes - kLineBytes, kLineBytes);
      if (whole_lines) {
        for (int64_t i = -before; i < bytes - after; i += kLineBytes)
          simd::StreamLine(target + i, row + i);
      } else {
        writer.Copy(target - before, row - before, before + bytes - after);
      }
    }
  }
}

void TurnQuarter(const Image& image, bool clockwise) {
  // A strip's output rows should all stay in the address translation cache.
  constexpr int64_t kMaxColumns = 1024, kMaxStageRows = 16, kShortRowBytes = 512;
  const int64_t item = image.item, rows = image.rows, columns = image.columns;
  const int64_t source_step = image.middle * columns * item;
  const int64_t target_step = image.middle * rows * item;
  const int64_t panels = CeilDiv(columns, std::min(kMaxColumns, kRunBytes / item));
  const int64_t width = CeilDiv(columns, panels);
  // The first strip also takes the `lead` rows that reach a cache line, and the last one the rest.
  const int64_t height = std::max<int64_t>(kLineBytes / std::gcd<int64_t>(item, kLineBytes), 16);
  const int64_t strips =
      rows * item <= kShortRowBytes ? 1 : std::max<int64_t>(rows / height - 1, 1);
  int64_t lead = height - 1;
  while (lead > 0 && (uintptr_t(image.output.data) + lead * item) % kLineBytes != 0) --lead;
  const auto first_row = [&](int64_t strip) {
    return strip == 0 ? 0 : strip == strips ? rows : lead + strip * height;
  };
  const int64_t tallest = strips == 1 ? rows : 3 * height;
  const int64_t stage_step =
      (CeilDiv(tallest * item + kSmallItemBytes, kLineBytes) + 1) * kLineBytes;

  const int64_t count = image.outer * image.middle * panels * strips;
  const int64_t grain = GrainFor(30 + 0.1 * rows / strips * width * item);
  ParallelFor(
      count, std::max(grain, std::min<int64_t>(strips, 8)), [&](int64_t begin, int64_t end) {
        const Writer writer(image.output);
        const Tile<char> stage(kMaxStageRows * stage_step), carry(width * kLineBytes);
        for (int64_t index = begin; index < end; ++index) {
          const int64_t nth = index % strips, panel = index / strips, plane = panel / panels;
          const int64_t start = plane / image.middle * rows * source_step,
                        middle = plane % image.middle;
          const int64_t row = first_row(nth), column = panel % panels * width;
          Strip strip;
          strip.rows = first_row(nth + 1) - row;
          strip.columns = std::min(width, columns - column);
          // A clockwise turn reads from the bottom up; the other writes from the bottom up.
          strip.row_step = clockwise ? -source_step : source_step;
          strip.column_step = clockwise ? target_step : -target_step;
          strip.source = image.source + start + (clockwise ? rows - 1 - row : row) * source_step +
                         (middle * columns + column) * item;
          strip.target = image.output.as<char>() + start +
                         (clockwise ? column : columns - 1 - column) * target_step +
                         (middle * rows + row) * item;
          strip.carry = carry.data();
          strip.continues = nth > 0 && index > begin;
          strip.is_continued = nth + 1 < strips && index + 1 < end;

          auto turn = TurnStrip<SingleItems>;
          const char* lowest_row = strip.source + (clockwise ? 0 : (strip.rows - 1) * source_step);
          IfItemsAreLanes(image, lowest_row + (strip.columns - 1) * item, [&](auto lanes) {
            using L = decltype(lanes);
            if (strip.rows >= kLanes<typename L::Type> && strip.columns >= L::kColumns)
              turn = TurnStrip<L>;
          });
          turn(image, strip, stage.data() + kLineBytes, stage_step, writer);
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
