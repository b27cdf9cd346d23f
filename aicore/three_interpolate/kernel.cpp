// three_interpolate, and its gradient to the weights. The one to the features is in scatter_sum/.
#include "../common/columns.h"

namespace ms_ops {

// The three features that each target point is made from. In GM a target's three indices lie
// together; in UB they are three planes of `targets_tile`, so that arithmetic runs along targets.
class Taps {
 public:
  template <typename Tiling>
  __aicore__ inline Taps(Dma& dma, const Tiling& t, GM_ADDR features, GM_ADDR indices)
      : plane(t.targets_tile),
        row(3 * plane),
        values(Allocate<float>(t.channels_step * row)),
        features_(features, t.batch * t.channels * t.points, t.feature_type),
        indices_(indices, t.batch * t.targets * 3, t.index_type),
        points_(t.points),
        index_reader_(dma),
        gather_(dma, features_, t.points, t.channels_step, row, t.segment, As<int32_t>(values)),
        raw_(features_.type == kFloat32
                 ? As<uint8_t>(values)
                 : Allocate<uint8_t>(t.channels_step * row * features_.item_bytes)),
        picked_(Allocate<int32_t>(row)),
        valid_(Allocate<int32_t>(row)),
        every_third_(Allocate<int32_t>(plane)) {
    StridedTable(every_third_, picked_, plane, 0, 3 * sizeof(float));
  }

  // Turns to `count` targets from `first` on, counting through the batch. It overwrites `values`.
  __aicore__ inline void Pick(int64_t first, int64_t count) {
    count_ = count;
    index_reader_.Read(As<int32_t>(values), indices_, 3 * first, 3 * count, points_);
    Duplicate(picked_, -1, row);
    Fence();
    ToPlanes(picked_, As<int32_t>(values));
    Mins(valid_, picked_, 0, row);
    Fence();
    Not(As<uint16_t>(valid_), As<uint16_t>(valid_), 2 * row);
    Fence();
    gather_.Pick(picked_, 2 * plane + count);
  }

  // Fills `values` with a row of three planes for each of `rows` rows of the features.
  __aicore__ inline void Read(int64_t first_row, int64_t rows) {
    gather_.Block(raw_, first_row, rows);
    if (features_.type != kFloat32) Widen(values, raw_, features_.type, rows * row);
  }

  template <typename T>
  __aicore__ inline void ToPlanes(const LocalTensor<T>& planes, const LocalTensor<T>& triples) {
    for (int64_t tap = 0; tap < 3; ++tap) {
      GatherAll(planes[tap * plane], triples, every_third_, count_, tap * sizeof(T));
    }
  }

  // Zeroes the taps whose index is out of range, whatever they hold.
  __aicore__ inline void DropInvalid(const LocalTensor<float>& planes) {
    AndWords(As<int32_t>(planes), As<int32_t>(planes), valid_, row);
  }

  const int64_t plane;
  const int64_t row;
  const LocalTensor<float> values;

 private:
  Gm features_;
  Gm indices_;
  int32_t points_;
  IndexReader index_reader_;
  ColumnGather gather_;
  LocalTensor<uint8_t> raw_;  // `values` in the features' type.
  LocalTensor<int32_t> picked_;
  LocalTensor<int32_t> valid_;  // All bits set where the index is in range.
  LocalTensor<int32_t> every_third_;
  int64_t count_ = 0;
};

}  // namespace ms_ops

