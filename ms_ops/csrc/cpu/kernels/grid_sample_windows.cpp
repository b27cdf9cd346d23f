#include "cpu/kernels/grid_sample_windows.h"

#include <algorithm>
#include <limits>

#include "cpu/kernels/grid_sample_axis.h"

namespace ms_ops::grid_sample {
namespace {

using simd::Convert;

template <class Real, int kSide, bool kSlopes, class W>
void FindAlong(const Sampling& job, int axis, const Real* coordinates, int count, int32_t* starts,
               int32_t* used, const Real* upcoming, Windows<W>& windows) {
  const Axis<Real, kSide> along(simd::Broadcast(Real(job.size[axis])), job.padding,
                                job.align_corners);
  for (int i = 0; i < count; i += simd::kLanes<Real>) {
    simd::Prefetch(upcoming, (job.axes + axis) * kBlock + i);
    const auto slots = along.Find(simd::Load(coordinates + i));
    simd::Store(starts + i, Convert<int32_t>(slots.start));
    simd::Store(used + i, Convert<int32_t>(slots.used));
    for (int k = 0; k < kSide; ++k) {
      simd::Store(windows.weight[axis][k] + i, Convert<W>(slots.weight[k]));
      if (kSlopes) simd::Store(windows.slope[axis][k] + i, Convert<W>(slots.slope[k]));
    }
  }
}

template <class Real, class W>
auto ChooseFindAlong(int side, bool with_slopes) {
  if (side == 1) return FindAlong<Real, 1, false, W>;  // The nearest pixel has no slope.
  if (side == 2) return with_slopes ? FindAlong<Real, 2, true, W> : FindAlong<Real, 2, false, W>;
  return with_slopes ? FindAlong<Real, 4, true, W> : FindAlong<Real, 4, false, W>;
}

template <class Real, int kAxes, class W>
void Find(const Sampling& job, const Block& block, bool with_slopes, Windows<W>& windows) {
  alignas(simd::kLineBytes) Real buffer[kBlock * kAxes], coordinates[kAxes][kBlock];
  alignas(simd::kLineBytes) int32_t starts[kAxes][kBlock], used[kAxes][kBlock];
  const int count = block.count;
  const int64_t first = (block.item * job.sampled.positions + block.begin) * kAxes;
  const Real* __restrict grid = ReadValues(job.grid, first, count * kAxes, buffer);
  for (int i = 0; i < count; ++i) {
    for (int axis = 0; axis < kAxes; ++axis) coordinates[axis][i] = grid[i * kAxes + axis];
  }
  const int padded = CeilDiv(count, simd::kLanes<W>) * simd::kLanes<W>;
  const auto find = ChooseFindAlong<Real, W>(job.side, with_slopes);
  for (int axis = 0; axis < kAxes; ++axis) {
    std::fill(coordinates[axis] + count, coordinates[axis] + padded,
              std::numeric_limits<Real>::quiet_NaN());
    find(job, axis, coordinates[axis], padded, starts[axis], used[axis], grid, windows);
  }
  const uint32_t width = job.size[0], height = job.size[1];
  for (int i = 0; i < padded; ++i) {
    uint64_t row = uint32_t(starts[1][i]);
    int32_t bits = used[0][i] | used[1][i] << kMaxSide;
    int32_t fewest = std::min(used[0][i], used[1][i]);
    if constexpr (kAxes == 3) {
      row += uint64_t{uint32_t(starts[2][i])} * height;
      bits |= used[2][i] << 2 * kMaxSide;
      fewest = std::min(fewest, used[2][i]);
    }
    windows.corner[i] = row * width + uint32_t(starts[0][i]);
    windows.used[i] = fewest == 0 ? 0 : bits;
  }
}

template <class Real, class W>
auto ChooseFind(int axes) {
  return axes == 2 ? Find<Real, 2, W> : Find<Real, 3, W>;
}

}  // namespace

Sampling::Sampling(const Call& call, const Tensor& sampled)
    : image(call.Input(0), call.Int("channels_last")),
      sampled(sampled, call.Int("channels_last")),
      grid(call.Input(1)),
      axes(grid.dim(-1)),
      padding(static_cast<Padding>(call.Int("padding_mode"))),
      align_corners(call.Int("align_corners")) {
  constexpr int kSides[] = {2, 1, 4};  // Bilinear, nearest, bicubic.
  side = kSides[call.Int("mode")];
  slots = axes == 2 ? side * side : side * side * side;
  const int x_axis = call.Int("channels_last") ? -2 : -1;
  for (int axis = 0; axis < kMaxAxes; ++axis) {
    size[axis] = axis < axes ? image.tensor.dim(x_axis - axis) : 1;
  }
  for (int slot = 0; slot < slots; ++slot) {
    const auto along = [&](int axis, int k) { return std::min<int64_t>(k % side, size[axis] - 1); };
    const int64_t row = along(2, slot / side / side) * size[1] + along(1, slot / side);
    slot_offset[slot] = row * size[0] + along(0, slot);
  }
}

template <class W>
void Sampling::FindWindows(const Block& block, bool with_slopes, Windows<W>& windows) const {
  // From 2^23 on, a float cannot hold the edge between two pixels.
  const bool in_double =
      grid.dtype == DType::kFloat64 || *std::max_element(size, size + axes) >= 1 << 23;
  const auto find = in_double ? ChooseFind<double, W>(axes) : ChooseFind<W, W>(axes);
  find(*this, block, with_slopes, windows);
}

template void Sampling::FindWindows(const Block&, bool, Windows<float>&) const;
template void Sampling::FindWindows(const Block&, bool, Windows<double>&) const;

}  // namespace ms_ops::grid_sample
