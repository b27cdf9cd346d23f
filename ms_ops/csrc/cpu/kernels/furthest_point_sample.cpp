// Furthest-point sampling. A point's gap is its squared distance to the nearest pick so far, and
// the next pick is the point with the widest gap, the lowest index among equals.
//
// From coordinates, each subtree of a PointTree remembers its widest gap. A new pick can only
// narrow gaps in a subtree whose box is nearer than that, so the others are skipped. Leaves are
// stored as blocks of one vector each of x, y, z, gap and index. From a matrix, each pick scans one
// row. Picks depend on each other, so threads share the batch and not a cloud.
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/point_tree.h"
#include "cpu/scans.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

constexpr int64_t kLeafSize = 96;
// Sorting a cloud costs about as much as this many passes over all of it.
constexpr int64_t kPicksWorthSorting = 32;

// A candidate for the next pick in each lane. A gap of minus infinity marks an unused lane.
template <class Real>
struct Candidates {
  using Indices = simd::Mask<Real>;

  // Strict > keeps the earlier index on ties.
  MS_OPS_INLINE void KeepWider(simd::Vec<Real> gap, Indices index) {
    indices = simd::Select(gap > gaps, index, indices);
    gaps = simd::Max(gap, gaps);
  }
  MS_OPS_INLINE Real WidestGap() const { return simd::ReduceMax(gaps); }
  MS_OPS_INLINE IndexFor<Real> LowestIndexWith(Real gap) const {
    return simd::ReduceMin(simd::Select(gaps == gap, indices, Indices{} + INT32_MAX));
  }

  simd::Vec<Real> gaps = simd::Broadcast(-kInfinity<Real>);
  Indices indices = {};
};

template <class Real>
class TreeSampler {
 public:
  TreeSampler(const Cloud<Real>& cloud, int64_t picks) : cloud_(cloud) {
    tree_.Build(cloud, picks < kPicksWorthSorting ? cloud.count : kLeafSize);
    FillBlocks();
    widest_.resize(tree_.nodes.size());
    for (size_t node = 0; node < tree_.nodes.size(); ++node) {
      for (int lane = 0; lane < tree_.nodes[node].count; ++lane) {
        widest_[node].gaps[lane] = kInfinity<Real>;
        widest_[node].indices[lane] = tree_.nodes[node].lowest_index[lane];
      }
    }
  }

  void Pick(int32_t* picks, int64_t count) {
    int64_t slot = 0;
    for (Real gap; slot < count && (gap = widest_[0].WidestGap()) > 0; ++slot) {
      const int32_t pick = picks[slot] = widest_[0].LowestIndexWith(gap);
      if (slot + 1 == count) return;
      pick_ =
          PointLanes<Real>::Broadcast(cloud_.at(pick, 0), cloud_.at(pick, 1), cloud_.at(pick, 2));
      NarrowNode(0);
    }
    // Every gap is 0 and stays so, and the tie goes to the first finite point.
    std::fill(picks + slot, picks + count, slot > 0 ? picks[0] : 0);
  }

 private:
  static constexpr int kLanes = simd::kLanes<Real>;

  struct Block {
    PointLanes<Real> points = {};
    Candidates<Real> candidates;
  };

  void FillBlocks() {
    blocks_.reserve(tree_.points.size() / kLanes + tree_.leaves.size());
    first_block_.push_back(0);
    for (const auto& leaf : tree_.leaves) {
      for (int64_t begin = leaf.begin; begin < leaf.end; begin += kLanes) {
        Block& block = blocks_.emplace_back();
        for (int lane = 0; lane < std::min<int64_t>(kLanes, leaf.end - begin); ++lane) {
          const auto& point = tree_.points[begin + lane];
          block.points.x[lane] = point.x;
          block.points.y[lane] = point.y;
          block.points.z[lane] = point.z;
          block.candidates.gaps[lane] = kInfinity<Real>;
          block.candidates.indices[lane] = point.index;
        }
      }
      first_block_.push_back(blocks_.size());
    }
  }

  // Both return candidates among which is the subtree's widest.
  Candidates<Real> NarrowNode(int32_t position) {
    const auto& node = tree_.nodes[position];
    Candidates<Real> widest = widest_[position];
    uint32_t reached = simd::Bits(SquaredDistance(pick_, node.boxes) < widest.gaps);
    for (; reached; reached &= reached - 1) {
      const int lane = __builtin_ctz(reached);
      const int32_t child = node.children[lane];
      const Candidates<Real> below = child < 0 ? NarrowLeaf(~child) : NarrowNode(child);
      // Blending in a register avoids the stall of loading a vector just stored by the lane.
      const auto here = simd::Iota<IndexFor<Real>>() == lane;
      const Real gap = below.WidestGap();
      widest.gaps = simd::Select(here, simd::Broadcast(gap), widest.gaps);
      widest.indices =
          simd::Select(here, simd::Broadcast(below.LowestIndexWith(gap)), widest.indices);
    }
    return widest_[position] = widest;
  }

