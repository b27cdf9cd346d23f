// Replays the cores' steps against one clock.
//
// A pipe takes its steps in order, each once the scalar unit has issued it. Cores affect each other
// only through GM and SyncAll. So each runs until all its pipes wait for those, and GM then serves
// the copy that asked first.
#include "timeline.h"

#include <math.h>

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

#include "core.h"

namespace ms_ops::emu {

void Timeline::Barrier(Pipe pipe) {
  // The vendor's fits for vector calls hold their wait for the call before.
  if (pipe == kVector) return Work(kScalar, kFlagCycles);
  if (pipe != kAllPipes) return Add(Step::kDrain, pipe, 0, 0);
  for (const Pipe each : {kVector, kLoad, kStore}) Order(each, kScalar);
}

void Timeline::MeetOtherCores() {
  Barrier(kAllPipes);
  Add(Step::kMeet, kScalar, 0, 0);
}

void Timeline::TouchLine(uint64_t line) {
  lines_.resize(kScalarCacheLines);
  uint64_t& held = lines_[line % kScalarCacheLines];
  Work(kScalar, held == line ? kCachedElementCycles : kLatency[kLoad]);
  held = line;
}

namespace {

// A trace of more steps than this has only the core that ends last.
constexpr size_t kMostTracedSteps = 250000;

std::string JsonText(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char letter : text) {
    const bool plain = letter >= ' ' && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, letter) : Text("\\u%04x", letter);
  }
  return quoted + '"';
}

class Replayer {
 public:
  explicit Replayer(std::vector<Timeline>& timelines)
      : timelines_(timelines), set_up_(SetUpCycles(timelines.size())), cores_(timelines.size()) {}

  std::string Run() {
    for (size_t core = 0; core < cores_.size(); ++core) {
      for (Lane& lane : cores_[core].lanes) lane.free = lane.landed = set_up_;
      Advance(core);
    }
    while (!requests_.empty() || !meeting_.empty()) requests_.empty() ? Meet() : Serve();
    for (size_t core = 0; core < cores_.size(); ++core) {
      for (const Lane& lane : cores_[core].lanes) {
        if (lane.next < timelines_[core].steps.size())
          Fail(Rule::kEvent, "in the cycle model, the pipes of core %zu never finish", core);
      }
    }
    return Report();
  }

 private:
  // One pipe of one core.
  struct Lane {
    size_t next = 0;
    double free = 0, landed = 0, busy = 0;
    bool blocked = false;  // by GM, or by the other cores
  };
  struct Slice {
    size_t step;
    double begin, end;
  };
  struct CoreState {
    double End() const {
      return std::max({lanes[0].landed, lanes[1].landed, lanes[2].landed, lanes[3].landed});
    }

    Lane lanes[4];
    std::vector<Slice> slices;
  };
  using Request = std::tuple<double, size_t, Pipe>;

  void Advance(size_t core) {
    for (bool moved = true; moved;) {
      moved = false;
      for (const Pipe pipe : {kScalar, kVector, kLoad, kStore}) moved |= Advance(core, pipe);
    }
  }

  bool Advance(size_t core, Pipe pipe) {
    std::vector<Step>& steps = timelines_[core].steps;
    Lane& lane = cores_[core].lanes[pipe];
    const size_t first = lane.next;
    const size_t issued = pipe == kScalar ? steps.size() : cores_[core].lanes[kScalar].next;
    for (; !lane.blocked && lane.next < issued; ++lane.next) {
      Step& step = steps[lane.next];
      if (step.pipe == pipe) {
        if (!Take(core, pipe, step)) break;
      } else if (pipe == kScalar) {
        const Int cycles = step.kind <= Step::kCopy ? kIssueCycles : kFlagCycles;
        lane.busy += cycles;
        step.time = lane.landed = lane.free += cycles;
      }
    }
    return lane.next != first;
  }

