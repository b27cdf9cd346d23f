// The scans of a stacked batch, from their counts. No host has seen those, so they are clamped: a
// negative one is 0, and a scan ends where its tensor does at the latest.
#pragma once

#include "core.h"

namespace ms_ops {

// Goes through the scans of one tensor.
class ScanRows {
 public:
  __aicore__ inline ScanRows(GM_ADDR counts, int32_t type, int64_t rows)
      : counts_(counts, type), rows_(rows) {}

  __aicore__ inline Range Next() {
    const int64_t count = counts_.At(next_);
    const int64_t begin = end_;
    ++next_;
    end_ += Least(Most(count, 0), rows_ - begin);
    return {begin, end_};
  }

  __aicore__ inline int64_t Done() const { return next_; }

 private:
  GmIntegers counts_;
  int64_t rows_;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

// Some centres, and the points that they look among.
struct Scan {
  Range centres;
  Range points;
};

// Finds the scan of a centre. A copy remembers how far the original had come.
class StackedScans {
 public:
  // The tiling has `scans`, `points`, `centres` and the types of the two counts.
  template <typename Tiling>
  __aicore__ inline StackedScans(const Tiling& t, GM_ADDR point_counts, GM_ADDR centre_counts)
      : scans_(t.scans),
        all_centres_(t.centres),
        points_(point_counts, t.point_counts_type, t.points),
        centres_(centre_counts, t.centre_counts_type, t.centres) {}

  // `centre` may never fall. Those that the counts leave over have no points.
  __aicore__ inline Scan Of(int64_t centre) {
    while (centre >= scan_.centres.end && centres_.Done() < scans_) {
      scan_ = {centres_.Next(), points_.Next()};
    }
    if (centre >= scan_.centres.end) scan_ = {{scan_.centres.end, all_centres_}, {0, 0}};
    return scan_;
  }

 private:
  int64_t scans_;
  int64_t all_centres_;
  ScanRows points_;
  ScanRows centres_;
  Scan scan_ = {{0, 0}, {0, 0}};
};

// The same for a sample of a dense batch.
class OneScan {
 public:
  template <typename Tiling>
  __aicore__ inline explicit OneScan(const Tiling& t) : scan_{{0, t.centres}, {0, t.points}} {}

  __aicore__ inline Scan Of(int64_t) const { return scan_; }

 private:
  Scan scan_;
};

}  // namespace ms_ops
