// The image is seen as [outer, rows, middle, columns] of items; an item is the bytes of all later
// axes, so the element type does not matter. A half turn reverses runs of a row. A quarter turn of
// an image that fits the cache transposes groups of columns straight into the output. For a larger
// one it transposes strips of rows, each just tall enough to give every output row whole cache
// lines to stream, so that reading and writing go on together as they do in a copy. What is
// streamed is first put together in a small buffer, the stage. Threads take runs, groups or strips.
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
using simd::kSegmentLanes;
using simd::Vec;

constexpr int kRunBytes = 4096;
// Items up to this size are moved in one or two registers; larger ones are runs of their own.
constexpr int kSmallItemBytes = 64;
// An image up to this size is likely to share the last-level cache with its result, which ordinary
// stores then write faster than streaming ones. Items under four bytes gain the most from skipping
// the stage, so for them the limit is twice this.
constexpr int64_t kCachedBytes = 4 << 20;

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

  bool FitsCache() const { return source_end - source <= (item < 4 ? 2 : 1) * kCachedBytes; }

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
  static constexpr int kColumns = kSegmentLanes<T>;
  // How many items past its own a load or a store may touch.
  static constexpr int kExcess = (simd::kBytes + Item - 1) / Item - kLanes<T>;

  MS_OPS_INLINE static Vec<T> Load(const char* source, int64_t segment_step) {
    const auto bytes = simd::JoinSegments<char>([&](int segment) {
      return (simd::Segment)simd::Load<char, 16>(source + segment * segment_step);
    });
    if constexpr (!kPadded) return (Vec<T>)bytes;
    // Spreads each segment's first four pixels over its four lanes: lane k starts at byte 3 * k.
    const auto spread = [](int byte) { return byte - byte % 16 / 4; };
    return (Vec<T>)simd::Shuffle(bytes, bytes, spread);
  }

  // Writes up to kExcess items too many.
  MS_OPS_INLINE static void Store(char* target, Vec<T> items) {
    if constexpr (kPadded) {
      const auto bytes = (Vec<char>)items;
      // Dropping every fourth byte leaves each segment's pixels in its first three lanes. Dropping
      // every fourth lane then joins the segments.
      const auto drop_bytes = [](int byte) { return byte % 16 < 12 ? byte + byte % 16 / 3 : byte; };
      const auto drop_lanes = [](int lane) { return (lane + lane / 3) % kLanes<T>; };
      items = (Vec<T>)simd::Shuffle(bytes, bytes, drop_bytes);
      items = simd::Shuffle(items, items, drop_lanes);
    }
    simd::Store(target, (Vec<char>)items);
  }

  // Row k of the target gets a vector's worth of column k of the source.
  MS_OPS_INLINE static void TransposeSquare(const char* source, int64_t row_step, char* target,
                                            int64_t target_step) {
    Vec<T> square[kColumns];
#pragma GCC unroll 16
    for (int k = 0; k < kColumns; ++k) square[k] = Load(source + k * row_step, kColumns * row_step);
    simd::TransposeSegments<T>(square);
#pragma GCC unroll 16
    for (int k = 0; k < kColumns; ++k) Store(target + k * target_step, square[k]);
  }

  // The same for any number of rows. The last square steps back to fit.
  MS_OPS_INLINE static void Transpose(const Image&, const char* source, int64_t row_step,
                                      int64_t rows, char* stage, int64_t stage_step) {
    for (int64_t next = 0; next < rows; next += kLanes<T>) {
      const int64_t row = std::min(next, rows - kLanes<T>);
      TransposeSquare(source + row * row_step, row_step, stage + row * kItem, stage_step);
    }
  }
};

// Stands in for Lanes where no vector holds items of this size, or there are too few to fill one.
struct SingleItems {
  static constexpr int kColumns = 1;

  static void Transpose(const Image& image, const char* source, int64_t row_step, int64_t rows,
                        char* stage, int64_t) {
    CollectItems(image, source, row_step, rows, stage);
  }
};

// Calls `body(Lanes())` if there is one for these items.
template <class Body>
void IfItemsAreLanes(const Image& image, const Body& body) {
  if (image.item == 1) body(Lanes<uint8_t>());
  if (image.item == 2) body(Lanes<uint16_t>());
  if (image.item == 4) body(Lanes<uint32_t>());
  if (image.item == 8) body(Lanes<uint64_t>());
  if constexpr (simd::kShufflesBytes) {
    if (image.item == 3) body(Lanes<uint32_t, 3>());
  }
}

