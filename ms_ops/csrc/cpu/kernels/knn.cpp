// Nearest neighbours: `knn`, and `three_nn`, dense or stacked, which also gives their distances.
//
// Points and queries each go into a PointTree. Queries of one leaf lie close together, so they walk
// the points' tree as a packet, one to a lane, nearest child first, and enter a child only if it
// could improve some lane's list. Threads take leaves of queries.
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/point_tree.h"
#include "cpu/scans.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

constexpr int64_t kPointLeafSize = 16, kQueryLeafSize = 48;
// Sorting the points costs about as much as this many packets that each meet all of them.
constexpr int64_t kPacketsWorthSorting = 4;
// A tree of fewer queries stays in the cache, and is quickly built.
constexpr int64_t kLeastQueryPart = 1 << 15;
// Inserting takes time in proportion to a list's length, so longer ones are selected in bulk.
constexpr int kLongestSortedList = 64;

// A neighbour in each lane. Its rank is the bits of its squared distance, read as an integer. Those
// sort as the distances do, and leave room above infinity for `kNobody`, an empty slot.
template <class Real>
struct Neighbors {
  using Ints = simd::Mask<Real>;
  static constexpr IndexFor<Real> kNobody = std::numeric_limits<IndexFor<Real>>::max();

  // A lower index takes 1 off the rank (a true comparison is -1), which decides only ties.
  MS_OPS_INLINE Ints Precede(const Neighbors& other) const {
    return ranks + (indices < other.indices) < other.ranks;
  }

  Ints ranks = Ints{} + kNobody, indices = {};
};

// Each lane's `k` nearest so far, kept in order. A `kFixed` length lets them live in registers.
template <class Real, int kFixed = 0>
class SortedLists {
 public:
  explicit SortedLists(int64_t k) : k_(k) {}
  void Clear(int /*lanes*/) { std::fill_n(slots_, k(), Neighbors<Real>{}); }
  MS_OPS_INLINE const Neighbors<Real>& worst() const { return slots_[k() - 1]; }

  MS_OPS_INLINE void Offer(const Neighbors<Real> offer) {
    auto precedes = offer.Precede(worst());
    // A short list is cheaper to update than a branch is to mispredict.
    if (!kFixed && !simd::Any(precedes)) return;
    for (int slot = k() - 1; slot > 0; --slot) {
      const Neighbors<Real> ahead = slots_[slot - 1];
      Neighbors<Real>& here = slots_[slot];
      const auto precedes_ahead = offer.Precede(ahead);
      here.ranks = simd::Max(ahead.ranks, simd::Min(offer.ranks, here.ranks));
      here.indices = simd::Select(precedes_ahead, ahead.indices,
                                  simd::Select(precedes, offer.indices, here.indices));
      precedes = precedes_ahead;
    }
    slots_[0].ranks = simd::Min(offer.ranks, slots_[0].ranks);
    slots_[0].indices = simd::Select(precedes, offer.indices, slots_[0].indices);
  }

  // Calls `emit(slot, squared_distance, index)` for each of a lane's neighbours.
  template <class Emit>
  void Read(int lane, const Emit& emit) const {
    for (int slot = 0; slot < k(); ++slot) {
      emit(slot, BitCast<Real>(slots_[slot].ranks[lane]), slots_[slot].indices[lane]);
    }
  }

 private:
  int k() const { return kFixed ? kFixed : k_; }

  Neighbors<Real> slots_[kFixed ? kFixed : kLongestSortedList];
  int k_;
};

// The same for long lists: each lane's offers are appended to its pile, which is cut back to the
// nearest `k` whenever it has doubled.
template <class Real>
class UnsortedLists {
 public:
  explicit UnsortedLists(int64_t k) : k_(k) {}
  void Clear(int lanes) {
    for (auto& pile : piles_) pile.clear();
    worst_ = {};
    for (int lane = lanes; lane < kLanes; ++lane) worst_.ranks[lane] = -1;
  }
  const Neighbors<Real>& worst() const { return worst_; }

