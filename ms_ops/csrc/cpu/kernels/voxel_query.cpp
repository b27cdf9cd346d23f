// The first points within a radius, among those in a window of voxels around each centre.
//
// Most cells are empty, and the windows of neighbouring centres hold the same ones. So centres are
// sorted into blocks about as large as a window, and the cells around a block's windows are read
// once, a vector at a time. The occupied ones come in an order that is every window's own. They are
// listed with their points, and each centre tests a list for both its window and its radius.
// The rest of the grid is never read. Threads share the centres.
#include <algorithm>
#include <cinttypes>
#include <limits>
#include <vector>

#include "cpu/boxes/order.h"
#include "cpu/kernel.h"
#include "cpu/simd.h"

namespace ms_ops {
namespace {

enum Axis { kBatch, kZ, kY, kX, kAxes };

// Cells from `begin` up to `end` on each axis.
struct Window {
  int32_t begin[kAxes], end[kAxes];
};

// The grid's shape, and how centres fall into windows and blocks.
class Layout {
 public:
  explicit Layout(const Call& call) : coords_(call.Input(2)), grid_(call.Input(3)) {
    const std::vector<int64_t> reach = call.IntList("max_range");
    for (int axis = kZ; axis < kAxes; ++axis) {
      reach_[axis] = reach[axis - kZ];
      while (int64_t{1} << block_bits_[axis] < 2 * reach_[axis]) ++block_bits_[axis];
    }
  }

  // Returns whether any of the centre's window is on the grid. A coordinate may be any number.
  bool FindWindow(int64_t centre, Window& window) const {
    bool on_grid = true;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int64_t item = centre * kAxes + axis, reach = reach_[axis], size = grid_.shape[axis];
      const int64_t given = coords_.dtype == DType::kInt32 ? coords_.as<int32_t>()[item]
                                                           : coords_.as<int64_t>()[item];
      const int64_t at = std::clamp(given, -reach - 1, size + reach);
      window.begin[axis] = std::max<int64_t>(at - reach, 0);
      window.end[axis] = std::min(at + reach + 1, size);
      on_grid &= window.begin[axis] < window.end[axis];
    }
    return on_grid;
  }

  uint64_t BlockOf(const Window& window) const {
    uint64_t block = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      const int bits = block_bits_[axis];
      block =
          block * (((grid_.shape[axis] - 1) >> bits) + 1) + (int64_t{window.begin[axis]} >> bits);
    }
    return block;
  }

 private:
  Tensor coords_, grid_;
  int64_t reach_[kAxes] = {};
  int block_bits_[kAxes] = {};
};

// One thread's search, a block at a time.
template <class Real>
class BlockSearch {
 public:
  BlockSearch(const Call& call, const Real* points, const Real* centres)
      : grid_(call.Input(3)),
        points_(points),
        centres_(centres),
        point_count_(call.Input(0).dim(0)),
        slots_(call.Int("nsample")),
        indices_(call.Output(0).as<int32_t>()),
        empty_(call.Output(1).as<bool>()) {
    // Kept finite, so that a point that is not finite is never within it.
    const Real radius = call.Real("radius");
    radius_sq_ = std::min(radius * radius, std::numeric_limits<Real>::max());
  }

  void Add(int32_t centre, const Window& window) {
    if (open_.empty()) region_ = window;
    for (int axis = 0; axis < kAxes; ++axis) {
      region_.begin[axis] = std::min(region_.begin[axis], window.begin[axis]);
      region_.end[axis] = std::max(region_.end[axis], window.end[axis]);
    }
    open_.push_back({window, centre, 0});
  }

  // Answers the centres that were added, which are of one batch.
  void Run() {
    grid_.dtype == DType::kInt32 ? ReadRegion<int32_t>() : ReadRegion<int64_t>();
    TestList();
    for (const Query& query : open_) Close(query.centre, query.found);
    open_.clear();
  }

  void Close(int64_t centre, int64_t found) {
    int32_t* hits = indices_ + centre * slots_;
    std::fill(hits + found, hits + slots_, found > 0 ? hits[0] : 0);
    empty_[centre] = found == 0;
  }

  // It names the lowest centre's entry, which does not depend on how they were grouped.
  void FailOnBadEntry() const {
    if (bad_centre_ == kNoCentre) return;
    Fail("point_indices holds %" PRId64 ", out of range for %" PRId64 " points", bad_entry_,
         point_count_);
  }

 private:
  static constexpr int kListed = 64;  // A bit for each fills a word.
  static constexpr int kLanes = simd::kLanes<Real>;
  static constexpr int32_t kNoCentre = std::numeric_limits<int32_t>::max();

  struct Query {
    Window window;
    int32_t centre, found;
  };

