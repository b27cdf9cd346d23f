// The first points within a radius, among those in a window of voxels around each centre.
//
// Most cells are empty, so a row of the window is read as a vector, and its occupied cells are
// packed onto a list without a branch. The listed points are then measured a vector at a time. Only
// the windows are read, never the whole grid. Threads share the centres.
#include <algorithm>
#include <cinttypes>
#include <limits>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

struct Span {
  int64_t begin, end;
};

// The cells of an axis that lie within `reach` of `centre`, which may be any number.
Span CellsAround(int64_t centre, int64_t reach, int64_t size) {
  centre = std::clamp(centre, -reach - 1, size + reach);
  return {std::max<int64_t>(centre - reach, 0), std::min(centre + reach + 1, size)};
}

// Points as rows of four, which one load fetches. A last row of NaN stands for no point.
template <class Real>
std::unique_ptr<Real[]> PaddedPoints(const Tensor& xyz) {
  const Reals<Real> values(xyz);
  const int64_t count = xyz.dim(0);
  auto rows = Scratch<Real>(4 * (count + 1));
  ParallelFor(count, GrainFor(1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      for (int axis = 0; axis < 3; ++axis) rows[4 * i + axis] = values[3 * i + axis];
      rows[4 * i + 3] = 0;
    }
  });
  std::fill_n(&rows[4 * count], 4, std::numeric_limits<Real>::quiet_NaN());
  return rows;
}

// One thread's walk. `Cell` is the type of the grid's entries.
template <class Real, class Cell>
class Walk {
 public:
  Walk(const Call& call, const Real* points)
      : grid_(call.Input(3)),
        reach_(call.IntList("max_range")),
        points_(points),
        point_count_(call.Input(0).dim(0)),
        cell_count_(grid_.size()),
        slots_(call.Int("nsample")) {
    // Kept finite, so that a point that is not finite is never within it.
    const Real radius = call.Real("radius");
    radius_sq_ = std::min(radius * radius, std::numeric_limits<Real>::max());
  }

  // Fills `hits`, and returns whether it found any. `voxel` is batch, z, y, x.
  bool Query(const Real* centre, const int64_t* voxel, int32_t* hits) {
    centre_ = centre, hits_ = hits, found_ = 0;
    if (voxel[0] >= 0 && voxel[0] < grid_.dim(0)) Visit(voxel);
    std::fill(hits + found_, hits + slots_, found_ > 0 ? hits[0] : 0);
    return found_ > 0;
  }

 private:
  static constexpr int kCells = simd::kLanes<Cell>;
  static constexpr int kPoints = simd::kLanes<Real>;
  static constexpr int kListed = 256;

  void Visit(const int64_t* voxel) {
    const int64_t depth = grid_.dim(1), height = grid_.dim(2), width = grid_.dim(3);
    const Span zs = CellsAround(voxel[1], reach_[0], depth);
    const Span ys = CellsAround(voxel[2], reach_[1], height);
    const Span xs = CellsAround(voxel[3], reach_[2], width);
    const int64_t length = xs.end - xs.begin;
    if (length <= 0 || ys.begin >= ys.end) return;
    Cell* end = listed_;
    for (int64_t z = zs.begin; z < zs.end; ++z) {
      const int64_t first = ((voxel[0] * depth + z) * height + ys.begin) * width + xs.begin;
      const int64_t rows = ys.end - ys.begin;
      if (length <= kCells && rows * length <= kListed &&
          first + (rows - 1) * width + kCells <= cell_count_) {
        // The usual layer: each row is one vector, and all of them fit on the list.
        const Cell* row = grid_.as<Cell>() + first;
        for (int64_t y = 0; y < rows; ++y) end = List(simd::Load(row + y * width), length, end);
      } else {
        for (int64_t y = 0; y < rows && found_ < slots_; ++y) {
          end = ListLongRow(first + y * width, length, end);
        }
      }
      if (end - listed_ >= 2 * kPoints) end = Measure(end);
      if (found_ == slots_) return;
    }
    Measure(end);
  }

