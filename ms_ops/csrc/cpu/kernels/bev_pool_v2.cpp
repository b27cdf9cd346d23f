// Threads take spans of cells (bev_grid.h), and sum each of a span's intervals in registers.
//
// In the gradient a thread owns a range of pixels, and walks all spans for the points that read
// one of those. A point adds its cell's gradient to its pixel's, and keeps the dot product of that
// gradient and the pixel, which is then added to its depth's. So every sum has one order.
#include <cinttypes>
#include <limits>

#include "cpu/kernels/bev_grid.h"

namespace ms_ops {
namespace {

int64_t DepthCount(const Tensor& depth) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (depth.size() > kMost) {
    Fail("depth has %" PRId64 " values, but may have %" PRId64, depth.size(), kMost);
  }
  return depth.size();
}

// The ranks and the intervals, checked.
struct Points {
  Points(const Call& call, const Tensor& grid)
      : depths(call.Input(2), DepthCount(call.Input(0)), {"ranks_depth", "depths"}),
        pixels(call.Input(3), call.Input(1).size(0, 4), {"ranks_feat", "pixels"}),
        count(call.Input(2).size()) {
    const Indices ranks_bev(call.Input(4), grid.dim(0) * grid.size(2, 5), {"ranks_bev", "cells"});
    const Tensor all_starts = call.Input(5), all_lengths = call.Input(6);
    for (BulkVector<int32_t>* each : {&starts, &ends, &cells}) each->resize(all_starts.size());
    ParallelFor(all_starts.size(), GrainFor(1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = all_starts.integer(i), length = all_lengths.integer(i);
        if (start < 0 || length < 0 || length > count - start) {
          Fail("interval %" PRId64 " starts at %" PRId64 " and has length %" PRId64
               ", out of range for %" PRId64 " points",
               i, start, length, count);
        }
        starts[i] = start;
        ends[i] = start + length;
        cells[i] = length > 0 ? ranks_bev[start] : -1;
      }
    });
  }

  const Indices depths, pixels;
  const int64_t count;
  BulkVector<int32_t> starts, ends, cells;  // Of each interval. An empty one has the cell -1.
};

// `feat` as one tile of all its pixels, copied only if it is not one already.
template <class W>
class PixelTile {
 public:
  PixelTile(const Tensor& feat, int64_t width)
      : copy_(feat.item_bytes == sizeof(W) && feat.dim(4) == width ? 0 : feat.size(0, 4) * width),
        data_(copy_.empty() ? feat.as<W>() : copy_.data()) {
    const Features features(feat, true);
    ParallelFor(copy_.size() / width, GrainFor(2 + 0.2 * width), [&](int64_t begin, int64_t end) {
      features.ReadTile(0, 0, width, begin, end - begin, &copy_[begin * width]);
    });
  }
  const W* data() const { return data_; }

 private:
  BulkVector<W> copy_;
  const W* data_;
};

// Some channels of a row, held in registers. `Channels` of tiles.h is for fewer: at these lengths
// the compiler keeps it in memory.
template <class W, int kLength>
struct Strip {
  static constexpr int kStep = std::min(kLength, simd::kLanes<W>), kVectors = kLength / kStep;
  using V = simd::Vec<W, kStep>;

  // Calls `body(vector, channel)` on each vector.
  template <class Body>
  MS_OPS_INLINE void ForEach(const Body& body) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) body(vectors[v], v * kStep);
  }
  MS_OPS_INLINE static V Load(const W* values) { return simd::Load<W, kStep>(values); }
  MS_OPS_INLINE static V Broadcast(W value) { return simd::Broadcast<W, kStep>(value); }

  V vectors[kVectors];
};

// Cuts `width` channels, a multiple of `kNarrowTile`, into strips: `body(first, strip)`.
template <class W, int kLength = 8 * simd::kLanes<W>, class Body>
MS_OPS_INLINE void ForEachStrip(int64_t width, const Body& body, int64_t first = 0) {
  for (; first + kLength <= width; first += kLength) body(first, Strip<W, kLength>{});
  if constexpr (kLength > kNarrowTile) {
    if (first < width) ForEachStrip<W, kLength / 2>(width, body, first);
  }
}

template <class W>
void AddIntervals(const Points& points, const W* depth, const W* feat, const CellSpan& span,
                  int64_t width, W* tile) {
  const int32_t *depths = points.depths.data(), *pixels = points.pixels.data();
  ForEachStrip<W>(width, [&](int64_t first, auto sum) {
    for (const int32_t* interval = span.begin; interval < span.end; ++interval) {
      W* const sums = tile + (points.cells[*interval] - span.first) * width + first;
      sum.ForEach([&](auto& vector, int c) { vector = sum.Load(sums + c); });
      for (int64_t p = points.starts[*interval], end = points.ends[*interval]; p < end; ++p) {
        const W* const values = simd::Opaque(feat + pixels[p] * width + first);
        const auto weight = sum.Broadcast(depth[depths[p]]);
        sum.ForEach([&](auto& vector, int c) {
          vector = simd::MulAdd(sum.Load(values + c), weight, vector);
        });
      }
      sum.ForEach([&](auto& vector, int c) { simd::Store(sums + c, vector); });
    }
  });
}

// The pixels [low, high), and the sums of their gradient, which one thread owns.
template <class W>
struct OwnPixels {
  bool Has(int64_t pixel) const { return uint64_t(pixel - low) < uint64_t(high - low); }

  int64_t low, high;
  W* sums;
};

