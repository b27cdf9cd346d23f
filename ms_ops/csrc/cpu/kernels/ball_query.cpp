// The first points within a radius of each centre.
//
// The centres go into a PointTree, and the points flow down it in index order: each child keeps
// those within the radius of its box. At a leaf every centre scans the few that are left, still in
// order, and stops when it has enough. Points come in chunks, so that a subtree whose centres are
// all full sees no more of them. Threads take subtrees. Lists of points are separate arrays of x,
// y, z and index, padded with NaN, which is near nothing.
#include <algorithm>
#include <deque>
#include <limits>
#include <memory>
#include <vector>

#include "cpu/bulk_vector.h"
#include "cpu/kernel.h"
#include "cpu/point_tree.h"
#include "cpu/scans.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

constexpr int64_t kLeafSize = 32;
// Chunks double from a size that wastes little on a huge radius to one that still fits the cache.
constexpr int64_t kFirstChunk = 512, kLargestChunk = 8192;

template <class Real>
struct PointList {
  MS_OPS_INLINE PointLanes<Real> Load(int64_t at) const {
    return {simd::Load(x + at), simd::Load(y + at), simd::Load(z + at)};
  }
  PointList Slice(int64_t begin, int64_t length) const {
    return {x + begin, y + begin, z + begin, index + begin, std::min(length, size - begin)};
  }
  void EndAt(int64_t end) {
    size = end;
    const auto nan = simd::Broadcast(std::numeric_limits<Real>::quiet_NaN());
    for (Real* axis : {x, y, z}) simd::Store(axis + end, nan);
    simd::Store(index + end, simd::Mask<Real>{});
  }

  Real *x, *y, *z;
  IndexFor<Real>* index;
  int64_t size;
};

template <class Real>
struct PointBuffer {
  explicit PointBuffer(int64_t capacity)
      : stride(capacity + 2 * simd::kLanes<Real>),
        reals(3 * stride),
        indices(stride),
        list{&reals[0], &reals[stride], &reals[2 * stride], &indices[0], 0} {}

  int64_t stride;
  BulkVector<Real> reals;
  BulkVector<IndexFor<Real>> indices;
  PointList<Real> list;
};

template <class Real>
MS_OPS_INLINE simd::Vec<Real> SquaredDistanceToFarCorner(const PointLanes<Real>& point,
                                                         const BoxLanes<Real>& box) {
  return SquaredLength(simd::Max(point.x - box.low.x, box.high.x - point.x),
                       simd::Max(point.y - box.low.y, box.high.y - point.y),
                       simd::Max(point.z - box.low.z, box.high.z - point.z));
}

// Where the hits go. `counts` may be null. A ball without any holds `empty_mark`, then zeros.
struct Balls {
  Balls From(int64_t center) const {
    return {rows + center * slots, counts ? counts + center : nullptr, slots, empty_mark};
  }
  void Clear(int64_t centers) const {
    std::fill_n(rows, centers * slots, 0);
    for (int64_t center = 0; center < centers; ++center) rows[center * slots] = empty_mark;
    if (counts) std::fill_n(counts, centers, 0);
  }

  int32_t *rows, *counts;
  int64_t slots;
  int32_t empty_mark;
};

// One cloud's query.
template <class Real>
class BallQuery {
 public:
  BallQuery(const Call& call, const Cloud<Real>& cloud, const Cloud<Real>& centers,
            const Balls& balls)
      : inner_sq_(Square(call.Real("min_radius"))),
        // A distance of 0 is a hit even where the radius's square rounds to 0.
        outer_sq_(
            std::max(Square(call.Real("max_radius")), std::numeric_limits<Real>::denorm_min())),
        balls_(balls),
        points_(cloud.count),
        found_(centers.count) {
    PointList<Real>& list = points_.list;
    for (int64_t point = 0; point < cloud.count; ++point) {
      list.x[point] = cloud.data[3 * point];
      list.y[point] = cloud.data[3 * point + 1];
      list.z[point] = cloud.data[3 * point + 2];
      list.index[point] = point;
    }
    list.EndAt(cloud.count);
    tree_.Build(centers, kLeafSize);
    full_.resize(tree_.nodes.size() * kLanes);
    // Centres that are not finite are not in the tree, so nothing else writes their rows.
    if (int64_t(tree_.points.size()) < centers.count) balls.Clear(centers.count);
  }