  // False if the step cannot end yet.
  bool Take(size_t core, Pipe pipe, Step& step) {
    Lane& lane = cores_[core].lanes[pipe];
    const double begin = lane.free = std::max(lane.free, step.time);
    switch (step.kind) {
      case Step::kWork:
        Occupy(core, pipe, begin + step.cycles);
        return true;
      case Step::kSet:
        step.time = std::max(begin, lane.landed);
        step.fired = true;
        return true;
      case Step::kWait: {
        const Step& flag = timelines_[core].steps[step.operand];
        if (flag.fired) Stall(core, pipe, flag.time);
        return flag.fired;
      }
      case Step::kDrain:
        Stall(core, pipe, lane.landed);
        return true;
      case Step::kCopy:
        requests_.emplace(begin, core, pipe);
        break;
      default:
        meeting_.push_back(core);
    }
    lane.blocked = true;
    return false;
  }

  void Occupy(size_t core, Pipe pipe, double end) {
    Lane& lane = cores_[core].lanes[pipe];
    lane.busy += end - lane.free;
    Stall(core, pipe, end);
    lane.landed = end + kLatency[pipe];
  }

  void Stall(size_t core, Pipe pipe, double end) {
    Lane& lane = cores_[core].lanes[pipe];
    if (end <= lane.free) return;
    if (!timelines_[core].calls.empty()) cores_[core].slices.push_back({lane.next, lane.free, end});
    lane.free = end;
    lane.landed = std::max(lane.landed, end);
  }

  void Resume(size_t core, Pipe pipe) {
    Lane& lane = cores_[core].lanes[pipe];
    lane.blocked = false;
    ++lane.next;
    Advance(core);
  }

  void Serve() {
    const auto [begin, core, pipe] = requests_.top();
    requests_.pop();
    const Step& copy = timelines_[core].steps[cores_[core].lanes[pipe].next];
    gm_free_ = std::max(gm_free_, begin) + copy.operand / kGmBytesPerCycle;
    Occupy(core, pipe, std::max(gm_free_, begin + copy.cycles));
    Resume(core, pipe);
  }

  void Meet() {
    double last = 0;
    for (const CoreState& core : cores_) last = std::max(last, core.End());
    for (const size_t core : std::exchange(meeting_, {})) {
      Stall(core, kScalar, last + kSyncAllCycles);
      Resume(core, kScalar);
    }
  }

  std::string Report() const {
    size_t last = 0, steps = 0;
    for (size_t core = 0; core < cores_.size(); ++core) {
      if (cores_[core].End() > cores_[last].End()) last = core;
      steps += timelines_[core].calls.size();
    }
    const double cycles = ceil(cores_[last].End());
    std::string busy, ends, slices;
    for (int pipe = 0; pipe < 4; ++pipe) {
      double total = 0;
      for (const CoreState& core : cores_) total += core.lanes[pipe].busy;
      busy += Text(R"(,"%s":%.0f)", kPipeNames[pipe], total);
    }
    for (size_t core = 0; core < cores_.size(); ++core) {
      ends += Text(",%.0f", cores_[core].End());
      if (core == last || steps <= kMostTracedSteps) AppendSlices(core, slices);
    }
    return Text(R"("cycles":%.0f,"set_up":%.0f,)", cycles, set_up_) + R"("busy":{)" +
           busy.substr(1) + R"(},"ends":[)" + ends.substr(1) + R"(],"slices":[)" +
           slices.erase(0, 1) + "]";
  }

  void AppendSlices(size_t core, std::string& text) const {
    const Timeline& timeline = timelines_[core];
    for (const Slice& slice : cores_[core].slices) {
      const Step& step = timeline.steps[slice.step];
      const char* awaited = step.kind == Step::kWait ? kPipeNames[timeline.steps[step.operand].pipe]
                            : step.kind == Step::kDrain ? kPipeNames[step.pipe]
                            : step.kind == Step::kMeet  ? "other cores"
                                                        : "";
      text += Text(R"(,[%zu,"%s",%.0f,%.0f,"%s",)", core, kPipeNames[step.pipe], slice.begin,
                   slice.end, awaited);
      text += JsonText(Describe(timeline.calls[slice.step])) + "]";
    }
  }

  std::vector<Timeline>& timelines_;
  const double set_up_;
  std::vector<CoreState> cores_;
  std::priority_queue<Request, std::vector<Request>, std::greater<>> requests_;
  std::vector<size_t> meeting_;
  double gm_free_ = 0;
};

}  // namespace

std::string Replay(std::vector<Timeline>& cores) { return Replayer(cores).Run(); }

}  // namespace ms_ops::emu
