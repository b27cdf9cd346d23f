// Most of what the box operators write is background, and writing it is most of their time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu/writer.h"

namespace ms_ops {

// A memset that goes past the cache if `writer` does. Ordinary stores may follow it.
inline void FillBackground(const Writer& writer, void* to, int byte, int64_t bytes) {
  constexpr int64_t kLine = simd::kLineBytes, kWorthAFence = 8192;
  if (bytes == 0) return;
  char* target = static_cast<char*>(to);
  int64_t done = 0;
  if (writer.streams() && bytes >= kWorthAFence) {
    char line[kLine];
    std::memset(line, byte, kLine);
    done = BytesToNextLine(target);
    std::memset(target, byte, done);
    for (; done + kLine <= bytes; done += kLine) simd::StreamLine(target + done, line);
    simd::FinishStreaming();
  }
  std::memset(target + done, byte, bytes - done);
}

// Writes rows [begin, end) of a matrix: each is filled with `background`, and `mark(index, row)`
// sets the rest while it is in cache.
template <class T, class Mark>
void WriteSparseRows(const Tensor& matrix, int64_t begin, int64_t end, T background,
                     const Mark& mark) {
  constexpr int64_t kBlockBytes = 8192;
  const Writer writer(matrix);
  const int64_t width = matrix.dim(1), row_bytes = width * sizeof(T);
  const int64_t block_rows = std::max<int64_t>(1, kBlockBytes / row_bytes);
  const auto staging = Scratch<T>(writer.streams() ? block_rows * width : 0);
  for (; begin < end; begin += block_rows) {
    const int64_t rows = std::min(block_rows, end - begin);
    T* target = matrix.as<T>() + begin * width;
    T* block = writer.streams() ? staging.get() : target;
    std::fill_n(block, rows * width, background);
    for (int64_t row = 0; row < rows; ++row) mark(begin + row, block + row * width);
    if (writer.streams()) writer.Copy(target, block, rows * row_bytes);
  }
}

}  // namespace ms_ops