  void Run() {
    const std::deque<Branch> tasks = Tasks();
    const double task_ns = points_.list.size + 100.0 * found_.size() / (tasks.size() + 1);
    ParallelFor(tasks.size(), GrainFor(task_ns), [&](int64_t begin, int64_t end) {
      Workspace workspace(std::min(points_.list.size, kLargestChunk));
      for (int64_t task = begin; task < end; ++task) Feed(tasks[task], workspace);
    });
  }

 private:
  static constexpr int kLanes = simd::kLanes<Real>;

  // A child of a node.
  struct Branch {
    int32_t node;
    int lane;
  };

  struct Workspace {
    explicit Workspace(int64_t capacity)
        : capacity(capacity), hits(Scratch<IndexFor<Real>>(capacity + kLanes)) {}
    PointList<Real> ListAt(size_t depth) {
      if (depth == buffers.size()) buffers.emplace_back(capacity);
      return buffers[depth].list;
    }
    int64_t capacity;
    std::unique_ptr<IndexFor<Real>[]> hits;
    std::deque<PointBuffer<Real>> buffers;
  };

  static Real Square(Real radius) { return radius * radius; }

  int32_t Child(Branch branch) const { return tree_.nodes[branch.node].children[branch.lane]; }

  // Each task reads every point, so there are only as many as the threads need.
  std::deque<Branch> Tasks() const {
    std::deque<Branch> tasks;
    const auto add_children = [&](int32_t node) {
      for (int lane = 0; lane < tree_.nodes[node].count; ++lane) tasks.push_back({node, lane});
    };
    add_children(0);
    while (tasks.size() < size_t(NumThreads())) {
      const auto inner = std::find_if(tasks.begin(), tasks.end(),
                                      [&](Branch branch) { return Child(branch) >= 0; });
      if (inner == tasks.end()) break;
      const int32_t node = Child(*inner);
      tasks.erase(inner);
      add_children(node);
    }
    return tasks;
  }

  void Feed(Branch branch, Workspace& workspace) {
    const PointList<Real>& all = points_.list;
    bool full = false;
    for (int64_t begin = 0, length; !full && begin < all.size; begin += length) {
      length = std::clamp(begin, kFirstChunk, kLargestChunk);
      full = Descend(branch, all.Slice(begin, length), workspace, 0);
    }
    if (!full || balls_.counts) Finish(branch);
  }

  // Returns whether all the branch's centres are full.
  bool Descend(Branch branch, const PointList<Real>& points, Workspace& workspace, size_t depth) {
    uint8_t& full = full_[int64_t{branch.node} * kLanes + branch.lane];
    if (full) return true;
    const auto box = tree_.nodes[branch.node].boxes.Repeat(branch.lane);
    const PointList<Real> near = KeepNear(box, points, workspace.ListAt(depth));
    if (near.size == 0) return false;
    const int32_t child = Child(branch);
    bool all_full = true;
    if (child >= 0) {
      for (int lane = 0; lane < tree_.nodes[child].count; ++lane) {
        all_full &= Descend({child, lane}, near, workspace, depth + 1);
      }
    } else {
      for (int32_t at = tree_.leaves[~child].begin; at < tree_.leaves[~child].end; ++at) {
        all_full &= Scan(at, near, workspace.hits.get());
      }
    }
    full = all_full;
    return all_full;
  }

  PointList<Real> KeepNear(const BoxLanes<Real> box, const PointList<Real> points,
                           PointList<Real> near) const {
    const Real inner_sq = inner_sq_, outer_sq = outer_sq_;
    int64_t kept = 0;
    for (int64_t at = 0; at < points.size; at += kLanes) {
      const PointLanes<Real> lanes = points.Load(at);
      const auto nearest = SquaredDistance(lanes, box);
      auto may_hit = nearest < outer_sq;
      if (inner_sq > 0)
        may_hit &= (SquaredDistanceToFarCorner(lanes, box) >= inner_sq) | (nearest == 0);
      const simd::Packer<Real> packer(may_hit);
      packer.Store(near.x + kept, lanes.x);
      packer.Store(near.y + kept, lanes.y);
      packer.Store(near.z + kept, lanes.z);
      packer.Store(near.index + kept, simd::Load(points.index + at));
      kept += packer.count();
    }
    near.EndAt(kept);
    return near;
  }