// three_interpolate: interpolated[b, c, n] = sum over k of weight[b, n, k] * features[b, c,
// indices[b, n, k]], in float32.
//
// A unit of work is a tile of one sample's targets and channels. Its indices and weights are read
// once, and its channels then pass through in blocks (`Taps`).
extern "C" __global__ __aicore__ void ms_ops_three_interpolate(GM_ADDR features, GM_ADDR indices,
                                                               GM_ADDR weight, GM_ADDR interpolated,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_weights(weight, t.batch * t.targets * 3, t.weight_type);
  const Gm output(interpolated, t.batch * t.channels * t.targets, t.feature_type);

  Dma dma;
  Taps taps(dma, t, features, indices);
  Reader reader(dma, taps.row * all_weights.item_bytes);
  Writer writer(dma, t.channels_step * taps.plane * output.item_bytes);
  const LocalTensor<float> weights = Allocate<float>(taps.row);
  const LocalTensor<float> sums = Allocate<float>(t.channels_step * taps.plane);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range channels = NextAxis(sample, t.channels, t.channels_tile);
    const Range targets = NextAxis(sample, t.targets, t.targets_tile, output.Block());
    const int64_t first = sample * t.targets + targets.begin;
    const int64_t count = targets.Size();
    taps.Pick(first, count);
    reader.Floats(taps.values, all_weights, Runs(3 * first, 3 * count));
    taps.ToPlanes(weights, taps.values);
    taps.DropInvalid(weights);

    for (int64_t channel = channels.begin; channel < channels.end; channel += t.channels_step) {
      const int64_t first_row = sample * t.channels + channel;
      const int64_t rows = Least(channels.end - channel, t.channels_step);
      taps.Read(first_row, rows);
      for (int64_t tap = 0; tap < 3; ++tap) {
        for (int64_t row = 0; row < rows; ++row) {
          const LocalTensor<float> values = taps.values[row * taps.row + tap * taps.plane];
          if (tap == 0) {
            Mul(sums[row * taps.plane], values, weights, count);
          } else {
            MulAddDst(sums[row * taps.plane], values, weights[tap * taps.plane], count);
          }
        }
        Fence();
      }
      const int64_t offset = first_row * t.targets + targets.begin;
      writer.Floats(output, Runs(offset, count, rows, t.targets, taps.plane), sums);
    }
  }
}

// The gradient of three_interpolate to its weights: grad_weight[b, n, k] = sum over c of
// grad[b, c, n] * features[b, c, indices[b, n, k]], in float32.
//
// A unit of work is a tile of one sample's targets, through which all channels pass in blocks
// (`Taps`). The sums are three planes, interleaved again at the end.
extern "C" __global__ __aicore__ void ms_ops_three_interpolate_grad_weight(
    GM_ADDR features, GM_ADDR indices, GM_ADDR weight, GM_ADDR grad, GM_ADDR grad_weight,
    GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm all_grads(grad, t.batch * t.channels * t.targets, t.grad_type);
  const Gm output(grad_weight, t.batch * t.targets * 3, t.weight_type);

  Dma dma;
  Taps taps(dma, t, features, indices);
  Reader reader(dma, t.channels_step * taps.plane * all_grads.item_bytes);
  Writer writer(dma, taps.row * output.item_bytes);
  const LocalTensor<float> grads = Allocate<float>(t.channels_step * taps.plane);
  const LocalTensor<float> sums = Allocate<float>(taps.row);
  const LocalTensor<int32_t> to_triples = Allocate<int32_t>(taps.row);
  StridedTable(to_triples, As<int32_t>(sums), taps.row, 0, taps.plane * sizeof(float))
      .Every(3, sizeof(float));

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range targets = NextAxis(sample, t.targets, t.targets_tile, output.Block());
    const int64_t first = sample * t.targets + targets.begin;
    const int64_t count = targets.Size();
    taps.Pick(first, count);
    ZeroBytes(sums, taps.row * sizeof(float));

    for (int64_t channel = 0; channel < t.channels; channel += t.channels_step) {
      const int64_t first_row = sample * t.channels + channel;
      const int64_t rows = Least(t.channels - channel, t.channels_step);
      const int64_t offset = first_row * t.targets + targets.begin;
      taps.Read(first_row, rows);
      reader.Floats(grads, all_grads, Runs(offset, count, rows, t.targets, taps.plane));
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          MulAddDst(sums[tap * taps.plane], taps.values[row * taps.row + tap * taps.plane],
                    grads[row * taps.plane], count);
        }
        Fence();
      }
    }
    taps.DropInvalid(sums);
    GatherAll(taps.values, sums, to_triples, 3 * count);
    writer.Floats(output, Runs(3 * first, 3 * count), taps.values);
  }
}
