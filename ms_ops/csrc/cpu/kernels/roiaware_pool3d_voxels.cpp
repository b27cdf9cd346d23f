// A sieve gives a box's points in index order, and a counting sort groups them by voxel. The work
// for a box follows its points, not its voxels, most of which are empty.
#include "cpu/kernels/roiaware_pool3d_voxels.h"

#include <algorithm>
#include <memory>

#include "cpu/boxes/sieve.h"

namespace ms_ops {
namespace {

struct Grid {
  int64_t x, y, z;
  int32_t capacity;  // Of a voxel.
};

template <class Real>
MS_OPS_INLINE simd::Ints<Real> Cell(simd::Vec<Real> offset, Real size, int64_t cells) {
  constexpr Real kLargestInt = 0x7fffff80;  // The largest float that fits an int32.
  // The maximum also takes 0 / 0, from a voxel too small for the type, to the first cell.
  const auto exact = simd::Max(offset / (size / Real(cells)), simd::Vec<Real>{});
  const auto cell = simd::Convert<int32_t>(simd::Min(exact, simd::Broadcast(kLargestInt)));
  return simd::Min(cell, simd::Broadcast<int32_t, simd::kLanes<Real>>(cells - 1));
}

class Grouper {
 public:
  explicit Grouper(const Grid& grid) : grid_(grid), numbers_(grid.x * grid.y * grid.z, kUnopened) {}

  template <class Real>
  const std::vector<Voxel>& Group(const BoxFrame<Real>& box, const PointList<Real>& held) {
    constexpr int kLanes = simd::kLanes<Real>;
    if (entries_.size() <= size_t(held.size)) {
      entries_.resize(held.size + 1), sorted_.resize(held.size), counts_.resize(held.size);
    }
    // A voxel is opened, and numbered, by its first point. The processor cannot predict which
    // points those are, so this loop does not branch on it.
    int32_t opened = 0, count = 0;
    for (int64_t first = 0; first < held.size; first += kLanes) {
      const auto local = box.Locate(held, first);
      const auto x = Cell(local.x + box.dx / 2, box.dx, grid_.x);
      const auto y = Cell(local.y + box.dy / 2, box.dy, grid_.y);
      const auto z = Cell(local.z, box.dz, grid_.z);
      int64_t places[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        places[lane] = (x[lane] * grid_.y + y[lane]) * grid_.z + z[lane];
      const int lanes = std::min<int64_t>(kLanes, held.size - first);
      for (int lane = 0; lane < lanes; ++lane) {
        counts_[opened] = {places[lane], 0};
        const uint32_t number = numbers_[places[lane]] =
            std::min<uint32_t>(numbers_[places[lane]], opened);
        opened += number == uint32_t(opened);
        const int32_t rank = counts_[number].count++;
        entries_[count] = {held.index[first + lane], int32_t(number), rank};
        count += rank < grid_.capacity;
      }
    }
    voxels_.resize(opened);
    for (int32_t number = 0, start = 0; number < opened; ++number) {
      const VoxelCount& counted = counts_[number];
      voxels_[number] = {counted.place, sorted_.data() + start,
                         std::min(counted.count, grid_.capacity)};
      start += voxels_[number].count;
      numbers_[counted.place] = kUnopened;
    }
    for (int32_t i = 0; i < count; ++i) {
      const Entry& entry = entries_[i];
      sorted_[voxels_[entry.voxel].points - sorted_.data() + entry.rank] = entry.point;
    }
    return voxels_;
  }

 private:
  static constexpr uint32_t kUnopened = UINT32_MAX;
  struct VoxelCount {
    int64_t place;
    int32_t count;
  };
  struct Entry {
    int32_t point, voxel, rank;
  };

  Grid grid_;
  std::vector<uint32_t> numbers_;  // For each voxel of the grid, its position in `voxels_`.
  std::vector<VoxelCount> counts_;
  std::vector<Voxel> voxels_;
  std::vector<Entry> entries_;
  std::vector<int32_t> sorted_;
};

}  // namespace

VoxelFinder::VoxelFinder(const Call& call) {
  const Tensor rois = call.Input(0), pts = call.Input(1);
  const Grid grid{call.Int("out_x"), call.Int("out_y"), call.Int("out_z"),
                  static_cast<int32_t>(call.Int("max_pts_per_voxel") - 1)};
  WithRealType({rois, pts}, [&](auto real) {
    using Real = decltype(real);
    const auto sieve =
        std::make_shared<Sieve<Real>>(Reals<Real>(rois).data(), rois.dim(0), call.Int("z_center"));
    const int64_t points = grid.capacity > 0 ? pts.dim(0) : 0;
    const auto cloud =
        std::make_shared<PointList<Real>>(sieve->Admit(Reals<Real>(pts).data(), 0, points));
    find_ = [=](int64_t begin, int64_t end, const Visit& visit) {
      Grouper grouper(grid);
      const auto group = [&](const BoxFrame<Real>& frame, const PointList<Real>& held) {
        visit(frame.box, grouper.Group(frame, held));
      };
      sieve->Sift(*cloud, begin, end, {group});
    };
  });
}

}  // namespace ms_ops
