// The tiling of multi_scale_deformable_attn, and of the two launches of its gradient that are its
// own. A row is one head of one query.
#include "../grid_sample/grid_call.h"

namespace ms_ops {

struct AttentionTiling : Tiling {
  using Tiling::Tiling;

  static constexpr int64_t kMostLanes = 128;
  // The floats of a step's rows of channels.
  static constexpr int64_t kStepItems = 2048;

  int64_t items = Size("B");
  int64_t pixels = Size("S");
  int64_t heads = Size("H");
  int64_t channels = Size("C");
  int64_t queries = Size("Q");
  int64_t levels = Size("L");
  int64_t points = Size("P");
  int64_t samples = levels * points;
  int32_t value_type = TypeOf("value");
  int32_t shapes_type = TypeOf("value_spatial_shapes");
  int32_t starts_type = TypeOf("value_level_start_index");
  int32_t locations_type = TypeOf("sampling_locations");
  int32_t weights_type = TypeOf("attention_weights");
  // The channels that are worked on at a time.
  int32_t lanes = Chip::LongestTile(channels, kMostLanes, kBlockBytes / ItemBytes("value"));
  int32_t rows_step = RowsStep();

  // A power of two, so that steps fill a vector.
  int64_t RowsStep() const {
    int64_t step = kLanes;
    while (step * lanes > kStepItems) step /= 2;
    return step;
  }

  // The most rows for which UB holds a `SampleTile` of `step` samples, their patches, a row of
  // channels and `row_words` more for each, beside `step_buffers` of a step's rows.
  int64_t MostRows(int64_t step, int64_t row_words, int64_t step_buffers) const {
    constexpr int64_t kPatchWords = 23;
    const int64_t tile_words = 5 * step + TransitWords(step);
    const int64_t words = kGridUbBytes / 4 - rows_step * (step_buffers * lanes + kSumLanes);
    const int64_t rows = words / (tile_words + kPatchWords + lanes + row_words);
    return Least(RoundDown(rows, kLanes), kMaxTilePoints);
  }

  // For each row: two steps of locations and weights as they lie in GM, and the tables that regroup
  // them.
  static int64_t TransitWords(int64_t step) {
    return 2 * (RoundUp(2 * step, kSumLanes) + RoundUp(step, kSumLanes)) + 3 * step;
  }
};

// For a `RowTaps`.
struct RowTapsTiling : AttentionTiling {
  RowTapsTiling(const Arguments& call, const Chip& chip, int64_t samples_step)
      : AttentionTiling(call, chip), samples_step(Least(samples_step, Most(samples, 1))) {}

  // So many rows fill whole 64-byte lines of any output, so on 310P no two cores share one.
  static constexpr int64_t kRowsOfALine = 32;
  // The two lines of taps that are in flight, of two pixels each, and the values of one tap.
  static constexpr int64_t kTapBuffers = 5;

  int32_t samples_step;
  int64_t rows = items * queries * heads;
};

struct MultiScaleDeformableAttnTiling : RowTapsTiling {
  MultiScaleDeformableAttnTiling(const Arguments& call, const Chip& chip)
      : RowTapsTiling(call, chip, 4) {}

  // The blend, two results in flight, and the table that packs them.
  const int64_t most_rows = MostRows(samples_step, 0, kTapBuffers + 4);
  int64_t rows_tile = chip.EvenTile(rows, most_rows, kRowsOfALine);
  const Launch launch = Launch(CeilDiv(rows, rows_tile));
};

// A step of 8 float32 weights is a block, and shorter runs are slow to store.
struct MultiScaleDeformableAttnGradTiling : RowTapsTiling {
  MultiScaleDeformableAttnGradTiling(const Arguments& call, const Chip& chip)
      : RowTapsTiling(call, chip, kSumLanes) {}

  // The three sums, and the gradients on their way out.
  const int64_t most_rows = MostRows(samples_step, 3 + TransitWords(samples_step), kTapBuffers);
  int64_t rows_tile = chip.EvenTile(rows, most_rows, kRowsOfALine);
  const Launch launch = Launch(CeilDiv(rows, rows_tile));
};

struct MultiScaleDeformableAttnSumsTiling : AttentionTiling {
  using AttentionTiling::AttentionTiling;

  int32_t samples_step = Least(4, Most(points, 1));
  // The shares of half a step, for four taps. Two of those are in flight, and two steps of `grad`.
  int32_t share_bytes = rows_step / 2 * 4 * lanes * sizeof(float);
  const int64_t most_rows = MostRows(samples_step, kSumLanes, 6);
  int64_t queries_step = Chip::LongestTile(queries, most_rows, kGroupPoints);
  int64_t items_tile = 1;
  int64_t heads_tile = 1;
  int64_t channels_tile = lanes;
  const int64_t copies = pixels == 0 ? 0 : items * heads * CeilDiv(channels, lanes);
  int64_t bands = Bands(copies * Most(levels, 1));
  int64_t parts = Most(levels, 1) * bands;
  int64_t parts_tile = 1;
  const Launch launch = Launch(copies * parts);

  // Each band of a level locates all its samples, so more of them pay only while cores are idle.
  int64_t Bands(int64_t units) const {
    int64_t best = 1;
    for (int64_t each = 2; each <= chip.cores && units < chip.cores * chip.cores; ++each) {
      if (Cycles(units, each) < Cycles(units, best)) best = each;
    }
    return best;
  }

  double Cycles(int64_t units, int64_t bands) const {
    constexpr double kLocating = 25;
    const double adding = std::max(6 * rough::kRow, rough::Bytes(2 * 4 * 4 * lanes));
    const double clearing = rough::kRow + rough::Bytes(4 * lanes);
    const double each =
        1.0 * queries * points * (kLocating + adding / bands) + pixels * clearing / bands;
    return CeilDiv(units * bands, chip.cores) * each + chip.CoresFor(units * bands) * rough::kCore;
  }
};

}  // namespace ms_ops
