// The host's half of resident.h.
#pragma once

#include "../common/columns_plan.h"

namespace ms_ops {

struct GroupJob {
  int64_t batch, channels, points, picks;
  int64_t item_bytes, index_bytes;
  bool channels_last;
};

// With a `segment`, it is for resident.h, and otherwise for copied.h.
struct GroupPlan {
  int64_t picks_tile, picks_step, channels_tile, channels_step, segment;
};

// Offers the plans for resident.h. A line is made of words, of which a pick takes `words`.
class ResidentPlanner {
 public:
  ResidentPlanner(const GroupJob& job, int64_t word_bytes, int64_t words, const Chip& chip)
      : job_(job), chip_(chip), word_bytes_(word_bytes), words_(words) {}

  void Offer(Cheapest<GroupPlan>& best) const {
    if (line_ == 0 || line_ >= INT32_MAX || words_ > kLanes) return;
    for (int64_t words = kLanes; words <= kMaxStepWords; words *= 2) {
      const int64_t step = RoundDown(words / words_, kRowTileStep);
      if (step == 0) continue;
      for (int64_t rows = 1; rows <= lines_; rows = NextTry(rows, 1)) {
        const int64_t segment = Segment(step, rows);
        if (segment == 0) break;
        OfferSplits(best, {0, step, 0, rows, segment});
      }
      if (step >= job_.picks) break;
    }
  }

 private:
  static constexpr int64_t kMaxStepWords = 4096;
  // On 950, Gather reaches no further.
  static constexpr int64_t kMaxSegment = 65536 - 16;

  // The longest that fits beside the other buffers, or 0.
  int64_t Segment(int64_t step, int64_t rows) const {
    const int64_t picks = RoundUp(step, kLanes), words = RoundUp(step * words_, kLanes);
    const int64_t staging = 2 * rows * words * word_bytes_;
    const int64_t narrowed = words_ > 1 || job_.index_bytes > 4 ? picks : 0;
    const int64_t room = kUbBytes - 2 * picks * job_.index_bytes - staging -
                         4 * (narrowed + words * (words_ > 1 ? 3 : 1));
    if (line_ <= kMaxSegment && rows * SlotBytes(line_, word_bytes_) <= room) return line_;
    // On 310P, reading back a ragged tile would touch its neighbours.
    if (rows > 1 || room - staging < kStagingBytes || (!chip_.exact_dma && ragged_)) return 0;
    return Chip::LongestTile(line_, Least((room - staging) / word_bytes_, kMaxSegment), 16);
  }

  // Cutting the picks makes several cores load the same lines, so the lines are cut first.
  void OfferSplits(Cheapest<GroupPlan>& best, GroupPlan plan) const {
    constexpr int64_t kEnoughTurns = 8;
    const int64_t blocks = job_.batch * CeilDiv(lines_, plan.channels_step);
    const int64_t most = Least(CeilDiv(kEnoughTurns * chip_.cores, blocks), chip_.cores);
    for (int64_t parts = 1; parts <= most; ++parts) {
      plan.picks_tile = RoundUp(CeilDiv(job_.picks, parts), kRowTileStep);
      const int64_t copies = job_.batch * CeilDiv(job_.picks, plan.picks_tile);
      for (int64_t across : {plan.channels_step, CeilDiv(lines_, Most(chip_.cores / copies, 1))}) {
        plan.channels_tile = across;
        const double cycles = Cycles(plan, copies * CeilDiv(lines_, across));
        if (job_.channels_last) plan.channels_tile = job_.channels;
        best.Offer(plan, cycles);
      }
    }
  }

  double Cycles(const GroupPlan& plan, int64_t units) const {
    const int64_t cores = chip_.CoresFor(units),
                  rows = Least(plan.channels_step, plan.channels_tile);
    const int64_t picks = Least(plan.picks_tile, job_.picks),
                  steps = CeilDiv(picks, plan.picks_step);
    const double step = 1.0 * picks / steps, words = step * words_;
    StepCost table, cost;
    table.Load(rows, plan.segment * word_bytes_).Vector(rows, 0);
    cost.Load(1, step * job_.index_bytes).Vector(job_.index_bytes > 4 ? 5 : 0, 9 * step);
    cost.Gather(words_ > 1, words).Vector(words_ > 1 ? 6 : 4, 4 * words).Gather(rows, words);
    cost.Store(rows, words * word_bytes_, ragged_ && step < job_.picks);
    const double first = table.Alone(cores) + cost.Loop(cores, steps);
    cost.Load(rows, words * word_bytes_).Vector(1, rows * words * word_bytes_);
    const double later = table.Alone(cores) + cost.Loop(cores, steps);
    const double passes = CeilDiv(units, cores) * CeilDiv(plan.channels_tile, rows);
    return 100 * cores + (words_ > 1 ? TableCycles(plan.picks_step * words_, 3) : 0) +
           passes * (first + later * (CeilDiv(line_, plan.segment) - 1));
  }

  GroupJob job_;
  Chip chip_;
  int64_t word_bytes_;
  int64_t words_;
  int64_t lines_ = job_.channels_last ? 1 : job_.channels;
  int64_t line_ = job_.points * words_;
  bool ragged_ = job_.picks * words_ * word_bytes_ % kBlockBytes != 0;
};

}  // namespace ms_ops
