// Transposes or turns planes of pixels, a tile at a time, by transposing in UB (transpose.h).
//
// A transposition can also reverse the axis that it takes from the rows. Where a pixel has several
// words, the first one parts them into rows of their own, those in the middle move each word's
// plane by itself, and the last one joins them again. No table is needed, so a tile may take a
// quarter of UB, and its runs are long on both sides.
#pragma once

#include "kernel.h"
#include "transpose.h"

namespace ms_ops {

// The output is [outer, rows, middle, columns, words]. Tiles come from `PlanPlanes`.
struct Planes {
  int64_t outer, rows, middle, columns, words;
  int64_t rows_tile, columns_tile;
  int32_t word_bytes;
  bool transposes, flips_rows, flips_columns;
};

class PlaneMover {
 public:
  __aicore__ inline PlaneMover(Dma& dma, const Planes& planes, GM_ADDR source, GM_ADDR target)
      : p_(planes),
        source_(source, p_.outer * p_.rows * p_.middle * p_.columns * p_.words, p_.word_bytes),
        target_(target, source_.size_bytes / p_.word_bytes, p_.word_bytes),
        tile_bytes_(p_.rows_tile * p_.columns_tile * p_.words * p_.word_bytes),
        reader_(dma, tile_bytes_),
        writer_(dma, tile_bytes_) {}

  __aicore__ inline void Run(int64_t units) {
    const Range share = ShareOf(units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      int64_t plane = unit;
      const Range columns =
          NextAxis(plane, p_.columns, p_.columns_tile, CeilDiv(target_.Block(), p_.words));
      const Range rows = NextAxis(plane, p_.rows, p_.rows_tile);
      const Side down = {p_.rows, p_.rows_tile, rows, p_.flips_rows};
      const Side across = {p_.columns, p_.columns_tile, columns, p_.flips_columns};
      const Side lines = Mirrored(p_.transposes ? across : down);
      const Side pixels = Mirrored(p_.transposes ? down : across);
      const LocalTensor<uint8_t> loaded = reader_.Read(source_, RunsOf(plane, lines, pixels));
      Move(writer_.Begin(), loaded, lines, pixels);
      reader_.Release();
      writer_.Write(target_, RunsOf(plane, down, across));
    }
  }

 private:
  // One axis of a tile.
  struct Side {
    int64_t size, tile;
    Range range;
    bool flips;
  };

  __aicore__ inline static Side Mirrored(Side side) {
    if (side.flips) side.range = {side.size - side.range.end, side.size - side.range.begin};
    return side;
  }

  __aicore__ inline Runs RunsOf(int64_t plane, const Side& lines, const Side& pixels) const {
    const int64_t line = plane / p_.middle * lines.size + lines.range.begin;
    const int64_t start = (line * p_.middle + plane % p_.middle) * pixels.size + pixels.range.begin;
    return Runs(start, pixels.range.Size(), lines.range.Size(), p_.middle * pixels.size,
                pixels.tile)
        .Scaled(p_.words);
  }

  // The passes go back and forth between the two buffers. The first two reverse what flips.
  __aicore__ inline void Move(const LocalTensor<uint8_t>& moved, const LocalTensor<uint8_t>& loaded,
                              Side lines, Side lanes) const {
    const bool direct = p_.words == 1 && !(p_.transposes && lanes.flips);
    const int64_t passes = (p_.transposes ? 1 : 2) + (direct ? 0 : 2);
    for (int64_t pass = 0; pass < passes; ++pass) {
      const bool first = pass == 0, last = pass + 1 == passes;
      const LocalTensor<uint8_t>&from = pass % 2 ? moved : loaded, &to = pass % 2 ? loaded : moved;
      const int64_t from_line = lanes.tile * p_.word_bytes, to_line = lines.tile * p_.word_bytes;
      for (int64_t word = 0; word < (first || last ? 1 : p_.words); ++word) {
        TransposeRows({to[word * to_line], to_line * (first ? 1 : p_.words)},
                      {from[word * from_line], from_line * (last ? 1 : p_.words)},
                      lines.range.Size() * (last ? p_.words : 1),
                      lanes.range.Size() * (first ? p_.words : 1), p_.word_bytes,
                      lines.flips && pass < 2);
      }
      Fence();
      const Side former_lines = lines;
      lines = lanes;
      lanes = former_lines;
    }
    if (passes % 2 == 0) CopyBytes(moved, loaded, tile_bytes_);
  }

  Planes p_;
  Gm source_;
  Gm target_;
  int64_t tile_bytes_;
  Reader reader_;
  Writer writer_;
};

}  // namespace ms_ops
