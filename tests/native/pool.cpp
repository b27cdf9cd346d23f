// Stresses the thread pool, for ThreadSanitizer: concurrent callers, nesting, errors and a changing
// thread count. The writes are plain, so a missing ordering shows as a race.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "cpu/parallel.h"

extern "C" void ms_ops_set_num_threads(int count);

namespace {

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "pool: %s\n", what);
  std::abort();
}

void Caller(int number) {
  for (int round = 0; round < 300; ++round) {
    ms_ops_set_num_threads(1 + (round + number) % 5);
    const int64_t count = 1 + round * 7, grain = 1 + round % 9;
    std::vector<int> visits(count);
    ms_ops::ParallelFor(count, grain, [&](int64_t begin, int64_t end) {
      Require(begin % grain == 0, "a range starts off the grain");
      std::this_thread::yield();
      ms_ops::ParallelFor(end - begin, 3, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) ++visits[begin + i];
      });
    });
    Require(visits == std::vector<int>(count, 1), "an item was not visited exactly once");

    std::string thrown;
    try {
      ms_ops::ParallelFor(count, grain, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          if (i >= count / 2) throw std::runtime_error(std::to_string(i));
        }
      });
    } catch (const std::runtime_error& error) {
      thrown = error.what();
    }
    Require(thrown == std::to_string(count / 2), "the first error was not the one passed on");
  }
}

}  // namespace

int main() {
  Caller(0);
  std::vector<std::thread> callers;
  for (int number = 0; number < 4; ++number) callers.emplace_back(Caller, number);
  for (std::thread& caller : callers) caller.join();
  std::puts("pool: no fault");
}
