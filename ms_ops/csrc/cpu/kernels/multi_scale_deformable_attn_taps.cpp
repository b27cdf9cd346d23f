// From the levels and the locations of multi_scale_deformable_attn to its samples' taps.
#include <cinttypes>
#include <limits>

#include "cpu/kernels/grid_sample_axis.h"
#include "cpu/kernels/multi_scale_deformable_attn.h"

namespace ms_ops::attention {
namespace {

std::vector<Level> ReadLevels(const Tensor& shapes, const Tensor& starts, int64_t pixels) {
  std::vector<Level> levels;
  for (int64_t i = 0; i < starts.size(); ++i) {
    const Level level{shapes.integer(2 * i), shapes.integer(2 * i + 1), starts.integer(i)};
    // It divides, since the area could overflow.
    if (std::min({level.height, level.width, level.start}) < 0 || level.start > pixels ||
        (level.width > 0 && level.height > (pixels - level.start) / level.width)) {
      Fail("level %" PRId64 " is %" PRId64 " x %" PRId64 " and starts at %" PRId64
           ", which does not fit in the %" PRId64 " pixels of value",
           i, level.height, level.width, level.start, pixels);
    }
    // The other side of an empty level may be of any length.
    levels.push_back(level.height == 0 || level.width == 0 ? Level{} : level);
  }
  return levels;
}

// Calls `body(i, address)` for each row, and starts to load the one that is as many rows further
// on.
template <class Body>
MS_OPS_INLINE void ForEachRow(const Tensor& tensor, const Rows rows, int64_t length,
                              const Body& body) {
  const int64_t bytes = length * tensor.item_bytes, step = rows.step * bytes;
  char* const first = tensor.as<char>() + rows.first * bytes;
  for (int64_t i = 0; i < rows.count; ++i) {
    for (int64_t line = 0; line < bytes; line += simd::kLineBytes) {
      simd::PrefetchFar(first, (i + rows.count) * step + line);
    }
    body(i, first + i * step);
  }
}

// A memcpy for short runs, where the call would cost more than the copy.
MS_OPS_INLINE void CopyRun(void* to, const void* from, int64_t bytes) {
  if (bytes < simd::kBytes) return CopyShort(to, from, bytes);
  const auto copy = [&](int64_t i) {
    simd::Store(simd::Opaque(static_cast<char*>(to) + i),
                simd::Load(static_cast<const char*>(from) + i));
  };
  for (int64_t i = 0; i < bytes - simd::kBytes; i += simd::kBytes) copy(i);
  copy(bytes - simd::kBytes);
}

// The position is rounded as a W, whatever the type that it is then split in.
template <class Real, class Coordinates, class Sides>
MS_OPS_INLINE auto SlotsAlong(Coordinates coordinates, Sides sides) {
  using W = simd::Lane<Coordinates>;
  const Vec<Real> size = simd::Convert<Real>(sides);
  const Vec<Real> x = simd::Convert<Real>(coordinates * simd::Convert<W>(sides) - W(0.5));
  // At -1 itself, grid_sample would read the first pixel with a weight of 0.
  const Vec<Real> nowhere = simd::Broadcast(std::numeric_limits<Real>::quiet_NaN());
  return grid_sample::Axis<Real, 2>(size, grid_sample::Padding::kZeros, false)
      .At(x > -1 ? x : nowhere, size);
}

}  // namespace

Attention::Attention(const Call& call)
    : value(call.Input(0)),
      locations(call.Input(3)),
      weights(call.Input(4)),
      batch(value.dim(0)),
      pixels(value.dim(1)),
      heads(value.dim(2)),
      channels(value.dim(3)),
      queries(weights.dim(1)),
      points(weights.dim(4)),
      samples(weights.size(3, 5)),
      levels(ReadLevels(call.Input(1), call.Input(2), pixels)) {}

template <class W>
void ReadRows(const Tensor& tensor, const Rows& rows, int64_t length, W* values) {
  if (tensor.item_bytes == sizeof(W)) {
    return ForEachRow(tensor, rows, length, [=](int64_t i, const char* row) MS_OPS_INLINE_LAMBDA {
      CopyRun(values + i * length, row, length * sizeof(W));
    });
  }
  ForEachRow(tensor, rows, length, [&](int64_t i, const char*) {
    ReadValues(tensor, rows[i] * length, length, values + i * length);
  });
}

template <class W>
void WriteRows(const W* values, const Rows& rows, int64_t length, const Tensor& tensor) {
  if (tensor.item_bytes == sizeof(W)) {
    return ForEachRow(tensor, rows, length, [=](int64_t i, char* row) MS_OPS_INLINE_LAMBDA {
      CopyRun(row, values + i * length, length * sizeof(W));
    });
  }
  ForEachRow(tensor, rows, length, [&](int64_t i, char*) {
    WriteValues(values + i * length, length, tensor, rows[i] * length);
  });
}

template <class W>
Taps<W>::Taps(const Attention& job, bool with_slopes)
    : job_(job),
      with_slopes_(with_slopes),
      block_rows_(std::clamp<int64_t>(kBlock / 2 / job.samples, 1, job.queries)),
      // A vector more, so that the arrays do not compete for the same cache sets.
      length_((CeilDiv(block_rows_ * job.samples, kLanes<W>) + 1) * kLanes<W>),
      widths_(length_),
      heights_(length_),
      starts_(length_),
      locations_(2 * length_),
      weights_(length_),
      factors_((with_slopes ? 3 : 1) * kTaps * length_),
      pixels_(kTaps * length_) {
  for (int64_t row = 0, at = 0; row < block_rows_; ++row) {
    for (const Level& level : job.levels) {
      std::fill_n(&widths_[at], job.points, level.width);
      std::fill_n(&heights_[at], job.points, level.height);
      std::fill_n(&starts_[at], job.points, level.start);
      at += job.points;
      // From 2^23 on, a float cannot hold the edge between two pixels.
      in_double_ |= std::max(level.width, level.height) >= 1 << 23;
    }
  }
}

template <class W>
void Taps<W>::Find(const Rows& rows) {
  ReadRows(job_.locations, rows, 2 * job_.samples, locations_.data());
  ReadRows(job_.weights, rows, job_.samples, weights_.data());
  const int64_t count = rows.count * job_.samples;
  if (in_double_) {
    with_slopes_ ? FindVectors<double, true>(count) : FindVectors<double, false>(count);
  } else {
    with_slopes_ ? FindVectors<W, true>(count) : FindVectors<W, false>(count);
  }
}

template <class W>
template <class Real, bool kSlopes>
void Taps<W>::FindVectors(int64_t count) {
  using simd::Convert;
  constexpr int N = kLanes<Real>;
  const int64_t length = length_;
  int32_t* const pixels = pixels_.data();
  W* const factors = factors_.data();
  for (int64_t i = 0; i < count; i += N) {
    const auto low = simd::Load<W, N>(&locations_[2 * i]);
    const auto high = simd::Load<W, N>(&locations_[2 * i + N]);
    const auto width = simd::Load<int32_t, N>(&widths_[i]);
    const auto height = simd::Load<int32_t, N>(&heights_[i]);
    const auto x = SlotsAlong<Real>(simd::Shuffle(low, high, [](int k) { return 2 * k; }), width);
    const auto y =
        SlotsAlong<Real>(simd::Shuffle(low, high, [](int k) { return 2 * k + 1; }), height);
    const Vec<Real> weight = Convert<Real>(simd::Load<W, N>(&weights_[i]));
    simd::Store(&weights_[i], Convert<W>(simd::KeepIf((x.used != 0) & (y.used != 0), weight)));
    const auto corner = simd::Load<int32_t, N>(&starts_[i]) + Convert<int32_t>(y.start) * width +
                        Convert<int32_t>(x.start);
    MS_OPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const int right = tap % 2, down = tap / 2;
      const auto used = Convert<int32_t>(-(x.used >> right & y.used >> down & 1));
      simd::Store(pixels + tap * length + i, (corner + ((down * width + right) & used)) | ~used);
      const auto store = [&](int array, Vec<Real> values) MS_OPS_INLINE_LAMBDA {
        simd::Store(factors + (array * kTaps + tap) * length + i, Convert<W>(values));
      };
      store(0, x.weight[right] * y.weight[down]);
      if constexpr (kSlopes) {
        store(1, x.slope[right] * y.weight[down]);
        store(2, y.slope[down] * x.weight[right]);
      }
    }
  }
}

template void ReadRows(const Tensor&, const Rows&, int64_t, float*);
template void ReadRows(const Tensor&, const Rows&, int64_t, double*);
template void WriteRows(const float*, const Rows&, int64_t, const Tensor&);
template void WriteRows(const double*, const Rows&, int64_t, const Tensor&);
template class Taps<float>;
template class Taps<double>;

}  // namespace ms_ops::attention