  MS_OPS_INLINE Candidates<Real> NarrowLeaf(int32_t leaf) {
    const PointLanes<Real> pick = pick_;
    Candidates<Real> widest;
    Block* const end = blocks_.data() + first_block_[leaf + 1];
    for (Block* block = &blocks_[first_block_[leaf]]; block < end; ++block) {
      auto& [gaps, indices] = block->candidates;
      gaps = simd::Min(SquaredDistance(block->points, pick), gaps);
      // A leaf is not in index order, so ties need the indices.
      const auto wider =
          (gaps > widest.gaps) | ((gaps == widest.gaps) & (indices < widest.indices));
      widest.indices = simd::Select(wider, indices, widest.indices);
      widest.gaps = simd::Max(gaps, widest.gaps);
    }
    return widest;
  }

  const Cloud<Real> cloud_;
  PointTree<Real> tree_;
  BulkVector<Block> blocks_;
  std::vector<int32_t> first_block_;      // Of each leaf, and the end of the last.
  std::vector<Candidates<Real>> widest_;  // Of each node's children.
  PointLanes<Real> pick_;
};

template <class T>
void PickFromMatrix(const T* matrix, int64_t points, int32_t* picks, int64_t count) {
  using Real = Wide<T>;
  constexpr int kLanes = simd::kLanes<Real>;
  const int64_t whole = points / kLanes * kLanes;
  std::vector<Real> gaps(whole + kLanes, -kInfinity<Real>);
  int32_t first = 0;
  for (int64_t point = points - 1; point >= 0; --point) {
    if (std::isnan(Real(matrix[point * points + point]))) continue;
    gaps[point] = kInfinity<Real>;
    first = point;
  }
  picks[0] = first;
  for (int64_t slot = 1; slot < count; ++slot) {
    const T* row = matrix + picks[slot - 1] * points;
    Candidates<Real> widest;
    auto indices = simd::Iota<IndexFor<Real>>();
    const auto narrow = [&](int64_t at, const T* distances) {
      const auto gap = simd::Min(simd::LoadWide(distances), simd::Load(&gaps[at]));
      simd::Store(&gaps[at], gap);
      widest.KeepWider(gap, indices);
      indices += at < whole ? kLanes : 0;
    };
    for (int64_t at = 0; at < whole; at += kLanes) narrow(at, row + at);
    T tail[kLanes] = {};
    std::copy(row + whole, row + points, tail);
    narrow(whole, tail);
    const Real gap = widest.WidestGap();
    picks[slot] = gap > -kInfinity<Real> ? widest.LowestIndexWith(gap) : first;
  }
}

// `global` indices count from the start of the input, and others from that of their scan.
void SampleScans(const Call& call, const Scans& points, const Scans& picks, bool global) {
  const Tensor input = call.Input(0), output = call.Output(0);
  if (output.size() == 0) return;
  WithRealType({input}, [&](auto tag) {
    using Real = decltype(tag);
    const Reals<Real> xyz(input);
    const double all_ns = 20.0 * points.Begin(points.size()) + 200.0 * output.size();
    ParallelFor(points.size(), GrainFor(all_ns / points.size()), [&](int64_t begin, int64_t end) {
      for (int64_t scan = begin; scan < end; ++scan) {
        const int64_t count = picks.Rows(scan);
        if (count == 0) continue;
        int32_t* row = output.as<int32_t>() + picks.Begin(scan);
        TreeSampler<Real>(points.CloudOf(xyz, scan), count).Pick(row, count);
        if (global) points.MakeGlobal(scan, row, count);
      }
    });
  });
}

}  // namespace

MS_OPS_KERNEL(furthest_point_sample) {
  SampleScans(call, Scans::Dense(call.Input(0)), Scans::Dense(call.Output(0)), false);
}

MS_OPS_KERNEL(stack_farthest_point_sample) {
  const Scans points = Scans::Stacked(call.Input(1));
  const std::vector<int64_t> npoint = call.IntList("npoint");
  const Scans picks = call.Int("per_scan") ? Scans::Counted(npoint.data(), npoint.size())
                                           : Scans::Equal(points.size(), call.Int("num_points"));
  for (int64_t scan = 0; scan < points.size(); ++scan) {
    if (points.Rows(scan) > 0 || picks.Rows(scan) == 0) continue;
    Fail("cannot pick from zero points: xyz_batch_cnt[%" PRId64
         "] is 0, but its npoint is %" PRId64,
         scan, picks.Rows(scan));
  }
  SampleScans(call, points, picks, true);
}

MS_OPS_KERNEL(furthest_point_sample_with_dist) {
  const Tensor input = call.Input(0), output = call.Output(0);
  const int64_t points = input.dim(1), count = output.dim(1);
  if (count == 0) return;
  WithFloatType(input, [&](auto tag) {
    const auto* matrices = input.as<decltype(tag)>();
    ParallelFor(output.dim(0), GrainFor(0.3 * points * count), [&](int64_t begin, int64_t end) {
      for (int64_t position = begin; position < end; ++position) {
        PickFromMatrix(matrices + position * points * points, points,
                       output.as<int32_t>() + position * count, count);
      }
    });
  });
}

}  // namespace ms_ops
