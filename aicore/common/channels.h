// Arithmetic on the rows of a matrix, with values and sums for each channel. Not for 310P.
//
// A tile is some rows as float32. Whole rows lie in it without gaps, as in GM, so a copy is one run
// and every lane works, however few the channels. A value for each channel is repeated down a tile
// once, and then applies with plain vector calls. A sum runs in each lane, and is folded at the
// end.
#pragma once

#include "channels_layout.h"
#include "rows.h"

namespace ms_ops {

class ChannelTiles {
 public:
  using Tile = LocalTensor<float>;

  // `t` derives from a tiling of channels_plan.h.
  template <typename Tiling>
  __aicore__ inline ChannelTiles(Dma& dma, const Tiling& t)
      : rows_(t.rows),
        part_rows_(t.part_rows),
        parts_(t.parts),
        lanes_(t.lanes),
        strip_{t.channels, {0, 0}, t.lanes_tile},
        reader_(dma, kRowTileItems * sizeof(float)),
        writer_(dma, kRowTileItems * sizeof(float)),
        scratch_(NewTile()),
        wrapping_(Allocate<int32_t>(kRowTileItems)),
        counting_(Allocate<int32_t>(kRowTileItems / 2)) {
    if (strip_.pitch % kSumLanes == 0) return;
    StridedTable(wrapping_, As<int32_t>(scratch_), Items(Least(Step(), kSumLanes)), 0, 4)
        .Every(strip_.pitch, 0);
    StridedTable(counting_, As<int32_t>(scratch_), kRowTileItems / 2, 0, 4);
  }

  __aicore__ inline static Tile NewTile() { return Allocate<float>(kRowTileItems); }

  // Turns to a unit's channels, and gives its rows.
  __aicore__ inline Range Start(int64_t unit) {
    strip_.columns = NextAxis(unit, lanes_, strip_.pitch);
    part_ = unit;
    return TileWithin(part_, rows_, part_rows_);
  }

  // The rows that a tile holds.
  __aicore__ inline int64_t Step() const { return kRowTileItems / strip_.pitch; }
  // As many of `rows` as a tile holds, from `first` on.
  __aicore__ inline Range From(int64_t first, const Range& rows) const {
    return {first, Least(first + Step(), rows.end)};
  }
  __aicore__ inline int64_t Items(int64_t rows) const { return rows * strip_.pitch; }

  __aicore__ inline void Load(const Tile& tile, const Gm& source, const Range& rows) {
    reader_.Floats(tile, source, RunsOf(rows));
  }
  __aicore__ inline void Store(const Gm& target, const Range& rows, const Tile& tile) {
    writer_.Floats(target, RunsOf(rows), tile);
  }
  __aicore__ inline void LoadRow(const Tile& tile, const Gm& source, int64_t row = 0) {
    Load(tile, source, {row, row + 1});
  }
  __aicore__ inline void StoreRow(const Gm& target, int64_t row, const Tile& tile) {
    Store(target, {row, row + 1}, tile);
  }
  __aicore__ inline void StoreZeros(const Gm& target, const Range& elements) {
    writer_.Fill(target, elements, 0);
  }

  // Copies the first row to `rows` rows, or to all that a tile holds.
  __aicore__ inline void Repeat(const Tile& tile, int64_t rows) {
    const int64_t items = Items(Least(rows, Step()));
    int64_t done = strip_.pitch;
    if (done >= items) return;
    if (done % kSumLanes != 0) {  // Eight rows always end with a block.
      CopyBytes(scratch_, tile, done * sizeof(float));
      done = Least(kSumLanes * done, items);
      GatherAll(tile, scratch_, wrapping_, done);
    }
    for (; done < items; done *= 2) {
      CopyBytes(tile[done], tile, Least(done, items - done) * sizeof(float));
    }
  }

  // Adds `rows` rows, or all that a tile holds, into the first, by halves.
  __aicore__ inline void Fold(const Tile& tile, int64_t rows) {
    for (rows = Least(rows, Step()); rows > 1;) {
      const int64_t half = rows - rows / 2, even = RoundUp(half, kSumLanes);
      const int64_t kept = even < rows ? even : half, items = Items(rows - kept);
      const bool aligned = Items(kept) % kSumLanes == 0;
      if (!aligned) GatherAll(scratch_, tile, counting_, items, Items(kept) * sizeof(float));
      Add(tile, tile, aligned ? tile[Items(kept)] : scratch_, items);
      Fence();
      rows = kept;
    }
  }

  // Partial sums are a float32 matrix with `kMostParts` rows for each `sum`. This stores the
  // unit's.
  __aicore__ inline void StorePart(const Gm& parts, int64_t sum, const Tile& tile) {
    const int64_t first = sum * kMostParts;
    StoreRow(parts, first + part_, tile);
    // The units share the rows that no part has, since every byte must be written.
    const int64_t strips = CeilDiv(lanes_, strip_.pitch), unused = (kMostParts - parts_) * lanes_;
    const int64_t unit = part_ * strips + strip_.columns.begin / strip_.pitch;
    const Range own = TileWithin(unit, unused, CeilDiv(unused, parts_ * strips));
    const int64_t start = (first + parts_) * lanes_;
    StoreZeros(parts, {start + own.begin, start + own.end});
  }

  // Leaves the total of all parts in the first row of `total`, and overwrites `tile`.
  __aicore__ inline void SumParts(const Tile& total, const Gm& parts, int64_t sum,
                                  const Tile& tile) {
    const Range all = {sum * kMostParts, sum * kMostParts + parts_};
    Load(total, parts, From(all.begin, all));
    for (int64_t first = all.begin + Step(); first < all.end; first += Step()) {
      const Range rows = From(first, all);
      Load(tile, parts, rows);
      Add(total, total, tile, Items(rows.Size()));
      Fence();
    }
    Fold(total, parts_);
  }

 private:
  __aicore__ inline Runs RunsOf(const Range& rows) const {
    if (strip_.pitch < strip_.width) return strip_.Rows(rows.begin, rows.Size());
    return Runs(rows.begin * strip_.width, rows.Size() * strip_.width);
  }

  int64_t rows_;
  int64_t part_rows_;
  int64_t parts_;
  int64_t lanes_;
  int64_t part_ = 0;
  Strip strip_;
  Reader reader_;
  Writer writer_;
  Tile scratch_;
  LocalTensor<int32_t> wrapping_;  // Gather offsets that go round the first row.
  LocalTensor<int32_t> counting_;  // And those that go straight on.
};

}  // namespace ms_ops
