// Threads take spans of cells (bev_grid.h), and sum each of a span's intervals in registers.
//
// In the gradient a thread owns a range of pixels, and walks all intervals for the points that read
// one of those. A point adds its cell's gradient to its pixel's, and keeps the dot product of that
// gradient and the pixel, which is then added to its depth's. So every sum has one order.
#include <cinttypes>
#include <limits>

#include "cpu/kernels/bev_grid.h"

namespace ms_ops {
namespace {

int64_t IntegerAt(const Tensor& tensor, int64_t index) {
  return tensor.dtype == DType::kInt32 ? tensor.as<int32_t>()[index] : tensor.as<int64_t>()[index];
}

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
        const int64_t start = IntegerAt(all_starts, i), length = IntegerAt(all_lengths, i);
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

// Cuts channels into strips that fit in registers, and calls `body(first, length)` on each with its
// length as a compile-time constant. `width` is a multiple of `kNarrowTile`.
template <int kLength, class Body>
MS_OPS_INLINE void ForEachStrip(int64_t width, const Body& body, int64_t first = 0) {
  for (; first + kLength <= width; first += kLength) {
    body(first, std::integral_constant<int, kLength>());
  }
  if constexpr (kLength > kNarrowTile) ForEachStrip<kLength / 2>(width, body, first);
}

template <class W>
constexpr int kLongestStrip = 8 * simd::kLanes<W>;

template <class W>
void AddIntervals(const Points& points, const W* depth, const W* feat, const CellSpan& span,
                  int64_t width, W* tile) {
  const int32_t *depths = points.depths.data(), *pixels = points.pixels.data();
  for (const int32_t* interval = span.begin; interval < span.end; ++interval) {
    const int64_t start = points.starts[*interval], end = points.ends[*interval];
    W* const sums = tile + (points.cells[*interval] - span.first) * width;
    ForEachStrip<kLongestStrip<W>>(width, [&](int64_t c, auto length) {
      using Strip = Channels<W, length>;
      Strip sum = Strip::Load(sums + c);
      for (int64_t p = start; p < end; ++p) {
        sum = sum + Strip::Load(feat + pixels[p] * width + c) * depth[depths[p]];
      }
      sum.Store(sums + c);
    });
  }
}

// Adds `arriving * weight` to `sums`, and returns the dot product of `arriving` and `pixel`.
template <class W>
MS_OPS_INLINE W AddAndDot(const W* arriving, W weight, const W* pixel, int64_t width, W* sums) {
  constexpr int kLanes = simd::kLanes<W>;
  simd::Vec<W> products{};
  int64_t c = 0;
#pragma GCC unroll 4
  for (; c + kLanes <= width; c += kLanes) {
    const simd::Vec<W> values = simd::Load(arriving + c);
    products += values * simd::Load(pixel + c);
    simd::Store(sums + c, simd::Load(sums + c) + values * weight);
  }
  W dot = simd::ReduceSum(products);
  for (; c < width; ++c) {
    dot += arriving[c] * pixel[c];
    sums[c] += arriving[c] * weight;
  }
  return dot;
}

// Calls `body(low, high)` in parallel on ranges that cover [0, count). Each range has to look at
// all points, so there is at most one for each thread.
template <class Body>
void ForEachOwner(int64_t count, double total_ns, const Body& body) {
  const int64_t owners = std::clamp<int64_t>(total_ns / GrainFor(1), 1, NumThreads());
  ParallelFor(owners, 1, [&](int64_t begin, int64_t end) {
    body(count * begin / owners, count * end / owners);
  });
}

// Calls `body(point)` in rising order on those of the points whose rank is in [low, high).
template <class Body>
MS_OPS_INLINE void ForEachWithin(const Indices& ranks, int64_t begin, int64_t end, int64_t low,
                                 int64_t high, const Body& body) {
  int chosen[kBlock];
  for (; begin < end; begin += kBlock) {
    const int count = std::min<int64_t>(kBlock, end - begin);
    const int found = ChooseWithin(ranks.data() + begin, count, low, high, chosen);
    for (int i = 0; i < found; ++i) body(begin + chosen[i]);
  }
}

template <class W>
void Backward(const Call& call, const Points& points) {
  const Tensor grad_depth = call.Output(0), grad_feat = call.Output(1);
  const BevGrid grid(call.Input(7), points.cells.data(), points.cells.size());
  const int64_t width = grid.width();
  const Reals<W> depth(call.Input(0));
  const PixelTile<W> feat(call.Input(1), width);

  BulkVector<W> arriving(grid.cells() * width);  // Only the cells that have an interval are set.
  grid.Read<W>(0, grad_feat, [&](const CellSpan& span, const W* tile, const Writer&) {
    std::copy_n(tile, span.cells * width, &arriving[span.first * width]);
  });

  BulkVector<W> dots(points.count, W(0));
  const Features result(grad_feat, true);
  const int64_t pixels = grad_feat.size(0, 4);
  ForEachOwner(pixels, (points.count + pixels) * 0.2 * width, [&](int64_t low, int64_t high) {
    BulkVector<W> sums((high - low) * width, W(0));
    for (size_t i = 0; i < points.cells.size(); ++i) {
      ForEachWithin(points.pixels, points.starts[i], points.ends[i], low, high, [&](int64_t p) {
        const int64_t pixel = points.pixels[p];
        dots[p] += AddAndDot(&arriving[points.cells[i] * width], depth[points.depths[p]],
                             feat.data() + pixel * width, width, &sums[(pixel - low) * width]);
      });
    }
    if (high > low) result.WriteTile(0, 0, width, low, high - low, sums.data(), Writer(grad_feat));
  });

  ForEachOwner(grad_depth.size(), points.count + grad_depth.size(), [&](int64_t low, int64_t high) {
    BulkVector<W> sums(high - low, W(0));
    ForEachWithin(points.depths, 0, points.count, low, high,
                  [&](int64_t p) { sums[points.depths[p] - low] += dots[p]; });
    WriteValues(sums.data(), high - low, grad_depth, low);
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