  MS_OPS_INLINE void Offer(const Neighbors<Real> offer) {
    for (uint32_t taken = simd::Bits(offer.Precede(worst_)); taken; taken &= taken - 1) {
      const int lane = __builtin_ctz(taken);
      piles_[lane].push_back(Entry(offer.ranks[lane]) << 32 | Entry(offer.indices[lane]));
      const bool has_bound = worst_.ranks[lane] != Neighbors<Real>::kNobody;
      if (piles_[lane].size() == (has_bound ? 2 * k_ : k_)) Cut(lane);
    }
  }

  template <class Emit>
  void Read(int lane, const Emit& emit) {
    Cut(lane);
    std::vector<Entry>& pile = piles_[lane];
    std::sort(pile.begin(), pile.end());
    for (size_t slot = 0; slot < k_; ++slot) {
      emit(slot, BitCast<Real>(IndexFor<Real>(pile[slot] >> 32)), int32_t(pile[slot]));
    }
  }

 private:
  static constexpr int kLanes = simd::kLanes<Real>;
  // The rank in the high bits and the index in the low 32, so that one comparison orders both.
  using Entry = std::conditional_t<sizeof(Real) == 4, uint64_t, __uint128_t>;

  void Cut(int lane) {
    std::vector<Entry>& pile = piles_[lane];
    std::nth_element(pile.begin(), pile.begin() + (k_ - 1), pile.end());
    pile.resize(k_);
    worst_.ranks[lane] = pile.back() >> 32;
    worst_.indices[lane] = int32_t(pile.back());
  }

  Neighbors<Real> worst_;
  std::vector<Entry> piles_[kLanes];
  size_t k_;
};

// Fills `Lists` with the neighbours of up to a vector of queries.
template <class Real, class Lists>
class PacketSearch {
 public:
  using Tree = PointTree<Real>;

  PacketSearch(const Tree& tree, int64_t k) : tree_(tree), lists_(k) {}

  Lists& Run(const typename Tree::Point* queries, int count) {
    const PointLanes<Real> before = queries_;
    for (int lane = 0; lane < Tree::kFanOut; ++lane) {
      const auto& query = queries[std::min(lane, count - 1)];
      queries_.x[lane] = query.x;
      queries_.y[lane] = query.y;
      queries_.z[lane] = query.z;
    }
    const auto& [x, y, z] = queries_;
    // Padding repeats one query, which may be about as far from every point and so meet them all.
    if (count <= answered_ && simd::All((x == before.x) & (y == before.y) & (z == before.z))) {
      return lists_;
    }
    answered_ = count;
    using simd::ReduceMax, simd::ReduceMin;
    bounds_ = {PointLanes<Real>::Broadcast(ReduceMin(x), ReduceMin(y), ReduceMin(z)),
               PointLanes<Real>::Broadcast(ReduceMax(x), ReduceMax(y), ReduceMax(z))};
    lists_.Clear(count);
    VisitNode(tree_.nodes[0]);
    return lists_;
  }

 private:
  using Index = IndexFor<Real>;
  using Ints = simd::Mask<Real>;

  MS_OPS_INLINE Ints RanksFromPacket(const BoxLanes<Real>& boxes) const {
    const auto apart = [](auto a, auto b) { return simd::Max(simd::Max(a, b), simd::Vec<Real>{}); };
    const auto& [low, high] = bounds_;
    return (Ints)SquaredLength(apart(boxes.low.x - high.x, low.x - boxes.high.x),
                               apart(boxes.low.y - high.y, low.y - boxes.high.y),
                               apart(boxes.low.z - high.z, low.z - boxes.high.z));
  }

