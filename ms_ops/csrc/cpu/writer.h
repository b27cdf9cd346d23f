// Copies finished runs to an output. An ordinary store first reads its cache line from memory, so
// an output too large to stay in the cache is written past it, in a third of the time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu/kernel.h"
#include "cpu/simd.h"

namespace ms_ops {

inline int64_t BytesIntoLine(const void* address) { return uintptr_t(address) % simd::kLineBytes; }
// 0 at the start of a line.
inline int64_t BytesToNextLine(const void* address) {
  return -uintptr_t(address) % simd::kLineBytes;
}

// A memcpy that is inlined for the sizes where the call would cost more than the copy.
MS_OPS_INLINE void CopyShort(void* to, const void* from, int64_t bytes) {
  char* target = static_cast<char*>(to);
  const char* source = static_cast<const char*>(from);
  const auto both_ends = [&](auto size) {
    std::memcpy(target, source, size);
    std::memcpy(target + bytes - size, source + bytes - size, size);
  };
  if (bytes > 32 || bytes < 4) return void(std::memcpy(to, from, bytes));
  if (bytes >= 16) return both_ends(std::integral_constant<int, 16>());
  if (bytes >= 8) return both_ends(std::integral_constant<int, 8>());
  both_ends(std::integral_constant<int, 4>());
}

// Make one inside each range of a ParallelFor.
class Writer {
 public:
  explicit Writer(const Tensor& output)
      : streams_(output.size() * output.item_bytes >= kStreamFromBytes) {}
  Writer(const Writer&) = delete;
  ~Writer() {
    if (streams_) simd::FinishStreaming();
  }

  bool streams() const { return streams_; }

  void Copy(void* to, const void* from, int64_t bytes) const {
    if (!streams_ || bytes < 2 * simd::kLineBytes) return void(std::memcpy(to, from, bytes));
    char* target = static_cast<char*>(to);
    const char* source = static_cast<const char*>(from);
    int64_t done = BytesToNextLine(target);
    if (done > 0) std::memcpy(target, source, done);
    for (; done + simd::kLineBytes <= bytes; done += simd::kLineBytes) {
      simd::StreamLine(target + done, source + done);
    }
    if (done == bytes) return;
    std::memcpy(target + done, source + done, bytes - done);
    // A partial line has to be read, and holds up every later store meanwhile. So fetch the last
    // line of the next run now, which most likely follows this one and is as long.
    simd::Prefetch(target, 2 * bytes - 1);
  }

 private:
  static constexpr int64_t kStreamFromBytes = 4 << 20;
  bool streams_;
};

}  // namespace ms_ops
