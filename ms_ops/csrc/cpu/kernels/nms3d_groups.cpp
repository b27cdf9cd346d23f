// Boxes are parted by label, and then along lines that no claim crosses, in x and y by turns.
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
  explicit GapSplitter(std::vector<Claim>& claims) : claims_(claims) {}

  void Split(int32_t begin, int32_t end, int turn = 0, bool last_failed = false) {
    if (end - begin <= kMostUncut || turn == kMaxTurns) return starts.push_back(begin);
    const std::vector<int32_t> ends = Cut(begin, end, turn % 2);
    const bool failed = ends.size() == 1;
    if (failed && last_failed) return starts.push_back(begin);
    for (const int32_t piece_end : ends) {
      Split(begin, piece_end, turn + 1, failed);
      begin = piece_end;
    }
  }

  std::vector<int32_t> starts;

 private:
  // Returns where each piece ends.
  std::vector<int32_t> Cut(int32_t begin, int32_t end, int axis) {
    Claim* claims = claims_.data();
    float low = FLT_MAX, high = -FLT_MAX;
    for (int32_t i = begin; i < end; ++i) {
      low = std::min(low, claims[i].low[axis]), high = std::max(high, claims[i].high[axis]);
    }
    if (low == high) return {end};
    const double scale = (kStrips - 0.001) / (double{high} - low);
    const auto strip_of = [&](double position) { return int((position - low) * scale); };
    int32_t opened[kStrips] = {}, closed[kStrips] = {};
    for (int32_t i = begin; i < end; ++i) {
      ++opened[strip_of(claims[i].low[axis])], ++closed[strip_of(claims[i].high[axis])];
    }

    std::vector<int32_t> cursors{begin};
    int32_t piece_of[kStrips], position = begin, open = 0;
    for (int strip = 0; strip < kStrips; ++strip) {
      // An outlier is worth a piece too: the next cut of the rest is then that much finer.
      const bool large = position - cursors.back() >= kLeastGroup;
      const bool far = strip == kStrips / 2 && position > cursors.back();
      if (open == 0 && position < end && (large || far)) cursors.push_back(position);
      piece_of[strip] = cursors.size() - 1;
      position += opened[strip];
      open += opened[strip] - closed[strip];
    }
    if (cursors.size() == 1) return {end};
    spare_.assign(claims + begin, claims + end);
    for (const Claim& claim : spare_)
      claims[cursors[piece_of[strip_of(claim.low[axis])]]++] = claim;
    return cursors;
  }

  std::vector<Claim>& claims_;
  std::vector<Claim> spare_;
};

}  // namespace

std::vector<int32_t> SplitIntoGroups(std::vector<Claim>& claims, std::vector<Keyed> labels) {
  const int32_t count = claims.size();
  if (!labels.empty()) {
    SortByKey(labels);
    const std::vector<Claim> unsorted = claims;
    for (int32_t i = 0; i < count; ++i) claims[i] = unsorted[labels[i].item];
  }
  GapSplitter splitter(claims);
  for (int32_t begin = 0, end = 0; begin < count; begin = end) {
    end = labels.empty() ? count : begin;
    while (end < count && labels[end].key == labels[begin].key) ++end;
    splitter.Split(begin, end);
  }
  splitter.starts.push_back(count);
  return std::move(splitter.starts);
}

}  // namespace ms_ops