  void VisitNode(const typename Tree::Node& node) {
    constexpr Index kLaneBits = Tree::kFanOut - 1;
    const Ints lanes = simd::Iota<Index>(), visited = Ints{} + Neighbors<Real>::kNobody;
    // With its lane in the low bits of each rank, one minimum finds the nearest child.
    Ints order = (RanksFromPacket(node.boxes) & ~kLaneBits) | lanes;
    order = simd::Select(lanes < node.count, order, visited);
    for (int turn = 0; turn < node.count; ++turn) {
      const Index nearest = simd::ReduceMin(order);
      if (simd::All(lists_.worst().ranks < (nearest & ~kLaneBits))) return;
      order = simd::Select(order == nearest, visited, order);
      const int lane = nearest & kLaneBits;
      // The best that the child could offer. With its lowest index in that, a child is skipped even
      // where its points coincide with those already found.
      const Neighbors<Real> best{(Ints)SquaredDistance(queries_, node.boxes.Repeat(lane)),
                                 simd::Broadcast<Index>(node.lowest_index[lane])};
      if (!simd::Any(best.Precede(lists_.worst()))) continue;
      const int32_t child = node.children[lane];
      child < 0 ? VisitLeaf(tree_.leaves[~child]) : VisitNode(tree_.nodes[child]);
    }
  }

  MS_OPS_INLINE void VisitLeaf(const typename Tree::Leaf leaf) {
    const PointLanes<Real> queries = queries_;
    const typename Tree::Point* __restrict points = tree_.points.data();
    for (int32_t at = leaf.begin; at < leaf.end; ++at) {
      lists_.Offer({(Ints)SquaredDistance(points[at].Broadcast(), queries),
                    simd::Broadcast<Index>(points[at].index)});
    }
  }

  const Tree& tree_;
  PointLanes<Real> queries_{};
  int answered_ = 0;  // The lanes of `queries_` whose neighbours `lists_` holds.
  BoxLanes<Real> bounds_;
  Lists lists_;
};

// Where one cloud's neighbours go. `distances` may be null.
template <class Real>
struct Results {
  Results From(int64_t query) const {
    const int64_t offset = query * query_stride;
    return {indices + offset, distances ? distances + offset : nullptr, query_stride, slot_stride};
  }

  int32_t* indices;
  Real* distances;
  int64_t query_stride, slot_stride;
};

double QueryNs(int64_t k) { return 20.0 * k; }

template <class Lists, class Real>
void SearchAll(const PointTree<Real>& points, const PointTree<Real>& queries, int64_t k,
               const Results<Real> results) {
  constexpr int kLanes = simd::kLanes<Real>;
  const int64_t grain = GrainFor(QueryNs(k) * kQueryLeafSize);
  ParallelFor(queries.leaves.size(), grain, [&](int64_t begin, int64_t end) {
    PacketSearch<Real, Lists> search(points, k);
    for (int64_t leaf = begin; leaf < end; ++leaf) {
      const auto [first, last] = queries.leaves[leaf];
      for (int64_t at = first; at < last; at += kLanes) {
        const int count = std::min<int64_t>(kLanes, last - at);
        Lists& lists = search.Run(&queries.points[at], count);
        for (int lane = 0; lane < count; ++lane) {
          const int64_t row = queries.points[at + lane].index * results.query_stride;
          lists.Read(lane, [&](int64_t slot, Real square, int32_t index) {
            const int64_t place = row + slot * results.slot_stride;
            results.indices[place] = index;
            if (results.distances) results.distances[place] = std::sqrt(square);
          });
        }
      }
    }
  });
}

template <class Real>
auto ChooseSearch(int64_t k) {
  if (k == 3) return SearchAll<SortedLists<Real, 3>, Real>;
  if (k <= kLongestSortedList) return SearchAll<SortedLists<Real>, Real>;
  return SearchAll<UnsortedLists<Real>, Real>;
}

