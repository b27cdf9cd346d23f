// Threads take whole voxels and reduce their rows in rising order, across the channels. The rows
// lie anywhere in a tensor that no cache holds, so each is fetched while an earlier one is reduced.
#include <algorithm>
#include <limits>

#include "cpu/kernel.h"
#include "cpu/kernels/dynamic_scatter_voxels.h"
#include "cpu/tiles.h"
#include "cpu/writer.h"

namespace ms_ops {
namespace {

enum class Reduction { kMax, kSum, kMean };

// Calls `body(begin, end)` in parallel on ranges of voxels that hold about equally many rows.
template <class Body>
void ForVoxelRanges(const VoxelRows& voxels, int64_t channels, const Body& body) {
  const auto voxel_from = [&](int64_t place) {
    return std::lower_bound(voxels.starts.begin(), voxels.starts.end(), place) -
           voxels.starts.begin();
  };
  ParallelFor(voxels.starts.back(), GrainFor(3 + 0.3 * channels),
              [&](int64_t begin, int64_t end) { body(voxel_from(begin), voxel_from(end)); });
}

// Reads a tensor's rows in whole vectors. Lanes past a row's end hold anything.
template <class T>
class RowReader {
 public:
  RowReader(const Tensor& tensor, int64_t padded_channels)
      : data_(tensor.as<T>()),
        channels_(tensor.dim(1)),
        last_safe_offset_(tensor.size() - padded_channels),
        copy_(padded_channels) {}

  const T* Row(int64_t row) {
    const int64_t offset = row * channels_;
    if (offset <= last_safe_offset_) return data_ + offset;
    std::copy_n(data_ + offset, channels_, copy_.begin());
    return copy_.data();
  }

  const T* Address(int64_t row) const { return data_ + row * channels_; }

 private:
  const T* data_;
  int64_t channels_, last_safe_offset_;
  std::vector<T> copy_;
};

// One thread's work on voxels whose features are stored as T.
template <class T>
class Reducer {
  using W = Wide<T>;
  using V = simd::Vec<W>;
  static constexpr int kLanes = simd::kLanes<W>;

 public:
  Reducer(const Tensor& feats, const VoxelRows& voxels, Reduction reduction, const Tensor& output)
      : voxels_(voxels),
        reduction_(reduction),
        channels_(feats.dim(1)),
        padded_(CeilDiv(channels_, kLanes) * kLanes),
        ahead_(std::clamp<int64_t>(kAheadBytes / (channels_ * sizeof(T)), 1, VoxelRows::kSlack)),
        feats_(feats, padded_),
        output_(output.as<T>()),
        reduced_(padded_) {}

  void Forward(int64_t begin, int64_t end) {
    for (int64_t voxel = begin; voxel < end; ++voxel) {
      Reduce(voxel);
      const W* reduced = reduced_.data();
      if (reduction_ == Reduction::kMean) {
        Write(voxel, [=, size = Size(voxel)](int64_t c) { return simd::Load(reduced + c) / size; });
      } else {
        Write(voxel, [=](int64_t c) { return simd::Load(reduced + c); });
      }
    }
  }

  // Writes the gradient of each of the voxels' rows.
  void Backward(const Tensor& grad, int64_t begin, int64_t end) {
    RowReader<T> grads(grad, padded_);
    W* const reduced = reduced_.data();
    for (int64_t voxel = begin; voxel < end; ++voxel) {
      const T* arriving = grads.Row(voxel);
      if (reduction_ == Reduction::kMax) {
        Reduce(voxel);
      } else {
        const W size = reduction_ == Reduction::kMean ? Size(voxel) : 1;
        for (int64_t c = 0; c < padded_; c += kLanes) {
          simd::Store(reduced + c, simd::LoadWide(arriving + c) / size);
        }
      }
      for (int64_t i = voxels_.starts[voxel]; i < voxels_.starts[voxel + 1]; ++i) {
        const int64_t row = voxels_.rows[i];
        const T* later = output_ + voxels_.rows[i + ahead_] * channels_;
        simd::Prefetch(later, channels_ - 1);
        if (reduction_ != Reduction::kMax) {
          Write(row, [=](int64_t c) {
            simd::Prefetch(later, c);
            return simd::Load(reduced + c);
          });
          continue;
        }
        Write(row, [=, values = feats_.Row(row)](int64_t c) {
          simd::Prefetch(later, c);
          const V largest = simd::Load(reduced + c);
          const auto wins = simd::LoadWide(values + c) == largest;
          // Nothing equals NaN, so no later row wins a tie.
          const V taken = simd::Broadcast(std::numeric_limits<W>::quiet_NaN());
          simd::Store(reduced + c, simd::Select(wins, taken, largest));
          return simd::KeepIf(wins, simd::LoadWide(arriving + c));
        });
      }
    }
  }

