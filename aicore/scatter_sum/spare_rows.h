// Adds to a tile of sums the spare rows of its crowded points (sums.h): an `amend` of `FinishSums`.
#pragma once

#include "crowd.h"

namespace ms_ops {

template <typename Tiling>
class SpareRows {
 public:
  __aicore__ inline SpareRows(Dma& dma, const Tiling& t, GM_ADDR spare, GM_ADDR crowds)
      : lanes_(RoundUp(t.columns, kSumLanes)),
        records_(CeilDiv(t.columns, kMaxSumChannels)),
        spare_(spare, t.spare_rows * lanes_, kFloat32),
        crowds_(crowds, t.batch * records_ * kCrowdWords, kInt32),
        crowd_(dma),
        reader_(dma, kMaxParts * kLanes * sizeof(float)) {}

  __aicore__ inline void operator()(const LocalTensor<float>& tile, int64_t stride, int64_t sample,
                                    const Range& rows, const Range& columns) {
    if (sample != sample_) crowd_.Load(crowds_, sample * records_);
    sample_ = sample;
    for (int64_t i = 0; i < crowd_.Count(); ++i) {
      const int64_t point = crowd_.Point(i);
      if (point < rows.begin || point >= rows.end) continue;
      const int64_t parts = crowd_.Field(kCrowdParts), each = crowd_.Field(kCrowdSpareRows);
      for (int64_t done = 0; done < columns.Size(); done += kLanes) {
        const int64_t start = (sample * parts * each + i) * lanes_ + columns.begin + done;
        const Runs runs(start, Least(columns.Size() - done, kLanes), parts, each * lanes_, kLanes);
        const LocalTensor<float> shares = As<float>(reader_.Read(spare_, runs));
        FoldRows(shares, parts, kLanes);
        const LocalTensor<float> sum = tile[(point - rows.begin) * stride + done];
        Add(sum, sum, shares, runs.count);
        Fence();
        reader_.Release();
      }
    }
  }

 private:
  int64_t lanes_;
  int64_t records_;  // Each tile of channels wrote a copy of its sample's record.
  Gm spare_;
  Gm crowds_;
  Crowd crowd_;
  Reader reader_;
  int64_t sample_ = -1;
};

}  // namespace ms_ops
