// Which rows of a tensor belong to each scan of a batch, so that one kernel serves a dense batch
// [B, N, ...] and a stacked one, whose scans follow each other and differ in length.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cpu/kernel.h"
#include "cpu/point_tree.h"
#include "cpu/tiles.h"

namespace ms_ops {

class Scans {
 public:
  static Scans Equal(int64_t size, int64_t rows) { return Scans(size, rows); }
  static Scans Dense(const Tensor& batch) { return Equal(batch.dim(0), batch.dim(1)); }
  template <class Count>
  static Scans Counted(const Count* counts, int64_t size) {
    Scans scans(size, 0);
    scans.begins_.push_back(0);
    for (int64_t scan = 0; scan < size; ++scan) {
      scans.begins_.push_back(scans.begins_.back() + counts[scan]);
    }
    return scans;
  }
  // From a spec's `Counts`, which the binding has checked.
  static Scans Stacked(const Tensor& counts) {
    if (counts.dtype == DType::kInt32) return Counted(counts.as<int32_t>(), counts.size());
    return Counted(counts.as<int64_t>(), counts.size());
  }

  int64_t size() const { return size_; }
  // Of `size()`, it is the end of the last scan.
  int64_t Begin(int64_t scan) const { return begins_.empty() ? scan * rows_ : begins_[scan]; }
  int64_t Rows(int64_t scan) const { return Begin(scan + 1) - Begin(scan); }

  template <class Real>
  Cloud<Real> CloudOf(const Reals<Real>& xyz, int64_t scan) const {
    Cloud<Real> cloud(xyz, 0, Rows(scan));
    cloud.data += 3 * Begin(scan);
    return cloud;
  }

  // From indices that count from the start of the scan to rows of the whole tensor.
  void MakeGlobal(int64_t scan, int32_t* indices, int64_t count) const {
    const int32_t begin = Begin(scan);
    for (int64_t i = 0; i < count; ++i) indices[i] += begin;
  }

 private:
  Scans(int64_t size, int64_t rows) : size_(size), rows_(rows) {}

  int64_t size_, rows_;
  std::vector<int64_t> begins_;  // Empty where all scans have `rows_`.
};

// `ForEachCloud` for scans that take `scan_ns(scan)` each. One that would keep a thread busy long
// after the others have finished runs by itself, which leaves the threads to the body's own loops.
template <class Cost, class Body>
void ForEachScan(int64_t count, const Cost& scan_ns, const Body& body) {
  double total_ns = 0;
  for (int64_t scan = 0; scan < count; ++scan) total_ns += scan_ns(scan);
  const double long_ns = 1.25 * total_ns / std::min(NumThreads(), 4);
  std::vector<int64_t> rest;
  for (int64_t scan = 0; scan < count; ++scan) {
    if (scan_ns(scan) > long_ns) {
      total_ns -= scan_ns(scan);
      body(scan);
    } else {
      rest.push_back(scan);
    }
  }
  if (rest.empty()) return;
  ForEachCloud(rest.size(), total_ns / rest.size(), [&](int64_t at) { body(rest[at]); });
}

// Stacked features [N, C], as a batch of one with its channels last.
inline Features StackedFeatures(const Tensor& rows) {
  Features features(rows, true);
  features.batch = 1;
  features.positions = rows.dim(0);
  return features;
}

}  // namespace ms_ops
