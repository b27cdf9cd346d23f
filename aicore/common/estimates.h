// Rough cycles of a tile's steps, by which a tiling chooses among tile shapes and methods. They
// follow the vendor's figures for 910B (docs/cycles.md), and only their ratios matter.
#pragma once

#include <algorithm>

#include "split.h"

namespace ms_ops {

// What the tiling may hand out of the smallest UB.
constexpr int64_t kUbBytes = 180 * 1024;

// The work that one step of a double-buffered loop gives each pipe.
class StepCost {
 public:
  // One copy of `runs` runs. Those that begin or end within a block of GM are `ragged`.
  StepCost& Load(double runs, double run_bytes, bool ragged = false, double copies = 1) {
    const double bytes = copies * runs * (run_bytes + (ragged ? kBlockBytes : 0));
    load_ += copies * (19 + 8 * runs) + bytes / 40;
    gm_bytes_ += bytes;
    return *this;
  }

  StepCost& Store(double runs, double run_bytes, bool ragged = false, double copies = 1) {
    const double bytes = copies * runs * (run_bytes + (ragged ? kBlockBytes : 0));
    store_ += copies * (4 + runs * (ragged ? 108 : 8)) + bytes / 62;
    gm_bytes_ += bytes;
    return *this;
  }

  StepCost& Vector(double calls, double bytes_each) {
    vector_ += calls * (21 + bytes_each / 256);
    return *this;
  }

  StepCost& Gather(double calls, double items_each) {
    vector_ += calls * (15 + 0.19 * items_each);
    return *this;
  }

  // In a long loop, while `cores` cores share GM. Two buffers hide only so much of a copy's delay.
  double Overlapped(int64_t cores) const {
    const double waiting = std::max(load_ + kLoadDelay, store_ + kStoreDelay) + vector_;
    return std::max({load_, store_, vector_, Gm(cores), waiting / 2});
  }

  // With each pipe waiting for the one before, as in a loop's first and last step.
  double Alone(int64_t cores) const {
    return std::max(load_ + store_, Gm(cores)) + vector_ + kLoadDelay + kStoreDelay;
  }

  double Loop(int64_t cores, double steps) const {
    return Alone(cores) + (steps - 1) * Overlapped(cores);
  }

 private:
  static constexpr double kLoadDelay = 450;
  static constexpr double kStoreDelay = 300;

  double Gm(int64_t cores) const { return gm_bytes_ * cores / 886; }

  double load_ = 0;
  double store_ = 0;
  double vector_ = 0;
  double gm_bytes_ = 0;
};

// A launch of `units` units, each of which is `steps` such steps.
inline double LaunchCycles(const Chip& chip, int64_t units, const StepCost& step,
                           double steps = 1) {
  const int64_t cores = chip.CoresFor(units);
  return 100 * cores + step.Loop(cores, steps * CeilDiv(units, cores));
}

// For building a table of Gather offsets that walks this many axes.
inline double TableCycles(int64_t items, int64_t axes) { return axes * (400 + items / 8.0); }

// The next length to try for a tile: about a quarter more, in whole `step`s.
inline int64_t NextTry(int64_t tile, int64_t step) { return RoundUp(tile + 1 + tile / 5, step); }

// Keeps the cheapest of the choices that it is offered.
template <typename Choice>
struct Cheapest {
  explicit Cheapest(const Choice& otherwise) : choice(otherwise) {}

  void Offer(const Choice& other, double other_cycles) {
    if (other_cycles >= cycles) return;
    choice = other;
    cycles = other_cycles;
  }

  Choice choice;
  double cycles = 1e300;
};

struct TileShape {
  int64_t rows, columns;
};

}  // namespace ms_ops
