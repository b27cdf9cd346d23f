// The IoU of aligned pairs (boxes/footprint.cpp), and its gradient (boxes/overlap_slopes.h). A pair
// keeps its vector lane from the boxes' columns to the result, and threads share blocks of pairs.
// Within a block each column is a plane of doubles, whatever the tensors' types.
#include <algorithm>

#include "cpu/boxes/overlap_slopes.h"
#include "cpu/kernel.h"

namespace ms_ops {
namespace {

using V = simd::Vec<double>;
using Mask = simd::Mask<double>;
constexpr int kLanes = simd::kLanes<double>;
constexpr int kBlock = 64;

// Up to `kBlock` rows of a tensor.
template <int kColumns>
struct Planes {
  // Zeros fill the last vector.
  void Read(const Tensor& tensor, int64_t first, int count) {
    WithFloatType(tensor, [&](auto stored) {
      using T = decltype(stored);
      const T* rows = tensor.as<T>() + first * kColumns;
      for (int row = 0; row < count; ++row) {
        for (int k = 0; k < kColumns; ++k) values[k][row] = Wide<T>(rows[row * kColumns + k]);
      }
    });
    for (int row = count; row % kLanes != 0; ++row) {
      for (int k = 0; k < kColumns; ++k) values[k][row] = 0;
    }
  }

  void Write(const Tensor& tensor, int64_t first, int count) const {
    WithFloatType(tensor, [&](auto stored) {
      using T = decltype(stored);
      T* rows = tensor.as<T>() + first * kColumns;
      for (int row = 0; row < count; ++row) {
        for (int k = 0; k < kColumns; ++k) rows[row * kColumns + k] = T(Wide<T>(values[k][row]));
      }
    });
  }