  // Appends the occupied cells among the first `count`, and returns the list's new end.
  MS_OPS_INLINE static Cell* List(simd::Vec<Cell> cells, int64_t count, Cell* end) {
    const simd::Packer<Cell> occupied(~simd::Bits(cells < 0) & ((1u << count) - 1));
    occupied.Store(end, cells);
    return end + occupied.count();
  }

  // For a row of any length, which may end the grid.
  Cell* ListLongRow(int64_t first, int64_t length, Cell* end) {
    for (int64_t at = first; at < first + length && found_ < slots_; at += kCells) {
      const int64_t count = std::min<int64_t>(first + length - at, kCells);
      const Cell* cells = grid_.as<Cell>() + at;
      Cell last[kCells] = {};
      if (at + kCells > cell_count_) std::copy_n(cells, count, last), cells = last;
      end = List(simd::Load(cells), count, end);
      if (end - listed_ >= kListed) end = Measure(end);
    }
    return end;
  }

  // Takes the listed points that are near enough, and returns the end of the emptied list.
  Cell* Measure(Cell* end) {
    std::fill_n(end, kPoints, 0);
    for (const Cell* at = listed_; at < end && found_ < slots_; at += kPoints) {
      Cell rows[kPoints];
      for (int lane = 0; lane < kPoints; ++lane)
        rows[lane] = simd::Min(at[lane], Cell(point_count_));
      simd::Vec<Real> xyz[4];
      simd::LoadRuns<4, Real>(xyz, [&](int lane) { return points_ + 4 * int64_t{rows[lane]}; });
      const auto dx = xyz[0] - centre_[0], dy = xyz[1] - centre_[1], dz = xyz[2] - centre_[2];
      // The fourth column is NaN for an entry past the points.
      uint32_t marked = simd::Bits(((dx * dx + dy * dy) + dz * dz <= radius_sq_) | (xyz[3] != 0));
      marked &= (1u << std::min<int64_t>(end - at, kPoints)) - 1;
      for (; marked != 0 && found_ < slots_; marked &= marked - 1) {
        const int64_t point = at[__builtin_ctz(marked)];
        if (point >= point_count_) {
          Fail("point_indices holds %" PRId64 ", out of range for %" PRId64 " points", point,
               point_count_);
        }
        hits_[found_++] = point;
      }
    }
    return listed_;
  }

  Tensor grid_;
  std::vector<int64_t> reach_;
  const Real* points_;
  int64_t point_count_, cell_count_, slots_;
  Real radius_sq_;
  const Real* centre_ = nullptr;
  int32_t* hits_ = nullptr;
  int64_t found_ = 0;
  // Under `kListed` entries wait when a layer adds up to as many, and a vector may follow them.
  Cell listed_[2 * kListed + simd::kLanes<int32_t>];
};

template <class Real, class Cell>
void QueryAll(const Call& call) {
  const Tensor coords = call.Input(2), indices = call.Output(0);
  const auto points = PaddedPoints<Real>(call.Input(0));
  const Reals<Real> centres(call.Input(1));
  bool* empty = call.Output(1).as<bool>();
  ParallelFor(coords.dim(0), GrainFor(200), [&](int64_t begin, int64_t end) {
    Walk<Real, Cell> walk(call, points.get());
    for (int64_t i = begin; i < end; ++i) {
      int64_t voxel[4];
      if (coords.dtype == DType::kInt32) {
        std::copy_n(coords.as<int32_t>() + 4 * i, 4, voxel);
      } else {
        std::copy_n(coords.as<int64_t>() + 4 * i, 4, voxel);
      }
      empty[i] =
          !walk.Query(centres.data() + 3 * i, voxel, indices.as<int32_t>() + i * indices.dim(1));
    }
  });
}

}  // namespace

MS_OPS_KERNEL(voxel_query) {
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    if (call.Input(3).dtype == DType::kInt32) return QueryAll<Real, int32_t>(call);
    QueryAll<Real, int64_t>(call);
  });
}

}  // namespace ms_ops
