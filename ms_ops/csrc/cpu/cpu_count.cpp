#include "cpu/cpu_count.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ms_ops {
namespace {

// msrun's default for --local_worker_num.
constexpr int kUsualWorkersPerMachine = 8;

int AllowedCpus() {
  // The process's mask, not this thread's: MindSpore may pin the thread that launches kernels.
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

// Reads up to two numbers; those that are absent stay as they were.
void ReadNumbers(const char* path, long* first, long* second) {
  if (std::FILE* file = std::fopen(path, "re")) {
    [[maybe_unused]] const int read = std::fscanf(file, "%ld %ld", first, second);
    std::fclose(file);
  }
}

// A container's CPU quota, rounded up, under either version of cgroups.
long QuotaCpus() {
  long quota = 0, period = 0, unused = 0;
  ReadNumbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
  ReadNumbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
  ReadNumbers("/sys/fs/cgroup/cpu.max", &quota, &period);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

// msrun tells a worker only the size of the whole job. All of it is local when the scheduler is on
// the loopback address. Workers that it bound to cores already have their share.
int LocalWorkers() {
  const char* workers = std::getenv("MS_WORKER_NUM");
  const char* host = std::getenv("MS_SCHED_HOST");
  if (workers == nullptr || std::getenv("MSRUN_CPU_LIST") != nullptr) return 1;
  const int count = std::max(1, std::atoi(workers));
  const bool local = host && (!std::strncmp(host, "127.", 4) || !std::strcmp(host, "localhost"));
  return local ? count : std::min(count, kUsualWorkersPerMachine);
}

}  // namespace

int DefaultThreadCount() {
  return std::max(1, static_cast<int>(std::min<long>(AllowedCpus(), QuotaCpus())) / LocalWorkers());
}

}  // namespace ms_ops
