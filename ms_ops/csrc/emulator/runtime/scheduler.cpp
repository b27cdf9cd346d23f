// Runs the cores one at a time, in order, each until it exits or reaches a SyncAll.
//
// A kernel without SyncAll runs on the calling thread alone. At core 0's first SyncAll each other
// core gets a thread, only so that it has a stack to be suspended on: they still take turns.
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "launch_state.h"
#include "spans.h"

namespace ms_ops::emu {

// A raw pointer or a division by zero in a kernel raises a signal. It ends the launch, and must
// not end the process. Outside a kernel, the signal goes back to whoever handled it before.
constexpr int kTrappedSignals[] = {SIGSEGV, SIGBUS, SIGFPE};
static struct sigaction earlier_actions[NSIG];
static thread_local sigjmp_buf* trap_return = nullptr;

static void OnTrap(int signal) {
  if (trap_return) siglongjmp(*trap_return, signal);
  sigaction(signal, &earlier_actions[signal], nullptr);
  raise(signal);
}

static void CatchTraps() {
  struct sigaction action = {}, earlier;
  action.sa_handler = OnTrap;
  action.sa_flags = SA_NODEFER;
  for (const int signal : kTrappedSignals) {
    sigaction(signal, &action, &earlier);
    if (earlier.sa_handler != OnTrap) earlier_actions[signal] = earlier;
  }
}

class Scheduler {
 public:
  Scheduler(Launch& launch, void (*entry)(uint8_t**)) : launch_(launch), entry_(entry) {
    // One more than the tensors, for the tiling argument, which GET_TILING_DATA does not use.
    for (size_t i = 0; i <= launch.tensors.size(); ++i)
      arguments_.push_back(reinterpret_cast<uint8_t*>(Launch::AddressOf(i)));
  }

  // Returns the message of the first fault, or nothing.
  std::string Run(CoreMemory& memory) {
    RunCore(0, memory);
    for (int index = 1; threads_.empty() && failure_.empty() && index < launch_.block_dim; ++index)
      RunCore(index, memory);
    if (!threads_.empty()) PassTurn(0);
    for (std::thread& thread : threads_) thread.join();
    return failure_;
  }

  void Sync(Core& core) {
    const int round = ++rounds_[core.index];
    if (core.index > 0 && rounds_[0] < round)
      Fail(Rule::kCores, "core 0 exits without reaching this SyncAll, so it hangs");
    for (int index = threads_.size() + 1; core.index == 0 && index < launch_.block_dim; ++index) {
      threads_.emplace_back([this, index] {
        if (AwaitTurn(index)) {
          CoreMemory memory;
          RunCore(index, memory);
        }
        PassTurn(index);
      });
    }
    last_sync_ = core.call;
    core.timeline.MeetOtherCores();
    PassTurn(core.index);
    if (!AwaitTurn(core.index)) throw Abandoned();
    BeginTurn(core);
  }

 private:
  struct Abandoned {};

  void BeginTurn(Core& core) {
    if (core.index == 0) {
      launch_.phase_start = launch_.clock;
      launch_.turns.clear();
    }
    core.started = launch_.clock;
    launch_.turns.emplace_back(core.started, core.index);
    core.OrderAll();
  }

  void RunCore(int index, CoreMemory& memory) {
    Core core(launch_, memory, index);
    current_core = &core;
    BeginTurn(core);
    sigjmp_buf jump;
    try {
      const int signal = sigsetjmp(jump, 0);
      if (signal == SIGFPE)
        Fail(Rule::kParameter, "after this call, the kernel divides an integer by zero");
      if (signal)
        Fail(Rule::kGmAccess,
             "after this call, the kernel dereferences a raw pointer; use a GlobalTensor");
      trap_return = &jump;
      entry_(arguments_.data());
      core.Finish();
      if (rounds_[index] < rounds_[0]) {
        core.call = last_sync_;
        Fail(Rule::kCores, "this core exits without reaching the SyncAll, so it hangs");
      }
    } catch (const Fault& fault) {
      const std::lock_guard<std::mutex> lock(mutex_);
      failure_ = Describe(
          Text("%s, core %d, %s", launch_.title.c_str(), index, Describe(core.call).c_str()),
          fault);
    } catch (const Abandoned&) {
    }
    trap_return = nullptr;
    current_core = nullptr;
  }

  void PassTurn(int index) {
    const std::lock_guard<std::mutex> lock(mutex_);
    turn_ = (index + 1) % launch_.block_dim;
    turn_changed_[turn_].notify_one();
  }

  // False when a fault has ended the launch. The turn still goes round, so that every core unwinds.
  bool AwaitTurn(int index) {
    std::unique_lock<std::mutex> lock(mutex_);
    turn_changed_[index].wait(lock, [&] { return turn_ == index; });
    return failure_.empty();
  }

  static constexpr int kMostCores = 64;

  Launch& launch_;
  void (*entry_)(uint8_t**);
  std::vector<uint8_t*> arguments_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable turn_changed_[kMostCores];
  int turn_ = 0;
  int rounds_[kMostCores] = {};
  ApiCall last_sync_;
  std::string failure_;
};

void RunCores(Launch& launch, void (*entry)(uint8_t**)) {
  static thread_local std::unique_ptr<CoreMemory> kept;
  std::unique_ptr<CoreMemory> memory = std::move(kept);
  if (!memory || memory->last_tick > UINT32_MAX / 4) memory = std::make_unique<CoreMemory>();
  CatchTraps();
  launch.clock = memory->last_tick;
  launch.timelines.resize(launch.block_dim);
  Scheduler scheduler(launch, entry);
  launch.scheduler = &scheduler;
  const std::string failure = scheduler.Run(*memory);
  // A fault leaves the memory in no known state, so it is not kept.
  if (!failure.empty()) throw failure;
  memory->last_tick = launch.clock;
  kept = std::move(memory);
}

void SyncCores(Site site) {
  Core& core = Enter("SyncAll", site);
  if (core.chip.arch == k310P)
    Fail(Rule::kUnsupported, "ascend310p has only the software SyncAll, with a GM and a UB tensor");
  core.launch.scheduler->Sync(core);
}

void SyncCoresThrough(uint64_t flags, const Local& scratch, Int cores, Site site) {
  Core& core = Issue("SyncAll", site);
  const Int all = core.launch.block_dim, bytes = all * kBlockBytes;
  if (cores != 0 && cores != all)
    Fail(Rule::kUnsupported, "the emulator syncs all %ld cores, not %ld", all, cores);
  // The first core to arrive polls every flag, so all must be zero by then.
  const auto [tensor, offset] = Locate(core, flags, bytes, 4, false);
  for (Int flag = offset; flag < offset + bytes; flag += kBlockBytes) {
    const bool defined = tensor->role == GmTensor::kInput || AllDefined(tensor->defined + flag, 4);
    if (!defined || *reinterpret_cast<const int32_t*>(tensor->data + flag) != 0) {
      Fail(Rule::kUndefined, "the flags at byte %ld of %s were not zeroed", flag,
           tensor->name.c_str());
    }
  }
  const Span spoiled = DenseSpan(core, "the UB tensor", scratch, 0, bytes);
  memset(core.memory.defined + spoiled.begin, 0, bytes);
  core.launch.scheduler->Sync(core);
}

}  // namespace ms_ops::emu
