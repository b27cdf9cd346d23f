// The caller posts a job and works on it too. Ranges are claimed from a counter, so a worker that
// wakes late finds nothing left, and the caller waits only for ranges that were claimed.
#include "cpu/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "cpu/cpu_count.h"

namespace ms_ops {
namespace {

// Several ranges per thread even out uneven items and late starts.
constexpr int64_t kRangesPerThread = 8;
// A worker's last range ends soon after the caller's, sooner than a sleep and a wake would take.
constexpr int kYieldsBeforeSleep = 200;

struct Job {
  detail::RangeFunction function;
  const void* body;
  int64_t count;
  int64_t step;
  std::atomic<int64_t> next{0};
  std::mutex error_mutex{};
  std::exception_ptr error{};
  int64_t error_begin = INT64_MAX;

  void Work() {
    for (int64_t begin; (begin = next.fetch_add(step)) < count;) {
      try {
        function(body, begin, std::min(count, begin + step));
      } catch (...) {
        std::lock_guard<std::mutex> lock(error_mutex);
        if (begin < error_begin) error_begin = begin, error = std::current_exception();
        return;
      }
    }
  }
};

class Pool {
 public:
  // Runs `job` with up to `helpers` workers; with none while the pool serves another caller.
  void Run(Job& job, int helpers) {
    if (busy_.exchange(true, std::memory_order_acquire)) return job.Work();
    Post(&job, helpers);
    for (int i = 0; i < helpers; ++i) posted_.notify_one();
    job.Work();
    Post(nullptr, 0);
    for (int i = 0; i < kYieldsBeforeSleep && working_ > 0; ++i) std::this_thread::yield();
    if (working_ > 0) {
      std::unique_lock<std::mutex> lock(mutex_);
      finished_.wait(lock, [&] { return working_ == 0; });
    }
    busy_.store(false, std::memory_order_release);
  }

 private:
  void Post(Job* job, int helpers) {
    std::lock_guard<std::mutex> lock(mutex_);
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { Serve(); }).detach();
    } catch (const std::system_error&) {
      // The process may start no more threads; those that it has will do the work.
    }
    job_ = job;
    vacancies_ = helpers;
  }

  void Serve() {
    std::fesetenv(FE_DFL_ENV);
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      posted_.wait(lock, [&] { return vacancies_ > 0; });
      --vacancies_;
      ++working_;
      Job* job = job_;
      lock.unlock();
      job->Work();
      lock.lock();
      if (--working_ == 0) finished_.notify_one();
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<int> working_{0};
  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  Job* job_ = nullptr;
  int vacancies_ = 0;
  int workers_ = 0;
};

// Never destroyed, so that exit need not wake the workers. A forked child has none of its parent's
// threads and may have inherited a held lock, so it abandons the pool for a new one.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

std::atomic<int> num_threads{0};

}  // namespace

int NumThreads() {
  int unset = 0;
  if (num_threads == 0) num_threads.compare_exchange_strong(unset, DefaultThreadCount());
  return num_threads;
}

void detail::RunInParallel(int64_t count, int64_t grain, RangeFunction function, const void* body) {
  const int64_t grains = (count - 1) / grain + 1;
  const int64_t threads = std::min<int64_t>(NumThreads(), grains);
  if (threads == 1) return function(body, 0, count);
  Job job{function, body, count,
          grain * std::max<int64_t>(1, grains / (threads * kRangesPerThread))};
  pool->Run(job, static_cast<int>(threads) - 1);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace ms_ops

extern "C" __attribute__((visibility("default"))) void ms_ops_set_num_threads(int count) {
  ms_ops::num_threads = count;
}

extern "C" __attribute__((visibility("default"))) int ms_ops_get_num_threads() {
  return ms_ops::NumThreads();
}
