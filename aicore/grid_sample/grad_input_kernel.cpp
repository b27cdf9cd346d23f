// The last launch of grid_sample's gradient: from the float32 sums, whose channels are last and
// rounded up, to the input's layout and type. A unit of work is a tile of pixels and channels.
#include "../common/matrix.h"
#include "grid_spare.h"

namespace ms_ops {

// Adds to a tile the spare rows of its pixels, in their order.
class SpareAdder {
 public:
  __aicore__ inline SpareAdder(Dma& dma, const SpareRows& spare, int64_t pixels)
      : dma_(dma),
        spare_(spare),
        pixels_(pixels),
        records_(Allocate<int32_t>(kSpareRows * kSumLanes)),
        reader_(dma, kSpareRows * kLanes * sizeof(float)) {}

  __aicore__ inline void operator()(const LocalTensor<float>& tile, int64_t stride, int64_t sample,
                                    const Range& pixels, const Range& channels) {
    if (!known_) ReadRecords();
    const int64_t first = sample * pixels_ + pixels.begin;
    for (int64_t done = 0; used_ != 0 && done < channels.Size(); done += kLanes) {
      const int64_t count = Least(channels.Size() - done, kLanes);
      LocalTensor<float> rows;
      bool loaded = false;
      for (uint64_t left = used_; left != 0; left &= left - 1) {
        const int64_t row = ScalarGetSFFValue<1>(left);
        const int64_t pixel = records_.GetValue(row * kSumLanes) - first;
        if (pixel < 0 || pixel >= pixels.Size()) continue;
        if (!loaded) {
          const Runs runs(channels.begin + done, count, kSpareRows, spare_.lanes, kLanes);
          rows = As<float>(reader_.Read(spare_.rows, runs));
          loaded = true;
        }
        Add(tile[pixel * stride + done], tile[pixel * stride + done], rows[row * kLanes], count);
        Fence();
      }
      if (loaded) reader_.Release();
    }
  }

 private:
  __aicore__ inline void ReadRecords() {
    dma_.Load(records_, spare_.pixels, Runs(0, kSpareRows * kSumLanes));
    Sync<HardEvent::MTE2_S>();
    for (int64_t row = 0; row < kSpareRows; ++row) {
      if (records_.GetValue(row * kSumLanes) >= 0) used_ |= 1ULL << row;
    }
    known_ = true;
  }

  Dma& dma_;
  SpareRows spare_;
  int64_t pixels_;
  LocalTensor<int32_t> records_;
  Reader reader_;
  bool known_ = false;
  uint64_t used_ = 0;  // A bit for each row that has a pixel.
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad_input(GM_ADDR input, GM_ADDR sums,
                                                                    GM_ADDR grad_input,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FinishSums(t, sums, grad_input, t.channels_last);
}

extern "C" __global__ __aicore__ void ms_ops_grid_sample_grad_input_sliced(
    GM_ADDR input, GM_ADDR sums, GM_ADDR spare, GM_ADDR spare_pixels, GM_ADDR grad_input,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  SpareAdder add_spare_rows(dma, SpareRows(spare, spare_pixels, t.batch, t.columns), t.rows);
  FinishSums(dma, t, sums, grad_input, t.channels_last, add_spare_rows);
}
