// A vector for large scratch arrays: `resize` does not clear plain elements, and megabytes come in
// huge pages where the system allows. The allocator hands such blocks back after every call, and
// faulting them in again by 4 KB can take a fifth of a kernel's time.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

namespace ms_ops {

template <class T>
struct BulkAllocator {
  using value_type = T;
  static constexpr size_t kHugePageBytes = 2 << 20;

  BulkAllocator() = default;
  template <class Other>
  BulkAllocator(const BulkAllocator<Other>&) {}

  T* allocate(size_t count) {
    if (count * sizeof(T) < kHugePageBytes) return std::allocator<T>().allocate(count);
    const size_t bytes = (count * sizeof(T) + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
    void* block = ::operator new(bytes, std::align_val_t(kHugePageBytes));
    madvise(block, bytes, MADV_HUGEPAGE);  // Only advice, so a refusal is no error.
    return static_cast<T*>(block);
  }
  void deallocate(T* block, size_t count) {
    if (count * sizeof(T) < kHugePageBytes) return std::allocator<T>().deallocate(block, count);
    ::operator delete(block, std::align_val_t(kHugePageBytes));
  }
  // Only for construction without arguments; the standard library supplies the other kinds.
  void construct(T* place) { ::new (static_cast<void*>(place)) T; }

  bool operator==(const BulkAllocator&) const { return true; }
  bool operator!=(const BulkAllocator&) const { return false; }
};

template <class T>
using BulkVector = std::vector<T, BulkAllocator<T>>;

}  // namespace ms_ops