// Reverses five RGB pixels that end a segment, and so start at its byte 1: which byte of it becomes
// `byte` of the result. The result's last byte is spare.
constexpr int MirroredRgbByte(int byte) {
  constexpr int kPixels = 5, kFirstByte = 1;
  const int pixel = byte / 3, colour = byte % 3;
  return pixel < kPixels ? kFirstByte + 3 * (kPixels - 1 - pixel) + colour : 0;
}

// Writes the `count` items before `end` in reverse, and nothing else.
template <class L>
void ReverseLanes(const Image&, const char* end, int64_t count, char* target) {
  using T = typename L::Type;
  if constexpr (L::kPadded && simd::kBytes == 64) {
    // Only vectors this long repay their further shuffles. Each is loaded with the pixels before
    // it.
    constexpr int kPixels = kLanes<T>, kFirstLane = kPixels / 4;
    for (; count >= kPixels + L::kExcess; count -= kPixels) {
      simd::Prefetch(end, -kRunBytes);
      const auto lanes = (Vec<T>)simd::Load(end - simd::kBytes);
      // Four pixels to a segment, the last ones first; then each segment's in reverse.
      const auto spread = [](int lane) { return kFirstLane + 3 * (3 - lane / 4) + lane % 4 % 3; };
      const auto mirror = [](int byte) {
        return byte % 16 < 12 ? byte / 16 * 16 + 3 * (3 - byte % 16 / 3) + byte % 16 % 3 : byte;
      };
      const auto join = [](int lane) { return (lane + lane / 3) % kPixels; };
      const auto bytes = (Vec<char>)simd::Shuffle(lanes, lanes, spread);
      const auto mirrored = (Vec<T>)simd::Shuffle(bytes, bytes, mirror);
      simd::Store(target, (Vec<char>)simd::Shuffle(mirrored, mirrored, join));
      end -= 3 * kPixels, target += 3 * kPixels;
    }
  }
  // Five RGB pixels fit a segment. Its spare byte belongs to the pixel that comes next.
  constexpr int kAtOnce = L::kPadded ? 5 : kLanes<T>, kStep = kAtOnce * L::kItem;
#pragma GCC unroll 4
  for (; count >= kAtOnce + L::kPadded; count -= kAtOnce, end -= kStep, target += kStep) {
    simd::Prefetch(end, -kRunBytes);
    if constexpr (L::kPadded) {
      const auto bytes = simd::Load<char, 16>(end - 16);
      const auto mirror = [](int byte) { return MirroredRgbByte(byte); };
      simd::Store(target, simd::Shuffle(bytes, bytes, mirror));
    } else {
      L::Store(target, simd::Reverse((Vec<T>)simd::Load(end - kStep)));
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(target + i * L::kItem, end - (i + 1) * L::kItem, L::kItem);
  }
}

// The same for any small items, into a stage with room for one more.
void ReverseItems(const Image& image, const char* end, int64_t count, char* stage) {
  CollectItems(image, end - image.item, -image.item, count, stage);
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
  const int64_t down_by_turns[] = {row_step, item, -row_step, -item};
  const int64_t across_by_turns[] = {item, -row_step, -item, row_step};
  const int64_t down = down_by_turns[turns], across = across_by_turns[turns];
  // Where the output's first item is: at the far end of each axis that runs backwards.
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

// How many items from `address` reach the start of a cache line; 0 if no number does.
int64_t ItemsToLine(const void* address, int64_t item) {
  for (int64_t items = 0; items < kLineBytes; ++items) {
    if ((uintptr_t(address) + items * item) % kLineBytes == 0) return items;
  }
  return 0;
}

void TurnHalf(Image image) {
  if (image.middle == 1) image.columns *= std::exchange(image.rows, 1);
  const int64_t item = image.item, columns = image.columns, middle = image.middle;
  const int64_t span = std::min(columns, 16 * kRunBytes / item), spans = CeilDiv(columns, span);
  const int64_t lines = image.outer * image.rows * middle;
  auto reverse = ReverseItems;
  IfItemsAreLanes(image, [&](auto lanes) { reverse = ReverseLanes<decltype(lanes)>; });
  const bool direct = image.FitsCache() && reverse != ReverseItems;
  // Every staged run but a span's first and last is whole cache lines.
  const int64_t run =
      direct ? span : std::max<int64_t>(kRunBytes / 2 / kLineBytes / item, 1) * kLineBytes;
  ParallelFor(lines * spans, GrainFor(20 + 0.05 * span * item), [&](int64_t begin, int64_t end) {
    const Writer writer(image.output);
    alignas(kLineBytes) char stage[kRunBytes + kSmallItemBytes];
    for (int64_t index = begin; index < end; ++index) {
      const int64_t line = index / spans, column = index % spans * span;
      const int64_t count = std::min(span, columns - column), row = line / middle % image.rows;
      const int64_t mirrored = line + (image.rows - 1 - 2 * row) * middle;
      const char* source_end = image.source + ((mirrored + 1) * columns - column) * item;
      char* target = image.output.as<char>() + (line * columns + column) * item;
      const int64_t lead = count > run ? ItemsToLine(target, item) : 0;
      for (int64_t done = 0, size; done < count; done += size, target += size * item) {
        size = std::min(done < lead ? lead : run, count - done);
        reverse(image, source_end - done * item, size, direct ? target : stage);
        if (!direct) writer.Copy(target, stage, size * item);
      }
    }
  });
}

// One [rows, columns] of the source, with rows in the order that a quarter turn writes them in.
struct Plane {
  // A clockwise turn reads from the bottom up; the other writes from the bottom up.
  Plane(const Image& image, int64_t index, bool clockwise) {
    const int64_t source_row = image.columns * image.item, target_row = image.rows * image.item;
    const int64_t middle = index % image.middle, start = (index - middle) * image.rows * source_row;
    row_step = image.middle * (clockwise ? -source_row : source_row);
    column_step = image.middle * (clockwise ? target_row : -target_row);
    source =
        image.source + start + middle * source_row - (clockwise ? image.rows - 1 : 0) * row_step;
    target = image.output.as<char>() + start + middle * target_row -
             (clockwise ? 0 : image.columns - 1) * column_step;
  }

  const char* source;
  char* target;
  int64_t row_step, column_step;  // The first is the source's, and the second the target's.
};

// Some rows and columns of a plane.
struct Strip : Plane {
  using Plane::Plane;

  int64_t rows, columns;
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

void TurnByStrips(const Image& image, bool clockwise) {
  // A wide plane is cut into panels of columns, so that a strip's output rows all stay in the
  // address translation cache.
  constexpr int64_t kMaxColumns = 1024, kMaxStageRows = 16, kShortRowBytes = 512;
  const int64_t item = image.item, rows = image.rows, columns = image.columns;
  const int64_t panels = CeilDiv(columns, std::min(kMaxColumns, kRunBytes / item));
  const int64_t width = CeilDiv(columns, panels);
  // The first strip also takes the `lead` rows that reach a cache line, and the last one the rest.
  const int64_t height = std::max<int64_t>(kLineBytes / std::gcd<int64_t>(item, kLineBytes), 16);
  const int64_t strips =
      rows * item <= kShortRowBytes ? 1 : std::max<int64_t>(rows / height - 1, 1);
  const int64_t lead = ItemsToLine(image.output.data, item);
  const auto first_row = [&](int64_t strip) -> int64_t {
    if (strip == 0) return 0;
    return strip == strips ? rows : lead + strip * height;
  };
  const int64_t tallest = strips == 1 ? rows : 3 * height;
  const int64_t stage_step =
      (CeilDiv(tallest * item + kSmallItemBytes, kLineBytes) + 1) * kLineBytes;

  const int64_t count = image.outer * image.middle * panels * strips;
  const int64_t grain = GrainFor(30 + 0.1 * rows / strips * width * item);
  ParallelFor(count, std::max(grain, std::min<int64_t>(strips, 8)),
              [&](int64_t begin, int64_t end) {
                const Writer writer(image.output);
                const Tile<char> stage(kMaxStageRows * stage_step), carry(width * kLineBytes);
                for (int64_t index = begin; index < end; ++index) {
                  const int64_t nth = index % strips, panel = index / strips;
                  const int64_t row = first_row(nth), column = panel % panels * width;
                  Strip strip(image, panel / panels, clockwise);
                  strip.rows = first_row(nth + 1) - row;
                  strip.columns = std::min(width, columns - column);
                  strip.source += row * strip.row_step + column * item;
                  strip.target += column * strip.column_step + row * item;
                  strip.carry = carry.data();
                  strip.continues = nth > 0 && index > begin;
                  strip.is_continued = nth + 1 < strips && index + 1 < end;

                  auto turn = TurnStrip<SingleItems>;
                  const char* lowest_row =
                      strip.source + (clockwise ? 0 : (strip.rows - 1) * strip.row_step);
                  IfItemsAreLanes(image, [&](auto lanes) {
                    using L = decltype(lanes);
                    if (image.source_end - lowest_row < (strip.columns + L::kExcess) * item) return;
                    if (strip.rows >= kLanes<typename L::Type> && strip.columns >= L::kColumns)
                      turn = TurnStrip<L>;
                  });
                  turn(image, strip, stage.data() + kLineBytes, stage_step, writer);
                }
              });
}

// Turns a row of squares. It fetches the source two such rows ahead, and `target[ahead]` for every
// other row of the output. Out of line, since it needs all the registers.
template <class L>
__attribute__((noinline)) void TurnSquares(const char* source, int64_t row_step, char* target,
                                           int64_t column_step, int64_t squares, int64_t ahead) {
  constexpr int kRows = kLanes<typename L::Type>, kStep = L::kColumns * L::kItem;
  // Four squares share a line of each source row, so each fetches a quarter of the rows.
  constexpr int kShare = (kRows + 3) / 4;
  for (; squares > 0; --squares, source += kStep, target += L::kColumns * column_step) {
    const int64_t first = 2 * kRows + (squares & 3) * kShare;
    for (int k = 0; k < kShare; ++k) simd::Prefetch(source, (first + k) * row_step);
    for (int k = 0; k < L::kColumns; k += 2) simd::Prefetch(target, k * column_step + ahead);
    L::TransposeSquare(source, row_step, target, column_step);
  }
}

// Turns the columns [begin, end) of a plane, straight into whole rows of the output.
template <class L>
void TurnColumns(const Plane plane, int64_t rows, int64_t columns, int64_t begin, int64_t end) {
  constexpr int kRows = kLanes<typename L::Type>, kItem = L::kItem;
  const int64_t row_step = plane.row_step, column_step = plane.column_step;
  const char* source = plane.source;
  char* target = plane.target;
  // Vectors keep clear of the ends of rows on both sides. The last ones step back to fit.
  const int64_t vector_rows = rows - L::kExcess, vector_end = std::min(end, columns - L::kExcess);
  const int64_t squares = (vector_end - begin) / L::kColumns;
  for (int64_t next = 0; next < vector_rows; next += kRows) {
    const int64_t row = std::min(next, vector_rows - kRows);
    const auto turn = [&](int64_t column, int64_t count) {
      TurnSquares<L>(source + row * row_step + column * kItem, row_step,
                     target + column * column_step + row * kItem, column_step, count,
                     next / kRows % 2 * column_step + 2 * kLineBytes);
    };
    turn(begin, squares);
    if (begin + squares * L::kColumns < vector_end) turn(vector_end - L::kColumns, 1);
  }
  for (int64_t column = begin; column < end; ++column) {
    for (int64_t row = column < vector_end ? vector_rows : 0; row < rows; ++row) {
      std::memcpy(target + column * column_step + row * kItem,
                  source + row * row_step + column * kItem, kItem);
    }
  }
}

template <class L>
void TurnByColumns(const Image& image, bool clockwise) {
  // A few cache lines of each source row. Only very tall groups are cut, for the threads' sake.
  constexpr int64_t kWidth = std::min(384 / L::kItem, 256), kHeight = 2048;
  // The last group, and a group's last part, also take what is left over.
  const int64_t groups = std::max<int64_t>(image.columns / kWidth, 1);
  const int64_t parts = std::max<int64_t>(image.rows / kHeight, 1);
  const int64_t grain =
      GrainFor(30 + 0.07 * image.rows / parts * image.columns / groups * L::kItem);
  ParallelFor(image.outer * image.middle * groups * parts, grain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t part = index % parts, group = index / parts % groups, row = part * kHeight;
      Plane plane(image, index / parts / groups, clockwise);
      plane.source += row * plane.row_step;
      plane.target += row * L::kItem;
      TurnColumns<L>(plane, part + 1 == parts ? image.rows - row : kHeight, image.columns,
                     group * kWidth, group + 1 == groups ? image.columns : (group + 1) * kWidth);
    }
  });
}

void TurnQuarter(const Image& image, bool clockwise) {
  auto turn = TurnByStrips;
  IfItemsAreLanes(image, [&](auto lanes) {
    using L = decltype(lanes);
    if (image.FitsCache() && image.rows >= kLanes<typename L::Type> + L::kExcess &&
        image.columns >= L::kColumns + L::kExcess) {
      turn = TurnByColumns<L>;
    }
  });
  turn(image, clockwise);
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
