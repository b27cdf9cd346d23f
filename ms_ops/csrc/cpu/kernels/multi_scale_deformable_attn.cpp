// Each sample's four pixels and their shares are found once, and then serve a head's channels,
// which lie side by side. A sample is added to its sum at once, so none is ever stored.
//
// A "row" is one head of one query. Threads take rows for the result, and for the gradients of the
// locations and weights. For the gradient of the value they take a head of a batch item, or a range
// of its pixels, and each pixel's terms come in the order of the rows whatever the ranges are.
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"

namespace ms_ops {
namespace {

struct Level {
  int64_t height, width, start;
};

int64_t IntegerAt(const Tensor& tensor, int64_t i) {
  return tensor.dtype == DType::kInt32 ? tensor.as<int32_t>()[i] : tensor.as<int64_t>()[i];
}

std::vector<Level> ReadLevels(const Tensor& shapes, const Tensor& starts, int64_t pixels) {
  std::vector<Level> levels;
  for (int64_t i = 0; i < starts.size(); ++i) {
    const Level level{IntegerAt(shapes, 2 * i), IntegerAt(shapes, 2 * i + 1), IntegerAt(starts, i)};
    // It divides, since the area could overflow.
    if (std::min({level.height, level.width, level.start}) < 0 || level.start > pixels ||
        (level.width > 0 && level.height > (pixels - level.start) / level.width)) {
      Fail("level %" PRId64 " is %" PRId64 " x %" PRId64 " and starts at %" PRId64
           ", which does not fit in the %" PRId64 " pixels of value",
           i, level.height, level.width, level.start, pixels);
    }
    levels.push_back(level);
  }
  return levels;
}

constexpr int kCorners = 4;  // Top left, top right, bottom left, bottom right.
constexpr int64_t kOffMap = -1;

// A sample that touches its level's map.
template <class W>
struct Sample {
  W Share(int corner) const { return along_x[corner % 2] * along_y[corner / 2]; }

  const Level& level;
  int64_t slot;  // Its place among its row's L * P.
  W weight;
  W along_x[2], along_y[2];  // The shares of the left and right columns, and of the two rows.
  int64_t pixels[kCorners];  // Among the value's S, or kOffMap.
};

template <class W>
struct Attention {
  explicit Attention(const Call& call)
      : batch(call.Input(0).dim(0)),
        pixels(call.Input(0).dim(1)),
        heads(call.Input(0).dim(2)),
        channels(call.Input(0).dim(3)),
        queries(call.Input(4).dim(1)),
        points(call.Input(4).dim(4)),
        slots(call.Input(4).size(3, 5)),
        rows(call.Input(4).size(0, 3)),
        levels(ReadLevels(call.Input(1), call.Input(2), pixels)),
        value(call.Input(0)),
        locations(call.Input(3)),
        weights(call.Input(4)) {}

  double RowNs() const { return 10 + slots * (10 + 0.3 * channels); }

  // Where a pixel's channels start in the value, or in its gradient.
  int64_t Offset(int64_t item, int64_t pixel, int64_t head) const {
    return ((item * pixels + pixel) * heads + head) * channels;
  }

  // Calls `body(sample)` on those of a row's samples that touch their map, in order.
  template <class Body>
  MS_OPS_INLINE void ForEachSample(int64_t row, const Body& body) const {
    for (size_t i = 0; i < levels.size(); ++i) {
      const Level& level = levels[i];
      if (level.height == 0 || level.width == 0) continue;
      const W width = level.width, height = level.height;
      for (int64_t slot = i * points, end = slot + points; slot < end; ++slot) {
        const int64_t at = row * slots + slot;
        const W x = locations[2 * at] * width - W(0.5), y = locations[2 * at + 1] * height - W(0.5);
        if (!(x > -1 && x < width && y > -1 && y < height)) continue;  // NaN fails too.
        const W floor_x = std::floor(x), floor_y = std::floor(y);
        const W right = x - floor_x, down = y - floor_y;
        Sample<W> sample{level, slot, weights[at], {1 - right, right}, {1 - down, down}, {}};
        for (int corner = 0; corner < kCorners; ++corner) {
          const int64_t column = int64_t(floor_x) + corner % 2;
          const int64_t line = int64_t(floor_y) + corner / 2;
          const bool on_map =
              column >= 0 && column < level.width && line >= 0 && line < level.height;
          sample.pixels[corner] = on_map ? level.start + line * level.width + column : kOffMap;
        }
        body(sample);
      }
    }
  }

