// The walk that ball_query, knn and three_nn share: every centre against every tile of its cloud.
//
// A unit of work is a group of one sample's centres, and the cores take units in turn. Each tile of
// points is loaded once for the group. The vector unit computes a centre's distances to it, tests
// them, and packs the points that pass; only those are filed in the centre's list.
// Lists longer than `slots_step` are filled in several passes, each going on from the last.
//
// A stacked batch is one sample, in which each centre meets only the points of its own scan. A
// group may span several scans, so the work split does not depend on the counts.
#pragma once

#include "cloud.h"
#include "compact.h"
#include "matrix.h"
#include "neighbours_limits.h"
#include "scans.h"

namespace ms_ops {

constexpr int64_t kWordsInBlock = kBlockBytes / sizeof(int32_t);

// The squared distances from one centre to one tile, and tests on them. A mask has a bit for each.
class Candidates {
 public:
  using Mask = LocalTensor<uint8_t>;

  __aicore__ inline explicit Candidates(int64_t step)
      : squares(Allocate<float>(step)), lanes(Allocate<float>(step)), step_(step), packer_(step) {
    Iota(lanes, 0.0f, step);
  }

  __aicore__ inline Mask NewMask() const { return Allocate<uint8_t>(step_ / 8); }

  __aicore__ inline void Test(const Mask& mask, CMPMODE relation, float square) const {
    CompareScalar(mask, squares, square, relation, RoundUp(tile.Size(), kLanes));
    Fence();
  }

  // The points whose index in the cloud is `index` or more.
  __aicore__ inline void TestFrom(const Mask& mask, int64_t index) const {
    const int32_t first = index - tile.begin;
    CompareScalar(mask, lanes, static_cast<float>(first), CMPMODE::GE,
                  RoundUp(tile.Size(), kLanes));
    Fence();
  }

  __aicore__ inline void Intersect(const Mask& mask, const Mask& other) const {
    And(As<uint16_t>(mask), As<uint16_t>(mask), As<uint16_t>(other), CeilDiv(tile.Size(), 16));
    Fence();
  }

  __aicore__ inline void Unite(const Mask& mask, const Mask& other) const {
    Or(As<uint16_t>(mask), As<uint16_t>(mask), As<uint16_t>(other), CeilDiv(tile.Size(), 16));
    Fence();
  }

  // Packs what the mask keeps of `squares` or `lanes`, and returns how many.
  __aicore__ inline int32_t Compact(const LocalTensor<float>& target,
                                    const LocalTensor<float>& source, const Mask& mask) const {
    return packer_.Pack(target, source, mask, tile.Size());
  }

  // The same, for the scalar unit to read.
  __aicore__ inline int32_t Pack(const LocalTensor<float>& target, const LocalTensor<float>& source,
                                 const Mask& mask) const {
    const int32_t count = Compact(target, source, mask);
    Sync<HardEvent::V_S>();
    return count;
  }

  __aicore__ inline int32_t IndexOf(float lane) const {
    return tile.begin + static_cast<int32_t>(lane);
  }

  LocalTensor<float> squares;
  LocalTensor<float> lanes;  // 0, 1, 2, ...
  Range tile = {0, 0};
  int32_t scan_begins[kMaxCentres];  // For each centre of the group, the first point of its scan.

 private:
  int64_t step_;
  Packer packer_;
};

// The lists of all centres in GM, [batch, centres, slots] or transposed.
template <typename Tiling>
__aicore__ inline Matrices ListMatrices(const Tiling& t, GM_ADDR lists, int32_t type,
                                        bool transposed) {
  return Matrices(lists, type, t.batch, {t.centres, t.centres_tile}, {t.slots, t.slots_step},
                  transposed);
}

// The elements from one list to the next in UB.
template <typename Tiling>
__aicore__ inline int64_t ListStride(const Tiling& t) {
  return RoundUp(Least(t.slots, t.slots_step), kWordsInBlock);
}

// `Lists` has, for a `centre` that counts from the start of the group:
//
//   void Begin(centres, slots)           starts a pass over this range of slots
//   bool Wants(centre, tile)
//   void Take(centre)                    files the `Candidates`
//   void Write(sample, centres, slots)
//   void End(sample, centres)            follows a group's last pass
//
// `Scans` is from scans.h. `scratch` holds `kMaxSearchStep` floats, and is free between calls.
template <typename Tiling, typename Scans, typename Lists>
__aicore__ inline void SearchNeighbours(Dma& dma, const Tiling& t, GM_ADDR points, GM_ADDR centres,
                                        Scans scans, Candidates& candidates, Lists& lists,
                                        const LocalTensor<float>& scratch) {
  Cloud cloud(dma, points, t.point_type, t.batch, t.points, t.points_step);
  const LocalTensor<float> xyz = Allocate<float>(3 * kMaxCentres);
  MatrixReader centre_reader(
      dma,
      Matrices(centres, t.centre_type, t.batch, {3, 3}, {t.centres, t.centres_tile}, !t.transposed),
      kMaxCentres, scratch);

  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t sample = unit;
    const Range group = NextAxis(sample, t.centres, t.centres_tile, kWordsInBlock);
    centre_reader.Read(xyz, sample, {0, 3}, group);
    scans.Of(group.begin);
    for (int64_t pass = 0; pass * t.slots_step < t.slots; ++pass) {
      const Range slots = TileOf(pass, t.slots, t.slots_step, kWordsInBlock);
      lists.Begin(group.Size(), slots);
      Sync<HardEvent::V_S>();
      Scans walk = scans;
      for (Range own = {0, 0}; own.end < group.Size();) {
        const Scan scan = walk.Of(group.begin + own.end);
        own = {own.end, Least(scan.centres.end, group.end) - group.begin};
        for (int32_t centre = own.begin; centre < own.end; ++centre) {
          candidates.scan_begins[centre] = Least(scan.points.begin, Most(t.points - 1, 0));
        }
        for (int64_t begin = scan.points.begin; begin < scan.points.end; begin += t.points_step) {
          candidates.tile = {begin, Least(begin + t.points_step, scan.points.end)};
          for (int32_t centre = own.begin; centre < own.end; ++centre) {
            if (!lists.Wants(centre, candidates.tile)) continue;
            const Point from = {xyz.GetValue(centre), xyz.GetValue(kMaxCentres + centre),
                                xyz.GetValue(2 * kMaxCentres + centre)};
            if (!from.IsFinite()) continue;
            cloud.Load(sample, candidates.tile);
            cloud.SquaredDistances(candidates.squares, from);
            lists.Take(centre);
          }
        }
      }
      cloud.Stop();
      Sync<HardEvent::S_V>();
      lists.Write(sample, group, slots);
    }
    lists.End(sample, group);
  }
}

}  // namespace ms_ops
