// The values of one tap for a step of points, as float32, and the sums that they go into. They lie
// as a plane for each channel, or as a row of `lanes` for each point.
#pragma once

#include "../common/kernel.h"
#include "grid_patches.h"

namespace ms_ops {

class TapValues {
 public:
  // `least_scratch` is for `Values`, which is free between steps.
  __aicore__ inline TapValues(Dma& dma, const Gm& image, Reader& reader, GridPatches& patches,
                              int32_t step, int32_t lanes, bool planar, int32_t least_scratch)
      : dma_(dma),
        image_(image),
        reader_(reader),
        patches_(patches),
        step_(step),
        lanes_(lanes),
        planar_(planar),
        values_(Allocate<float>(Most(Count(), least_scratch))),
        spread_(Allocate<float>(planar ? 0 : step * kSumLanes)) {}

  __aicore__ inline int32_t Count() const { return step_ * lanes_; }
  __aicore__ inline const LocalTensor<float>& Values() const { return values_; }

  // Turns to a tap of the step that begins at point `first`. Its values are fetched next.
  __aicore__ inline void Choose(int32_t tap, int32_t first, int32_t channels) {
    channels_ = channels;
    patches_.Choose(tap, first, step_);
  }

  // Call it for each tap in order: one copy brings a line of a patch. Pixels are `pixel` elements
  // apart. `starts.Next()` gives, for one point after another, where the first channel of this
  // tap's line would be if the patch began at pixel 0.
  template <typename Starts>
  __aicore__ inline void FetchRows(int32_t tap, const Range& points, int64_t pixel, Starts starts) {
    const int32_t x = tap % patches_.Span(0);
    if (x == 0) {
      lines_ = reader_.Begin();
      for (int32_t point = 0; point < points.Size(); ++point) {
        const int64_t start = starts.Next(), corner = patches_.Corner(points.begin + point);
        if (corner < 0) continue;
        dma_.Load(lines_[point * lanes_ * image_.item_bytes], image_,
                  Runs(start + corner * pixel, channels_, patches_.Span(0), pixel, Count()));
      }
      lines_ = reader_.Finish();
    }
    Widen(values_, lines_[x * Count() * image_.item_bytes], image_.type, Count());
    if (x + 1 == patches_.Span(0)) reader_.Release();
  }

  // Adds the values, times the tap's weights.
  __aicore__ inline void AddWeighted(const LocalTensor<float>& sums) {
    JoinWith<Join::kMask>(values_, values_, patches_.Used());
    JoinWith<Join::kMulAdd>(sums, values_, patches_.Weights());
  }

  // Adds the dot products of the values and `grad`, times the weights' slopes, to a vector for each
  // axis. Returns those dot products, which are 0 where the tap is unused.
  __aicore__ inline LocalTensor<float> AddSlopes(const LocalTensor<float>& sums,
                                                 const LocalTensor<float>& grad, int32_t axes) {
    Mul(values_, values_, grad, Count());
    Fence();
    const LocalTensor<float> dots = planar_ ? values_ : spread_;
    planar_ ? FoldRows(values_, channels_, step_) : AddAlongRows(dots);
    AndWords(As<int32_t>(dots), As<int32_t>(dots), As<int32_t>(patches_.Used()), step_);
    for (int32_t axis = 0; axis < axes; ++axis) {
      MulAddDst(sums[axis * patches_.Length()], dots, patches_.Weights(axis), step_);
      Fence();
    }
    return dots;
  }

  // For tensors that lie as the values do, and a vector with an element for each point.
  template <Join kJoin>
  __aicore__ inline void JoinWith(const LocalTensor<float>& target,
                                  const LocalTensor<float>& source,
                                  const LocalTensor<float>& vector) {
    if (planar_) return JoinPlanes<kJoin>(target, source, vector, channels_, step_);
    Spread(spread_, vector, step_);
    JoinRows<kJoin>(Rows(target, lanes_), Rows(source, lanes_), spread_, channels_, step_);
  }

 private:
  __aicore__ inline void AddAlongRows(const LocalTensor<float>& sums) {
    const uint8_t row = lanes_ / kSumLanes;
    for (int32_t lane = kLanes; lane < channels_; lane += kLanes) {
      Add(values_, values_, values_[lane], static_cast<uint64_t>(Least(channels_ - lane, kLanes)),
          step_, BinaryRepeatParams(1, 1, 1, row, row, row));
      Fence();
    }
    WholeReduceSum(sums, values_, static_cast<int32_t>(Least(channels_, kLanes)), step_, 1, 1, row);
    Fence();
  }

  Dma& dma_;
  const Gm& image_;
  Reader& reader_;
  GridPatches& patches_;
  int32_t step_;
  int32_t lanes_;
  bool planar_;
  LocalTensor<float> values_;
  LocalTensor<float> spread_;
  LocalTensor<uint8_t> lines_;
  int32_t channels_ = 0;
};

}  // namespace ms_ops
