// What multi_scale_deformable_attn and its gradient share. A "row" is one head of one query, and
// has a sample for each point of each level. A "map" is one head of one batch item's value.
//
// Neighbouring queries of a map go together, so that the pixels which they share stay in the cache.
// The taps of a block of rows are found at once, by grid_sample's filter, with a sample in each
// lane. Each tap then serves a head's channels, which lie side by side. No sampled value is ever
// stored, and no tensor is converted as a whole.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "cpu/kernels/grid_sample.h"

namespace ms_ops::attention {

using simd::kLanes;
using simd::Vec;

struct Level {
  int64_t height, width, start;
};

struct Attention {
  // Fails on a level that does not fit in the value.
  explicit Attention(const Call& call);

  double RowNs() const { return 10 + samples * (2 + 0.15 * channels); }

  // Where a pixel's channels start in the value, or in its gradient.
  int64_t Offset(int64_t map, int64_t pixel) const {
    return ((map / heads * pixels + pixel) * heads + map % heads) * channels;
  }

  Tensor value, locations, weights;
  int64_t batch, pixels, heads, channels, queries, points;
  int64_t samples;  // Of a row.
  std::vector<Level> levels;
};

constexpr int kTaps = 4;  // Top left, top right, bottom left, bottom right.
constexpr int32_t kUnused = -1;
template <class W>
constexpr int kWidestStrip = 4 * kLanes<W>;

// Evenly spaced rows of a tensor, such as those of one head for consecutive queries.
struct Rows {
  int64_t operator[](int64_t i) const { return first + i * step; }

  int64_t first, step, count;
};

constexpr int64_t kPixelsAtOnce = 32;

// That many of a map's pixels from `begin` on, or those up to `end`, as rows of the value.
inline Rows PixelsOf(const Attention& job, int64_t map, int64_t begin, int64_t end) {
  return {job.Offset(map, begin) / job.channels, job.heads, std::min(kPixelsAtOnce, end - begin)};
}

// Copies the rows of a tensor to or from `values`, where they adjoin. Both start to load as many
// rows more, since those lie too far apart for the processor to foresee.
template <class W>
void ReadRows(const Tensor& tensor, const Rows& rows, int64_t length, W* values);
template <class W>
void WriteRows(const W* values, const Rows& rows, int64_t length, const Tensor& tensor);

// The taps of a block of rows, as arrays over the rows' samples. Each is padded to whole vectors.
template <class W>
class Taps {
 public:
  Taps(const Attention& job, bool with_slopes);

  int64_t block_rows() const { return block_rows_; }
  int64_t length() const { return length_; }

  // Calls `body(rows)` on a map's rows for the queries [begin, end), with their taps found.
  template <class Body>
  void ForEachBlock(int64_t map, int64_t begin, int64_t end, const Body& body) {
    const int64_t heads = job_.heads, first = map / heads * job_.queries * heads + map % heads;
    for (int64_t query = begin; query < end; query += block_rows_) {
      const Rows rows{first + query * heads, heads, std::min(block_rows_, end - query)};
      Find(rows);
      body(rows);
    }
  }

  // Among the value's S, or kUnused. An unused tap has a share and slopes of 0.
  const int32_t* pixels(int tap) const { return &pixels_[tap * length_]; }
  const W* shares(int tap) const { return &factors_[tap * length_]; }
  // A share's derivative to the location's x or y.
  const W* slopes(int axis, int tap) const { return shares((1 + axis) * kTaps + tap); }
  // 0 for a sample that uses no tap.
  const W* weights() const { return weights_.data(); }

 private:
  void Find(const Rows& rows);
  template <class Real, bool kSlopes>
  void FindVectors(int64_t count);

  const Attention& job_;
  bool with_slopes_, in_double_ = false;
  int64_t block_rows_, length_;
  std::vector<int32_t> widths_, heights_, starts_;  // Of each sample's level.
  std::vector<W> locations_, weights_, factors_;
  std::vector<int32_t> pixels_;
};

// A map where it lies in the value. An unused tap reads zeros.
template <class T>
struct StoredMap {
  MS_OPS_INLINE const T* Channels(int32_t pixel, int64_t channel) const {
    static const T kZeros[kWidestStrip<float>] = {};
    return pixel == kUnused ? kZeros : first + channel + pixel * step;
  }

  const T* first;
  int64_t step;
};

// A copy of a map, with a pixel of zeros at kUnused. Its pixels adjoin, whereas in the value they
// fall in few of the cache's sets.
template <class W>
struct CopiedMap {
  MS_OPS_INLINE const W* Channels(int32_t pixel, int64_t channel) const {
    return first + channel + pixel * step;
  }