  int64_t batch, pixels, heads, channels, queries, points, slots, rows;
  std::vector<Level> levels;
  Reals<W> value, locations, weights;
};

template <class W>
MS_OPS_INLINE void AddBlend(const Sample<W>& sample, const W* const (&corners)[kCorners],
                            int64_t channels, W* __restrict sums) {
  const W shares[] = {sample.Share(0), sample.Share(1), sample.Share(2), sample.Share(3)};
  for (int64_t c = 0; c < channels; ++c) {
    const W top = shares[0] * corners[0][c] + shares[1] * corners[1][c];
    const W bottom = shares[2] * corners[2][c] + shares[3] * corners[3][c];
    sums[c] += sample.weight * (top + bottom);
  }
}

template <class W>
void Attend(const Attention<W>& job, const Tensor& output) {
  const int64_t channels = job.channels;
  const std::vector<W> zeros(channels);
  ParallelFor(job.rows, GrainFor(job.RowNs()), [&](int64_t begin, int64_t end) {
    const Tile<W> sums(channels);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t item = row / (job.queries * job.heads), head = row % job.heads;
      std::fill_n(sums.data(), channels, 0);
      job.ForEachSample(row, [&](const Sample<W>& sample) {
        const W* corners[kCorners];
        for (int corner = 0; corner < kCorners; ++corner) {
          const int64_t pixel = sample.pixels[corner];
          corners[corner] =
              pixel == kOffMap ? zeros.data() : job.value.data() + job.Offset(item, pixel, head);
        }
        AddBlend(sample, corners, channels, sums.data());
      });
      WriteValues(sums.data(), channels, output, row * channels);
    }
  });
}

template <class W>
MS_OPS_INLINE W Dot(const W* a, const W* b, int64_t count) {
  simd::Vec<W> sums{};
  int64_t i = 0;
  for (; i + simd::kLanes<W> <= count; i += simd::kLanes<W>) {
    sums += simd::Load(a + i) * simd::Load(b + i);
  }
  W total = simd::ReduceSum(sums);
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

// Both gradients follow from each corner's dot product with the gradient that arrives.
template <class W>
void SampleGradients(const Attention<W>& job, const Reals<W>& grad, const Tensor& to_locations,
                     const Tensor& to_weights) {
  const int64_t channels = job.channels, slots = job.slots;
  ParallelFor(job.rows, GrainFor(job.RowNs()), [&](int64_t begin, int64_t end) {
    std::vector<W> locations, weights;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t item = row / (job.queries * job.heads), head = row % job.heads;
      locations.assign(2 * slots, 0);
      weights.assign(slots, 0);
      job.ForEachSample(row, [&](const Sample<W>& sample) {
        W blend = 0, slope_x = 0, slope_y = 0;
        for (int corner = 0; corner < kCorners; ++corner) {
          if (sample.pixels[corner] == kOffMap) continue;
          const W* values = job.value.data() + job.Offset(item, sample.pixels[corner], head);
          const W dot = Dot(grad.data() + row * channels, values, channels);
          const int right = corner % 2, down = corner / 2;
          blend += sample.Share(corner) * dot;
          slope_x += sample.along_y[down] * (right ? dot : -dot);
          slope_y += sample.along_x[right] * (down ? dot : -dot);
        }
        weights[sample.slot] = blend;
        locations[2 * sample.slot] = slope_x * sample.weight * W(sample.level.width);
        locations[2 * sample.slot + 1] = slope_y * sample.weight * W(sample.level.height);
      });
      WriteValues(locations.data(), 2 * slots, to_locations, row * 2 * slots);
      WriteValues(weights.data(), slots, to_weights, row * slots);
    }
  });
}

template <class W>
void ValueGradient(const Attention<W>& job, const Reals<W>& grad, const Tensor& output) {
  const int64_t channels = job.channels, maps = job.batch * job.heads;
  const int64_t ranges = std::min(CeilDiv(NumThreads(), maps), job.pixels);
  const double task_ns = job.queries * job.RowNs() + 0.3 * job.pixels * channels / ranges;
  ParallelFor(maps * ranges, GrainFor(task_ns), [&](int64_t begin, int64_t end) {
    const Tile<W> tile(CeilDiv(job.pixels, ranges) * channels);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / ranges / job.heads, head = task / ranges % job.heads;
      const int64_t range = task % ranges;
      const int64_t low = job.pixels * range / ranges, high = job.pixels * (range + 1) / ranges;
      std::fill_n(tile.data(), (high - low) * channels, 0);
      for (int64_t query = 0; query < job.queries; ++query) {
        const int64_t row = (item * job.queries + query) * job.heads + head;
        const W* arriving = grad.data() + row * channels;
        job.ForEachSample(row, [&](const Sample<W>& sample) {
          for (int corner = 0; corner < kCorners; ++corner) {
            const int64_t pixel = sample.pixels[corner];
            if (pixel < low || pixel >= high) continue;  // kOffMap is below every range.
            const W factor = sample.Share(corner) * sample.weight;
            W* sums = tile.data() + (pixel - low) * channels;
            for (int64_t c = 0; c < channels; ++c) sums[c] += factor * arriving[c];
          }
        });
      }
      for (int64_t pixel = low; pixel < high; ++pixel) {
        const W* sums = tile.data() + (pixel - low) * channels;
        WriteValues(sums, channels, output, job.Offset(item, pixel, head));
      }
    }
  });
}

}  // namespace

MS_OPS_KERNEL(multi_scale_deformable_attn) {
  WithRealType({call.Input(0), call.Input(3), call.Input(4)}, [&](auto tag) {
    const Attention<decltype(tag)> job(call);
    if (call.Output(0).size() > 0) Attend(job, call.Output(0));
  });
}

MS_OPS_KERNEL(multi_scale_deformable_attn_grad) {
  WithRealType({call.Input(0), call.Input(3), call.Input(4)}, [&](auto tag) {
    using W = decltype(tag);
    const Attention<W> job(call);
    const Reals<W> grad(call.Input(5));
    if (call.Output(0).size() > 0) ValueGradient(job, grad, call.Output(0));
    if (call.Output(2).size() > 0) SampleGradients(job, grad, call.Output(1), call.Output(2));
  });
}

}  // namespace ms_ops
