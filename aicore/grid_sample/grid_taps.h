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
#include "grid_values.h"

namespace ms_ops {

template <typename Tiling>
class GridTaps {
 public:
  // The `units` are tiles of a sample's points, each `copies` times.
  __aicore__ inline GridTaps(Dma& dma, const Tiling& t, GM_ADDR image, GM_ADDR grid, int64_t units,
                             int64_t copies, bool with_slopes)
      : t_(t),
        image_(image, t.batch * t.depth * t.height * t.width * t.channels, t.image_type),
        copies_(copies),
        step_(t.step_points),
        grid_(dma, t, grid, RoundUp(t.tile_points, kLanes)),
        patches_(t, RoundUp(t.tile_points, kLanes), with_slopes),
        reader_(dma, t.fetch_bytes),
        planes_(dma, t, image_, reader_, patches_),
        values_(dma, image_, reader_, patches_, step_, t.lanes, t.planar,
                with_slopes ? t.axes * Length() : 0) {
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
  __aicore__ inline int32_t StepValues() const { return values_.Count(); }
  // Free between steps.
  __aicore__ inline const LocalTensor<float>& Scratch() const { return values_.Values(); }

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
    values_.Choose(tap, points.begin, channels.Size());
    if (t_.planar) return planes_.Fetch(values_.Values(), tap, points);
    const int32_t line = tap / patches_.Span(0);
    const int64_t z = tile_.sample * t_.depth + line / patches_.Span(1);
    const int64_t start = (z * t_.height + line % patches_.Span(1)) * t_.width;
    values_.FetchRows(tap, points, t_.channels, SameStart{start * t_.channels + channels.begin});
  }

  // As `TapValues`'s, for the fetched tap.
  __aicore__ inline void AddWeighted(const LocalTensor<float>& sums) { values_.AddWeighted(sums); }
  __aicore__ inline void AddSlopes(const LocalTensor<float>& sums, const LocalTensor<float>& grad) {
    values_.AddSlopes(sums, grad, t_.axes);
  }

 private:
  struct SameStart {
    __aicore__ inline int64_t Next() const { return start; }

    int64_t start;
  };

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

  const Tiling& t_;
  Gm image_;
  int64_t copies_;
  int32_t step_;
  GridReader grid_;
  GridPatches patches_;
  Reader reader_;
  PlaneFetcher<Tiling> planes_;
  TapValues values_;
  Range left_ = {0, 0};
  int64_t stride_ = 1;
  Tile tile_ = {};
  Tile next_ = {};
};

}  // namespace ms_ops
