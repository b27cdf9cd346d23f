// Walks a core's tiles of grid points and reads their taps: what grid_sample and the gradient to
// its grid share. The image has its channels last.
//
// A tile's patches are located at once, so that those vector calls are long. Its taps are read a
// step of points at a time. Few channels come as planes (grid_planes.h). Many come as a row for
// each point, straight from one copy for each line of its patch.
#pragma once

#include "../common/matrix.h"
#include "grid_planes.h"
#include "grid_reader.h"

namespace ms_ops {

template <typename Tiling>
class GridTaps {
 public:
  // The `units` are tiles of a sample's points, each `copies` times.
  __aicore__ inline GridTaps(Dma& dma, const Tiling& t, GM_ADDR image, GM_ADDR grid, int64_t units,
                             int64_t copies, bool with_slopes)
      : t_(t),
        dma_(dma),
        image_(image, t.batch * t.depth * t.height * t.width * t.channels, t.image_type),
        copies_(copies),
        step_(t.step_points),
        grid_(dma, t, grid, RoundUp(t.tile_points, kLanes)),
        patches_(t, RoundUp(t.tile_points, kLanes), with_slopes),
        reader_(dma, t.fetch_bytes),
        planes_(dma, t, image_, reader_, patches_),
        values_(Allocate<float>(Most(StepValues(), with_slopes ? t.axes * Length() : 0))),
        spread_(Allocate<float>(t.planar ? 0 : step_ * kSumLanes)) {
    // Points outside the image cost no copy, so cores take tiles in turn, which shares out the
    // cheap parts of a grid. An image in UB is better kept for consecutive ones.
    left_ = t.resident ? ShareOf(units) : Range{GetBlockIdx(), units};
    stride_ = t.resident ? 1 : GetBlockNum();
    Request();
  }

  // Goes on to this core's next tile, if it has one.
  __aicore__ inline bool Next() {
    if (left_.Size() <= 0) return false;
    tile_ = next_;
    left_.begin += stride_;
    grid_.Take();
    Request();
    if (image_.size_bytes == 0) return true;
    planes_.Begin(tile_.sample);
    patches_.Locate(grid_.Axis(0), PixelBox::Whole(t_));
    t_.planar ? planes_.Place() : Sync<HardEvent::V_S>();
    return true;
  }

  __aicore__ inline int64_t Sample() const { return tile_.sample; }
  __aicore__ inline int64_t Copy() const { return tile_.copy; }
  __aicore__ inline const Range& Points() const { return tile_.points; }
  __aicore__ inline int32_t Count() const { return image_.size_bytes == 0 ? 0 : patches_.Taps(); }
  // The elements of a vector over a tile's points, and of the values of a step's.
  __aicore__ inline int32_t Length() const { return patches_.Length(); }
  __aicore__ inline int32_t StepValues() const { return step_ * t_.lanes; }
  // Free between steps.
  __aicore__ inline const LocalTensor<float>& Scratch() const { return values_; }

  // A tensor with the samples' shape, as matrices whose tiles lie in UB like a step's values.
  __aicore__ inline Matrices Samples(GM_ADDR address, int32_t type) const {
    const Axis points = {t_.points, step_};
    const Axis channels = {t_.channels, t_.step_channels};
    return Matrices(address, type, t_.batch, t_.planar ? channels : points,
                    t_.planar ? points : channels, t_.planar == t_.channels_last);
  }
  __aicore__ inline int32_t Stride() const { return t_.planar ? step_ : t_.lanes; }

  // Call it for each tap of a step in order. `points` count from the tile's first.
  __aicore__ inline void Fetch(int32_t tap, const Range& points, const Range& channels) {
    channels_ = channels.Size();
    patches_.Choose(tap, points.begin, step_);
    if (t_.planar) return planes_.Fetch(values_, tap, points);
    const int32_t x = tap % patches_.Span(0);
    if (x == 0) LoadLines(tap / patches_.Span(0), points, channels);
    Widen(values_, lines_[x * StepValues() * image_.item_bytes], image_.type, StepValues());
    if (x + 1 == patches_.Span(0)) reader_.Release();
  }

