// Tiles of a batch of matrices, read and written as float32 whichever way the matrices lie in GM.
//
// In UB a tile is row-major, with any `stride`; the lanes beyond its columns are garbage. Where
// that is not how the DMA lays it out, one Gather regroups it. A tile that spans whole lines of GM
// moves as one run, so that short lines cost no padding and 310P can store them.
#pragma once

#include "kernel.h"

namespace ms_ops {

struct Axis {
  int64_t size;
  int64_t tile;
};

// [batch, rows, columns] in GM, or [batch, columns, rows] if `transposed`.
struct Matrices {
  __aicore__ inline Matrices(GM_ADDR address, int32_t type, int64_t batch, const Axis& rows,
                             const Axis& columns, bool transposed)
      : gm(address, batch * rows.size * columns.size, type),
        transposed(transposed),
        outer(transposed ? columns : rows),
        inner(transposed ? rows : columns),
        tile_rows(Least(rows.tile, rows.size)),
        line(WholeLines() ? inner.size : RoundUp(inner.tile, gm.Block())) {}

  __aicore__ inline bool WholeLines() const { return inner.tile >= inner.size; }
  // The elements of a tile as the DMA lays it out.
  __aicore__ inline int64_t Elements() const { return Least(outer.tile, outer.size) * line; }
  __aicore__ inline bool LiesAs(int64_t stride) const { return !transposed && line == stride; }

  __aicore__ inline Runs Tile(int64_t sample, const Range& rows, const Range& columns) const {
    const Range& lines = transposed ? columns : rows;
    const Range& part = transposed ? rows : columns;
    const int64_t start = (sample * outer.size + lines.begin) * inner.size;
    if (WholeLines()) return Runs(start, lines.Size() * inner.size);
    return Runs(start + part.begin, part.Size(), lines.Size(), inner.size, line);
  }

  Gm gm;
  bool transposed;
  Axis outer;
  Axis inner;
  int64_t tile_rows;
  int64_t line;  // The elements from one line to the next, as the DMA lays a tile out.
};

// Byte offsets that walk `count` elements in lines of `length`, and stay within `limit` elements.
__aicore__ inline LocalTensor<int32_t> RegroupingTable(int64_t count, int64_t length, int64_t step,
                                                       int64_t line_step, int64_t limit,
                                                       int64_t item_bytes,
                                                       const LocalTensor<float>& scratch) {
  const LocalTensor<int32_t> table = Allocate<int32_t>(count);
  if (count == 0 || limit == 0) return table;
  StridedTable(table, As<int32_t>(scratch), count, 0, step * item_bytes)
      .Every(length, line_step * item_bytes);
  Mins(table, table, static_cast<int32_t>((limit - 1) * item_bytes), count);
  Fence();
  return table;
}

// `scratch` holds a tile, and is free between calls.
class MatrixReader {
 public:
  __aicore__ inline MatrixReader(Dma& dma, const Matrices& source, int64_t stride,
                                 const LocalTensor<float>& scratch)
      : source_(source),
        stride_(stride),
        scratch_(As<uint8_t>(scratch)),
        reader_(dma, source.Elements() * source.gm.item_bytes) {
    if (source.LiesAs(stride)) return;
    table_ = RegroupingTable(source.tile_rows * stride, stride, source.transposed ? source.line : 1,
                             source.transposed ? 1 : source.line, source.Elements(),
                             source.gm.item_bytes, scratch);
  }

  __aicore__ inline void Read(const LocalTensor<float>& target, int64_t sample, const Range& rows,
                              const Range& columns) {
    const Gm& gm = source_.gm;
    const Runs runs = source_.Tile(sample, rows, columns);
    if (source_.LiesAs(stride_)) return reader_.Floats(target, gm, runs);
    const bool narrow = gm.type != kFloat32;
    GatherItems(narrow ? scratch_ : As<uint8_t>(target), reader_.Read(gm, runs), gm.item_bytes,
                table_, rows.Size() * stride_);
    reader_.Release();
    if (narrow) Widen(target, scratch_, gm.type, rows.Size() * stride_);
  }