  alignas(simd::kBytes) double values[kColumns][kBlock];
};

// A five-column box is one high, and stands where all others do.
MS_OPS_INLINE Box<V> BoxesAt(const Planes<5>& planes, int row) {
  const auto at = [&](int k) { return simd::Load(&planes.values[k][row]); };
  return {at(0), at(1), V{}, at(2), at(3), simd::Broadcast(1.0), at(4)};
}

MS_OPS_INLINE Box<V> BoxesAt(const Planes<7>& planes, int row) {
  const auto at = [&](int k) { return simd::Load(&planes.values[k][row]); };
  return {at(0), at(1), at(2), at(3), at(4), at(5), at(6)};
}

template <int kColumns>
MS_OPS_INLINE void Put(Planes<kColumns>& planes, int row, Mask kept, const Box<V>& box) {
  const V flat[] = {box.x, box.y, box.dx, box.dy, box.yaw};
  const V solid[] = {box.x, box.y, box.z, box.dx, box.dy, box.dz, box.yaw};
  for (int k = 0; k < kColumns; ++k) {
    simd::Store(&planes.values[k][row], simd::KeepIf(kept, kColumns == 5 ? flat[k] : solid[k]));
  }
}

MS_OPS_INLINE Box<V> Where(Mask mask, const Box<V>& a, const Box<V>& b) {
  return {mask ? a.x : b.x,   mask ? a.y : b.y,   mask ? a.z : b.z,    mask ? a.dx : b.dx,
          mask ? a.dy : b.dy, mask ? a.dz : b.dz, mask ? a.yaw : b.yaw};
}

// `Box::HasArea` and `Box::HasHeight`, for each lane.
MS_OPS_INLINE Mask IsSolid(const Box<V>& box) {
  const auto finite = [](V value) { return simd::Abs(value) < Bounds<double>::kInfinity; };
  const auto is_size = [](V size) { return (size > 0) & (size < Bounds<double>::kInfinity); };
  return finite(box.x) & finite(box.y) & finite(box.z) & finite(box.yaw) & is_size(box.dx) &
         is_size(box.dy) & is_size(box.dz);
}

MS_OPS_INLINE V IouOf(const Box<V>& a, const Box<V>& b, V shared_area) {
  const V shared = shared_area * SharedHeight(simd::Abs(b.z - a.z), a.dz, b.dz);
  return simd::KeepIf(IsSolid(a) & IsSolid(b), Iou(shared, a.dx * a.dy * a.dz, b.dx * b.dy * b.dz));
}

// The IoU must have the bits of boxes_iou.cpp, which takes the C library's slower cosines and
// sines. These are the lanes in which that could round to another float32.
MS_OPS_INLINE uint32_t InDoubt(const Box<V>& a, const Box<V>& b, V iou) {
  // Either way the shared area is right to a few roundings of `extent` squared. This allows 450.
  const V extent = (a.dx + a.dy) + (b.dx + b.dy);
  const V error = 1e-13 * extent * extent / simd::Max(a.dx * a.dy, b.dx * b.dy);
  return simd::Bits(simd::Convert<float>(iou - error) != simd::Convert<float>(iou + error));
}

void TakeLibraryHeadings(Footprints& footprints, V yaw_rad, uint32_t lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    footprints.cos[lane] = std::cos(yaw_rad[lane]);
    footprints.sin[lane] = std::sin(yaw_rad[lane]);
  }
}

// Replaces a vector of pairs with their gradients.
template <int kColumns>
MS_OPS_INLINE void Differentiate(Planes<kColumns>& first, Planes<kColumns>& second, int row,
                                 V grad) {
  const Box<V> a = BoxesAt(first, row), b = BoxesAt(second, row);
  // The shorter box is clipped, so that its size bounds the rounding of every length.
  const Mask a_is_frame = simd::Max(a.dx, a.dy) >= simd::Max(b.dx, b.dy);
  const Box<V> frame = Where(a_is_frame, a, b), other = Where(a_is_frame, b, a);
  const Footprints frame_print = FootprintsOf(frame), other_print = FootprintsOf(other);
  const Pose pose(frame_print, other_print);
  const OverlapSlopes slopes = SlopesOf(frame_print, other_print, pose);
  const SharedRange height(other.z - frame.z, frame.dz * 0.5, other.dz * 0.5);

  const V frame_area = frame.dx * frame.dy, other_area = other.dx * other.dy;
  const V shared = slopes.area * height.length;
  const V united = (frame_area * frame.dz + other_area * other.dz) - shared;
  const Mask overlap = IsSolid(a) & IsSolid(b) & pose.meet & (height.length > 0) & (united > 0) &
                       (united < Bounds<double>::kInfinity);

  const V iou = shared / united, scale = grad / united;
  const V per_shared = scale * (1 + iou), per_volume = scale * iou;
  const V per_area = per_shared * height.length, per_height = per_shared * slopes.area;
  const V x = per_area * (slopes.x * frame_print.cos - slopes.y * frame_print.sin);
  const V y = per_area * (slopes.x * frame_print.sin + slopes.y * frame_print.cos);
  const V z = per_height * height.per_offset;
  const Box<V> to_other = {x,
                           y,
                           z,
                           per_area * slopes.dx - per_volume * other.dz * other.dy,
                           per_area * slopes.dy - per_volume * other.dz * other.dx,
                           per_height * height.per_second - per_volume * other_area,
                           per_area * slopes.yaw};
  // Moving or turning both boxes together changes nothing.
  const Box<V> to_frame = {0 - x,
                           0 - y,
                           0 - z,
                           per_area * slopes.frame_dx - per_volume * frame.dz * frame.dy,
                           per_area * slopes.frame_dy - per_volume * frame.dz * frame.dx,
                           per_height * (1 - height.per_second) - per_volume * frame_area,
                           per_area * ((pose.y * slopes.x - pose.x * slopes.y) - slopes.yaw)};
  Put(first, row, overlap, Where(a_is_frame, to_frame, to_other));
  Put(second, row, overlap, Where(a_is_frame, to_other, to_frame));
}

// Calls `body(first, second, start, count)` with the planes of each block of the two inputs.
template <class Body>
void ForEachBlock(const Call& call, double pair_ns, const Body& body) {
  const int64_t pairs = call.Input(0).size(0, 2), blocks = (pairs + kBlock - 1) / kBlock;
  ParallelFor(blocks, GrainFor(pair_ns * kBlock), [&](int64_t begin, int64_t end) {
    const auto walk = [&](auto first, auto second) {
      for (int64_t start = begin * kBlock; start < end * kBlock; start += kBlock) {
        const int count = std::min<int64_t>(kBlock, pairs - start);
        first.Read(call.Input(0), start, count);
        second.Read(call.Input(1), start, count);
        body(first, second, start, count);
      }
    };
    if (call.Int("with_heights")) return walk(Planes<7>{}, Planes<7>{});
    walk(Planes<5>{}, Planes<5>{});
  });
}

}  // namespace

MS_OPS_KERNEL(diff_iou_rotated) {
  const Tensor result = call.Output(0);
  ForEachBlock(call, 25, [&](const auto& first, const auto& second, int64_t start, int count) {
    Planes<1> ious;
    for (int row = 0; row < count; row += kLanes) {
      const Box<V> a = BoxesAt(first, row), b = BoxesAt(second, row);
      Footprints print_a = FootprintsOfBoxes(a), print_b = FootprintsOfBoxes(b);
      V iou = {};
      uint32_t doubtful = (1u << kLanes) - 1;
      if (result.dtype != DType::kFloat64) {
        iou = IouOf(a, b, SharedAreas(print_a, print_b));
        doubtful = InDoubt(a, b, iou);
      }
      if (doubtful != 0) {
        TakeLibraryHeadings(print_a, a.yaw, doubtful);
        TakeLibraryHeadings(print_b, b.yaw, doubtful);
        iou = IouOf(a, b, SharedAreas(print_a, print_b));
      }
      simd::Store(&ious.values[0][row], iou);
    }
    ious.Write(result, start, count);
  });
}

MS_OPS_KERNEL(diff_iou_rotated_grad) {
  ForEachBlock(call, 30, [&](auto& first, auto& second, int64_t start, int count) {
    Planes<1> grad;
    grad.Read(call.Input(2), start, count);
    for (int row = 0; row < count; row += kLanes) {
      Differentiate(first, second, row, simd::Load(&grad.values[0][row]));
    }
    first.Write(call.Output(0), start, count);
    second.Write(call.Output(1), start, count);
  });
}

}  // namespace ms_ops
