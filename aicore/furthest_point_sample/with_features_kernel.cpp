// furthest_point_sample_with_features: sampler.h over squared distances between rows, each a
// point's x, y, z and then its features, summed in that order. Only finite rows are picked.
//
// The features are [batch, channels, points] in GM. For each pick and tile they pass through UB a
// few channels at a time, so any number of channels fits.
#include "squared_distance.h"

namespace ms_ops {

class RowDistance {
 public:
  static constexpr bool kIsSquared = true;

  struct Sources {
    GM_ADDR points;
    GM_ADDR features;
  };

  template <typename Tiling>
  __aicore__ inline RowDistance(Dma& dma, const Tiling& t, const Sources& sources)
      : points_(t.points),
        channels_(t.channels),
        points_step_(t.points_step),
        channels_step_(t.channels_step),
        cloud_(dma, t, sources.points),
        features_(sources.features, t.batch * t.channels * t.points, t.features_type),
        reader_(dma,
                Most(t.channels_step * t.points_step, kPickChannels * kValueSlot) * sizeof(float)),
        values_(Allocate<float>(t.channels_step * t.points_step)),
        pick_values_(Allocate<float>(kPickChannels * kValueSlot)) {}

  __aicore__ inline void Start(int64_t sample) {
    cloud_.Start(sample);
    first_ = sample * channels_ * points_;
  }

  __aicore__ inline LocalTensor<float> Unusable(const Range& tile) {
    const LocalTensor<float> target = cloud_.Unusable(tile);
    for (int64_t first = 0; first < channels_; first += channels_step_) {
      const int64_t count = Least(channels_ - first, channels_step_);
      LoadValues(first, count, tile);
      // Times 0, a value that is not finite gives NaN, and any other gives 0.
      for (int64_t row = 0; row < count; ++row) {
        Axpy(target, values_[row * points_step_], 0.0f, tile.Size());
        Fence();
      }
    }
    return target;
  }

  __aicore__ inline void MeasureFrom(int64_t pick) {
    cloud_.MeasureFrom(pick);
    pick_ = pick;
    held_ = {0, 0};
  }

  __aicore__ inline LocalTensor<float> Distances(const Range& tile) {
    const LocalTensor<float> target = cloud_.Distances(tile);
    for (int64_t first = 0; first < channels_; first += channels_step_) {
      const int64_t count = Least(channels_ - first, channels_step_);
      if (first < held_.begin || first + count > held_.end) LoadPick(first);
      LoadValues(first, count, tile);
      for (int64_t row = 0; row < count; ++row) {
        const LocalTensor<float> values = values_[row * points_step_];
        Adds(values, values, -pick_values_.GetValue((first - held_.begin + row) * kValueSlot),
             tile.Size());
      }
      Fence();
      Mul(values_, values_, values_, (count - 1) * points_step_ + tile.Size());
      Fence();
      for (int64_t row = 0; row < count; ++row) {
        Add(target, target, values_[row * points_step_], tile.Size());
        Fence();
      }
    }
    return target;
  }

 private:
  // How many of the pick's features UB holds. The host keeps `channels_step` within it.
  static constexpr int64_t kPickChannels = 128;

  __aicore__ inline void LoadValues(int64_t first, int64_t count, const Range& tile) {
    const int64_t offset = first_ + first * points_ + tile.begin;
    reader_.Floats(values_, features_, Runs(offset, tile.Size(), count, points_, points_step_));
  }

  // The scalar unit has to wait for these, so they come many channels at a time.
  __aicore__ inline void LoadPick(int64_t first) {
    held_ = {first, Least(first + kPickChannels, channels_)};
    const int64_t offset = first_ + first * points_ + pick_;
    reader_.Floats(pick_values_, features_, Runs(offset, 1, held_.Size(), points_, kValueSlot));
    Sync<HardEvent::V_S>();
  }

  int64_t points_;
  int64_t channels_;
  int64_t points_step_;
  int64_t channels_step_;
  SquaredDistance cloud_;
  Gm features_;
  Reader reader_;
  LocalTensor<float> values_;  // [channels_step, points_step]
  LocalTensor<float> pick_values_;
  Range held_ = {0, 0};  // The channels that are in `pick_values_`.
  int64_t first_ = 0;    // Where the sample's features begin in GM.
  int64_t pick_ = 0;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_furthest_point_sample_with_features(
    GM_ADDR points_xyz, GM_ADDR features, GM_ADDR indices, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const RowDistance::Sources sources = {points_xyz, features};
  Dma dma;
  FurthestSampler<decltype(t), RowDistance>(dma, t, sources, indices, workspace).Process();
}
