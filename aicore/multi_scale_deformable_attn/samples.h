// Reads what a tile of rows has: a row is one head of one query, with a sample for each point of
// each level, and a gradient.
#pragma once

#include "../common/matrix.h"
#include "../grid_sample/grid_vectors.h"

namespace ms_ops {

// The tensors of a launch that it reads.
struct AttentionInputs {
  GM_ADDR value;
  GM_ADDR shapes;
  GM_ADDR starts;
  GM_ADDR locations;
  GM_ADDR weights;
};

// How the locations and the weights are seen: as [items, rows, samples].
struct SampleLayout {
  // Their tiles have a vector over the rows for each of a sample's `fields`.
  __aicore__ inline Matrices Of(GM_ADDR address, int32_t type, int64_t fields) const {
    return Matrices(address, type, items, {fields * samples.size, fields * samples.tile}, rows,
                    true);
  }

  int64_t items;
  Axis rows;
  Axis samples;
};

// A step of samples of a tile of rows. The same sample of every row is on the same level, so a
// vector over the rows can be located as a tile of grid_sample's points is.
class SampleTile {
 public:
  template <typename Tiling>
  __aicore__ inline SampleTile(Dma& dma, const Tiling& t, const AttentionInputs& inputs,
                               const SampleLayout& layout)
      : length(RoundUp(layout.rows.tile, kLanes)),
        locations(Allocate<float>(2 * layout.samples.tile * length)),
        weights(Allocate<float>(layout.samples.tile * length)),
        scratch(Allocate<float>(2 * layout.samples.tile * length)),
        location_reader_(dma, layout.Of(inputs.locations, t.locations_type, 2), length, scratch),
        weight_reader_(dma, layout.Of(inputs.weights, t.weights_type, 1), length, scratch) {}

  __aicore__ inline void Read(int64_t item, const Range& rows, const Range& samples) {
    location_reader_.Read(locations, item, {2 * samples.begin, 2 * samples.end}, rows);
    weight_reader_.Read(weights, item, samples, rows);
  }

  // Samples count from the step's first. The vector of y follows that of x.
  __aicore__ inline LocalTensor<float> Coordinates(int32_t sample) const {
    return locations[2 * sample * length];
  }
  __aicore__ inline LocalTensor<float> Weights(int32_t sample) const {
    return weights[sample * length];
  }

  const int32_t length;  // Of a vector. What lies past the tile's rows is garbage.
  const LocalTensor<float> locations;
  const LocalTensor<float> weights;
  const LocalTensor<float> scratch;  // As large as `locations`, and free between calls.

 private:
  MatrixReader location_reader_;
  MatrixReader weight_reader_;
};

// Reads the rows of a gradient as float32, `step` of them at a time.
__aicore__ inline void ReadGradients(Reader& reader, const LocalTensor<float>& target,
                                     const Gm& grad, const Runs& rows, int64_t step) {
  const bool adjoin = rows.count == rows.gm_stride && rows.count == rows.ub_stride;
  for (int64_t first = 0; first < rows.rows; first += step) {
    const Runs part = rows.Part(first, step);
    reader.Floats(target[first * rows.ub_stride], grad,
                  adjoin ? Runs(part.offset, part.Extent()) : part);
  }
}

}  // namespace ms_ops