  template <class Cell>
  void ReadRegion() {
    constexpr int64_t kCells = simd::kLanes<Cell>;
    const Window region = region_;
    const int64_t width = grid_.dim(kX), layer = grid_.dim(kY) * width;
    const Cell* grid_end = grid_.as<Cell>() + grid_.size();
    const Cell* scan = grid_.as<Cell>() + region.begin[kBatch] * grid_.dim(kZ) * layer;
    for (int64_t z = region.begin[kZ]; z < region.end[kZ]; ++z) {
      const int64_t ahead = z + 1 < region.end[kZ] ? layer : 0;
      for (int64_t x = region.begin[kX], y = region.begin[kY]; y < region.end[kY];) {
        const Cell* cells = scan + z * layer + y * width + x;
        const int64_t count = std::min(region.end[kX] - x, kCells);
        simd::Prefetch(cells, ahead);
        simd::Prefetch(cells, ahead + count - 1);
        uint32_t occupied = (1u << count) - 1;
        if (grid_end - cells >= kCells) occupied &= ~simd::Bits(simd::Load(cells) < 0);
        for (; occupied != 0; occupied &= occupied - 1) {
          const int lane = __builtin_ctz(occupied);
          // At the grid's end there was no room for a vector, so every cell gets here.
          if (cells[lane] >= 0) List(cells[lane], z, y, x + lane);
          if (listed_ < kListed) continue;
          TestList();
          if (open_.empty()) return;
        }
        x += kCells;
        if (x >= region.end[kX]) x = region.begin[kX], ++y;
      }
    }
  }

  MS_OPS_INLINE void List(int64_t entry, int32_t z, int32_t y, int32_t x) {
    cells_[kZ][listed_] = z, cells_[kY][listed_] = y, cells_[kX][listed_] = x;
    if (entry < point_count_) {
      for (int axis = 0; axis < 3; ++axis) xyz_[axis][listed_] = points_[3 * entry + axis];
    } else {
      past_points_ |= uint64_t{1} << listed_;
    }
    entries_[listed_++] = entry;
  }

  // Gives each open query its hits among the listed cells, and closes those that are then full.
  void TestList() {
    for (size_t i = 0; listed_ > 0 && i < open_.size();) {
      Query& query = open_[i];
      const bool reaches =
          cells_[kZ][0] < query.window.end[kZ] && cells_[kZ][listed_ - 1] >= query.window.begin[kZ];
      if (reaches) Take(query, Marks(query));
      if (query.found < slots_) {
        ++i;
        continue;
      }
      Close(query.centre, query.found);
      query = open_.back();
      open_.pop_back();
    }
    listed_ = 0, past_points_ = 0;
  }

  // A bit for each listed cell in the window, whose point is near or whose entry is bad.
  MS_OPS_INLINE uint64_t Marks(const Query& query) const {
    const Real* centre = centres_ + 3 * int64_t{query.centre};
    uint64_t inside = 0, near = past_points_;
    for (int at = 0; at < listed_; at += kLanes) {
      // The sign is set unless the cell is from `begin` to `end - 1`.
      const auto outside = [&](int axis) {
        const auto cells = simd::Load<int32_t, kLanes>(cells_[axis] + at);
        return (cells - query.window.begin[axis]) | ((query.window.end[axis] - 1) - cells);
      };
      const auto square = [&](int axis) {
        const auto offset = simd::Load(xyz_[axis] + at) - centre[axis];
        return offset * offset;
      };
      inside |= uint64_t{simd::Bits((outside(kZ) | outside(kY) | outside(kX)) >= 0)} << at;
      near |= uint64_t{simd::Bits((square(0) + square(1)) + square(2) <= radius_sq_)} << at;
    }
    return inside & near & ~uint64_t{0} >> (kListed - listed_);
  }

  MS_OPS_INLINE void Take(Query& query, uint64_t marks) {
    int32_t* hits = indices_ + query.centre * slots_;
    int64_t found = query.found;
    for (; marks != 0 && found < slots_; marks &= marks - 1) {
      const int64_t entry = entries_[__builtin_ctzll(marks)];
      if (entry >= point_count_ && query.centre < bad_centre_)
        bad_centre_ = query.centre, bad_entry_ = entry;
      hits[found++] = entry;
    }
    query.found = found;
  }

  Tensor grid_;
  const Real *points_, *centres_;
  int64_t point_count_, slots_;
  int32_t* indices_;
  bool* empty_;
  Real radius_sq_;

  std::vector<Query> open_;  // Those that are not full yet.
  Window region_ = {};       // Around all their windows.

  int listed_ = 0;
  uint64_t past_points_ = 0;  // A bit for each listed entry that is no point.
  int64_t entries_[kListed];
  alignas(simd::kBytes) int32_t cells_[kAxes][kListed] = {};
  alignas(simd::kBytes) Real xyz_[3][kListed] = {};

  int32_t bad_centre_ = kNoCentre;
  int64_t bad_entry_ = 0;
};

}  // namespace

MS_OPS_KERNEL(voxel_query) {
  const Layout layout(call);
  WithRealType({call.Input(0), call.Input(1)}, [&](auto real) {
    using Real = decltype(real);
    const Reals<Real> points(call.Input(0)), centres(call.Input(1));
    ParallelFor(call.Input(1).dim(0), GrainFor(100), [&](int64_t begin, int64_t end) {
      BlockSearch<Real> search(call, points.data(), centres.data());
      std::vector<Window> windows(end - begin);
      std::vector<Keyed> blocks;
      blocks.reserve(end - begin);
      for (int32_t centre = begin; centre < end; ++centre) {
        if (layout.FindWindow(centre, windows[centre - begin])) {
          blocks.push_back({layout.BlockOf(windows[centre - begin]), centre});
        } else {
          search.Close(centre, 0);
        }
      }
      SortByKey(blocks);
      for (size_t i = 0; i < blocks.size(); ++i) {
        search.Add(blocks[i].item, windows[blocks[i].item - begin]);
        if (i + 1 == blocks.size() || blocks[i + 1].key != blocks[i].key) search.Run();
      }
      search.FailOnBadEntry();
    });
  });
}

}  // namespace ms_ops
