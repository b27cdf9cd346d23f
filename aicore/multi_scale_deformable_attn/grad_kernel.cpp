// The gradients of multi_scale_deformable_attn to its samples. For each tap of each sample, with
// dot = value[pixel, head, :] . grad[row, :]:
//
//   grad_attention_weights[sample]        += the tap's share * dot
//   grad_sampling_locations[sample, axis] += the share's slope along the axis * dot * weight
//
// The work is split as for the result. A sample's gradients take the place of its location and its
// weight in UB, and a step of them is stored as it was read.
#include "row_taps.h"

namespace ms_ops {

template <typename Tiling>
class SampleGradients {
 public:
  __aicore__ inline SampleGradients(Dma& dma, const Tiling& t, const AttentionInputs& inputs,
                                    GM_ADDR grad, GM_ADDR to_locations, GM_ADDR to_weights)
      : t_(t),
        grad_(grad, t.rows * t.channels, t.value_type),
        taps_(dma, t, inputs, true),
        length_(taps_.tile.length),
        grads_(Allocate<float>(length_ * t.lanes)),
        sums_(Allocate<float>(kSums * length_)),
        location_writer_(dma, taps_.layout.Of(to_locations, t.locations_type, 2), length_,
                         taps_.tile.scratch),
        weight_writer_(dma, taps_.layout.Of(to_weights, t.weights_type, 1), length_,
                       taps_.tile.scratch) {}

  __aicore__ inline void Run() {
    for (int64_t unit = GetBlockIdx(); unit < t_.units; unit += GetBlockNum()) {
      const Range rows = TileOf(unit, t_.rows, t_.rows_tile);
      held_channel_ = -1;
      for (int64_t first = 0; first < t_.samples; first += t_.samples_step) {
        const Range samples = {first, Least(first + t_.samples_step, t_.samples)};
        taps_.Read(rows, samples);
        for (int32_t sample = 0; sample < samples.Size(); ++sample) Replace(rows, sample);
        location_writer_.Write(0, {2 * samples.begin, 2 * samples.end}, rows, taps_.tile.locations);
        weight_writer_.Write(0, samples, rows, taps_.tile.weights);
      }
    }
  }

 private:
  // The vectors of `sums_`: for x, for y, and for the weight.
  static constexpr int32_t kAxes = 2, kSums = 3;

  __aicore__ inline void Replace(const Range& rows, int32_t sample) {
    const LocalTensor<float> coordinates = taps_.tile.Coordinates(sample);
    const LocalTensor<float> weights = taps_.tile.Weights(sample);
    ZeroBytes(sums_, kSums * length_ * sizeof(float));
    if (t_.channels > 0 && taps_.Locate(sample)) {
      for (int64_t channel = 0; channel < t_.channels; channel += t_.lanes) {
        AddDots(rows, {channel, Least(channel + t_.lanes, t_.channels)});
      }
      for (int32_t at = 0; at < kAxes * length_; at += length_)
        Mul(sums_[at], sums_[at], weights, length_);
      Fence();
    }
    CopyBytes(coordinates, sums_, kAxes * length_ * sizeof(float));
    CopyBytes(weights, sums_[kAxes * length_], length_ * sizeof(float));
  }

  __aicore__ inline void AddDots(const Range& rows, const Range& channels) {
    if (held_channel_ != channels.begin) {
      const Runs runs(rows.begin * t_.channels + channels.begin, channels.Size(), rows.Size(),
                      t_.channels, t_.lanes);
      ReadGradients(taps_.reader, grads_, grad_, runs, t_.rows_step);
      held_channel_ = channels.begin;
    }
    for (int64_t first = 0; first < rows.Size(); first += t_.rows_step) {
      for (int32_t tap = 0; tap < taps_.patches.Taps(); ++tap) {
        taps_.Fetch(tap, {first, Least(first + t_.rows_step, rows.Size())}, channels);
        const LocalTensor<float> dots =
            taps_.values.AddSlopes(sums_[first], grads_[first * t_.lanes], kAxes);
        MulAddDst(sums_[kAxes * length_ + first], dots, taps_.patches.Weights(), t_.rows_step);
        Fence();
      }
    }
  }

  const Tiling& t_;
  Gm grad_;
  RowTaps<Tiling> taps_;
  int32_t length_;
  LocalTensor<float> grads_;
  LocalTensor<float> sums_;
  MatrixWriter location_writer_;
  MatrixWriter weight_writer_;
  int64_t held_channel_ = -1;  // The first of those in `grads_`.
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_multi_scale_deformable_attn_grad(
    GM_ADDR value, GM_ADDR value_spatial_shapes, GM_ADDR value_level_start_index,
    GM_ADDR sampling_locations, GM_ADDR attention_weights, GM_ADDR grad,
    GM_ADDR grad_sampling_locations, GM_ADDR grad_attention_weights, GM_ADDR workspace,
    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const ms_ops::AttentionInputs inputs = {value, value_spatial_shapes, value_level_start_index,
                                          sampling_locations, attention_weights};
  ms_ops::Dma dma;
  ms_ops::SampleGradients<decltype(t)>(dma, t, inputs, grad, grad_sampling_locations,
                                       grad_attention_weights)
      .Run();
}
