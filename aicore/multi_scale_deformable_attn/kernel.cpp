// multi_scale_deformable_attn: attended[row, :] is the sum over a row's samples of weight * the
// blend of its taps.
//
// A unit of work is a tile of rows, whose sums stay in UB, in float32, for a step of channels. Each
// blend is added as soon as it is made, so no sampled value reaches GM. Cores take units in turn,
// since samples that are off their map cost no copy and tend to come in runs.
#include "row_taps.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void AddSample(const Tiling& t, RowTaps<Tiling>& taps, int32_t sample,
                                 int64_t rows, const Range& channels,
                                 const LocalTensor<float>& blend, const LocalTensor<float>& sums) {
  for (int64_t first = 0; first < rows; first += t.rows_step) {
    ZeroBytes(blend, taps.values.Count() * sizeof(float));
    for (int32_t tap = 0; tap < taps.patches.Taps(); ++tap) {
      taps.Fetch(tap, {first, Least(first + t.rows_step, rows)}, channels);
      taps.values.AddWeighted(blend);
    }
    taps.values.template JoinWith<Join::kMulAdd>(sums[first * t.lanes], blend,
                                                 taps.tile.Weights(sample)[first]);
  }
}

template <typename Tiling>
__aicore__ inline void Attend(const Tiling& t, const AttentionInputs& inputs, GM_ADDR attended) {
  Dma dma;
  RowTaps<Tiling> taps(dma, t, inputs, false);
  const LocalTensor<float> sums = Allocate<float>(taps.tile.length * t.lanes);
  const LocalTensor<float> blend = Allocate<float>(taps.values.Count());
  const Matrices target(attended, t.value_type, 1, {t.rows, t.rows_step}, {t.channels, t.lanes},
                        false);
  MatrixWriter writer(dma, target, t.lanes, blend);

  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    const Range rows = TileOf(unit, t.rows, t.rows_tile);
    for (int64_t channel = 0; channel < t.channels; channel += t.lanes) {
      const Range channels = {channel, Least(channel + t.lanes, t.channels)};
      ZeroBytes(sums, taps.tile.length * t.lanes * sizeof(float));
      for (int64_t first = 0; first < t.samples; first += t.samples_step) {
        const Range samples = {first, Least(first + t.samples_step, t.samples)};
        taps.Read(rows, samples);
        for (int32_t sample = 0; sample < samples.Size(); ++sample) {
          if (taps.Locate(sample)) AddSample(t, taps, sample, rows.Size(), channels, blend, sums);
        }
      }
      for (int64_t row = rows.begin; row < rows.end; row += t.rows_step) {
        writer.Write(0, {row, Least(row + t.rows_step, rows.end)}, channels,
                     sums[(row - rows.begin) * t.lanes]);
      }
    }
  }
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_multi_scale_deformable_attn(
    GM_ADDR value, GM_ADDR value_spatial_shapes, GM_ADDR value_level_start_index,
    GM_ADDR sampling_locations, GM_ADDR attention_weights, GM_ADDR attended, GM_ADDR workspace,
    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Attend(
      t,
      {value, value_spatial_shapes, value_level_start_index, sampling_locations, attention_weights},
      attended);
}