  // Appends hits to the row of the tree's centre `position`, and returns whether it is full.
  bool Scan(int32_t position, const PointList<Real> points, IndexFor<Real>* hits) {
    const int64_t wanted = balls_.slots - found_[position];
    if (wanted == 0) return true;
    const PointLanes<Real> center = tree_.points[position].Broadcast();
    const auto inner_sq = simd::Broadcast(inner_sq_), outer_sq = simd::Broadcast(outer_sq_);
    int64_t count = 0;
    for (int64_t at = 0; at < points.size && count < wanted; at += kLanes) {
      const auto square = SquaredDistance(points.Load(at), center);
      const simd::Packer<Real> packer((square < outer_sq) & ((square >= inner_sq) | (square == 0)));
      packer.Store(hits + count, simd::Load(points.index + at));
      count += packer.count();
    }
    count = std::min(count, wanted);
    std::copy_n(hits, count, Row(position) + found_[position]);
    found_[position] += count;
    return count == wanted;
  }

  // Fills the slots that the branch's centres have left, and reports their counts.
  void Finish(Branch branch) {
    const int32_t child = Child(branch);
    if (child >= 0) {
      for (int lane = 0; lane < tree_.nodes[child].count; ++lane) Finish({child, lane});
      return;
    }
    for (int32_t at = tree_.leaves[~child].begin; at < tree_.leaves[~child].end; ++at) {
      int32_t* row = Row(at);
      std::fill(row + found_[at], row + balls_.slots, found_[at] > 0 ? row[0] : 0);
      if (found_[at] == 0) row[0] = balls_.empty_mark;
      if (balls_.counts) balls_.counts[tree_.points[at].index] = found_[at];
    }
  }

  int32_t* Row(int32_t position) const {
    return balls_.rows + tree_.points[position].index * balls_.slots;
  }

  const Real inner_sq_, outer_sq_;
  const Balls balls_;
  PointBuffer<Real> points_;
  PointTree<Real> tree_;
  std::vector<int32_t> found_;  // The hits of each centre, in the tree's order.
  std::vector<uint8_t> full_;   // For each branch.
};

void QueryScans(const Call& call, const Tensor& xyz, const Scans& points, const Tensor& center_xyz,
                const Scans& centers, bool counted, int32_t empty_mark) {
  if (call.Output(0).size() == 0) {
    if (counted) FillBytes(call.Output(1), 0);
    return;
  }
  const Balls balls{call.Output(0).as<int32_t>(), counted ? call.Output(1).as<int32_t>() : nullptr,
                    call.Int("sample_num"), empty_mark};
  WithRealType({xyz, center_xyz}, [&](auto tag) {
    using Real = decltype(tag);
    const Reals<Real> all_points(xyz), all_centers(center_xyz);
    const auto scan_ns = [&](int64_t scan) {
      return 10.0 * points.Rows(scan) + 100.0 * centers.Rows(scan);
    };
    ForEachScan(points.size(), scan_ns, [&](int64_t scan) {
      if (centers.Rows(scan) == 0) return;
      BallQuery<Real>(call, points.CloudOf(all_points, scan), centers.CloudOf(all_centers, scan),
                      balls.From(centers.Begin(scan)))
          .Run();
    });
  });
}

void QueryDense(const Call& call, bool counted) {
  const Tensor xyz = call.Input(0), center_xyz = call.Input(1);
  QueryScans(call, xyz, Scans::Dense(xyz), center_xyz, Scans::Dense(center_xyz), counted, 0);
}

}  // namespace

MS_OPS_KERNEL(ball_query) { QueryDense(call, false); }

MS_OPS_KERNEL(ball_query_counted) { QueryDense(call, true); }

MS_OPS_KERNEL(stack_ball_query) {
  QueryScans(call, call.Input(0), Scans::Stacked(call.Input(2)), call.Input(1),
             Scans::Stacked(call.Input(3)), true, -1);
}

}  // namespace ms_ops