 private:
  Matrices source_;
  int64_t stride_;
  LocalTensor<uint8_t> scratch_;
  Reader reader_;
  LocalTensor<int32_t> table_;
};

// `scratch` holds `target.Elements()`, and is free between calls. An int32 target takes the bits.
class MatrixWriter {
 public:
  __aicore__ inline MatrixWriter(Dma& dma, const Matrices& target, int64_t stride,
                                 const LocalTensor<float>& scratch)
      : target_(target),
        stride_(stride),
        scratch_(scratch),
        writer_(dma, target.Elements() * target.gm.item_bytes) {
    if (target.LiesAs(stride)) return;
    table_ = RegroupingTable(target.Elements(), target.line, target.transposed ? stride : 1,
                             target.transposed ? 1 : stride, target.tile_rows * stride,
                             sizeof(float), scratch);
  }

  // The least length of a tile on an axis that is cut; see `TileOf`.
  __aicore__ inline int64_t ShortestCut() const { return target_.gm.Block(); }

  __aicore__ inline void Write(int64_t sample, const Range& rows, const Range& columns,
                               const LocalTensor<float>& source) {
    const Gm& gm = target_.gm;
    const Runs runs = target_.Tile(sample, rows, columns);
    const bool narrow = gm.item_bytes != sizeof(float);
    if (target_.LiesAs(stride_)) {
      return narrow ? writer_.Floats(gm, runs, source) : writer_.Items(gm, runs, source);
    }
    GatherAll(narrow ? scratch_ : As<float>(writer_.Begin()), source, table_, runs.Extent());
    narrow ? writer_.Floats(gm, runs, scratch_) : writer_.Write(gm, runs);
  }

 private:
  Matrices target_;
  int64_t stride_;
  LocalTensor<float> scratch_;
  Writer writer_;
  LocalTensor<int32_t> table_;
};

// An `amend` that leaves each tile as it is.
struct AsRead {
  __aicore__ inline void operator()(const LocalTensor<float>&, int64_t, int64_t, const Range&,
                                    const Range&) {}
};

// Copies this core's tiles, changing layout and type. At most one side is transposed. The source
// may have more columns than the target, if they fall in the same tile. On the way,
// `amend(tile, stride, sample, rows, columns)` may change a tile.
template <typename Tiling, typename Amend>
__aicore__ inline void CopyMatrices(Dma& dma, const Tiling& t, const Matrices& source,
                                    const Matrices& target, Amend& amend) {
  const int64_t stride = source.transposed ? target.line : source.line;
  const int64_t elements = Most(source.Elements(), target.Elements());
  const LocalTensor<float> tile = Allocate<float>(elements);
  const LocalTensor<float> scratch = Allocate<float>(elements);
  MatrixReader reader(dma, source, stride, scratch);
  MatrixWriter writer(dma, target, stride, scratch);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range rows = NextAxis(sample, t.rows, t.rows_tile, writer.ShortestCut());
    const Range columns = NextAxis(sample, t.columns, t.columns_tile, writer.ShortestCut());
    reader.Read(tile, sample, rows, columns);
    amend(tile, stride, sample, rows, columns);
    writer.Write(sample, rows, columns, tile);
  }
}

template <typename Tiling>
__aicore__ inline void CopyMatrices(const Tiling& t, const Matrices& source,
                                    const Matrices& target) {
  Dma dma;
  AsRead as_read;
  CopyMatrices(dma, t, source, target, as_read);
}

// The last launch of a gradient: from its float32 sums, whose channels are last and rounded up to
// `kSumLanes`, to its own layout and type.
template <typename Tiling, typename Amend>
__aicore__ inline void FinishSums(Dma& dma, const Tiling& t, GM_ADDR sums, GM_ADDR gradient,
                                  bool channels_last, Amend& amend) {
  const Axis rows = {t.rows, t.rows_tile};
  const Axis channels = {t.columns, t.columns_tile};
  const Axis lanes = {RoundUp(t.columns, kSumLanes), t.columns_tile};
  CopyMatrices(dma, t, Matrices(sums, kFloat32, t.batch, rows, lanes, false),
               Matrices(gradient, t.type, t.batch, rows, channels, !channels_last), amend);
}

template <typename Tiling>
__aicore__ inline void FinishSums(const Tiling& t, GM_ADDR sums, GM_ADDR gradient,
                                  bool channels_last) {
  Dma dma;
  AsRead as_read;
  FinishSums(dma, t, sums, gradient, channels_last, as_read);
}

}  // namespace ms_ops
