// The last launch of a gather's gradient: from the float32 sums to the features' layout and type. A
// unit of work is a tile of points and channels, to which its crowded points' spare rows are added.
#include "../common/matrix.h"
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

extern "C" __global__ __aicore__ void ms_ops_scatter_sum_finish(GM_ADDR features, GM_ADDR sums,
                                                                GM_ADDR spare, GM_ADDR crowds,
                                                                GM_ADDR grad_features,
                                                                GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  SpareRows<decltype(t)> add_spare_rows(dma, t, spare, crowds);
  FinishSums(dma, t, sums, grad_features, t.channels_last, add_spare_rows);
}

// For the graphs that earlier releases exported, which have no spare rows.
extern "C" __global__ __aicore__ void ms_ops_group_points_grad(GM_ADDR features, GM_ADDR sums,
                                                               GM_ADDR grad_features,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_features, t.channels_last);
}