template <class Real>
void FindNeighbors(const Cloud<Real>& cloud, const Cloud<Real>& query_cloud, int64_t k,
                   const Results<Real>& results) {
  // Building a tree is serial, so many queries are shared among several trees. That spreads each
  // packet wider, so each part keeps at least as many queries as there are points.
  const int64_t parts = std::clamp<int64_t>(
      query_cloud.count / std::max(kLeastQueryPart, cloud.count), 1, NumThreads());
  const auto first_query = [&](int64_t part) { return query_cloud.count * part / parts; };
  PointTree<Real> points;
  std::vector<PointTree<Real>> queries(parts);
  const bool few = query_cloud.count <= kPacketsWorthSorting * simd::kLanes<Real>;
  const double tree_ns =
      15.0 * (parts > 1 ? kLeastQueryPart : std::min(cloud.count, query_cloud.count));
  ParallelFor(parts + 1, GrainFor(tree_ns), [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < std::min(end, parts); ++part) {
      Cloud<Real> some = query_cloud;
      some.data += first_query(part) * some.point_stride;
      some.count = first_query(part + 1) - first_query(part);
      queries[part].Build(some, kQueryLeafSize);
    }
    if (end > parts) points.Build(cloud, few ? cloud.count : kPointLeafSize);
  });

  // Every finite query finds this many.
  const int64_t found = std::min<int64_t>(k, points.points.size());
  int64_t finite = 0;
  for (const PointTree<Real>& tree : queries) finite += tree.points.size();
  if (found < k || finite < query_cloud.count) {
    std::fill_n(results.indices, k * query_cloud.count, 0);
    if (results.distances) std::fill_n(results.distances, k * query_cloud.count, kInfinity<Real>);
  }
  if (found == 0) return;
  const auto search = ChooseSearch<Real>(found);
  for (int64_t part = 0; part < parts; ++part) {
    search(points, queries[part], found, results.From(first_query(part)));
  }
}

// `global` indices count from the start of `source`, and others from that of their scan.
void FindThree(const Call& call, const Tensor& target, const Scans& targets, const Tensor& source,
               const Scans& sources, bool global) {
  if (target.size() == 0) return;
  WithRealType({target, source}, [&](auto tag) {
    using Real = decltype(tag);
    const Reals<Real> all_targets(target), all_sources(source);
    const Results<Real> all{call.Output(1).as<int32_t>(), call.Output(0).as<Real>(), 3, 1};
    const auto scan_ns = [&](int64_t scan) {
      return 15.0 * sources.Rows(scan) + QueryNs(3) * targets.Rows(scan);
    };
    ForEachScan(targets.size(), scan_ns, [&](int64_t scan) {
      const int64_t count = targets.Rows(scan);
      if (count == 0) return;
      const Results<Real> results = all.From(targets.Begin(scan));
      FindNeighbors(sources.CloudOf(all_sources, scan), targets.CloudOf(all_targets, scan), 3,
                    results);
      if (global) sources.MakeGlobal(scan, results.indices, 3 * count);
    });
  });
}

}  // namespace

MS_OPS_KERNEL(knn) {
  const Tensor output = call.Output(0);
  if (output.size() == 0) return;
  const bool transposed = call.Int("transposed");
  const int64_t count = call.Input(0).dim(transposed ? 2 : 1);
  const int64_t k = output.dim(1), centers = output.dim(2);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto tag) {
    using Real = decltype(tag);
    const Reals<Real> xyz(call.Input(0)), center_xyz(call.Input(1));
    ForEachCloud(output.dim(0), 15.0 * count + QueryNs(k) * centers, [&](int64_t position) {
      FindNeighbors<Real>({xyz, position, count, transposed},
                          {center_xyz, position, centers, transposed}, k,
                          {output.as<int32_t>() + position * k * centers, nullptr, 1, centers});
    });
  });
}

MS_OPS_KERNEL(three_nn) {
  const Tensor target = call.Input(0), source = call.Input(1);
  FindThree(call, target, Scans::Dense(target), source, Scans::Dense(source), false);
}

MS_OPS_KERNEL(stack_three_nn) {
  const Scans unknown = Scans::Stacked(call.Input(1)), known = Scans::Stacked(call.Input(3));
  for (int64_t scan = 0; scan < known.size(); ++scan) {
    if (known.Rows(scan) > 0 || unknown.Rows(scan) == 0) continue;
    Fail("cannot pick from zero points: known_batch_cnt[%" PRId64
         "] is 0, but unknown_batch_cnt[%" PRId64 "] is %" PRId64,
         scan, scan, unknown.Rows(scan));
  }
  FindThree(call, call.Input(0), unknown, call.Input(2), known, true);
}

}  // namespace ms_ops
