// A bird's-eye grid has its channels first, but is summed and read by cell. So it passes through
// the cache a span of neighbouring cells at a time, as a tile (tiles.h). The items that belong to
// cells, be they rows or intervals, are first listed by span. They keep their order within one, so
// a cell's sum does not depend on the spans or on the threads.
#pragma once

#include <algorithm>

#include "cpu/kernels/dynamic_scatter_voxels.h"
#include "cpu/tiles.h"

namespace ms_ops {

// The cells from `first` on, counting through the batch, and their items.
struct CellSpan {
  int64_t first, cells;
  const int32_t *begin, *end;  // Up to `VoxelRows::kSlack` more items may be read past the end.
};

class BevGrid {
 public:
  // Each item has a cell, or -1. The tensor may not be empty.
  BevGrid(const Tensor& tensor, const int32_t* cells, int64_t items)
      : features_(tensor, false),
        cells_(features_.batch * features_.positions),
        width_(CeilDiv(features_.channels, kNarrowTile) * kNarrowTile),
        span_bits_(SpanBits(cells_)),
        spans_(RowsByKey(cells, items, CeilDiv(cells_, 1 << span_bits_), span_bits_)) {}

  // Of a cell in a tile.
  int64_t width() const { return width_; }
  int64_t tile_size() const { return std::min<int64_t>(1 << span_bits_, cells_) * width_; }
  int64_t spans() const { return spans_.count(); }

  CellSpan Span(int64_t index) const {
    const int64_t first = index << span_bits_;
    return {first, std::min<int64_t>(1 << span_bits_, cells_ - first),
            &spans_.rows[spans_.starts[index]], &spans_.rows[spans_.starts[index + 1]]};
  }

  // Calls `body(span, tile, writer)` on each span in parallel, with room for a tile and a writer
  // for `output`. All calls together go through `terms` rows.
  template <class W, class Body>
  void ForEachSpan(int64_t terms, const Tensor& output, const Body& body) const {
    const double span_ns = double(terms + cells_) / spans() * (2 + 0.2 * width_);
    ParallelFor(spans(), GrainFor(span_ns), [&](int64_t begin, int64_t end) {
      const Tile<W> tile(tile_size());
      const Writer writer(output);
      for (int64_t index = begin; index < end; ++index) body(Span(index), tile.data(), writer);
    });
  }

  // Fills the grid. `add(span, tile)` adds a span's items to a tile of zeros.
  template <class W, class Add>
  void Sum(int64_t terms, const Add& add) const {
    ForEachSpan<W>(terms, features_.tensor, [&](const CellSpan& span, W* tile, const Writer& out) {
      std::fill_n(tile, span.cells * width_, W(0));
      add(span, tile);
      ForEachSample(span, [&](int64_t item, int64_t position, int64_t count, int64_t offset) {
        features_.WriteTile(item, 0, width_, position, count, tile + offset, out);
      });
    });
  }

  template <class W>
  void Read(const CellSpan& span, W* tile) const {
    ForEachSample(span, [&](int64_t item, int64_t position, int64_t count, int64_t offset) {
      features_.ReadTile(item, 0, width_, position, count, tile + offset);
    });
  }

 private:
  // Long spans write long runs, but a small grid needs short ones to keep the threads busy.
  static int SpanBits(int64_t cells) {
    constexpr int kLeastBits = 4, kMostBits = 8, kEnoughSpans = 64;
    int bits = kMostBits;
    while (bits > kLeastBits && cells >> bits < kEnoughSpans) --bits;
    return bits;
  }

  // Cuts a span where the batch item changes. `offset` is a part's place in the tile.
  template <class Body>
  void ForEachSample(const CellSpan& span, const Body& body) const {
    for (int64_t done = 0; done < span.cells;) {
      const int64_t cell = span.first + done, position = cell % features_.positions;
      const int64_t count = std::min(span.cells - done, features_.positions - position);
      body(cell / features_.positions, position, count, done * width_);
      done += count;
    }
  }

  const Features features_;
  const int64_t cells_, width_;
  const int span_bits_;
  const VoxelRows spans_;
};

}  // namespace ms_ops
