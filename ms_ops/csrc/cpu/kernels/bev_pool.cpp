// Threads take spans of cells (bev_grid.h) and add each span's rows in rising order. The rows lie
// anywhere in a tensor that no cache holds, so each is fetched while earlier ones are added. The
// gradient goes the same way back, and so needs no transposed copy of the grid.
#include <cstring>

#include "cpu/kernels/bev_grid.h"

namespace ms_ops {
namespace {

template <class Index>
void FindCells(const Call& call, int32_t* cells) {
  const Tensor coords = call.Input(1);
  const uint64_t batch = call.Int("batch"), layers = call.Int("layers"),
                 height = call.Int("height"), width = call.Int("width");
  ParallelFor(coords.dim(0), GrainFor(1), [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      // A negative coordinate becomes larger than any side.
      const Index* place = coords.as<Index>() + 4 * row;
      const uint64_t h = place[0], w = place[1], d = place[2], b = place[3];
      const bool on_grid = (h < height) & (w < width) & (d < layers) & (b < batch);
      cells[row] = on_grid ? int32_t(((b * layers + d) * height + h) * width + w) : -1;
    }
  });
}

// Each row's flat cell, or -1.
BulkVector<int32_t> CellsOfRows(const Call& call) {
  BulkVector<int32_t> cells(call.Input(1).dim(0));
  const auto find = call.Input(1).dtype == DType::kInt32 ? FindCells<int32_t> : FindCells<int64_t>;
  find(call, cells.data());
  return cells;
}

template <class T>
void AddRows(const T* feats, int64_t channels, const int32_t* cells, const CellSpan& span,
             int64_t width, Wide<T>* tile) {
  constexpr int kLanes = simd::kLanes<Wide<T>>;
  constexpr int64_t kAheadBytes = 4096, kLineItems = simd::kLineBytes / sizeof(T);
  const int64_t ahead =
      std::clamp<int64_t>(kAheadBytes / (channels * sizeof(T)), 1, VoxelRows::kSlack);
  for (const int32_t* row = span.begin; row < span.end; ++row) {
    const T *values = feats + *row * channels, *later = feats + row[ahead] * channels;
    simd::Prefetch(cells, row[ahead]);
    for (int64_t c = 0; c < channels; c += kLineItems) simd::PrefetchFar(later, c);
    simd::PrefetchFar(later, channels - 1);
    Wide<T>* sums = tile + (cells[*row] - span.first) * width;
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) {
      simd::Store(sums + c, simd::Load(sums + c) + simd::LoadWide(values + c));
    }
    for (; c < channels; ++c) sums[c] += values[c];
  }
}

}  // namespace

MS_OPS_KERNEL(bev_pool) {
  const Tensor feats = call.Input(0), pooled = call.Output(0);
  if (pooled.size() == 0) return;
  const BulkVector<int32_t> cells = CellsOfRows(call);
  const BevGrid grid(pooled, cells.data(), cells.size());
  WithFloatType(feats, [&](auto tag) {
    using T = decltype(tag);
    grid.Sum<Wide<T>>(cells.size(), [&](const CellSpan& span, Wide<T>* tile) {
      AddRows(feats.as<T>(), feats.dim(1), cells.data(), span, grid.width(), tile);
    });
  });
}

MS_OPS_KERNEL(bev_pool_grad) {
  const Tensor grad = call.Input(2), output = call.Output(0);
  if (grad.size() == 0) return FillBytes(output, 0);
  const BulkVector<int32_t> cells = CellsOfRows(call);
  const int64_t row_bytes = output.dim(1) * output.item_bytes;
  char* const rows = output.as<char>();
  ParallelFor(cells.size(), GrainFor(1), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (cells[row] < 0) std::memset(rows + row * row_bytes, 0, row_bytes);
    }
  });
  const BevGrid grid(grad, cells.data(), cells.size());
  WithFloatType(grad, [&](auto tag) {
    using T = decltype(tag);
    const auto copy_rows = [&](const CellSpan& span, Wide<T>* tile, const Writer& writer) {
      if (span.begin < span.end) grid.Read(span, tile);
      for (const int32_t* row = span.begin; row < span.end; ++row) {
        const int64_t later = row[VoxelRows::kSlack];
        simd::Prefetch(cells.data(), later);
        const Wide<T>* values = tile + (cells[*row] - span.first) * grid.width();
        if constexpr (std::is_same_v<T, Wide<T>>) {
          writer.Copy(rows + *row * row_bytes, values, row_bytes);
        } else {
          WriteValues(values, output.dim(1), output, *row * output.dim(1));
        }
      }
    };
    grid.ForEachSpan<Wide<T>>(cells.size(), output, copy_rows);
  });
}

}  // namespace ms_ops