  // Adds the fetched tap's values, times its weights.
  __aicore__ inline void AddWeighted(const LocalTensor<float>& sums) {
    JoinValues<Join::kMask>(values_, patches_.Used());
    JoinValues<Join::kMulAdd>(sums, patches_.Weights());
  }

  // Adds the dot product of the fetched tap's values and `grad`, times its weights' slopes, to a
  // vector for each axis.
  __aicore__ inline void AddSlopes(const LocalTensor<float>& sums, const LocalTensor<float>& grad) {
    Mul(values_, values_, grad, StepValues());
    Fence();
    const LocalTensor<float> dots = t_.planar ? values_ : spread_;
    t_.planar ? FoldRows(values_, channels_, step_) : AddAlongRows(dots);
    AndWords(As<int32_t>(dots), As<int32_t>(dots), As<int32_t>(patches_.Used()), step_);
    for (int32_t axis = 0; axis < t_.axes; ++axis) {
      MulAddDst(sums[axis * Length()], dots, patches_.Weights(axis), step_);
      Fence();
    }
  }

 private:
  struct Tile {
    int64_t sample;
    int64_t copy;
    Range points;
  };

  __aicore__ inline void Request() {
    if (left_.Size() <= 0) return;
    int64_t unit = left_.begin;
    const Range points = NextAxis(unit, t_.points, t_.tile_points, kShortestCut);
    next_ = {unit / copies_, unit % copies_, points};
    grid_.Request(next_.sample * t_.points + points.begin, points.Size());
  }

  // Brings a line of each patch, as rows for one of its pixels after another.
  __aicore__ inline void LoadLines(int32_t line, const Range& points, const Range& channels) {
    const int64_t z = tile_.sample * t_.depth + line / patches_.Span(1);
    const int64_t start = (z * t_.height + line % patches_.Span(1)) * t_.width;
    lines_ = reader_.Begin();
    for (int32_t point = 0; point < points.Size(); ++point) {
      const int64_t corner = patches_.Corner(points.begin + point);
      if (corner < 0) continue;
      dma_.Load(lines_[point * t_.lanes * image_.item_bytes], image_,
                Runs((start + corner) * t_.channels + channels.begin, channels.Size(),
                     patches_.Span(0), t_.channels, StepValues()));
    }
    lines_ = reader_.Finish();
  }

  template <Join kJoin>
  __aicore__ inline void JoinValues(const LocalTensor<float>& target,
                                    const LocalTensor<float>& vector) {
    if (t_.planar) return JoinPlanes<kJoin>(target, values_, vector, channels_, step_);
    Spread(spread_, vector, step_);
    JoinRows<kJoin>(Rows(target, t_.lanes), Rows(values_, t_.lanes), spread_, channels_, step_);
  }

  __aicore__ inline void AddAlongRows(const LocalTensor<float>& sums) {
    const uint8_t row = t_.lanes / kSumLanes;
    for (int32_t lane = kLanes; lane < channels_; lane += kLanes) {
      Add(values_, values_, values_[lane], static_cast<uint64_t>(Least(channels_ - lane, kLanes)),
          step_, BinaryRepeatParams(1, 1, 1, row, row, row));
      Fence();
    }
    WholeReduceSum(sums, values_, static_cast<int32_t>(Least(channels_, kLanes)), step_, 1, 1, row);
    Fence();
  }

  const Tiling& t_;
  Dma& dma_;
  Gm image_;
  int64_t copies_;
  int32_t step_;
  GridReader grid_;
  GridPatches patches_;
  Reader reader_;
  PlaneFetcher<Tiling> planes_;
  LocalTensor<float> values_;
  LocalTensor<float> spread_;
  LocalTensor<uint8_t> lines_;
  Range left_ = {0, 0};
  int64_t stride_ = 1;
  Tile tile_ = {};
  Tile next_ = {};
  int32_t channels_ = 0;
};

}  // namespace ms_ops
