// In the frame of the smaller box, clamp every point of the other's outline into that box. The
// clamped outline encloses exactly the intersection, so by Green's theorem the area is the sum over
// four edges of the integral of clamp(x) d clamp(y). That is continuous in the inputs and has no
// cases: no list of vertices, no tolerance, and one pair of boxes to each vector lane.
#include "cpu/boxes/footprint.h"

#include <algorithm>

#include "cpu/boxes/pose.h"

namespace ms_ops {
namespace {

using simd::Max;
using simd::Min;
using V = simd::Vec<double>;
constexpr int kLanes = simd::kLanes<double>;

MS_OPS_INLINE V Clamp(V value, V limit) { return Min(Max(value, -limit), limit); }

struct Corner {
  V x, y, clamped_y;
};

// Twice the integral along one edge.
MS_OPS_INLINE V EdgeIntegral(const Corner& from, const Corner& to, V x_per_y, V y_per_x, V half_x) {
  const V first = from.x + (from.clamped_y - from.y) * x_per_y;
  const V last = from.x + (to.clamped_y - from.y) * x_per_y;
  const V first_in = Clamp(first, half_x), last_in = Clamp(last, half_x);
  // A trapezoid, corrected for the stretches at either end along which x is held at a side.
  return (to.clamped_y - from.clamped_y) * (first_in + last_in) +
         (last_in - first_in) * ((last - last_in) + (first - first_in)) * y_per_x;
}

MS_OPS_INLINE V SharedInFrame(const Footprints& frame, const Footprints& other) {
  const Pose pose(frame, other);
  const V x = pose.x, y = pose.y, cos = pose.cos, sin = pose.sin;
  const V along_x = pose.along_x, along_y = pose.along_y;
  const V across_x = pose.across_x, across_y = pose.across_y;
  // This also bounds the error where the other box is thinner than the rounding of its corners.
  const V most = Min(
      frame.Area(), 4 * Min(other.half_x, pose.reach_along) * Min(other.half_y, pose.reach_across));

  const auto corner = [&](V offset_x, V offset_y) {
    return Corner{x + offset_x, y + offset_y, Clamp(y + offset_y, frame.half_y)};
  };
  const Corner a = corner(along_x + across_x, along_y + across_y);
  const Corner b = corner(across_x - along_x, across_y - along_y);
  const Corner c = corner(-(along_x + across_x), -(along_y + across_y));
  const Corner d = corner(along_x - across_x, along_y - across_y);
  // Slopes stay finite, so that an edge along an axis multiplies out to 0 and not to NaN.
  const V steepest = simd::Broadcast(1e100);
  const V cot = Clamp(cos / sin, steepest), tan = Clamp(sin / cos, steepest);
  const V twice =
      (EdgeIntegral(a, b, cot, tan, frame.half_x) + EdgeIntegral(c, d, cot, tan, frame.half_x)) +
      (EdgeIntegral(b, c, -tan, -cot, frame.half_x) + EdgeIntegral(d, a, -tan, -cot, frame.half_x));
  return simd::KeepIf(pose.meet, Min(Max(twice * 0.5, V{}), most));
}

template <class Field>
MS_OPS_INLINE Footprints Build(const Field& field) {
  return {field(&Footprint::x, &Footprints::x),
          field(&Footprint::y, &Footprints::y),
          field(&Footprint::half_x, &Footprints::half_x),
          field(&Footprint::half_y, &Footprints::half_y),
          field(&Footprint::cos, &Footprints::cos),
          field(&Footprint::sin, &Footprints::sin),
          field(&Footprint::precedence, &Footprints::precedence)};
}

// `at(lane)` is the footprint for each lane.
template <class At>
MS_OPS_INLINE Footprints Gather(const At& at) {
  const Footprint* rows[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) rows[lane] = &at(lane);
  return Build([&](auto field, auto) {
    V values{};
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = rows[lane]->*field;
    return values;
  });
}

MS_OPS_INLINE V Shared(const Footprints& a, const Footprints& b) {
  const auto a_first = a.precedence < b.precedence;
  return SharedInFrame(Build([&](auto, auto field) { return a_first ? a.*field : b.*field; }),
                       Build([&](auto, auto field) { return a_first ? b.*field : a.*field; }));
}

// `Words` has a uint64 for each double of T.
template <class Words, class T>
MS_OPS_INLINE T Precedence(const Box<T>& box, T area) {
  Words hash = {};
  for (const T value : {box.x, box.y, box.dx, box.dy, box.yaw}) {
    hash = (hash ^ hash >> 32 ^ BitCast<Words>(value)) * 0x9e3779b97f4a7c15;
  }
  // The area's exponent, with the hash in place of its 52 bits of mantissa: a much smaller box
  // still comes first, and boxes of one size come in an order that depends only on their values.
  return BitCast<T>(BitCast<Words>(area) >> 52 << 52 | hash >> 12);
}

}  // namespace

Footprint FootprintOfBox(const Box<double>& box) {
  Footprint result{box.x, box.y, box.dx / 2, box.dy / 2, std::cos(box.yaw), std::sin(box.yaw), 0};
  result.precedence = Precedence<uint64_t>(box, result.Area());
  return result;
}

Footprints FootprintsOfBoxes(const Box<V>& boxes) {
  Footprints result = FootprintsOf(boxes);
  result.precedence = Precedence<simd::Vec<uint64_t>>(boxes, result.Area());
  return result;
}

V SharedAreas(const Footprints& a, const Footprints& b) { return Shared(a, b); }

void SharedAreas(const Footprint& one, const Footprint* others, const int32_t* picks, int64_t count,
                 double* shared) {
  const Footprints ones = Build([&](auto field, auto) { return simd::Broadcast(one.*field); });
  for (int64_t i = 0; i < count; i += kLanes) {
    const Footprints picked = Gather(
        [&](int lane) -> const Footprint& { return others[picks[std::min(i + lane, count - 1)]]; });
    simd::Store(shared + i, Shared(ones, picked));
  }
}

void SharedAreas(const Footprint* a, const Footprint* b, int64_t count, double* shared) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto from = [&](const Footprint* side) {
      return Gather(
          [&](int lane) -> const Footprint& { return side[std::min(i + lane, count - 1)]; });
    };
    simd::Store(shared + i, Shared(from(a), from(b)));
  }
}

}  // namespace ms_ops