  const W* first;
  int64_t step;
};

// `room` is for a pixel more than the map has.
template <class W>
CopiedMap<W> CopyMap(const Attention& job, int64_t map, W* room) {
  W* first = std::fill_n(room, job.channels, 0);
  for (int64_t pixel = 0; pixel < job.pixels; pixel += kPixelsAtOnce) {
    ReadRows(job.value, PixelsOf(job, map, pixel, job.pixels), job.channels,
             first + pixel * job.channels);
  }
  return {first, job.channels};
}

// Calls `body(take)` on each thread that the tasks are worth, where `take(task)` sets the next task
// and tells whether there was one. So a thread allocates its megabytes once. Allocated for each
// range of a ParallelFor, they fragment the heap until it holds a dozen times as much.
template <class Body>
void ShareTasks(int64_t tasks, double task_ns, const Body& body) {
  std::atomic<int64_t> next{0};
  const int64_t threads = std::min<int64_t>(NumThreads(), CeilDiv(tasks, GrainFor(task_ns)));
  ParallelFor(threads, 1, [&](int64_t, int64_t) {
    if (next < tasks) body([&](int64_t& task) { return (task = next++) < tasks; });
  });
}

// Calls `body(taps, map, rows, scratch)` on every block of rows, in parallel. `scratch` is the
// thread's own `make_scratch(taps)`.
template <class W, class MakeScratch, class Body>
void ForEachBlock(const Attention& job, bool with_slopes, const MakeScratch& make_scratch,
                  const Body& body) {
  constexpr int64_t kMostCopiedBytes = 8 << 20, kReadsThatRepay = 8, kQueriesInARun = 128;
  const int64_t channels = job.channels, maps = job.batch * job.heads;
  const int64_t reads_of_a_pixel = job.queries * job.samples * kTaps / job.pixels;
  // The threads have no say in this, since the two ways can differ in the sign of a NaN.
  const bool copies = reads_of_a_pixel >= kReadsThatRepay &&
                      job.pixels * channels * int64_t{sizeof(W)} <= kMostCopiedBytes;
  // Without a copy, a task takes all heads of a run of queries, whose rows share pages and lines.
  const int64_t heads = copies ? 1 : job.heads, groups = maps / heads;
  const int64_t shared = CeilDiv(NumThreads(), groups);
  const int64_t parts =
      std::min(job.queries, copies ? std::min(shared, reads_of_a_pixel / 2)
                                   : std::max(shared, CeilDiv(job.queries, kQueriesInARun)));
  const double task_ns = job.queries / parts * heads * job.RowNs();
  ShareTasks(groups * parts, task_ns, [&](const auto& take) {
    Taps<W> taps(job, with_slopes);
    auto scratch = make_scratch(taps);
    const Tile<W> room(copies ? (job.pixels + 1) * channels : 0);
    for (int64_t task; take(task);) {
      const int64_t first = task / parts * heads, part = task % parts;
      const auto run = [&](int64_t index, auto map) {
        taps.ForEachBlock(index, job.queries * part / parts, job.queries * (part + 1) / parts,
                          [&](const Rows& rows) { body(taps, map, rows, scratch); });
      };
      if (copies) {
        run(first, CopyMap(job, first, room.data()));
        continue;
      }
      WithFloatType(job.value, [&](auto tag) {
        using T = decltype(tag);
        if constexpr (sizeof(T) <= sizeof(W)) {
          for (int64_t index = first; index < first + heads; ++index) {
            const T* const pixels = job.value.as<T>() + job.Offset(index, 0);
            run(index, StoredMap<T>{pixels, job.heads * channels});
          }
        }
      });
    }
  });
}

// Channels that are worked on in registers: `kCount` vectors of `kWidth`.
template <class W, int Count, int Width>
struct Strip {
  static constexpr int kCount = Count, kWidth = Width;
  using V = Vec<W, Width>;

  template <class T>
  MS_OPS_INLINE static V Load(const T* strip, int vector) {
    return simd::Convert<W>(simd::LoadWide<T, Width>(strip + vector * Width));
  }
  MS_OPS_INLINE static V MulAdd(V a, V b, V c) {
    if constexpr (Width == kLanes<W>) return simd::MulAdd(a, b, c);
    return a * b + c;
  }
};

// Calls `body(Strip(), first)` on strips that cover the channels, the widest first.
template <class W, class Body>
void ForEachStrip(int64_t channels, const Body& body) {
  int64_t first = 0;
  const auto cover = [&](auto strip) {
    constexpr int kChannels = strip.kCount * strip.kWidth;
    for (; first + kChannels <= channels; first += kChannels) body(strip, first);
  };
  cover(Strip<W, kWidestStrip<W> / kLanes<W>, kLanes<W>>());
  cover(Strip<W, 2, kLanes<W>>());
  cover(Strip<W, 1, kLanes<W>>());
  if constexpr (kLanes < W >> 4) cover(Strip<W, 1, 4>());
  cover(Strip<W, 1, 1>());
}

}  // namespace ms_ops::attention