 private:
  static constexpr int64_t kAheadBytes = 4096;

  W Size(int64_t voxel) const { return voxels_.starts[voxel + 1] - voxels_.starts[voxel]; }

  // Leaves the voxel's maximum or sum in `reduced_`.
  MS_OPS_INLINE void Reduce(int64_t voxel) {
    if (reduction_ == Reduction::kMax) {
      // A comparison with NaN is false, which skips it.
      Fold(voxel, -std::numeric_limits<W>::infinity(), [](V a, V b) { return simd::Max(a, b); });
    } else {
      Fold(voxel, 0, [](V a, V b) { return a + b; });
    }
  }

  template <class Combine>
  MS_OPS_INLINE void Fold(int64_t voxel, W start, const Combine& combine) {
    W* const reduced = reduced_.data();
    const int64_t padded = padded_;
    for (int64_t c = 0; c < padded; c += kLanes) simd::Store(reduced + c, simd::Broadcast(start));
    for (int64_t i = voxels_.starts[voxel], end = voxels_.starts[voxel + 1]; i < end; ++i) {
      const T *values = feats_.Row(voxels_.rows[i]),
              *later = feats_.Address(voxels_.rows[i + ahead_]);
      for (int64_t c = 0; c < padded; c += kLanes) {
        simd::PrefetchFar(later, c);
        simd::Store(reduced + c, combine(simd::LoadWide(values + c), simd::Load(reduced + c)));
      }
      simd::PrefetchFar(later, channels_ - 1);
    }
  }

  // Fills a row of the output with `vector_at(c)`, for the first channel c of each vector.
  template <class VectorAt>
  MS_OPS_INLINE void Write(int64_t row, const VectorAt& vector_at) {
    const int64_t channels = channels_;
    T* const target = output_ + row * channels;
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) simd::StoreNarrow(target + c, vector_at(c));
    if (c == channels) return;
    T tail[std::max(kLanes, 8)];  // The compiler cannot tell that no 16-byte move is taken.
    simd::StoreNarrow(tail, vector_at(c));
    CopyShort(target + c, tail, (channels - c) * sizeof(T));
  }

  const VoxelRows& voxels_;
  const Reduction reduction_;
  const int64_t channels_, padded_, ahead_;
  RowReader<T> feats_;
  T* const output_;
  const Tile<W> reduced_;
};

}  // namespace

MS_OPS_KERNEL(dynamic_scatter) {
  const Tensor feats = call.Input(0), output = call.Output(0);
  const auto reduction = Reduction(call.Int("reduce_type"));
  const VoxelRows voxels = VoxelRowsFromCoors(call.Input(1), call.Output(1), call.Output(2));
  *call.Output(3).as<int32_t>() = voxels.count();
  if (feats.size() == 0) return;
  WithFloatType(feats, [&](auto tag) {
    ForVoxelRanges(voxels, feats.dim(1), [&](int64_t begin, int64_t end) {
      Reducer<decltype(tag)>(feats, voxels, reduction, output).Forward(begin, end);
    });
  });
}

MS_OPS_KERNEL(dynamic_scatter_grad) {
  const Tensor feats = call.Input(0), grad = call.Input(3), output = call.Output(0);
  const auto reduction = Reduction(call.Int("reduce_type"));
  if (feats.size() == 0) return;
  const Indices inverse(call.Input(2), -1, grad.dim(0));
  const int64_t rows = feats.dim(0), row_bytes = feats.dim(1) * output.item_bytes;
  ParallelFor(rows, GrainFor(1), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (inverse[row] < 0) std::memset(output.as<char>() + row * row_bytes, 0, row_bytes);
    }
  });
  const VoxelRows voxels = VoxelRowsFromInverse(inverse, rows);
  WithFloatType(feats, [&](auto tag) {
    ForVoxelRanges(voxels, feats.dim(1), [&](int64_t begin, int64_t end) {
      Reducer<decltype(tag)>(feats, voxels, reduction, output).Backward(grad, begin, end);
    });
  });
}

}  // namespace ms_ops
