// Furthest-point sampling among rows, each a point's x, y, z and then its features. A row's gap is
// its squared distance to the nearest pick so far, and the next pick has the widest gap.
//
// A tree prunes nothing among dozens of columns, so each pick visits every block of rows. A block
// is stored column by column with a row to a vector lane, and so every distance is summed in the
// order of the columns. Such a sum never falls, even as it rounds, so a block is left as soon as
// all its sums have reached their gaps. Threads share the batch, or the blocks of a large cloud.
#include <algorithm>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/point_tree.h"
#include "cpu/simd.h"
#include "cpu/tiles.h"

namespace ms_ops {
namespace {

// The time to add one column of one row to its distance.
constexpr double kElementNs = 0.05;

template <class Real>
class RowSampler {
 public:
  RowSampler(const Tensor& xyz, const Tensor& features, int64_t item)
      : rows_(xyz.dim(1)),
        columns_(3 + features.dim(1)),
        blocks_(CeilDiv(rows_, kRows)),
        values_(blocks_ * columns_),
        gaps_(blocks_),
        widest_(blocks_),
        pick_(columns_) {
    ParallelFor(blocks_, GrainFor(0.5 * kRows * columns_), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) Fill(block, xyz, features, item);
    });
  }

  void Pick(int32_t* picks, int64_t count) {
    int64_t slot = 0;
    for (; slot < count; ++slot) {
      if (slot > 0) NarrowGaps(picks[slot - 1]);
      // Both searches find the first of equals, which keeps the lowest index on ties.
      const int64_t block = std::max_element(widest_.begin(), widest_.end()) - widest_.begin();
      if (widest_[block] <= 0) break;
      const Real* gaps = gaps_[block].rows;
      picks[slot] = block * kRows + (std::find(gaps, gaps + kRows, widest_[block]) - gaps);
    }
    // Every gap is 0 and stays so, and the tie goes to the first finite row.
    std::fill(picks + slot, picks + count, slot > 0 ? picks[0] : 0);
  }

 private:
  using V = simd::Vec<Real>;

  // Several vectors to a block, so that one sum's additions overlap with the others'.
  static constexpr int kVectors = 4, kLanes = simd::kLanes<Real>, kRows = kVectors * kLanes;
  static constexpr int64_t kColumnsBetweenChecks = 16;

  // One value for each row of a block.
  struct alignas(simd::kLineBytes) Column {
    MS_OPS_INLINE V Load(int vector) const { return simd::Load(rows + vector * kLanes); }
    MS_OPS_INLINE void Store(int vector, V values) { simd::Store(rows + vector * kLanes, values); }

    Real rows[kRows];
  };

  // A row that is not finite, or is past the cloud's end, gets a gap of minus infinity.
  void Fill(int64_t block, const Tensor& xyz, const Tensor& features, int64_t item) {
    const int64_t first = block * kRows, count = std::min<int64_t>(kRows, rows_ - first);
    Column* columns = &values_[block * columns_];
    if (count < kRows) std::fill_n(columns, columns_, Column{});
    Real buffer[3 * kRows];
    const Real* points = ReadValues(xyz, (item * rows_ + first) * 3, 3 * count, buffer);
    for (int64_t i = 0; i < 3 * count; ++i) columns[i % 3].rows[i / 3] = points[i];
    for (int64_t channel = 0, channels = columns_ - 3; channel < channels; ++channel) {
      const int64_t offset = (item * channels + channel) * rows_ + first;
      std::copy_n(ReadValues(features, offset, count, buffer), count, columns[3 + channel].rows);
    }
    const V infinity = simd::Broadcast(kInfinity<Real>);
    for (int v = 0; v < kVectors; ++v) {
      auto usable = simd::Iota<Real>() < Real(count - v * kLanes);
      for (int64_t c = 0; c < columns_; ++c) usable &= simd::Abs(columns[c].Load(v)) < infinity;
      gaps_[block].Store(v, simd::Select(usable, infinity, -infinity));
    }
    widest_[block] = *std::max_element(gaps_[block].rows, gaps_[block].rows + kRows);
  }

  void NarrowGaps(int64_t pick) {
    const Column* columns = &values_[pick / kRows * columns_];
    for (int64_t c = 0; c < columns_; ++c) pick_[c] = columns[c].rows[pick % kRows];
    ParallelFor(blocks_, GrainFor(kElementNs * kRows * columns_), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) NarrowBlock(block);
    });
  }

  MS_OPS_INLINE void NarrowBlock(int64_t block) {
    const Column* columns = &values_[block * columns_];
    Column& gaps = gaps_[block];
    V sums[kVectors] = {};
    // The first check comes after x, y and z, which often settle it.
    for (int64_t c = 0, check = 3; c < columns_; check += kColumnsBetweenChecks) {
      for (const int64_t end = std::min(check, columns_); c < end; ++c) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          const V difference = columns[c].Load(v) - pick_[c];
          sums[v] += difference * difference;
        }
      }
      simd::Mask<Real> nearer = {};
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) nearer |= sums[v] < gaps.Load(v);
      if (!simd::Any(nearer)) return;
    }
    V widest = simd::Broadcast(-kInfinity<Real>);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      // In this order, Min passes over the NaN of a row that is not finite.
      const V gap = simd::Min(sums[v], gaps.Load(v));
      gaps.Store(v, gap);
      widest = simd::Max(gap, widest);
    }
    widest_[block] = simd::ReduceMax(widest);
  }

  const int64_t rows_, columns_, blocks_;
  BulkVector<Column> values_;  // [block][column]
  BulkVector<Column> gaps_;    // Of each block.
  std::vector<Real> widest_;   // Each block's widest gap.
  std::vector<Real> pick_;     // The latest pick's row.
};

}  // namespace

MS_OPS_KERNEL(furthest_point_sample_with_features) {
  const Tensor xyz = call.Input(0), features = call.Input(1), output = call.Output(0);
  const int64_t count = output.dim(1);
  if (count == 0) return;
  const double cloud_ns = kElementNs * xyz.dim(1) * (3 + features.dim(1)) * count;
  WithRealType({xyz, features}, [&](auto tag) {
    ForEachCloud(output.dim(0), cloud_ns, [&](int64_t item) {
      RowSampler<decltype(tag)>(xyz, features, item)
          .Pick(output.as<int32_t>() + item * count, count);
    });
  });
}

}  // namespace ms_ops
