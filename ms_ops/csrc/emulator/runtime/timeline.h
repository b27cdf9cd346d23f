// The cycle model. Each core lists what it gives its pipes, and once all have run, `Replay` works
// out when each step would start and end.
#pragma once

#include <string>
#include <vector>

#include "costs.h"

namespace ms_ops::emu {

// A call that a kernel makes to the Ascend C API.
struct ApiCall {
  const char* name = "the kernel's entry";
  Site site{nullptr, 0};
};

std::string Describe(const ApiCall& call);

struct Step {
  enum Kind {
    kWork,
    kCopy,  // of `operand` bytes through GM
    kSet,
    kWait,  // for the step numbered `operand`
    kDrain,
    kMeet,
  };

  double time;  // when it was issued; for a flag that has been set, when that was
  uint32_t operand;
  uint32_t cycles : 26, kind : 3, pipe : 2, fired : 1;
};

// One core's steps, in program order.
class Timeline {
 public:
  // Only a launch that is being recorded keeps its steps, and only a traced one their calls.
  enum Detail { kNothing, kSteps, kCalls };

  Timeline() = default;
  Timeline(Detail detail, const ApiCall* running) : detail_(detail), running_(running) {}

  void Work(Pipe pipe, Int cycles) { Add(Step::kWork, pipe, cycles, 0); }
  void Copy(Pipe pipe, Int cycles, Int gm_bytes) { Add(Step::kCopy, pipe, cycles, gm_bytes); }
  // Returns what to `Wait` for.
  Int Set(Pipe pipe) {
    Add(Step::kSet, pipe, 0, 0);
    return static_cast<Int>(steps.size()) - 1;
  }
  void Wait(Pipe pipe, Int flag) { Add(Step::kWait, pipe, 0, flag); }
  // What `to` is given next waits for all that `from` has been given.
  void Order(Pipe from, Pipe to) { Wait(to, Set(from)); }
  void Barrier(Pipe pipe);
  void MeetOtherCores();
  // A scalar access to the 64-byte line of GM with this number.
  void TouchLine(uint64_t line);

  Int work = 0;  // the cycles of all its calls, as if none overlapped
  std::vector<Step> steps;
  std::vector<ApiCall> calls;

 private:
  void Add(Step::Kind kind, Pipe pipe, Int cycles, Int operand) {
    work += cycles;
    if (detail_ == kNothing) return;
    steps.push_back({0, static_cast<uint32_t>(operand), static_cast<uint32_t>(cycles),
                     static_cast<uint32_t>(kind), static_cast<uint32_t>(pipe), 0});
    if (detail_ == kCalls) calls.push_back(*running_);
  }

  Detail detail_ = kNothing;
  const ApiCall* running_ = nullptr;
  std::vector<uint64_t> lines_;
};

// Members of a launch's JSON record: `cycles`, `set_up`, each pipe's `busy` cycles over all cores,
// when each core `ends`, and the trace's `slices` if calls were kept.
std::string Replay(std::vector<Timeline>& cores);

}  // namespace ms_ops::emu
