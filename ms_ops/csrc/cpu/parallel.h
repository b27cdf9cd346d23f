// The thread pool. Workers sleep when idle, and a forked child starts its own.
#pragma once

#include <cstdint>

namespace ms_ops {

int NumThreads();

namespace detail {
using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
void RunInParallel(int64_t count, int64_t grain, RangeFunction function, const void* body);
}  // namespace detail

// Calls `body(begin, end)` on disjoint ranges that cover [0, count), each starting at a multiple of
// `grain`. The ranges depend on the thread count, so results must not depend on them. Work of one
// grain or less runs on the calling thread, as does a nested call. If several ranges throw, the
// lowest one's exception is passed on.
template <class Body>
void ParallelFor(int64_t count, int64_t grain, const Body& body) {
  if (count <= 0) return;
  detail::RunInParallel(
      count, grain < 1 ? 1 : grain,
      [](const void* erased, int64_t begin, int64_t end) {
        (*static_cast<const Body*>(erased))(begin, end);
      },
      &body);
}

// The grain for items of about `item_ns` nanoseconds each: enough of them to repay waking a thread.
inline int64_t GrainFor(double item_ns) {
  constexpr double kWorthAThreadNs = 30000;
  return item_ns >= kWorthAThreadNs ? 1
                                    : int64_t(kWorthAThreadNs / (item_ns < 0.01 ? 0.01 : item_ns));
}

}  // namespace ms_ops
