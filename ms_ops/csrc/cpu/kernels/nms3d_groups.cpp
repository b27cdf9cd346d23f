// Boxes are parted by label, and then along lines that no box's bounding square crosses, in x and y
// by turns.
#include "cpu/kernels/nms3d_groups.h"

#include <algorithm>
#include <cfloat>

namespace ms_ops {
namespace {

constexpr int kStrips = 1024;
constexpr int32_t kLeastGroup = 256;  // Below this, a group's own index costs more than it saves.
constexpr int kMaxTurns = 6;          // Keeps the time linear however the boxes lie.

class GapSplitter {
 public:
  explicit GapSplitter(std::vector<BoundingSquare>& squares) : squares_(squares) {}

  void Split(int32_t begin, int32_t end, int turn = 0, bool last_failed = false) {
    if (end - begin <= kSplitAbove || turn == kMaxTurns) return starts.push_back(begin);
    const std::vector<int32_t> ends = Cut(begin, end, turn % 2);
    const bool failed = ends.size() == 1;
    if (failed && last_failed) return starts.push_back(begin);
    for (const int32_t part_end : ends) {
      Split(begin, part_end, turn + 1, failed);
      begin = part_end;
    }
  }

  std::vector<int32_t> starts;

 private:
  // Cuts the axis into strips, counts the squares that open and close in each, and ends a part at
  // a strip where none is open. Returns where each part ends.
  std::vector<int32_t> Cut(int32_t begin, int32_t end, int axis) {
    BoundingSquare* squares = squares_.data();
    float low = FLT_MAX, high = -FLT_MAX;
    for (int32_t i = begin; i < end; ++i) {
      low = std::min(low, squares[i].low[axis]), high = std::max(high, squares[i].high[axis]);
    }
    if (low == high) return {end};
    // Just under kStrips, so that `high` falls in the last strip and not past it.
    const double scale = (kStrips - 0.001) / (double{high} - low);
    const auto strip_of = [&](double position) { return int((position - low) * scale); };
    int32_t opened[kStrips] = {}, closed[kStrips] = {};
    for (int32_t i = begin; i < end; ++i) {
      ++opened[strip_of(squares[i].low[axis])], ++closed[strip_of(squares[i].high[axis])];
    }

    std::vector<int32_t> cursors{begin};
    int32_t part_of[kStrips], position = begin, open = 0;
    for (int strip = 0; strip < kStrips; ++strip) {
      // A part must be large, unless it has half of the span to itself, as an outlier does. With
      // that one cut off, the next turn has finer strips for the rest.
      const bool large = position - cursors.back() >= kLeastGroup;
      const bool far = strip == kStrips / 2 && position > cursors.back();
      if (open == 0 && position < end && (large || far)) cursors.push_back(position);
      part_of[strip] = cursors.size() - 1;
      position += opened[strip];
      open += opened[strip] - closed[strip];
    }
    if (cursors.size() == 1) return {end};
    spare_.assign(squares + begin, squares + end);
    for (const BoundingSquare& square : spare_)
      squares[cursors[part_of[strip_of(square.low[axis])]]++] = square;
    return cursors;
  }

  std::vector<BoundingSquare>& squares_;
  std::vector<BoundingSquare> spare_;
};

}  // namespace

std::vector<int32_t> SplitIntoGroups(std::vector<BoundingSquare>& squares,
                                     std::vector<Keyed> labels) {
  const int32_t count = squares.size();
  if (!labels.empty()) {
    SortByKey(labels);
    const std::vector<BoundingSquare> unsorted = squares;
    for (int32_t i = 0; i < count; ++i) squares[i] = unsorted[labels[i].item];
  }
  GapSplitter splitter(squares);
  for (int32_t begin = 0, end = 0; begin < count; begin = end) {
    end = labels.empty() ? count : begin;
    while (end < count && labels[end].key == labels[begin].key) ++end;
    splitter.Split(begin, end);
  }
  splitter.starts.push_back(count);
  return std::move(splitter.starts);
}

}  // namespace ms_ops
