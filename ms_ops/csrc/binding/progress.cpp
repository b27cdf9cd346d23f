#include "binding/progress.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "binding/export.h"

namespace ms_ops {
namespace {

// Longer than MindSpore takes to start a kernel, unless it has other work first or has failed.
constexpr std::chrono::milliseconds kPatience{2};

// Woken on the core of MindSpore's thread, the sleeper would displace it just before it finishes,
// and spin until the scheduler's next tick. A nap avoids that, where the kernel was long enough to
// make the nap's cost small.
constexpr std::chrono::microseconds kNap{20}, kLongEnoughToNap{1500};

struct Progress {
  std::mutex mutex;
  std::condition_variable changed;
  int64_t finished = 0;
  int running = 0;
};

// Never destroyed, since MindSpore's threads may outlive static objects.
Progress& progress = *new Progress;

}  // namespace

Running::Running() {
  std::lock_guard<std::mutex> lock(progress.mutex);
  ++progress.running;
}

Running::~Running() {
  {
    std::lock_guard<std::mutex> lock(progress.mutex);
    --progress.running;
    ++progress.finished;
  }
  progress.changed.notify_all();
}

MS_OPS_EXPORT int64_t ms_ops_kernels_finished() {
  std::lock_guard<std::mutex> lock(progress.mutex);
  return progress.finished;
}

// Sleeps until more than `finished` kernels have, or none seems to be coming. Returning early costs
// only speed: whoever reads a result still waits for it.
MS_OPS_EXPORT void ms_ops_sleep_through_kernel(int64_t finished) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock<std::mutex> lock(progress.mutex);
  const auto done = [&] { return progress.finished > finished; };
  if (!progress.changed.wait_for(lock, kPatience, done) && progress.running > 0) {
    progress.changed.wait(lock, done);
  }
  lock.unlock();
  if (std::chrono::steady_clock::now() - start > kLongEnoughToNap)
    std::this_thread::sleep_for(kNap);
}

}  // namespace ms_ops