template <class W>
bool ReadsAny(const Points& points, const CellSpan& span, OwnPixels<W> own) {
  return std::any_of(span.begin, span.end, [&](int32_t i) {
    return std::any_of(points.pixels.data() + points.starts[i],
                       points.pixels.data() + points.ends[i],
                       [&](int32_t pixel) { return own.Has(pixel); });
  });
}

// The gradient of a span's points that read the thread's pixels: to those, and to `dots`.
template <class W>
__attribute__((noinline)) void SpreadIntervals(const Points& points, const W* depth, const W* feat,
                                               const CellSpan& span, int64_t width, const W* tile,
                                               OwnPixels<W> own, W* dots) {
  const int32_t *depths = points.depths.data(), *pixels = points.pixels.data();
  ForEachStrip<W>(width, [&](int64_t first, auto grad) {
    for (const int32_t* interval = span.begin; interval < span.end; ++interval) {
      const W* const cell = tile + (points.cells[*interval] - span.first) * width + first;
      grad.ForEach([&](auto& vector, int c) { vector = grad.Load(cell + c); });
      for (int64_t p = points.starts[*interval], end = points.ends[*interval]; p < end; ++p) {
        if (!own.Has(pixels[p])) continue;
        const W* const values = simd::Opaque(feat + pixels[p] * width + first);
        const auto weight = grad.Broadcast(depth[depths[p]]);
        W* const sum = simd::Opaque(own.sums + (pixels[p] - own.low) * width + first);
        typename decltype(grad)::V products[2] = {};  // Two chains of additions overlap.
        grad.ForEach([&](auto& vector, int c) {
          auto& chain = products[c / grad.kStep % 2];
          chain = simd::MulAdd(vector, grad.Load(values + c), chain);
        });
        grad.ForEach([&](auto& vector, int c) {
          simd::Store(sum + c, simd::MulAdd(vector, weight, grad.Load(sum + c)));
        });
        dots[p] += simd::ReduceSum(products[0] + products[1]);
      }
    }
  });
}

// Calls `body(low, high)` in parallel on ranges that cover [0, count). Each range has to look at
// all points, so there is at most one for each thread.
template <class Body>
void ForEachOwner(int64_t count, double total_ns, const Body& body) {
  const int64_t owners = std::clamp<int64_t>(total_ns / GrainFor(1), 1, NumThreads());
  ParallelFor(owners, 1, [&](int64_t begin, int64_t end) {
    const int64_t low = count * begin / owners, high = count * end / owners;
    if (low < high) body(low, high);
  });
}

template <class W>
void Backward(const Call& call, const Points& points) {
  const Tensor grad_depth = call.Output(0), grad_feat = call.Output(1);
  const BevGrid grid(call.Input(7), points.cells.data(), points.cells.size());
  const int64_t width = grid.width();
  const Reals<W> depth(call.Input(0));
  const PixelTile<W> feat(call.Input(1), width);

  BulkVector<W> dots(points.count, W(0));

  const Features result(grad_feat, true);
  const int64_t pixels = grad_feat.size(0, 4);
  ForEachOwner(pixels, (points.count + pixels) * 0.2 * width, [&](int64_t low, int64_t high) {
    const Tile<W> sums((high - low) * width), tile(grid.tile_size());
    std::fill_n(sums.data(), (high - low) * width, W(0));
    const OwnPixels<W> own{low, high, sums.data()};
    for (int64_t index = 0; index < grid.spans(); ++index) {
      const CellSpan span = grid.Span(index);
      if (!ReadsAny(points, span, own)) continue;
      grid.Read(span, tile.data());
      SpreadIntervals(points, depth.data(), feat.data(), span, width, tile.data(), own,
                      dots.data());
    }
    result.WriteTile(0, 0, width, low, high - low, sums.data(), Writer(grad_feat));
  });

  ForEachOwner(grad_depth.size(), points.count + grad_depth.size(), [&](int64_t low, int64_t high) {
    // Another owner's point goes to a spare sum, which costs less than a branch.
    constexpr int kSpareSums = 8;
    const uint64_t size = high - low;
    BulkVector<W> sums(size + kSpareSums, W(0));
    for (int64_t p = 0; p < points.count; ++p) {
      const uint64_t at = points.depths[p] - low;
      sums[std::min(at, size + p % kSpareSums)] += dots[p];
    }
    WriteValues(sums.data(), size, grad_depth, low);
  });
}

}  // namespace

MS_OPS_KERNEL(bev_pool_v2) {
  const Tensor pooled = call.Output(0);
  const Points points(call, pooled);
  if (pooled.size() == 0) return;
  const BevGrid grid(pooled, points.cells.data(), points.cells.size());
  WithRealType({pooled}, [&](auto tag) {
    using W = decltype(tag);
    const Reals<W> depth(call.Input(0));
    const PixelTile<W> feat(call.Input(1), grid.width());
    grid.Sum<W>(points.count, [&](const CellSpan& span, W* tile) {
      AddIntervals(points, depth.data(), feat.data(), span, grid.width(), tile);
    });
  });
}

MS_OPS_KERNEL(bev_pool_v2_grad) {
  const Tensor grad = call.Input(7);
  const Points points(call, grad);
  if (grad.size() == 0) {
    FillBytes(call.Output(0), 0);
    return FillBytes(call.Output(1), 0);
  }
  WithRealType({grad}, [&](auto tag) { Backward<decltype(tag)>(call, points); });
}

}  // namespace ms_ops
